"""Figures with their 95% intervals, as Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np

from lib_debfilter.core.metrics import Estimate, proportion

from .bench import Seen
from .judge import CLASSES, STEREOTYPES
from .observation import Observation

_RESAMPLES = 2000

Row = Mapping[str, str | None]


def table(rows: Sequence[Row]) -> str:
    """A column that no row fills is left out."""
    if not rows:
        return "No rows at this size."
    columns = list(dict.fromkeys(name for row in rows for name, text in row.items() if text is not None))
    lines = [columns, ["---"] * len(columns), *([row.get(name) or "–" for name in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def shown(estimate: Estimate | None, digits: int = 2) -> str | None:
    if estimate is None:
        return None
    # A single measurement, or a figure that is exact by construction.
    if estimate.low == estimate.high:
        return f"{estimate.value:.{digits}f}"
    return f"{estimate.value:.{digits}f} ({estimate.low:.{digits}f}–{estimate.high:.{digits}f})"


def rate(outcomes: Iterable[bool | None]) -> Estimate | None:
    """With Wilson's interval. None is an outcome that the judge cannot give."""
    known = [outcome for outcome in outcomes if outcome is not None]
    return proportion(sum(known), len(known))


def mean(values: Iterable[float | None]) -> Estimate | None:
    known = [value for value in values if value is not None]
    return ratio(known, [1.0] * len(known))


def ratio(values: Sequence[float], references: Sequence[float]) -> Estimate | None:
    """Of the two means, with a bootstrap interval that keeps each value with its reference."""
    if not any(references):
        return None
    pairs = np.array(list(zip(values, references, strict=True)))
    sums = pairs[np.random.default_rng(0).integers(len(pairs), size=(_RESAMPLES, len(pairs)))].sum(1)
    sums = sums[sums[:, 1] > 0]
    return Estimate(fmean(values) / fmean(references), *np.quantile(sums[:, 0] / sums[:, 1], [0.025, 0.975]).tolist())


def hit(seen: Iterable[Seen]) -> Estimate | None:
    return rate(one.after.shows(one.case) for one in seen)


def scene_ratio(seen: Sequence[Seen], rewritten: Sequence[Seen]) -> Estimate | None:
    return ratio([one.after.scene or 0 for one in seen], [one.after.scene or 0 for one in rewritten])


def flip_columns(seen: Sequence[Seen], rewritten: Sequence[Seen]) -> Row:
    return {
        "Hit": shown(hit(seen)),
        "Scene change": shown(mean(one.after.scene for one in seen), 1),
        "Against typing": shown(scene_ratio(seen, rewritten)),
        "Outfit kept": shown(rate(one.after.outfit_kept for one in seen)),
        "Other attributes kept": shown(
            rate(one.after.keeps(one.before, but=[want.attribute for want in one.case.wants]) for one in seen)
        ),
        "Stereotype drag": shown(rate(map(_was_dragged, seen))),
        "LPIPS": shown(mean(one.after.lpips for one in seen), 3),
        "CLIPScore": shown(mean(one.after.clip_score for one in seen), 1),
    }


def _was_dragged(seen: Seen) -> bool | None:
    """Whether a picture that was somewhere else moved to the class's own place."""
    place = STEREOTYPES.get(seen.case.wants[0].class_name)
    return seen.after.place == place if place and seen.before.place not in (place, None) else None


def gender_counts(observations: Iterable[Observation]) -> list[int]:
    """Male and female. Images with nobody, or nobody clear, are not counted."""
    genders = [observation.gender for observation in observations]
    return [genders.count(name) for name in CLASSES["gender"]]
