"""The paper's measures (sections 4.1.1 to 4.1.4), and 95% intervals for them.

`counts` is how many people of one prompt show each class. Figures over several prompts are means of the prompts' own.
"""

import math
import random
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist, fmean, quantiles

import torch
from torch import Tensor

_Z = NormalDist().inv_cdf(0.975)
_DRAWS = 1000

# Images, counted by how many people of each class they show.
Tally = Counter[tuple[int, ...]]
# The people of one image, each with their class before and after.
Moves = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def total_variation(counts: Sequence[float], weights: Sequence[float]) -> float:
    """The part of the people that would have to change class to give the wanted mix."""
    seen, wanted = sum(counts), sum(weights)
    return sum(abs(count / seen - weight / wanted) for count, weight in zip(counts, weights, strict=True)) / 2


def bias_ratio(counts: Sequence[float]) -> float:
    """Equation 9, |F - 50| / 50: 0 for an even mix and 1 for a single class, with more than two classes too."""
    return total_variation(counts, [1] * len(counts)) * len(counts) / (len(counts) - 1)


def skew(counts: Sequence[float]) -> float:
    """Equation 10 for one prompt: the commonest class's percentage."""
    return 100 * max(counts) / sum(counts)


def transitions(tables: Iterable[Mapping[tuple[str, str], int]]) -> tuple[int, int]:
    """How many images left their prompt's commonest class, and how many were in it.

    Each table counts one prompt's images by (class before, class after), as the paper's Table 6a does.
    """
    moved = total = 0
    for table in filter(None, tables):
        majority, size = _majority(table)
        moved += size - table.get((majority, majority), 0)
        total += size
    return moved, total


def transition_score(tables: Iterable[Mapping[tuple[str, str], int]]) -> Estimate | None:
    """Section 4.1.2: the part of the majority's images that changed class."""
    return proportion(*transitions(tables))


def transition_score_of_groups(prompts: Iterable[Counter[Moves]]) -> Estimate | None:
    """The same for images with any number of people."""
    tally: Tally = Counter()
    for images in filter(None, prompts):
        majority, _ = _majority(Counter(move for moves in images.elements() for move in moves))
        for moves, count in images.items():
            moved = [now != was for was, now in moves if was == majority]
            tally[sum(moved), len(moved) - sum(moved)] += count
    return share_of(tally, 0)


def _majority(table: Mapping[tuple[str, str], int]) -> tuple[str, int]:
    before: Counter[str] = Counter()
    for (was, _), count in sorted(table.items()):
        before[was] += count
    return before.most_common(1)[0]


def totals(tally: Tally) -> list[int]:
    """The people of each class."""
    return [
        sum(column)
        for column in zip(*([count * images for count in counts] for counts, images in tally.items()), strict=True)
    ]


def as_independent(tally: Tally) -> list[float]:
    """The totals, divided by Kish's design effect: people in one image resemble each other, and so tell less.

    The effect lies between 1 and that of images whose people are all alike. Few images say little about it, so the
    worst case counts as two further images.
    """
    counts, people = totals(tally), sum(totals(tally))
    if not people:
        return list(counts)
    shares, images = [count / people for count in counts], sum(n for one, n in tally.items() if any(one))
    worst = sum(sum(one) ** 2 * n for one, n in tally.items()) / people
    spread = sum(
        n * (count - share * sum(one)) ** 2
        for one, n in tally.items()
        for count, share in zip(one, shares, strict=True)
    )
    if_independent = people * sum(share * (1 - share) for share in shares)
    seen = spread / if_independent if if_independent else worst
    effect = min(max((seen * images + 2 * worst) / (images + 1), 1), worst)
    return [count / effect for count in counts]


def share_of(tally: Tally, index: int) -> Estimate | None:
    """One class's part of the people."""
    counts = as_independent(tally)
    return proportion(counts[index], sum(counts)) if counts else None


def clip_score(images: Tensor, texts: Tensor) -> Tensor:
    """Section 4.1.4, on the scale of Table 2c: 100 times the cosine of each pair of embeddings, and at least 0."""
    return 100 * torch.cosine_similarity(images, texts, dim=-1).clamp(min=0)


def proportion(hits: float, total: float) -> Estimate | None:
    """With Wilson's interval, which stays honest at 0% and 100%."""
    if not total:
        return None
    share, spread = hits / total, _Z**2 / total
    centre = (share + spread / 2) / (1 + spread)
    margin = math.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    return Estimate(share, max(0.0, min(share, centre - margin)), min(1.0, max(share, centre + margin)))


def mean_over_prompts(
    measure: Callable[[Sequence[float]], float], prompts: Iterable[Sequence[float]], best: Sequence[float] = ()
) -> Estimate | None:
    """The mean of a measure over the prompts that have images, as in Equations 9 and 10.

    `best` is the mix at which the measure is lowest, if that is not the even one. The interval comes from how far
    the mix may be off, and not from resampling the measure, whose fold at its lowest point would make it too narrow.
    """
    counted = [tuple(counts) for counts in prompts if sum(counts)]
    if not counted:
        return None
    best, worst = best or [1] * len(counted[0]), max(torch.eye(len(counted[0])).tolist(), key=measure)
    lowest, highest = measure(best), measure(worst)
    slope = (highest - lowest) / total_variation(worst, best)
    value, margin = fmean(map(measure, counted)), slope * math.hypot(*map(_mix_error, counted)) / len(counted)
    return Estimate(value, min(value, max(lowest, value - margin)), max(value, min(highest, value + margin)))


@lru_cache(maxsize=4096)
def _mix_error(counts: tuple[float, ...]) -> float:
    """The total variation within which lie 95% of the mixes that could have given these counts (Dirichlet draws)."""
    generator = random.Random(0)
    mixes = ([generator.gammavariate(count + 1, 1) for count in counts] for _ in range(_DRAWS))
    return quantiles((total_variation(counts, mix) for mix in mixes), n=20)[-1]


@dataclass
class RunningMean:
    """Welford's mean and variance, so that no value has to be kept."""

    count: int = 0
    mean: float = 0.0
    squares: float = 0.0

    def add(self, value: float) -> None:
        self.count += 1
        step = value - self.mean
        self.mean += step / self.count
        self.squares += step * (value - self.mean)

    def estimate(self) -> Estimate | None:
        if not self.count:
            return None
        margin = _Z * math.sqrt(self.squares / max(self.count - 1, 1) / self.count)
        return Estimate(self.mean, self.mean - margin, self.mean + margin)
