"""Axes for the X/Y/Z plot script."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from modules import scripts

from ..core.errors import DebFilterError
from ..core.settings import Edit, Settings
from .intercept import as_refusal
from .session import library

_PREFIX = "debfilter_axis_"
_AXES: dict[str, type] = {"preset": str, "filter": str, "strength": float, "share": float, "start": float}
_OFF = "None"


def add_axes() -> None:
    choices = {"preset": lambda: [_OFF, *library().presets.paths()], "filter": lambda: [_OFF, *_filter_classes()]}
    for grid in (data.module for data in scripts.scripts_data if Path(data.path).name == "xyz_grid.py"):
        known = {option.label for option in grid.axis_options}
        for name, kind in _AXES.items():
            if (label := f"[DebFilter] {name.capitalize()}") not in known:
                apply, confirm = grid.apply_field(_PREFIX + name), partial(_confirm, name)
                grid.axis_options.append(
                    grid.AxisOption(label, kind, apply, confirm=confirm, choices=choices.get(name))
                )


def axis_values(p: Any) -> dict[str, Any]:
    return {name: getattr(p, _PREFIX + name) for name in _AXES if hasattr(p, _PREFIX + name)}


def with_axes(settings: Settings, axes: dict[str, Any]) -> Settings:
    """A cell's values win over the panel."""
    if _OFF in (axes.get("preset"), axes.get("filter")):
        return Settings()
    if "preset" in axes:
        settings = library().presets.load(axes["preset"])
    if "filter" in axes and not settings.edits:
        name, _, class_name = axes["filter"].partition("/")
        settings = replace(settings, people={}, keep=None, balance={name: {class_name: 1} if class_name else {}})
    on_edits = {name: axes[name] for name in ("filter", "strength", "share") if name in axes}
    if "share" in axes and not settings.edits:
        raise DebFilterError("The Share axis changes edits, and there are none. Add one in the panel.")
    changed = replace(
        settings,
        edits=tuple(replace(edit, **on_edits) for edit in settings.edits),
        strength=axes.get("strength", settings.strength) if settings.balance else settings.strength,
        start=axes.get("start", settings.start),
    )
    return Settings.parse(changed.to_dict())


def _confirm(name: str, p: Any, values: list[Any]) -> None:
    """Refuse a bad value before the plot starts. In a cell it would only leave a black square."""
    with as_refusal():
        for value in values:
            if name != "filter":
                with_axes(Settings(edits=(Edit("any word", "any filter"),)), {name: value})
            elif value != _OFF:
                filter_name, _, class_name = value.partition("/")
                recipe = library().recipe_of(filter_name)
                recipe.class_named(class_name or recipe.classes[0], filter_name)


def _filter_classes() -> list[str]:
    recipes, _ = library().catalogue()
    return [f"{name}/{class_name}" for name, recipe in recipes.items() for class_name in recipe.classes]
