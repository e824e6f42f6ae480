"""The settings that make an image again, although its filters may have been renamed or tuned since."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from ..core.errors import DebFilterError
from ..core.filter import Filter
from ..core.infotext import HASHES_KEY, RESULT_KEY, SETTINGS_KEY
from ..core.settings import Settings
from .library import TUNINGS, Library
from .renames import renamed_record


class Recorded(NamedTuple):
    # With a tuning for each filter that now has another.
    settings: Settings
    # A grid has settings, but no people of its own.
    record: str | None
    notices: list[str]


def read_recorded(library: Library, entries: Mapping[str, Any]) -> Recorded:
    """`entries` are an infotext's."""
    listed = (entry.partition(": ") for entry in str(entries.get(HASHES_KEY, "")).split(", ") if entry)
    hashes = {name: hash for name, _, hash in listed}
    names = {**library.new_names(), **dict(_renamed_by_hash(library, hashes))}
    settings = library.settings(entries[SETTINGS_KEY], names)
    hashes = {names.get(name, name): hash for name, hash in hashes.items()}
    tuning, notices = {}, []
    for name in settings.filter_names:
        installed, factor = _installed(library, name), settings.tuning.get(name)
        if installed is not None and name in hashes:
            # The first tunings were recorded only in the hash.
            found = next(filter(None, (_tuning_with(one, hashes[name], factor) for one in installed)), None)
            factor = factor or found
            notices += [] if found else [_other_version(name, hashes[name], installed)]
        if {one.tuned_strength for one in installed or ()} - {factor or 1} or (not installed and factor):
            tuning[name] = factor or 1.0
    record = entries.get(RESULT_KEY)
    return Recorded(
        Settings.parse(settings.to_dict() | {"tuning": tuning}), record and renamed_record(record, names), notices
    )


def _renamed_by_hash(library: Library, hashes: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """An old name may have gone to another filter since."""
    own = library.filters.load_all()[0] if hashes else {}
    for name, hash in hashes.items():
        if name not in library.recipes.paths():
            same = [filter.name for filter in own.values() if _tuning_with(filter, hash)]
            if same and name not in same and library.new_names().get(name) not in same:
                yield name, same[0]


def _tuning_with(filter: Filter, hash: str, recorded: float | None = None) -> float | None:
    """The tuning with which the filter has this hash."""
    tunings = dict.fromkeys([filter.tuned_strength, recorded or 1.0, *TUNINGS])
    return next((tuning for tuning in tunings if replace(filter, tuned_strength=tuning).hash == hash), None)


def _installed(library: Library, name: str) -> list[Filter] | None:
    """A recipe has a filter for each checkpoint, and a paste may be about to switch to any of them."""
    # A filter that is missing or broken is reported when the settings are used.
    with suppress(DebFilterError):
        if own := library.own_filter(name):
            return [own]
        current = name, library.recipe_of(name).examples
        return [built for built in library.built_on_first_use() if (built.name, built.recipe.examples) == current]
    return None


def _other_version(name: str, hash: str, installed: list[Filter]) -> str:
    if not installed:
        return f"{name} had not been built here. It is built on first use, so the image may differ a little."
    return (
        f"This image was made with another version of {name} (hash {hash}; installed: "
        f"{', '.join(filter.hash for filter in installed)}), so it may come out differently."
    )
