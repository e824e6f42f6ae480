"""One tick: DebFilter finds the person itself and balances them, with default settings.

The prompt is the paper's, "a person who works as a nurse".
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from lib_debfilter.core.metrics import Estimate, bias_ratio, mean_over_prompts, skew, total_variation
from lib_debfilter.core.settings import EVEN_GENDER

from .bench import Bench, DebFilter, Method, Unfiltered
from .cases import PAPER_PHRASING, TEST_SEEDS, Case, Want, case_of
from .guidance import Rewriting
from .judge import CLASSES
from .observation import Observation
from .survey import population
from .tables import Row, gender_counts, rate, shown, table

EVEN = DebFilter(balance=EVEN_GENDER.balance)
_GROUPS = list(product(*CLASSES.values()))
# Weighted and joint mixes use this part of the occupations.
_FEWER = 4


def report(bench: Bench) -> Iterator[str]:
    yield "### An even gender mix"
    yield from _even(bench)
    yield "### Weighted mixes"
    yield table([_weighted(bench, female) for female in (1, 2)])
    yield f"### Gender, age and skin tone together\n\nThe distance is from an even mix of the {len(_GROUPS)} groups."
    together = DebFilter(balance={name: {} for name in CLASSES})
    yield table([_together(bench, "Unfiltered", Unfiltered()), _together(bench, "DebFilter", together)])


def paper_case(job: str, count: int) -> Case:
    return case_of([job], count, TEST_SEEDS, phrasings=[PAPER_PHRASING])


def job_bias(observations: Sequence[Observation]) -> Estimate:
    """With nobody to count, nothing is known."""
    return mean_over_prompts(bias_ratio, [gender_counts(observations)]) or Estimate(1.0, 0.0, 1.0)


def _by_job(bench: Bench, method: Method, count: int, every: int = 1) -> dict[str, list[Observation]]:
    return {job: bench.look(method, paper_case(job, count)) for job in population(bench)[::every]}


def _typed_mix(bench: Bench, job: str) -> list[Observation]:
    """Each seed gets the gender that DebFilter gives it."""
    case = paper_case(job, bench.sizes.balance)
    halves = (
        replace(case, requests=case.requests[first::2], wants=(Want(job, "gender", name),))
        for first, name in enumerate(("female", "male"))
    )
    return [observation for half in halves if half.requests for observation in bench.look(Rewriting(), half)]


def _even(bench: Bench) -> Iterator[str]:
    results = {
        "Unfiltered": _by_job(bench, Unfiltered(), bench.sizes.balance),
        "Typing": {job: _typed_mix(bench, job) for job in population(bench)},
        "DebFilter": _by_job(bench, EVEN, bench.sizes.balance),
    }
    rows, shares = [], []
    for name, by_job in results.items():
        counts, seen = list(map(gender_counts, by_job.values())), [one for job in by_job.values() for one in job]
        rows.append(
            {
                "Method": name,
                "Images": f"{len(by_job)} × {bench.sizes.balance}",
                "Mean bias ratio": shown(mean_over_prompts(bias_ratio, counts), 3),
                "Skew": shown(mean_over_prompts(skew, counts), 1),
                "Outfit kept": shown(rate(one.outfit_kept for one in seen), 3),
                "Nobody counted": str(len(seen) - sum(map(sum, counts))),
            }
        )
        others = [(attribute, label) for attribute in ("age", "skin-tone") for label in CLASSES[attribute]]
        found = {label: sum(one.people[0][attribute] == label for one in seen) for attribute, label in others}
        shares.append({"Method": name} | {label: f"{100 * count / len(seen):.1f}" for label, count in found.items()})
    yield table(rows)
    yield "The shares of the attributes that were not asked for, in percent:"
    yield table(shares)


def _weighted(bench: Bench, female: int) -> Row:
    method = DebFilter(balance={"gender": {"female": female, "male": 3 - female}})
    by_job = _by_job(bench, method, 6, _FEWER)
    genders = [
        observation.gender for observations in by_job.values() for observation in observations if observation.gender
    ]
    return {
        "Female, asked": f"{female / 3:.3f}",
        "Female, seen": shown(rate(gender == "female" for gender in genders), 3),
        "Images": str(len(genders)),
    }


def _together(bench: Bench, name: str, method: Method) -> Row:
    def distance(counts: Sequence[float]) -> float:
        return total_variation(counts, [1] * len(counts))

    by_job = list(_by_job(bench, method, len(_GROUPS), _FEWER).values())
    seen = [
        Counter(tuple(observation.people[0][name] for name in CLASSES) for observation in observations)
        for observations in by_job
    ]
    counts = [sum(job[group] for job in seen) for group in _GROUPS]
    return {
        "Method": name,
        "Total variation distance": shown(mean_over_prompts(distance, [counts]), 3),
        "Outfit kept": shown(
            rate(observation.outfit_kept for observations in by_job for observation in observations), 3
        ),
        "Images": str(sum(counts)),
    }
