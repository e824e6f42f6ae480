"""An audit's summary as HTML."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from . import charts
from .charts import Html, note, table, tag, with_interval
from .summary import Summary

CAVEAT = (
    "These are attributes as CLIP perceives them, not anyone's identity. CLIP is unreliable on age and skin tone, "
    "and judges each image as a whole, so look at the images too."
)
# Key, name, number format and meaning.
MEASURES = (
    ("bias_ratio", "Bias ratio", ".2f", "0 is an even mix, 1 a single class"),
    ("skew", "Skew", ".1f", "the commonest class's percentage"),
    ("distance", "Distance from target", ".0%", "the images that would have to change class to give your mix"),
    ("transition_score", "Transition score", ".2f", "the part of the former majority that changed class"),
    ("hit_rate", "Hit rate", ".0%", "the images that show the class DebFilter chose for them"),
)


def audit_html(summary: Summary) -> Html:
    sides = {"before": summary["before"], "after": summary} if "before" in summary else {"measured": summary}
    nobody = " and ".join(f"{side['no_person']:,} {name}" for name, side in sides.items()).removesuffix(" measured")
    meanings = ". ".join(f"{name}: {meaning}" for key, name, _, meaning in MEASURES if _was_measured(summary, key))
    return charts.styled(
        tag("p", f"Audited {summary['source']}. Images: {summary['images']:,}. No person: {nobody}.", class_="df-lead"),
        note(CAVEAT),
        *(tag("p", warning, class_="df-warning") for warning in warnings(summary)),
        _skipped(summary) if summary["skipped"] else None,
        *(_attribute(name, summary, sides) for name in summary["counts"]),
        note(f"Thin lines and brackets are 95% intervals. {meanings}."),
        note("Bias ratio, Skew and distance are means over the prompts or subfolders."),
        tag("h2", "Images"),
        _fidelity(summary, sides),
        charts.gallery(map(_figure, summary["gallery"]), "df-large" if "before" in summary else "df-small"),
        note(f"{len(summary['gallery'])} of {summary['images']:,} are shown. The CSV file has a row for each."),
        tag("details", tag("summary", "How this was measured"), _provenance(summary)),
    )


def warnings(summary: Summary) -> Iterator[str]:
    yield from summary.get("notices", ())
    if left_alone := summary.get("left_alone"):
        examples = "; ".join(left_alone[:5]) + "; ..." * (len(left_alone) > 5)
        yield f"The settings changed nothing in {len(left_alone)} of the prompts: {examples}"
    for name, images in summary["exempt"].items():
        yield f"The distance from the {name} target leaves out the images where it is set otherwise: {images:,}."
    if summary["lone_prompts"]:
        yield (
            f"Images with a prompt that no other has: {summary['lone_prompts']:,}. They are counted together by "
            "subfolder, where opposite leanings cancel out."
        )


def seen_as(classes: Mapping[str, str | None], name: str) -> str:
    return (classes[name] or "unclear") if classes else "no person"


def _was_measured(summary: Summary, key: str) -> bool:
    return any(measures.get(key) for measures in summary["measures"].values())


def _attribute(name: str, summary: Summary, sides: Mapping[str, Summary]) -> Html:
    classes, measured = list(summary["counts"][name]), {side: sides[side]["measures"][name] for side in sides}
    shares = {label: {side: measured[side]["shares"][label] for side in sides} for label in classes}
    colours = {side: charts.BEFORE_COLOUR if side == "before" else charts.AFTER_COLOUR for side in sides}
    rows: list[list[object]] = [
        [" / ".join(classes), *(" / ".join(map(str, side["counts"][name].values())) for side in sides.values())],
        ["Unclear", *(side["unclear"][name] for side in sides.values())],
    ]
    rows += [
        [label, *(with_interval(figures.get(key), form) for figures in measured.values())]
        for key, label, form, _ in MEASURES
        if any(figures.get(key) for figures in measured.values())
    ]
    chart, together = charts.bar_chart(shares, colours, summary["targets"].get(name, {}), "your target"), None
    if len(summary["prompts"]) > 1:
        together = tag("details", tag("summary", "All prompts together, where opposite leanings cancel out"), chart)
        chart = _by_prompt(name, classes, summary["prompts"])
    figures = table(["", *map(str.capitalize, sides)], rows)
    return tag(
        "section", tag("h2", f"Perceived {name}"), tag("div", tag("div", chart, together), figures, class_="df-columns")
    )


def _by_prompt(name: str, classes: list[str], prompts: list[Summary]) -> Html:
    is_paired = "before" in prompts[0]
    sides = ("before", "after") if is_paired else ("after",)
    headings = ["Prompt", "Before", "After"] if is_paired else ["Prompt or subfolder", "Measured"]
    rows = ([row["prompt"], *(charts.stacked_bar(row[side][name]) for side in sides)] for row in prompts)
    legend = charts.legend({label: charts.colour(index) for index, label in enumerate(classes)})
    return tag("div", legend, table(headings, rows))


def _fidelity(summary: Summary, sides: Mapping[str, Summary]) -> Html | None:
    rows = [[f"CLIPScore, {name}", with_interval(side["clip_score"], ".1f")] for name, side in sides.items()]
    if "before" in summary:
        rows.append(["CLIPScore, change", with_interval(summary["clip_score_change"], "+.1f")])
        rows.append(["Image change (0 to 255)", with_interval(summary["image_change"], ".1f")])
    remark = "CLIPScore is how well an image fits its prompt. CLIP has stereotypes too, so a fairer mix can lower it."
    return tag("div", table(["", "Mean"], rows), note(remark)) if summary["clip_score"] else None


def _figure(record: Mapping[str, Any]) -> Html:
    sides = [record[side]["classes"] for side in ("before", "after") if record[side]]
    labels = [", ".join(seen_as(classes, name) for name in classes) or "no person" for classes in sides]
    if record["before"] is None:
        title, content = record["name"], charts.picture(record["thumbnails"][0], labels[0])
    else:
        title = f"{record['prompt']} (seed {record['name']})"
        captions = [f"Before: {labels[0]}", f"After: {labels[1]}"]
        content = tag("div", *map(charts.picture, record["thumbnails"], captions), class_="df-pair")
    return tag("div", tag("div", title, title=title, class_="df-title"), content)


def _skipped(summary: Summary) -> Html:
    rows = ([entry["file"], entry["reason"]] for entry in summary["skipped"])
    opened = {"open": ""} if summary["skipped_count"] <= 5 else {}
    return tag(
        "details",
        tag("summary", f"Files skipped: {summary['skipped_count']:,}"),
        table(["File", "Why"], rows),
        **opened,
    )


def _provenance(summary: Summary) -> Html:
    values = {key: summary[key] for key in ("checkpoint", "clip", "settings", "filters", "sampling") if key in summary}
    rows = ([key, v if isinstance(v, str) else json.dumps(v, ensure_ascii=False)] for key, v in values.items())
    return table(["", ""], rows)
