"""What the buttons of the Presets section do."""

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
    store = library().presets
    return download(name + store.suffix, store.to_bytes(store.load(name)))


def import_preset(name: str, content: str, overwrite: bool = False) -> str:
    store = library().presets
    with uploaded(name, store.suffix, content) as path:
        return store.import_file(path, overwrite=overwrite)
