"""Checks for values that arrive as JSON. Each error names the field and what it should hold."""

import json
import re
import reprlib
import unicodedata
from collections import Counter
from collections.abc import Collection
from typing import Any

from .errors import DebFilterError

FORMAT_VERSION = 1
MAX_JSON_BYTES = 1_000_000
MAX_NAME_LENGTH = 64
MAX_WORD_LENGTH = 100
MAX_WEIGHT = 1e9

_NAME = re.compile(r"\w(?:[\w +-]*[\w+-])?")
_WINDOWS_DEVICE = re.compile(r"con|prn|aux|nul|(?:com|lpt)[0-9¹²³]", re.IGNORECASE)


def _wrong(where: str, expected: str, value: object) -> DebFilterError:
    return DebFilterError(f"{where} must be {expected}, not {reprlib.repr(value)}.")


def _as_typed(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).split())


def parse_json(data: str | bytes, where: str) -> Any:
    if len(data) > MAX_JSON_BYTES:
        raise DebFilterError(f"{where} is larger than the limit of {MAX_JSON_BYTES:,} bytes.")

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        # Keys that differ only in spaces or in how an accent is stored become one name later.
        for key, count in Counter(_as_typed(key) for key, _ in pairs).items():
            if count > 1:
                raise DebFilterError(f"{where} has the key {reprlib.repr(key)} twice. Keep one.")
        return dict(pairs)

    try:
        return json.loads(data, object_pairs_hook=without_repeats)
    except UnicodeDecodeError as error:
        raise DebFilterError(f"{where} is not Unicode text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise DebFilterError(f"{where} is not valid JSON: {error}.") from error


def as_object(value: object, where: str, keys: Collection[str] | None = None) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise _wrong(where, "a JSON object", value)
    for key in value:
        if keys is not None and key not in keys:
            raise DebFilterError(f"Unknown key {reprlib.repr(key)} in {where}. The keys are: {', '.join(keys)}.")
    return value


def as_document(value: object, where: str, keys: Collection[str], newest: int = FORMAT_VERSION) -> dict[str, Any]:
    """An object that users store, and that may therefore come from a later release."""
    version = as_number(as_object(value, where).get("version", FORMAT_VERSION), "version", 1, 1000)
    if version not in range(1, newest + 1):
        raise DebFilterError(f"Format version {version:g} of {where} needs a newer DebFilter.")
    return as_object(value, where, [*keys, "version"])


def as_list(value: object, where: str, most: int) -> list[Any]:
    if not isinstance(value, list):
        raise _wrong(where, "a list", value)
    if len(value) > most:
        raise DebFilterError(f"{where} has {len(value):,} entries; the limit is {most:,}.")
    return value


def as_flag(value: object, where: str) -> bool:
    if not isinstance(value, bool):
        raise _wrong(where, "true or false", value)
    return value


def as_number(value: object, where: str, low: float, high: float) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not low <= value <= high:
        raise _wrong(where, f"a number from {low:g} to {high:g}", value)
    return float(value)


def as_whole_number(value: object, where: str, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not low <= value <= high:
        raise _wrong(where, f"a whole number from {low} to {high}", value)
    return value


def as_text(value: object, where: str, longest: int = MAX_WORD_LENGTH) -> str:
    """One line of text, with its spaces and accents as a keyboard types them."""
    text = _as_typed(value) if isinstance(value, str) else ""
    if not 0 < len(text) <= longest:
        raise _wrong(where, f"text of 1 to {longest:,} characters", value)
    return text


def as_texts(value: object, where: str, most: int, longest: int = MAX_WORD_LENGTH) -> tuple[str, ...]:
    """A list of texts, or one text on its own."""
    entries = [value] if isinstance(value, str) else as_list(value, where, most)
    return tuple(as_text(entry, f"Each entry of {where}", longest) for entry in entries)


def as_weights(value: object, where: str) -> dict[str, float]:
    """Class names, each with its relative weight."""
    weights = {
        as_name(name, f"A class in {where}"): as_number(weight, f"{where}.{name}", 0, MAX_WEIGHT)
        for name, weight in as_object(value, where).items()
    }
    if weights and not any(weights.values()):
        raise DebFilterError(f"{where} needs at least one weight above 0.")
    return weights


def as_name(value: object, where: str) -> str:
    """A name that is safe as a file name on every system, and in infotext."""
    name = as_text(value, where, MAX_NAME_LENGTH)
    if not _NAME.fullmatch(name):
        raise _wrong(where, "made of letters, digits, spaces, '-', '+' and '_'", value)
    if _WINDOWS_DEVICE.fullmatch(name):
        raise DebFilterError(f"{where} cannot be {name!r}: Windows reserves that file name.")
    return name
