"""The debfilter folder: the user's filters, recipes and presets, and the filters built on first use."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..core.errors import DebFilterError
from ..core.fields import FORMAT_VERSION, as_name, as_object
from ..core.filter import METHOD_VERSION, Filter
from ..core.infotext import settings_values
from ..core.model import Identity
from ..core.recipe import Recipe
from ..core.settings import EVEN_GENDER, Settings
from .files import explaining, read_json, write_atomically
from .filter_file import SUFFIX, filter_to_bytes, read_filter
from .renames import NewNames, renamed
from .store import NameTaken, Store, name_of_file

_PACKAGE = Path(__file__).parents[1]
# A wheel has the shipped files inside the package; a checkout has them beside it.
SHIPPED = _PACKAGE / "filters" if (_PACKAGE / "filters").is_dir() else _PACKAGE.parent / "filters"

# The multiples of the calibrated strength that tuning tries, about a quarter apart.
TUNINGS = (0.4, 0.5, 0.65, 0.8, 1.0, 1.25, 1.6, 2.0)

# Filters that could not be saved, by the path that they would have had. They last as long as the process.
_held: dict[Path, Filter] = {}


class Library:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.filters = Store("filter", folder, SUFFIX, read_filter, filter_to_bytes)
        self.recipes = Store("recipe", folder / "recipes", ".json", _read_recipe, _json_bytes, SHIPPED)
        self.presets = Store("preset", folder / "presets", ".json", self._read_preset, _json_bytes, SHIPPED / "presets")
        self._default_file = folder / "default.json"
        self._renames_file = folder / "renamed.json"

    def settings(self, value: object, new_names: NewNames | None = None) -> Settings:
        """Settings from JSON values, JSON text or an infotext's entry. Keys beside "preset" replace the preset's."""
        given = dict(as_object(settings_values(value) if isinstance(value, str) else value, "The settings"))
        if "preset" in given:
            given = self.presets.load(as_name(given.pop("preset"), "preset")).to_dict() | given
        return renamed(Settings.parse(given), self.new_names() if new_names is None else new_names)

    def default_settings(self) -> Settings:
        """What the panel starts with."""
        if not self._default_file.exists():
            return EVEN_GENDER
        with explaining(f"use the default settings in {self._default_file}"):
            return self._read_preset(self._default_file)

    def set_default(self, settings: Settings) -> None:
        write_atomically(self._default_file, _json_bytes(settings))

    def catalogue(self) -> tuple[dict[str, Recipe], list[str]]:
        """The recipe of every filter that can be used, built or not, and a message for each broken file."""
        recipes, recipe_problems = self.recipes.load_all()
        filters, filter_problems = self.filters.load_all()
        try:
            self._renames()
        except DebFilterError as error:
            filter_problems.append(str(error))
        return recipes | {name: filter.recipe for name, filter in filters.items()}, recipe_problems + filter_problems

    def recipes_of(self, names: Iterable[str]) -> dict[str, Recipe]:
        return {name: self.recipe_of(name) for name in names}

    def recipe_of(self, name: str) -> Recipe:
        if name in self.filters.paths():
            return self.filters.load(name).recipe
        if name not in self.recipes.paths():
            known = ", ".join(self.recipes.paths() | self.filters.paths())
            raise DebFilterError(f"There is no filter named {name!r}. Known: {known}.")
        return self.recipes.load(name)

    def find(self, name: str, model: Identity) -> Filter | None:
        """The user's filter of that name, or else the recipe's as built for this checkpoint, if it has been.

        A filter from an earlier method counts as a recipe, so its file is never replaced.
        """
        if own := self.own_filter(name):
            return own
        recipe = self.recipe_of(name)
        path = self._built_path(name, recipe, model)
        if not path.exists():
            return replace(_held[path], recipe=recipe) if path in _held else None
        with explaining(f"use {path} (delete it to have it built again)"):
            return replace(read_filter(path, name), recipe=recipe)

    def built_on_first_use(self) -> Iterator[Filter]:
        """For every checkpoint. A broken one is left out here, and reported when it is needed."""
        for path in sorted(self.folder.glob(f"built/*/*{SUFFIX}")):
            with suppress(DebFilterError, OSError):
                if (filter := read_filter(path, path.stem.rpartition("-")[0])).is_current:
                    yield filter

    def keep(self, filter: Filter) -> None:
        """Store a filter where `find` looks for it: after a first-use build, or after tuning."""
        if self.own_filter(filter.name):
            self.filters.save(filter.name, filter, overwrite=True)
        else:
            write_atomically(self._built_path(filter.name, filter.recipe, filter.built_on), filter_to_bytes(filter))

    def keep_or_hold(self, filter: Filter) -> Filter:
        """After a first-use build. If the folder cannot be written, `find` gives the filter from memory."""
        try:
            self.keep(filter)
        except DebFilterError as error:
            filter = replace(filter, notice=f"{filter.name} is kept only until a restart. {error}")
            _held[self._built_path(filter.name, filter.recipe, filter.built_on)] = filter
        return filter

    def forget(self, filter: Filter) -> None:
        """Delete one of `built_on_first_use`. It is built again when it is next needed."""
        with explaining(f"delete the filter {filter.name}"):
            self._built_path(filter.name, filter.recipe, filter.built_on).unlink()

    def check_filter_name(self, name: str, overwrite: bool = False) -> None:
        """A filter named like a recipe would silently replace that recipe on every checkpoint."""
        self.filters.check_free(name, overwrite)
        if name.strip().casefold() in map(str.casefold, self.recipes.paths()):
            raise NameTaken(f"{name!r} is the name of a recipe. Choose another name.", name)

    def add_filter(self, filter: Filter, overwrite: bool = False) -> Filter:
        self.check_filter_name(filter.name, overwrite)
        return replace(filter, name=self.filters.save(filter.name, filter, overwrite))

    def import_filter(self, path: Path, name: str | None = None, overwrite: bool = False) -> str:
        name = name or name_of_file(path.name)
        self.check_filter_name(name, overwrite)
        return self.filters.import_file(path, name, overwrite)

    def rename_filter(self, name: str, new_name: str) -> str:
        """Presets are rewritten. Images cannot be, so the old name goes on leading to the filter."""
        self.check_filter_name(new_name, overwrite=True)
        renames = self._renames()
        new_name = self.filters.rename(name, new_name)
        renames = {old: new_name if new == name else new for old, new in renames.items()} | {name: new_name}
        try:
            self._save_renames(renames)
        except DebFilterError:
            self.filters.rename(new_name, name)
            raise
        for preset in self.presets_needing(new_name):
            if preset in self.presets.own_names():
                self.presets.save(preset, self.presets.load(preset), overwrite=True)
        if self.default_needs(new_name):
            self.set_default(self.default_settings())
        return new_name

    def delete_filter(self, name: str) -> None:
        self.filters.delete(name)
        # Old images must not be led to some later filter of this name.
        with suppress(DebFilterError):
            if name in (renames := self._renames()).values():
                self._save_renames({old: new for old, new in renames.items() if new != name})

    def new_names(self) -> NewNames:
        """Of renamed filters, unless the old name is in use again. A broken list is reported by `catalogue`."""
        with suppress(DebFilterError):
            if renames := self._renames():
                in_use = self.filters.paths() | self.recipes.paths()
                return {old: new for old, new in renames.items() if old not in in_use}
        return {}

    def presets_needing(self, name: str) -> list[str]:
        return [preset for preset, settings in self.presets.load_all()[0].items() if name in settings.filter_names]

    def default_needs(self, name: str) -> bool:
        with suppress(DebFilterError):
            return name in self.default_settings().filter_names
        return False

    def undo_tuning(self, filter: Filter) -> None:
        self.keep(replace(filter, tuned_strength=1.0))

    def earlier_tuning(self, name: str, model: Identity) -> float:
        """The strength that the user gave this filter under an earlier method."""
        with suppress(DebFilterError, OSError):
            path = self.filters.paths().get(name) or self._built_path(name, self.recipe_of(name), model, 1)
            return read_filter(path, name).tuned_strength
        return 1.0

    def own_filter(self, name: str) -> Filter | None:
        """The user's, unless it is from an earlier method."""
        own = self.filters.load(name) if name in self.filters.paths() else None
        return own if own and own.is_current else None

    def _read_preset(self, path: Path, name: str = "") -> Settings:
        return renamed(Settings.parse(read_json(path)), self.new_names())

    def _renames(self) -> dict[str, str]:
        if not self._renames_file.exists():
            return {}
        with explaining(f"use the filters' old names in {self._renames_file}"):
            renames = as_object(read_json(self._renames_file), "the file")
            return {old: as_name(new, "A new name") for old, new in renames.items()}

    def _save_renames(self, renames: NewNames) -> None:
        changed = {old: new for old, new in renames.items() if old != new}
        write_atomically(self._renames_file, json.dumps(changed, indent=2).encode())

    def _built_path(self, name: str, recipe: Recipe, model: Identity, method: int = METHOD_VERSION) -> Path:
        # Edited prompts or a new method make the recipe build again, and leave the earlier filter in place.
        prompts = [recipe.classes, [(example.source, example.word, example.targets) for example in recipe.examples]]
        digest = hashlib.sha256(json.dumps(prompts if method == 1 else [method, prompts]).encode()).hexdigest()[:8]
        return self.folder / "built" / model.fingerprint / f"{name}-{digest}{SUFFIX}"


def _read_recipe(path: Path, name: str) -> Recipe:
    return Recipe.parse(read_json(path), name)


def _json_bytes(item: Recipe | Settings) -> bytes:
    document: dict[str, Any] = {"version": FORMAT_VERSION} | item.to_dict()
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
