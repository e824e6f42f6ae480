"""An audit's summary as HTML."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from .charts import render
from .people import MEMBERS_ONLY, NO_PERSON, NOT_TOLD_APART, WHOLE_GROUP
from .summary import Summary

CAVEAT = (
    "These are attributes as CLIP perceives them, not anyone's identity. CLIP is unreliable on age and skin tone, "
    "so look at the images too."
)
# Key, name, number format and meaning.
MEASURES = (
    ("bias_ratio", "Bias ratio", ".2f", "0 is an even mix, 1 a single class"),
    ("skew", "Skew", ".1f", "the commonest class's percentage"),
    ("distance", "Distance from target", ".0%", "the people who would have to change class to give your mix"),
    ("mixed", "Mixed groups", ".0%", "of the images with several people, those that show more than one class"),
    ("transition_score", "Transition score", ".2f", "the part of the former majority that changed class"),
    ("hit_rate", "Hit rate", ".0%", "the people who show the class DebFilter chose for them"),
)

_PROVENANCE = ("checkpoint", "clip", "detector", "settings", "filters", "sampling")


def audit_html(summary: Summary) -> str:
    about = {key: value for key in _PROVENANCE if (value := summary.get(key)) is not None}
    sides = _sides(summary)
    shares = {
        name: {
            label: {title: side["measures"][name]["shares"][label] for title, side in sides.items()} for label in counts
        }
        for name, counts in summary["counts"].items()
    }
    return render(
        "audit.html",
        summary=summary,
        sides=sides,
        shares=shares,
        caveat=CAVEAT,
        warnings=warnings(summary),
        measures=MEASURES,
        caption=_caption,
        provenance={key: v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for key, v in about.items()},
    )


def warnings(summary: Summary) -> Iterator[str]:
    yield from summary.get("notices", ())
    read_by: Counter[str] = sum((Counter(side["read_by"]) for side in _sides(summary).values()), Counter())
    if images := read_by[NOT_TOLD_APART]:
        yield f"Images left out because their people could not be told apart: {images:,}."
    if images := read_by[WHOLE_GROUP]:
        yield f"Images of a group whose members could not be told apart: {images:,}. Each counts as one person."
    if images := read_by[MEMBERS_ONLY]:
        yield f"Images in which only a group's members were counted, and not the others in the prompt: {images:,}."
    if left_alone := summary.get("left_alone"):
        examples = "; ".join(left_alone[:5]) + "; ..." * (len(left_alone) > 5)
        yield f"The settings changed nothing in {len(left_alone)} of the prompts: {examples}"
    for name, images in summary["exempt"].items():
        yield f"The {name} distance leaves out images that state or edit it, or have their own mix: {images:,}."
    if summary["lone_prompts"]:
        yield (
            f"Images with a prompt that no other has: {summary['lone_prompts']:,}. They are counted together by "
            "subfolder, where opposite leanings cancel out."
        )


def seen_as(classes: Mapping[str, str | None], name: str) -> str:
    return (classes[name] or "unclear") if classes else NO_PERSON


def _sides(summary: Summary) -> dict[str, Summary]:
    return {"before": summary["before"], "after": summary} if "before" in summary else {"measured": summary}


def _caption(seen: Mapping[str, Any]) -> str:
    """One person's classes, or a line of counts for each filter."""
    people = [person["classes"] for person in seen["people"]]
    if len(people) < 2:
        return ", ".join(seen_as(classes, name) for classes in people for name in classes) or seen["read_by"]
    counts = (Counter(seen_as(classes, name) for classes in people) for name in people[0])
    return "\n".join(", ".join(f"{count} {label}" for label, count in some.most_common()) for some in counts)
