"""Errors that name the control as the user sees it, and not the JSON value behind it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from ...core.errors import DebFilterError, FieldError, UnknownKey

Path = tuple[str | int, ...]

_SETTINGS = {
    "balance": "Balance",
    "people": "The list of own mixes",
    "edits": "The list of edits",
    "strength": "Advanced > Balancing strength",
    "start": "Advanced > Start",
    "end": "Advanced > End",
    "pin": "Advanced > Pinned seed",
    "include": "Advanced > Also count as people",
    "exclude": "Advanced > Never balance",
    "keep": "The record that is kept",
    "tuning": "The tuning that is kept",
}
_BUILD = {
    "attribute": "Attribute",
    "words": "Words",
    "sources": "Source prompts",
    "targets": "Target prompts",
    "steps": "Sampling steps",
    "cfg_scale": "CFG Scale",
    "width": "Width",
    "height": "Height",
}


@contextmanager
def _naming(label_of: Callable[[Path], str | None]) -> Iterator[None]:
    try:
        yield
    except FieldError as error:
        # No control stands for an unknown key.
        label = None if isinstance(error, UnknownKey) else label_of(error.path or (error.where,))
        if label is None:
            raise
        problem = error.problem.replace(", not ''.", ", and cannot be empty.")
        raise DebFilterError(f"{label} {problem}") from error


def naming_controls(edited_words: Sequence[str] = ()) -> AbstractContextManager[None]:
    """For settings. The panel's edits have no numbers, so each goes by its word."""

    def label_of(path: Path) -> str | None:
        match path:
            case ("balance", name, class_name):
                return f"Weights > {name} > {class_name}"
            case ("balance", name):
                return f"Weights > {name}"
            case ("people", person, name, *rest):
                return " > ".join(map(str, ["Weights", f"{person}: {name}", *rest]))
            case ("edits", int(row), str(key)):
                word = edited_words[row] if row < len(edited_words) and key != "word" else None
                return f"{key.capitalize()} of " + (f'the edit on "{word}"' if word else f"edit {row + 1}")
            case ("include" | "exclude" as key, int()):
                return f"Each word of {_SETTINGS[key]}"
        return _SETTINGS.get(str(path[0]))

    return _naming(label_of)


def naming_build_controls(has_classes: bool) -> AbstractContextManager[None]:
    """With one class, the form shows no class name."""

    def label_of(path: Path) -> str | None:
        label = _BUILD.get(str(path[0]))
        if path[0] == "targets" and len(path) == 2:
            return f'The class "{path[1]}"' if has_classes else "The filter"
        if path[0] == "targets" and has_classes and len(path) > 1:
            label = f'{label} of the class "{path[1]}"'
        if label and isinstance(path[-1], int):
            return f"{'Word' if path[0] == 'words' else 'Line'} {path[-1] + 1} of {label}"
        return label

    return _naming(label_of)
