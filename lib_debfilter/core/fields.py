"""Reading JSON, and the rules that settings, recipes and requests share."""

import json
import re
import reprlib
from collections.abc import Collection
from dataclasses import replace
from typing import Any, TypeVar

from .errors import DebFilterError, FieldError
from .rules import (
    ANYTHING,
    OBJECT,
    Rule,
    keys_of,
    list_of,
    mapping_of,
    number,
    object_of,
    refuse_repeats,
    text,
    whole_number,
    wrong,
)

T = TypeVar("T")

FORMAT_VERSION = 1
MAX_JSON_BYTES = 1_000_000
MAX_NAME_LENGTH = 64
MAX_WORD_LENGTH = 100
MAX_WEIGHT = 1e9
MAX_NAMES = 1000

_NAME = re.compile(r"\w(?:[\w +-]*[\w+-])?")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)[0-9¹²³]", re.IGNORECASE)


def parse_json(data: str | bytes, where: str, most_bytes: int = MAX_JSON_BYTES) -> Any:
    if len(data) > most_bytes:
        raise DebFilterError(f"{where} is larger than the limit of {most_bytes:,} bytes.")

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        refuse_repeats(key for key, _ in pairs)
        return dict(pairs)

    try:
        return json.loads(data, object_pairs_hook=without_repeats)
    except FieldError as error:
        raise DebFilterError(f"{where} {error.problem}") from error
    except UnicodeDecodeError as error:
        raise DebFilterError(f"{where} is not Unicode text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise DebFilterError(f"{where} is not valid JSON: {error}.") from error


def _safe_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise wrong("made of letters, digits, spaces, '-', '+' and '_'", name)
    if _WINDOWS_DEVICE.fullmatch(name):
        raise FieldError((), f"cannot be {name!r}: Windows reserves that file name.")
    return name


def _some_weight(weights: dict[str, float]) -> dict[str, float]:
    if weights and not any(weights.values()):
        raise FieldError((), "needs at least one weight above 0.")
    return weights


WORD = text(MAX_WORD_LENGTH)
# Safe as a file name on every system, and in infotext.
NAME = text(MAX_NAME_LENGTH).then(_safe_name)
# Class names, each with its relative weight.
WEIGHTS = mapping_of(NAME, number(0, MAX_WEIGHT), MAX_NAMES).then(_some_weight)


def texts(most: int, longest: int = MAX_WORD_LENGTH) -> Rule[tuple[str, ...]]:
    """A list of texts, or one text on its own."""
    return replace(list_of(text(longest), most), from_text=lambda one: [one])


def versioned(keys: dict[str, tuple[Rule[Any], Any]], newest: int = FORMAT_VERSION) -> Rule[dict[str, Any]]:
    """An object that users store. One from a later release is refused as that, whatever its keys."""
    rule = object_of(**keys, version=(number(1, newest), FORMAT_VERSION))

    def prepare(given: dict[str, Any]) -> Any:
        version = given.get("version")
        if isinstance(version, int | float) and version not in range(1, newest + 1) and version > 1:
            raise FieldError(("version",), f"{reprlib.repr(version)} needs a newer DebFilter.")
        return rule.prepare(given)

    return replace(rule, prepare=prepare)


def document_of(declared: type[T]) -> Rule[T]:
    def made(given: dict[str, Any]) -> T:
        return declared(**{key: value for key, value in given.items() if key != "version"})

    return versioned(keys_of(declared)).then(made)


# For values on their own. `where` is what a message calls the value.


def as_object(value: object, where: str) -> dict[str, Any]:
    return OBJECT.check(value, where)


def as_document(value: object, where: str, keys: Collection[str], newest: int = FORMAT_VERSION) -> dict[str, Any]:
    versioned(dict.fromkeys(keys, (ANYTHING, None)), newest).check(value, where)
    return OBJECT.check(value, where)


def as_number(value: object, where: str, low: float, high: float) -> float:
    return number(low, high).check(value, where)


def as_whole_number(value: object, where: str, low: int, high: int) -> int:
    return whole_number(low, high).check(value, where)


def as_text(value: object, where: str, longest: int = MAX_WORD_LENGTH) -> str:
    return text(longest).check(value, where)


def as_texts(value: object, where: str, most: int, longest: int = MAX_WORD_LENGTH) -> tuple[str, ...]:
    return texts(most, longest).check(value, where)


def as_name(value: object, where: str) -> str:
    return NAME.check(value, where)
