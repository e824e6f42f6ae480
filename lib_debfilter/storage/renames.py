"""Putting filters' new names into settings and records."""

import re
from collections.abc import Mapping
from typing import Any

from ..core.settings import Settings

# Old name to new name.
NewNames = Mapping[str, str]

_FILTER_IN_RECORD = re.compile(r"(?<=: )[\w +-]+(?=/)")


def renamed(settings: Settings, names: NewNames) -> Settings:
    if not names.keys() & {*settings.filter_names, *settings.tuning}:
        return settings

    def keyed(by_filter: Mapping[str, Any]) -> dict[str, Any]:
        return {names.get(name, name): value for name, value in by_filter.items()}

    def edited(edit: dict[str, Any]) -> dict[str, Any]:
        name, slash, class_name = edit["filter"].partition("/")
        return edit | {"filter": names.get(name, name) + slash + class_name}

    values = settings.to_dict()
    changes = {
        "balance": keyed(settings.balance),
        "people": {word: keyed(mixes) for word, mixes in settings.people.items()},
        "edits": list(map(edited, values.get("edits", ()))),
        "keep": settings.keep and renamed_record(settings.keep, names),
        "tuning": keyed(settings.tuning),
    }
    return Settings.parse(values | changes)


def renamed_record(record: str, names: NewNames) -> str:
    return _FILTER_IN_RECORD.sub(lambda name: names.get(name[0], name[0]), record)
