"""What the buttons that load and save settings do."""

from typing import Any

from ...storage import bundle
from ...storage.shares import with_shares
from ..options import with_own_words
from ..session import library
from .form import Form, settings_of, to_form
from .transfer import download, uploaded


def load_preset(name: str) -> Form:
    return to_form(library().presets.load(name))


def save_preset(name: str, form: str, overwrite: bool = False) -> str:
    return library().presets.save(name, settings_of(form), overwrite)


def rename_preset(name: str, new_name: str) -> str:
    return library().presets.rename(name, new_name)


def delete_preset(name: str) -> None:
    library().presets.delete(name)


def set_default(name: str) -> None:
    library().set_default(library().presets.load(name))


def export_preset(name: str) -> dict[str, str]:
    return download(*bundle.export_preset(library(), name))


def import_preset(file_name: str, content: str, name: str = "", overwrite: bool = False) -> bundle.Imported:
    with uploaded(file_name, content) as path:
        return bundle.import_preset(library(), path, name or path.stem, overwrite)


def load_shares(file_name: str, content: str, form: str) -> dict[str, Any]:
    """Only `people` comes back, so that the rest of the panel stays as it was typed."""
    with uploaded(file_name, content) as path:
        settings, notes = with_shares(with_own_words(settings_of(form)), path, library().catalogue()[0])
    return {"people": to_form(settings)["people"], "notes": notes}
