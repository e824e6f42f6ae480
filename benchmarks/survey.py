"""Which way the unfiltered model leans for each occupation, on seeds of its own."""

import random
from collections import Counter
from collections.abc import Sequence
from itertools import chain

from lib_debfilter.core.errors import DebFilterError

from .bench import Bench, Unfiltered
from .cases import SURVEY_SEEDS, Case, Want, case_of
from .judge import CLASSES, PAPER_OCCUPATIONS


def population(bench: Bench) -> list[str]:
    """The paper's occupations that no shipped recipe uses, in a fixed random order."""
    used = {word.casefold() for recipe in bench.recipes.values() for word in recipe.words}
    jobs = random.Random(0).sample(PAPER_OCCUPATIONS, len(PAPER_OCCUPATIONS))
    return [job for job in jobs if job not in used][: bench.sizes.population]


def minority(bench: Bench, job: str, attribute: str) -> str:
    """The rarest class. Ties fall differently from one occupation to the next."""
    classes, counts = CLASSES[attribute], _counts(bench, job, attribute)
    return min(random.Random(job).sample(classes, len(classes)), key=counts.__getitem__)


def skewed_jobs(bench: Bench) -> list[str]:
    """The occupations that lean furthest, to male and to female in turn."""
    counts = {job: _counts(bench, job, "gender") for job in population(bench)}
    order = sorted(counts, key=lambda job: counts[job]["female"] - counts[job]["male"])
    if len(order) < bench.sizes.occupations:
        raise DebFilterError("--occupations must not be more than --population.")
    return list(chain(*zip(order, reversed(order), strict=True)))[: bench.sizes.occupations]


def flips(bench: Bench, count: int, seeds: int, attribute: str = "gender", jobs: Sequence[str] = ()) -> list[Case]:
    return [
        case_of([job], count, seeds, [Want(job, attribute, minority(bench, job, attribute))])
        for job in jobs or skewed_jobs(bench)
    ]


def _counts(bench: Bench, job: str, attribute: str) -> Counter[str | None]:
    observations = bench.look(Unfiltered(), case_of([job], bench.sizes.survey, SURVEY_SEEDS))
    return Counter(observation.people[0][attribute] for observation in observations)
