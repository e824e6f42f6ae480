"""DebFilter's entries in an image's parameters. Other tools misread braces and backslashes, so the values are flat."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from urllib.parse import quote, unquote

from .errors import DebFilterError
from .fields import MAX_JSON_BYTES, parse_json

SETTINGS_KEY = "DebFilter"
RESULT_KEY = "DebFilter result"
HASHES_KEY = "DebFilter hashes"
NOTICES_KEY = "DebFilter notices"
INFOTEXT_KEYS = (SETTINGS_KEY, RESULT_KEY, HASHES_KEY, NOTICES_KEY)
UNCHANGED = "unchanged"

_NO_SETTINGS = "none"
_LISTS = ("edits", "include", "exclude")
_TEXTS = re.compile(r"method|keep|(?:include|exclude)\.\d+|edits\.\d+\.(?:word|filter)")
_UNSAFE = re.compile(r'[%;"\\{}#]')
_UNSAFE_IN_KEYS = re.compile(r"[.=]")
_MISREAD = str.maketrans({'"': "'", "{": "(", "}": ")", "\\": "/"})
# As the WebUI reads them.
_PARAMETER = re.compile(r'\s*(\w[\w \-/]+):\s*("(?:\\.|[^\\"])+"|[^,]*)(?:,|$)')


def escaped(text: str) -> str:
    """As in a URL. `unquote` gives the text back."""
    return _UNSAFE.sub(lambda character: quote(character[0]), text)


def flat_notices(notices: Iterable[str]) -> str:
    return " ".join(notices).translate(_MISREAD)


def flatten(settings: Mapping[str, Any]) -> str:
    """JSON values as in "balance.gender.female=7; balance.age; edits.0.word=doctor"."""

    def entries(path: list[str], value: Any) -> Iterator[str]:
        if isinstance(value, dict | list) and value:
            for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
                step = _UNSAFE_IN_KEYS.sub(lambda character: f"%{ord(character[0]):X}", escaped(str(key)))
                yield from entries([*path, step], inner)
        elif isinstance(value, dict):
            yield ".".join(path)
        else:
            text = escaped(value) if isinstance(value, str) else json.dumps(value).removesuffix(".0")
            yield f"{'.'.join(path)}={text}"

    return "; ".join(entries([], dict(settings))) or _NO_SETTINGS


def settings_values(text: str) -> Any:
    """The JSON values of a settings entry: a flat one, or JSON as format 1 wrote it."""
    if text.lstrip().startswith("{") or len(text) > MAX_JSON_BYTES:
        return parse_json(text, "The settings")
    values: dict[str, Any] = {}
    for entry in () if text == _NO_SETTINGS else text.split(";"):
        path, has_value, value = entry.strip().partition("=")
        *parents, last = map(unquote, path.split("."))
        owner = values
        for key in parents:
            if not isinstance(owner := owner.setdefault(key, {}), dict):
                raise DebFilterError(f"The settings give {key} twice.")
        is_text = _TEXTS.fullmatch(path)
        owner[last] = unquote(value) if is_text else parse_json(value, f"The setting {path}") if has_value else {}
    return values | {key: list(values[key].values()) for key in _LISTS if isinstance(values.get(key), dict)}


def parameters_of(infotext: str) -> dict[str, str]:
    """The entries of an infotext's last line."""
    entries = _PARAMETER.findall(infotext.strip().rpartition("\n")[2])
    return {key: parse_json(value, key) if re.fullmatch('".+"', value) else value for key, value in entries}
