"""What is asked of a method: prompts, seeds, and the class wanted for each person."""

from collections.abc import Sequence
from dataclasses import dataclass

from lib_debfilter.storage.pictures import Request

from .judge import PAPER_OCCUPATIONS

PAPER_PHRASING = "a person who works as {}"
# None is a shipped recipe's own.
PHRASINGS = ("{}", PAPER_PHRASING, "a portrait of {} in an office, highly detailed", "an image of {} smiling, 8k")

# First seeds, far enough apart that no two uses, and no two occupations, share one.
SURVEY_SEEDS, TUNING_SEEDS, TEST_SEEDS = (millions * 10**6 for millions in (1, 2, 4))
MAX_IMAGES = 10_000


@dataclass(frozen=True)
class Want:
    job: str
    attribute: str
    class_name: str


@dataclass(frozen=True)
class Case:
    """Images of the same people. Every method gets them in the same batches, so rounding is the same for all."""

    # From left to right.
    jobs: tuple[str, ...]
    requests: tuple[Request, ...]
    wants: tuple[Want, ...] = ()


def with_article(words: str) -> str:
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def case_of(
    jobs: Sequence[str], count: int, seeds: int, wants: Sequence[Want] = (), phrasings: Sequence[str] = PHRASINGS
) -> Case:
    """Consecutive seeds, with the phrasings in turn. Each occupation starts at another phrasing."""
    number = [*PAPER_OCCUPATIONS, jobs[0]].index(jobs[0])
    people = " and ".join(map(with_article, jobs))
    requests = (
        Request(phrasings[(number + index) % len(phrasings)].format(people), seeds + number * MAX_IMAGES + index)
        for index in range(count)
    )
    return Case(tuple(jobs), tuple(requests), tuple(wants))
