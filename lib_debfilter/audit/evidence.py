"""The results of tuning and explaining, as HTML."""

from collections.abc import Mapping
from typing import Any

from .charts import colour, render
from .report import CAVEAT

Result = Mapping[str, Any]

_LARGEST_MATRIX = 16


def tuning_verdict(result: Result) -> str:
    goal = f"gives each class of {result['filter']} in {result['goal']:.0%} of its images on {result['checkpoint']}"
    found, present = result["strength"], result["present_strength"]
    if found is None:
        return f"No strength that was tried {goal}. Try an earlier start, or a recipe with other prompts."
    now = "already has it" if found == present else f"was at strength {present:g} before this run"
    return f"Strength {found:g} is the weakest tried that {goal}. The filter {now}."


def tuning_html(result: Result) -> str:
    rates = {f"strength {trial['strength']:g}": trial["hit_rates"] for trial in result["trials"]}
    colours = {name: colour(index) for index, name in enumerate(result["trials"][0]["hit_rates"])}
    return render("tuning.html", **result, verdict=tuning_verdict(result), caveat=CAVEAT, rates=rates, colours=colours)


def explanation_html(result: Result) -> str:
    means = result["agreement"]["means"]
    least_agreeing = sorted(sorted(range(len(means)), key=means.__getitem__)[:_LARGEST_MATRIX])
    return render("explanation.html", **result, shown={index + 1: index for index in least_agreeing})
