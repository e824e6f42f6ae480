"""Rendering `templates`, for the WebUI's tab and for reports. Jinja escapes every value."""

from collections.abc import Mapping
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#d55e00", "#0072b2")


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def figure(value: float, form: str) -> str:
    """Never "-0.0"."""
    text = format(value, form)
    return text if text.strip("-0.%") else text.removeprefix("-")


def interval(estimate: Mapping[str, float], form: str) -> str:
    # One image shows nothing of the spread.
    if estimate["low"] == estimate["high"]:
        return ""
    return f"({figure(estimate['low'], form)} to {figure(estimate['high'], form)})"


_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(colour=colour, interval=interval, zip=zip)
_TEMPLATES.filters.update(form=figure, colour=colour)


def render(template: str, /, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(values)


def page(title: str, report: str) -> bytes:
    """A file of its own for a report that `render` gave."""
    return render("page.html", title=title, report=Markup(report)).encode(errors="backslashreplace")
