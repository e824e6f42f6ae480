"""The Build button: from the page's recipe to a stored filter and its preview."""

import base64
import html
import io
import json
from typing import Any

from ...app import PREVIEW_SEEDS
from ...core.errors import DebFilterError
from ...core.fields import as_name
from ...core.filter import TRUSTED_FIDELITY, Filter
from ...core.recipe import Recipe
from ...storage.pictures import Sampling
from ..app import WebUIApp
from ..options import split_words
from ..sampling import read_sampling
from ..tasks import explain, notice, show_progress
from .labels import naming_build_controls


def build(request: str) -> list[str]:
    given = json.loads(request)
    _check_filled_in(given)
    name = as_name(given["name"], "Name")
    with naming_build_controls(has_classes=len(given["classes"]) > 1):
        recipe, sampling = _read_recipe(given, name), read_sampling(given["sampling"])
    filter = WebUIApp().build(name, recipe, given["overwrite"])
    try:
        sheet = _preview(filter, sampling)
    except Exception as error:
        sheet = notice(f"The filter is saved, but has no preview. {explain(error)}")
    return [_verdict(filter) + sheet]


def _check_filled_in(given: dict[str, Any]) -> None:
    """The boxes' grey examples are easily taken for their content."""
    boxes = {"Name": given["name"], "Words": given["words"], "Source prompts": given["sources"]}
    boxes["Target prompts"] = "".join(entry["targets"] for entry in given["classes"])
    if empty := [label for label, text in boxes.items() if not text.strip()]:
        raise DebFilterError(f"Fill in: {', '.join(empty)}. The grey text is only an example.")


def _read_recipe(given: dict[str, Any], name: str) -> Recipe:
    targets: dict[str, list[str]] = {}
    for entry in given["classes"]:
        class_name = entry["name"].strip() or (name if len(given["classes"]) == 1 else "")
        if not class_name or class_name in targets:
            raise DebFilterError("Give each class a name of its own.")
        targets[as_name(class_name, "Class")] = _lines(entry["targets"])
    return Recipe.parse(
        {
            "attribute": given["attribute"].strip() or name,
            "words": split_words(given["words"]),
            "sources": _lines(given["sources"]),
            "targets": targets,
        }
    )


def _lines(text: str) -> list[str]:
    return [line for line in text.splitlines() if line.strip()]


def _verdict(filter: Filter) -> str:
    text = f"Built {filter.name}. Fidelity {filter.fidelity:.2f}, where 1 is the same effect as the target prompts."
    warning = (
        f"This filter is too weak to trust (below {TRUSTED_FIDELITY:.2f}): many images may not show the class. "
        "Try targets that differ from the sources only by a few words before the word."
    )
    return f'<p role="status">{html.escape(text)}</p>{"" if filter.trusted else notice(warning)}'


def _preview(filter: Filter, sampling: Sampling) -> str:
    show_progress(0, len(PREVIEW_SEEDS) * (1 + len(filter.recipe.classes)), "DebFilter: generating the preview")
    data = io.BytesIO()
    WebUIApp().preview(filter, sampling).save(data, "JPEG", quality=90)
    source = f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"
    return f'<img class="debfilter-preview" alt="The same seeds before, and with each class" src="{source}">'
