"""`debfilter build` and `debfilter list`."""

import json
from argparse import Namespace

from ..core.filter import Filter
from ..core.recipe import Recipe
from ..storage.files import explaining, read_json
from ..storage.filter_file import describe
from ..storage.library import Library


def build(given: Namespace) -> None:
    from .arguments import app_from, print_notices  # diffusers is slow to load, and `list` does not need it

    recipe, app = _recipe_from(given), app_from(given)
    filter = app.build(given.name, recipe, given.overwrite) if recipe else app.filter(given.name)
    print(_line(filter))
    print_notices(filter.check_against(app.model.identity))


def list_all(given: Namespace) -> None:
    library = Library(given.folder)
    filters, problems = library.filters.load_all()
    built = [*filters.values(), *library.built_on_first_use()]
    if given.name:
        details = [describe(filter) for filter in built if filter.name == given.name]
        print(json.dumps(details or [{"recipe": library.recipe_of(given.name).to_dict()}], indent=2))
        return
    recipes, recipe_problems = library.recipes.load_all()
    presets, preset_problems = library.presets.load_all()
    sections = {
        "Recipes": [f"{name}: {', '.join(recipe.classes)}" for name, recipe in recipes.items()],
        "Filters": [_line(filter) for filter in built],
        "Presets": [f"{name}: {preset.to_json()}" for name, preset in presets.items()],
        "Problems": [*problems, *recipe_problems, *preset_problems],
    }
    for title, lines in sections.items():
        if lines:
            print("\n  ".join([title, *lines]))


def _recipe_from(given: Namespace) -> Recipe | None:
    if given.recipe:
        with explaining(f"use the recipe {given.recipe}"):
            return Recipe.parse(read_json(given.recipe), given.name)
    if given.source or given.target or given.word:
        prompts = {
            "words": given.word or [],
            "sources": given.source or [],
            "targets": {given.name: given.target or []},
        }
        return Recipe.parse(prompts, given.name)
    return None


def _line(filter: Filter) -> str:
    return (
        f"{filter.name} ({', '.join(filter.recipe.classes)}) on {filter.built_on.checkpoint}: "
        f"fidelity {filter.fidelity:.2f}{'' if filter.trusted else ' (too weak to trust)'}, hash {filter.hash}"
    )
