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
from ..audit.charts import page
from ..audit.evidence import explanation_html, tuning_html
from ..audit.export import EXPORTS
from ..audit.images import open_image
from ..audit.prompts import MAX_PROMPTS, checked_prompts, paper_prompts
from ..audit.setup import Setup
from ..audit.sources import DEFAULT_COUNT, MAX_COUNT, Source, batch_source, prompts_source
from ..core.errors import DebFilterError
from ..core.fields import NAME, texts
from ..core.recipe import MAX_PROMPT_LENGTH
from ..core.rules import ANYTHING, FLAG, REQUIRED, list_of, number, object_of, one_of, text, whole_number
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
_MEDIA_TYPES = {"json": "application/json", "html": "text/html", "csv": "text/csv"}
_PROMPTS = texts(MAX_PROMPTS, MAX_PROMPT_LENGTH).then(checked_prompts)
_SHARED_KEYS: dict[str, Any] = dict.fromkeys(("settings", *SAMPLING_KEYS), (ANYTHING, None)) | {
    "seed": (whole_number(0, MAX_SEED // 2), 0),
    "format": (one_of("json", "html"), "json"),
}
_AUDIT = object_of(
    folder=(ANYTHING, None),
    images=(list_of(ANYTHING, _MAX_IMAGES), None),
    prompts=(_PROMPTS, None),
    occupations=(FLAG, None),
    count=(whole_number(1, MAX_COUNT), DEFAULT_COUNT),
    filters=(texts(MAX_BALANCED_FILTERS), ()),
    **_SHARED_KEYS | {"format": (one_of(*EXPORTS), "json")},
)
_TUNE = object_of(
    filter=(NAME, REQUIRED),
    prompts=(_PROMPTS, ()),
    count=(whole_number(1, tuning.MAX_SEEDS), tuning.DEFAULT_SEEDS),
    goal=(number(0.5, 1), tuning.DEFAULT_GOAL),
    **_SHARED_KEYS,
)
_ACCEPT = object_of(filter=(NAME, REQUIRED), hash=(ANYTHING, None), strength=(ANYTHING, None))
_EXPLAIN = object_of(filter=(text(200), REQUIRED), prompt=(ANYTHING, None), **_SHARED_KEYS)


@router.post("/audit")
def audit(body: Any = JSON_BODY) -> Response:
    with as_http_errors():
        given = _AUDIT.check(body, "the request")
        kind, source = given["format"], _source(given)
        with exclusive(), TemporaryDirectory() as out:
            WebUIApp().audit(source(), count_images, given["filters"], Path(out))
            return Response(Path(out, EXPORTS[kind]).read_bytes(), media_type=_MEDIA_TYPES[kind])


@router.post("/tune")
def tune(body: Any = JSON_BODY) -> Any:
    with as_http_errors():
        given = _TUNE.check(body, "the request")
        setup, prompts = _setup(given), given["prompts"]
        with exclusive():
            result = WebUIApp().tune(setup, given["filter"], count_images, prompts, given["count"], given["goal"])
    return result if given["format"] == "json" else _page("DebFilter tuning", tuning_html(result))


@router.post("/tune/accept")
def accept(body: Any = JSON_BODY) -> Body:
    with as_http_errors():
        given = _ACCEPT.check(body, "the request")
        with exclusive():
            WebUIApp().accept_tuning(given["filter"], given["hash"], given["strength"])
    return {"filter": given["filter"], "strength": given["strength"]}


@router.post("/explain")
def explain_filter(body: Any = JSON_BODY) -> Any:
    with as_http_errors():
        given = _EXPLAIN.check(body, "the request")
        setup, prompt = _setup(given), optional_text(given, "prompt")
        with exclusive():
            result = WebUIApp().explain(setup, given["filter"], prompt, count_images)
    return result if given["format"] == "json" else _page("DebFilter explanation", explanation_html(result))


def _source(given: Body) -> Callable[[], Source]:
    """Checks the request now, before it waits for the host's queue."""
    if sum(given[source] not in (None, False) for source in _SOURCES) != 1:
        raise DebFilterError(f"Give exactly one of: {', '.join(_SOURCES)}.")
    settings = _settings(given)
    if (folder := given["folder"]) is not None:
        return lambda: typed_folder_source(folder if isinstance(folder, str) else "", settings)
    if given["images"] is not None:
        images = [_decoded(encoded, place) for place, encoded in enumerate(given["images"])]
        return lambda: batch_source(images, settings)
    setup, prompts = _setup(given), paper_prompts() if given["occupations"] else given["prompts"]
    return lambda: prompts_source(setup, prompts, given["count"])


def _settings(given: Body) -> Settings:
    return library().default_settings() if given["settings"] is None else library().settings(given["settings"])


def _setup(given: Body) -> Setup:
    sampling = read_sampling({key: given[key] for key in SAMPLING_KEYS if given[key] is not None})
    return Setup(WebUIApp(), _settings(given), sampling, given["seed"])


def _decoded(encoded: object, place: int) -> Image.Image:
    try:
        return open_image(io.BytesIO(base64.b64decode(str(encoded).rpartition(",")[2])))
    except (DebFilterError, ValueError) as error:
        raise DebFilterError(f"images[{place}] must be an image in base64: {error}.") from error


def _page(title: str, report: str) -> Response:
    return Response(page(title, report), media_type=_MEDIA_TYPES["html"])
