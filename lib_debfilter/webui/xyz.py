"""Axes for the X/Y/Z plot script."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import count, product
from pathlib import Path
from typing import Any

from modules import scripts, shared

from ..core.checks import check_settings
from ..core.errors import DebFilterError
from ..core.settings import Settings
from ..storage.files import explaining
from .intercept import as_refusal
from .panel.labels import naming_controls
from .session import library

_PREFIX = "debfilter_axis_"
_REFUSALS = "_debfilter_refusals"
_LABEL = "[DebFilter]"
_AXES: dict[str, type] = {"preset": str, "filter": str, "strength": float, "share": float, "start": float}
_OFF = "None"


def add_axes() -> None:
    choices = {"preset": lambda: [_OFF, *library().presets.paths()], "filter": lambda: [_OFF, *_filter_classes()]}
    for grid in _grids():
        known = {option.label for option in grid.axis_options}
        for name, kind in _AXES.items():
            if (label := f"{_LABEL} {name.capitalize()}") not in known:
                apply = grid.apply_field(_PREFIX + name)
                grid.axis_options.append(grid.AxisOption(label, kind, apply, choices=choices.get(name)))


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
    with naming_controls([edit.word for edit in changed.edits]):
        return Settings.parse(changed.to_dict())


def refuse_unusable_plots(settings_of: Callable[[Any], Settings | None]) -> None:
    """A plot goes on after a cell's error and leaves it black, so every cell's settings are checked before the first.

    `settings_of` gives those of a job, or None if DebFilter is off.
    """

    def checked_first(draw: Callable[..., Any], p: Any, *args: Any, **kwargs: Any) -> Any:
        axes = (getattr(shared.state, f"xyz_plot_{letter}") for letter in "xyz")
        ours = [one for one in axes if one.axis.label.startswith(_LABEL)]
        with as_refusal():
            for values in product(*(one.values for one in ours)):
                cell, place = copy(p), list(zip(ours, values, strict=True))
                for one, value in place:
                    one.axis.apply(cell, value, one.values)
                where = ", ".join(f"{one.axis.label} {value}" for one, value in place)
                with explaining(f"plot {where}" if where else "make the plot"):
                    if settings := settings_of(cell):
                        check_settings(settings, library().recipes_of(settings.filter_names))
        refusals: list[DebFilterError] = []
        setattr(p, _REFUSALS, refusals)
        turns, make_cell = count(), kwargs["cell"]

        def cell_or_refusal(*place: Any) -> Any:
            try:
                return make_cell(*place)
            finally:
                # Some faults show only with the model. The host cannot describe a plot whose first cell failed.
                if next(turns) == 0 and refusals:
                    raise refusals[0]

        return draw(p, *args, **kwargs | {"cell": cell_or_refusal})

    for grid in _grids():
        if getattr(grid.draw_xyz_grid, "func", None) is None:
            grid.draw_xyz_grid = partial(checked_first, grid.draw_xyz_grid)


def note_refusal(p: Any, error: DebFilterError) -> None:
    """The plot catches a cell's error, and shows it only in the console."""
    getattr(p, _REFUSALS, []).append(error)


def _grids() -> list[Any]:
    return [data.module for data in scripts.scripts_data if Path(data.path).name == "xyz_grid.py"]


def _filter_classes() -> list[str]:
    recipes, _ = library().catalogue()
    return [f"{name}/{class_name}" for name, recipe in recipes.items() for class_name in recipe.classes]
