"""From an image's infotext back to the panel."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from modules import infotext_utils

from ...core.errors import DebFilterError
from ...core.job import HASHES_KEY, RESULT_KEY, SETTINGS_KEY
from ...core.settings import Settings
from ..session import library
from .form import Form, to_form


def pasted_form(fields: Mapping[str, Any]) -> Form | None:
    """The form, with what the page needs to know about the image under "pasted". None if DebFilter was off."""
    if SETTINGS_KEY not in fields:
        return None
    try:
        form = to_form(library().settings(fields[SETTINGS_KEY]))
    except DebFilterError as error:
        # Generate stops with this until the user changes the panel, so that nothing passes as a remake.
        form = to_form(Settings()) | {"unreadable": f"The pasted DebFilter settings cannot be used. {error}"}
    # A grid has settings, but no people of its own.
    seed = str(fields.get("Seed", "")) if RESULT_KEY in fields else ""
    notices = list(_changed_filters(str(fields.get(HASHES_KEY, ""))))
    return form | {"pasted": {"pin": form["pin"] or seed, "notices": notices}}


def form_of_image(infotext: str) -> Form | None:
    return pasted_form(_fields(infotext))


def results(infotexts: list[str]) -> list[dict[str, Any]]:
    """What each image of the gallery got, and the pin that keeps its people."""
    rows = []
    for index, fields in enumerate(map(_fields, infotexts)):
        if RESULT_KEY in fields:
            seed, pin = fields.get("Seed", ""), library().settings(fields[SETTINGS_KEY]).pin
            got = fields[RESULT_KEY].split("; ")
            rows.append({"index": index, "seed": seed, "got": got, "pin": seed if pin is None else str(pin)})
    return rows


def _fields(infotext: str) -> dict[str, str]:
    # The host's whole parser also matches the prompt against every style, which is slow for a large batch.
    entries = infotext_utils.re_param.findall(infotext.strip().rpartition("\n")[2])
    return {key: infotext_utils.unquote(value) for key, value in entries}


def _changed_filters(hashes: str) -> Iterator[str]:
    for entry in filter(None, hashes.split(", ")):
        name, _, then = entry.partition(": ")
        # The plan reports a filter that is missing or broken.
        with suppress(DebFilterError):
            now = _installed_hashes(name)
            if not now:
                yield f"{name} had not been built here. It is built on first use, so the image may differ a little."
            elif then not in now:
                yield (
                    f"This image was made with another version of {name} (hash {then}; installed: {', '.join(now)}), "
                    "so it may come out differently."
                )


def _installed_hashes(name: str) -> list[str]:
    """A recipe has a filter for each checkpoint, and the paste may be about to switch to any of them."""
    files = library()
    if own := files.own_filter(name):
        return [own.hash]
    current = name, files.recipe_of(name).examples
    return [built.hash for built in files.built_on_first_use() if (built.name, built.recipe.examples) == current]
