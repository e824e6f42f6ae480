"""From an image's infotext back to the panel."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from ...core.errors import DebFilterError
from ...core.infotext import RESULT_KEY, SETTINGS_KEY, UNCHANGED, parameters_of
from ...core.members import Place, split_member
from ...core.settings import Settings
from ...storage.recorded import read_recorded
from ..options import with_own_words
from ..session import library
from .form import Form, to_form
from .labels import naming_controls
from .plan import plan_of


def pasted_form(fields: Mapping[str, Any]) -> Form | None:
    """The form, with what the page needs to know about the image under "pasted". None if DebFilter was off."""
    if SETTINGS_KEY not in fields:
        return None
    try:
        with naming_controls():
            settings, record, notices = read_recorded(library(), fields)
    except DebFilterError as error:
        # Generate stops with this until the user changes the panel, so that nothing passes as a remake.
        return to_form(Settings()) | {
            "unreadable": f"The pasted DebFilter settings cannot be used. {error}",
            "pasted": {},
        }
    # The plan reports a filter that is missing, and a record that cannot be read is none.
    with suppress(DebFilterError):
        if record and "Prompt" in fields and not _gives(settings, fields, record):
            settings = Settings.parse(replace(settings, keep=record).to_dict())
    return to_form(settings) | {"pasted": {"keep": record, "notices": notices}}


def _gives(settings: Settings, fields: Mapping[str, Any], record: str) -> bool:
    """Whether the image's prompt and seed still lead to its people. If so, other seeds can go on being balanced."""
    styles, seed = fields.get("Styles array", []), str(fields.get("Seed", ""))
    plan = plan_of(fields["Prompt"], fields.get("Negative prompt", ""), styles, with_own_words(settings))
    places = list(dict.fromkeys(filter(None, (split_member(name)[1] for name, _ in _entries(record)))))
    choices = [*plan.choose(int(seed)), *plan.members_at(int(seed), places)] if seed.isdecimal() else []
    acting = [choice for choice in choices if not plan.recipes[choice.filter_name].adds_nothing(choice.class_name)]
    return ("; ".join(map(str, acting)) or UNCHANGED) == record


def form_of_image(infotext: str) -> Form | None:
    return pasted_form(parameters_of(infotext))


def results(infotexts: list[str]) -> list[dict[str, Any]]:
    """What each image of the gallery got."""
    # The host's own parser also matches the prompt against every style, which is slow for a large batch.
    images = enumerate(map(parameters_of, infotexts))
    return [
        {"index": n, "seed": one.get("Seed", ""), "record": one[RESULT_KEY], "lines": _lines(one[RESULT_KEY])}
        for n, one in images
        if RESULT_KEY in one
    ]


def _lines(record: str) -> list[str]:
    """The record's entries, with one line for each group."""
    singles, groups = [], defaultdict[str, dict[Place, list[str]]](lambda: defaultdict(list))
    for entry, (name, got) in zip(record.split("; "), _entries(record), strict=True):
        word, place = split_member(name)
        if place:
            groups[unquote(word)][place].append(got.rpartition("/")[2])
        else:
            singles.append(entry)
    members = {word: ", ".join(" ".join(own[place]) for place in sorted(own)) for word, own in groups.items()}
    return [*singles, *(f"{word}, from the left: {listed}" for word, listed in members.items())]


def _entries(record: str) -> list[tuple[str, str]]:
    return [entry.rpartition(": ")[::2] for entry in record.split("; ")]
