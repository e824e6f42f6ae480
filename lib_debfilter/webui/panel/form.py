"""Settings as the page holds them: every key present, and text where the user types text."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from ...core.errors import DebFilterError
from ...core.fields import as_object, parse_json
from ...core.settings import MAX_SEED, Settings
from ..options import split_words
from ..session import library
from .labels import naming_controls

Form = dict[str, Any]

_WORD_LISTS = ("include", "exclude")


def to_form(settings: Settings) -> Form:
    return (
        asdict(settings)
        | {key: ", ".join(getattr(settings, key)) for key in _WORD_LISTS}
        | {
            "balance": _rows(settings.balance),
            "people": [{"word": word} | row for word, mixes in settings.people.items() for row in _rows(mixes)],
            # JavaScript's numbers would round a large seed.
            "pin": "" if settings.pin is None else str(settings.pin),
        }
    )


def _read_form(text: str) -> dict[str, Any]:
    """The settings' JSON values, not yet validated. A panel that has never been drawn holds the default."""
    if not text:
        return library().default_settings().to_dict()
    form = as_object(parse_json(text, "The panel's content"), "The panel's content")
    form.pop("pasted", None)
    if problem := form.pop("unreadable", None):
        raise DebFilterError(problem)
    people: dict[str, dict[str, Any]] = {}
    for entry in form.get("people", ()):
        people.setdefault(entry["word"], {})[entry["filter"]] = entry["weights"]
    return (
        form
        | {key: split_words(form[key]) for key in _WORD_LISTS}
        | {
            "balance": {entry["filter"]: entry["weights"] for entry in form["balance"]},
            "people": people,
            "edits": [edit for edit in form["edits"] if edit["word"].strip()],
            "pin": _read_pin(form["pin"].strip()),
        }
    )


def settings_of(text: str) -> Settings:
    values = _read_form(text)
    with naming_controls([edit["word"] for edit in values.get("edits", ())]):
        return library().settings(values)


def follow_renames(form: str) -> Form:
    return to_form(settings_of(form))


def _rows(mixes: Mapping[str, Mapping[str, float]]) -> list[dict[str, Any]]:
    return [{"filter": name, "weights": weights} for name, weights in mixes.items()]


def _read_pin(text: str) -> int | None:
    if text and not (text.isdecimal() and len(text) <= len(str(MAX_SEED))):
        raise DebFilterError(f"Advanced > Pinned seed must be empty or a whole number from 0 to {MAX_SEED}.")
    return int(text) if text else None
