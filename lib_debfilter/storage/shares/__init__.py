"""The "people" setting from a spreadsheet of occupations and shares, such as labour statistics."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from ...core.errors import DebFilterError
from ...core.recipe import Recipe
from ...core.settings import Settings
from ..files import explaining
from ..tables import read_lines
from .header import find_table
from .names import by_word, listed
from .numbers import read_occupations


def with_shares(settings: Settings, path: Path, recipes: Mapping[str, Recipe]) -> tuple[Settings, Sequence[str]]:
    """The settings with the file's mixes in `people`, where they replace a word's own, and what to tell the user."""
    with explaining(f"use the shares in {path.name}"):
        # Where two filters have the same classes, the one in use comes first.
        names = sorted(recipes, key=lambda name: (name not in settings.balance, name != recipes[name].attribute))
        table = find_table(read_lines(path), {name: recipes[name] for name in names})
        loaded: dict[str, dict[str, Mapping[str, float]]] = {}
        notes = list(table.notes)
        for name, columns in table.columns.items():
            occupations, missing = read_occupations(table, columns, recipes[name].classes)
            mixes, left_out = by_word(occupations, settings.include)
            notes += [*left_out, *listed(f"Left out, with no figure for {name}", missing)]
            for word, mix in mixes.items():
                loaded.setdefault(word, {})[name] = mix
        if not loaded:
            raise DebFilterError(" ".join(["no row has both a person and a share.", *notes]))
        people = {word.casefold(): dict(mixes) for word, mixes in settings.people.items()}
        for word, own in loaded.items():
            taken = {recipes[name].attribute for name in own}
            kept = people.get(word, {}).items()
            people[word] = {
                name: mix for name, mix in kept if name not in recipes or recipes[name].attribute not in taken
            } | own
        count = f"{len(loaded):,} word{'s' * (len(loaded) > 1)}"
        summary = f"Read {' and '.join(table.columns)} for {count} from {path.name}."
        return Settings.parse(settings.to_dict() | {"people": people}), [summary, *dict.fromkeys(notes)]
