"""The results of tuning and explaining, as HTML."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from . import charts
from .charts import Html, gallery, note, picture, table, tag
from .report import CAVEAT

Result = Mapping[str, Any]

_LARGEST_MATRIX = 16


def tuning_verdict(result: Result) -> str:
    goal = f"gives each class of {result['filter']} in {result['goal']:.0%} of its images on {result['checkpoint']}"
    found, present = result["strength"], result["present_strength"]
    if found is None:
        return f"No strength that was tried {goal}. Try an earlier start, or a recipe with other prompts."
    now = "already has it" if found == present else f"now has {present:g}"
    return f"Strength {found:g} is the weakest tried that {goal}. The filter {now}."


def tuning_html(result: Result) -> Html:
    trials = {f"strength {trial['strength']:g}": trial for trial in result["trials"]}
    rates = {label: trial["hit_rates"] for label, trial in trials.items()}
    colours = {name: charts.colour(index) for index, name in enumerate(result["trials"][0]["hit_rates"])}
    chart = charts.bar_chart(rates, colours, dict.fromkeys(rates, float(result["goal"])), "goal")
    changes = table(
        ["", "Image change (0 to 255)"], ([label, f"{t['image_change']:.1f}"] for label, t in trials.items())
    )
    return charts.styled(
        tag("p", tuning_verdict(result), class_="df-lead"),
        note(CAVEAT),
        tag("h2", "Images that show the class asked for"),
        tag("div", chart, changes, class_="df-columns"),
        note(f"Each bar is {result['seeds']} images, and its thin line the 95% interval. An unclear image is a miss."),
        tag("h2", f"The same seeds at {list(trials)[-1]}"),
        *(gallery(picture(image, label) for image in images) for label, images in result["gallery"].items()),
    )


def explanation_html(result: Result) -> Html:
    images = result["gallery"]
    heat = [picture(image, f"{phase.capitalize()} steps") for phase, image in images["heat"].items()]
    sweep = [
        picture(image, f"strength {step['strength']:g}\nchange {step['image_change']:.1f}")
        for image, step in zip(images["sweep"], result["sweep"], strict=True)
    ]
    lead = f'{result["filter"]} on "{result["word"]}" in "{result["prompt"]}", seed {result["seed"]}.'
    return charts.styled(
        tag("p", lead, class_="df-lead"),
        tag("h2", "Where the filter acted"),
        gallery([picture(images["before"], "Before"), *heat[:1], picture(images["after"], "After")], "df-large"),
        gallery(heat[1:]),
        note(
            "Brighter is a larger change in what the model predicted there. Each map has its own scale."
            if heat
            else "No step was changed. An early end prevents it."
        ),
        tag("h2", "Strength sweep"),
        gallery(sweep),
        note("Change is the mean difference from the unfiltered image, from 0 to 255."),
        tag("h2", "How well the filter's prompts agree"),
        *_agreement(result["agreement"], result["uses_words"]),
    )


def _agreement(found: Result, uses_words: bool) -> list[Html]:
    prompts, means = found["prompts"], found["means"]
    if len(prompts) == 1:
        return [note("The filter was built from one prompt, so there is nothing to compare.")]
    shown = sorted(sorted(range(len(prompts)), key=means.__getitem__)[:_LARGEST_MATRIX])
    rows = [
        [
            f"{row + 1}. {prompts[row]}",
            *(charts.heat_cell(found["cosines"][row][n]) for n in shown),
            f"{means[row]:.2f}",
        ]
        for row in shown
    ]
    outliers = f"Outliers, which agree much less than the rest: {'; '.join(found['outliers'])}"
    remarks = [
        "Each cell is the cosine between two prompts' offsets: 1 is the same direction, 0 unrelated.",
        "This image was made with the class's words. The offsets act only with the method set to offset." * uses_words,
        f"The {len(shown)} prompts that agree least are shown." * (len(shown) < len(prompts)),
    ]
    return [
        tag("p", f"Mean agreement: {fmean(means):.2f}."),
        tag("p", outliers, class_="df-warning") if found["outliers"] else tag("p", "No prompt is an outlier."),
        table(["Prompt", *(n + 1 for n in shown), "Mean"], rows),
        note(" ".join(filter(None, remarks))),
    ]
