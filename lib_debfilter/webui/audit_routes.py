"""The DebFilter tab as API routes. The host's own /progress and /interrupt work while they run."""

import base64
import io
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from fastapi import APIRouter, Response
from PIL import Image

from ..audit import tune as tuning
from ..audit.charts import Html, page
from ..audit.evidence import explanation_html, tuning_html
from ..audit.export import EXPORTS
from ..audit.images import open_image
from ..audit.prompts import MAX_PROMPTS, checked_prompts, paper_prompts
from ..audit.setup import Setup
from ..audit.sources import DEFAULT_COUNT, MAX_COUNT, Source, batch_source, prompts_source
from ..core.errors import DebFilterError
from ..core.fields import as_flag, as_list, as_name, as_number, as_object, as_text, as_texts, as_whole_number
from ..core.recipe import MAX_PROMPT_LENGTH
from ..core.settings import MAX_BALANCED_FILTERS, MAX_SEED, Settings
from .app import WebUIApp
from .routes import JSON_BODY, as_http_errors
from .sampling import SAMPLING_KEYS, optional_text, read_sampling
from .session import exclusive, library
from .tab.folders import typed_folder_source
from .tasks import count_images

router = APIRouter()

Body = dict[str, Any]

_MAX_IMAGES = 256
_SOURCES = ("folder", "images", "prompts", "occupations")
_SHARED_KEYS = ("settings", "format", "seed", *SAMPLING_KEYS)
_MEDIA_TYPES = {"json": "application/json", "html": "text/html", "csv": "text/csv"}


@router.post("/audit")
def audit(body: Any = JSON_BODY) -> Response:
    with as_http_errors():
        given = as_object(body, "the request", [*_SOURCES, "count", "filters", *_SHARED_KEYS])
        kind, source = _format(given, *EXPORTS), _source(given)
        names = as_texts(given.get("filters", []), "filters", MAX_BALANCED_FILTERS)
        with exclusive(), TemporaryDirectory() as out:
            WebUIApp().audit(source(), count_images, names, Path(out))
            return Response(Path(out, EXPORTS[kind]).read_bytes(), media_type=_MEDIA_TYPES[kind])


@router.post("/tune")
def tune(body: Any = JSON_BODY) -> Any:
    with as_http_errors():
        given = as_object(body, "the request", ["filter", "prompts", "count", "goal", *_SHARED_KEYS])
        name, setup, kind = as_name(given.get("filter"), "filter"), _setup(given), _format(given, "json", "html")
        prompts = _prompts(given) if "prompts" in given else ()
        seeds = as_whole_number(given.get("count", tuning.DEFAULT_SEEDS), "count", 1, tuning.MAX_SEEDS)
        goal = as_number(given.get("goal", tuning.DEFAULT_GOAL), "goal", 0.5, 1)
        with exclusive():
            result = WebUIApp().tune(setup, name, count_images, prompts, seeds, goal)
    return result if kind == "json" else _page("DebFilter tuning", tuning_html(result))


@router.post("/tune/accept")
def accept(body: Any = JSON_BODY) -> Body:
    with as_http_errors():
        given = as_object(body, "the request", ["filter", "hash", "strength"])
        name = as_name(given.get("filter"), "filter")
        with exclusive():
            WebUIApp().accept_tuning(name, given.get("hash"), given.get("strength"))
    return {"filter": name, "strength": given["strength"]}


@router.post("/explain")
def explain_filter(body: Any = JSON_BODY) -> Any:
    with as_http_errors():
        given = as_object(body, "the request", ["filter", "prompt", *_SHARED_KEYS])
        choice, setup, kind = as_text(given.get("filter"), "filter", 200), _setup(given), _format(given, "json", "html")
        prompt = optional_text(given, "prompt")
        with exclusive():
            result = WebUIApp().explain(setup, choice, prompt, count_images)
    return result if kind == "json" else _page("DebFilter explanation", explanation_html(result))


def _source(given: Body) -> Callable[[], Source]:
    """Checks the request now, before it waits for the host's queue."""
    if sum(given.get(source) not in (None, False) for source in _SOURCES) != 1:
        raise DebFilterError(f"Give exactly one of: {', '.join(_SOURCES)}.")
    settings = _settings(given)
    if (folder := given.get("folder")) is not None:
        return lambda: typed_folder_source(folder if isinstance(folder, str) else "", settings)
    if given.get("images") is not None:
        images = [_decoded(text, place) for place, text in enumerate(as_list(given["images"], "images", _MAX_IMAGES))]
        return lambda: batch_source(images, settings)
    prompts = paper_prompts() if as_flag(given.get("occupations") or False, "occupations") else _prompts(given)
    setup, count = _setup(given), as_whole_number(given.get("count", DEFAULT_COUNT), "count", 1, MAX_COUNT)
    return lambda: prompts_source(setup, prompts, count)


def _settings(given: Body) -> Settings:
    return library().settings(given["settings"]) if "settings" in given else library().default_settings()


def _setup(given: Body) -> Setup:
    seed = as_whole_number(given.get("seed", 0), "seed", 0, MAX_SEED // 2)
    return Setup(WebUIApp(), _settings(given), read_sampling(given), seed)


def _prompts(given: Body) -> tuple[str, ...]:
    return checked_prompts(as_texts(given["prompts"], "prompts", MAX_PROMPTS, MAX_PROMPT_LENGTH))


def _decoded(text: object, place: int) -> Image.Image:
    try:
        return open_image(io.BytesIO(base64.b64decode(str(text).rpartition(",")[2])))
    except (DebFilterError, ValueError) as error:
        raise DebFilterError(f"images[{place}] must be an image in base64: {error}.") from error


def _format(given: Body, *kinds: str) -> str:
    if (kind := as_text(given.get("format", "json"), "format")) not in kinds:
        raise DebFilterError(f"format must be one of: {', '.join(kinds)}.")
    return kind


def _page(title: str, body: Html) -> Response:
    return Response(page(title, body), media_type=_MEDIA_TYPES["html"])
