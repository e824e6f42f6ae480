"""The page's questions to Python. They travel as one Gradio event, so the WebUI's login covers them."""

import json
from collections.abc import Callable
from typing import Any

from ...core.errors import DebFilterError
from ...core.recipe import MAX_CLASSES
from ...core.settings import EVEN_GENDER, MAX_EDITS, MAX_STRENGTH
from ...storage.bundle import MAX_BUNDLE_BYTES
from ...storage.filter_file import MAX_FILE_BYTES
from ...storage.store import NameTaken
from ...storage.tables import MAX_TABLE_BYTES
from ..options import starts_ticked
from ..session import library
from ..tasks import explain
from . import filters, infotext, presets
from .form import follow_renames, to_form
from .plan import preview_plan


def catalogue() -> dict[str, Any]:
    """Everything that the panel offers. A broken file becomes a line in "problems"."""
    files = library()
    recipes, problems = files.catalogue()
    try:
        default = files.default_settings()
    except DebFilterError as error:
        default = EVEN_GENDER
        problems.append(str(error))
    readable, preset_problems = files.presets.load_all()
    # Gender comes first: it is what a new edit starts with.
    names = sorted(recipes, key=lambda name: name not in EVEN_GENDER.balance)
    return {
        "filters": [
            {"name": name, "classes": recipes[name].classes, "weights": recipes[name].weights} for name in names
        ],
        "presets": list(files.presets.paths()),
        "defaultPresets": [name for name, preset in readable.items() if preset == default],
        "default": to_form(default),
        "problems": problems + preset_problems,
        "limits": {
            "edits": MAX_EDITS,
            "strength": MAX_STRENGTH,
            "classes": MAX_CLASSES,
            "presetBytes": MAX_BUNDLE_BYTES,
            "tableBytes": MAX_TABLE_BYTES,
            "filterBytes": MAX_FILE_BYTES,
        },
    }


_FUNCTIONS: list[Callable[..., Any]] = [
    catalogue,
    starts_ticked,
    preview_plan,
    follow_renames,
    infotext.form_of_image,
    infotext.results,
    presets.load_preset,
    presets.save_preset,
    presets.rename_preset,
    presets.delete_preset,
    presets.set_default,
    presets.export_preset,
    presets.import_preset,
    presets.load_shares,
    filters.list_filters,
    filters.rename_filter,
    filters.needed_by,
    filters.undo_tuning,
    filters.copy_filter,
    filters.delete_filter,
    filters.export_filter,
    filters.import_filter,
]
_BY_NAME = {function.__name__: function for function in _FUNCTIONS}


def answer(call: str) -> str:
    """`call` is a function's name and its keyword arguments, as JSON."""
    try:
        name, arguments = json.loads(call)
        return json.dumps({"value": _BY_NAME[name](**arguments)})
    except Exception as error:
        return json.dumps({"error": explain(error), "takenName": error.name if isinstance(error, NameTaken) else None})
