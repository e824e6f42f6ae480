"""The list of the Filters section, and what its buttons do. `built` picks a filter that was built on first use."""

from dataclasses import replace
from typing import Any

from ...core.errors import DebFilterError
from ...core.filter import Filter
from ...core.recipe import Recipe
from ...storage.filter_file import SUFFIX, filter_to_bytes
from ..session import library
from .transfer import download, uploaded


def list_filters() -> list[dict[str, Any]]:
    """The user's filters, broken ones too so that they can be deleted, then the recipes' for each checkpoint."""
    files = library()
    own, _ = files.filters.load_all()
    built = list(files.built_on_first_use())
    recipes, _ = files.recipes.load_all()
    broken = [name for name in files.filters.paths() if name not in own]
    unbuilt = {name: recipe for name, recipe in recipes.items() if all(name != filter.name for filter in built)}
    return [
        *(_entry(filter, "own") for filter in own.values()),
        *({"name": name, "kind": "broken", "summary": "cannot be read", "details": []} for name in broken),
        *(_entry(filter, "built") | {"built": _key(filter)} for filter in built),
        *(
            {
                "name": name,
                "kind": "recipe",
                "summary": "not built yet: its first use builds it",
                "details": _recipe_details(recipe),
            }
            for name, recipe in unbuilt.items()
        ),
    ]


def rename_filter(name: str, new_name: str) -> str:
    return library().rename_filter(name, new_name)


def needed_by(name: str) -> list[str]:
    files = library()
    presets = [f"the preset {preset}" for preset in files.presets_needing(name)]
    return presets + ["the settings that the panel starts with"] * files.default_needs(name)


def undo_tuning(name: str, built: str | None = None) -> None:
    library().undo_tuning(_find(name, built))


def copy_filter(name: str, built: str, new_name: str) -> str:
    return library().add_filter(replace(_find(name, built), name=new_name)).name


def delete_filter(name: str, built: str | None = None) -> None:
    if built:
        library().forget(_find(name, built))
    else:
        library().delete_filter(name)


def export_filter(name: str, built: str | None = None) -> dict[str, str]:
    filter = _find(name, built)
    # A filter cannot be imported under a recipe's name.
    stem = f"{name}-{filter.hash}" if built else name
    return download(stem + SUFFIX, filter_to_bytes(filter))


def import_filter(file_name: str, content: str, name: str = "", overwrite: bool = False) -> str:
    with uploaded(file_name, content) as path:
        return library().import_filter(path, name, overwrite)


def _find(name: str, built: str | None) -> Filter:
    if not built:
        return library().filters.load(name)
    for filter in library().built_on_first_use():
        if (filter.name, _key(filter)) == (name, built):
            return filter
    raise DebFilterError(f"That build of {name} is no longer there.")


def _key(filter: Filter) -> str:
    return f"{filter.built_on.fingerprint} {filter.hash}"


def _entry(filter: Filter, kind: str) -> dict[str, Any]:
    fidelity = f"{filter.fidelity:.2f}{'' if filter.trusted else ', too weak to trust'}"
    details = [
        ("Built on", f"{filter.built_on.checkpoint}, with {filter.built_on.encoder}"),
        ("Fidelity", fidelity),
        ("Acts from", "the first step" if filter.start is None else f"a noise level (sigma) of {filter.start:.1f}"),
        ("Hash", filter.hash),
    ]
    summary = f"{filter.built_on.checkpoint}, fidelity {fidelity}"
    if is_tuned := filter.is_current and filter.tuned_strength != 1:
        summary += f", tuned to ×{filter.tuned_strength:g}"
    if not filter.is_current:
        summary, details = "from an earlier release, and built again on first use", details[:1]
    details = _recipe_details(filter.recipe) + details
    return {"name": filter.name, "kind": kind, "summary": summary, "details": details, "isTuned": is_tuned}


def _recipe_details(recipe: Recipe) -> list[tuple[str, str]]:
    return [
        *([("Description", recipe.description)] if recipe.description else []),
        ("Attribute", recipe.attribute),
        ("Words", ", ".join(recipe.words)),
        ("Source", "\n".join(recipe.sources)),
        *((f"Target: {name}", "\n".join(prompts)) for name, prompts in recipe.targets.items()),
    ]
