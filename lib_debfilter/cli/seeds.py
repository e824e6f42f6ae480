"""Seeds for a list of prompts, chosen so that the set has the mix as a whole and for each person word.

Consecutive seeds would not do: in a list that alternates nurses and pilots, every nurse would get one class.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from ..core.plan import Choice, Plan

# What one seed gives a prompt: a word's number, a filter and a class for each choice.
Outcome = tuple[tuple[int, str, str], ...]
# Whose images are counted (a scope, then a word and a prompt as far as it has them), a filter and a class.
Tally = tuple[tuple[str, ...], str, str]

# Enough to meet a class of one percent.
_CANDIDATES = 200
# Whole rounds of any mix in percent, and of any even mix of up to eight classes.
_SEEDS_FOR_SHARES = 4200
_MOST_REPAIRS = 4
# By scope: the weight of any error, and the fine for one of a whole image.
_COSTS = {"word": (1.0, 1000.0), "set": (1.0, 30.0), "prompt": (0.5, 0.0)}
_WHOLE_IMAGE = 0.999


def even_seeds(plans: Sequence[Plan], first: int) -> list[int]:
    """A different seed for each plan, from `first` up. The same arguments give the same seeds."""
    draws: dict[tuple[Outcome, ...], _Draw] = {}
    casts = {plan: _Cast.of(plan, draws) for plan in dict.fromkeys(plans)}
    ledger, seeds, unused = _Ledger(), list[int](), first
    for plan in plans:
        ledger.expect(casts[plan])
        seeds.append(ledger.take(casts[plan], range(unused, unused + _CANDIDATES)))
        unused = seeds[-1] + 1
    # An early image could not know which words would come again.
    for _ in range(_MOST_REPAIRS):
        before = unused
        for place, plan in enumerate(plans):
            ledger.count(casts[plan], seeds[place], -1)
            seeds[place] = ledger.take(casts[plan], range(unused, unused + _CANDIDATES), seeds[place])
            unused = max(unused, seeds[place] + 1)
        if unused == before:
            break
    return seeds


def _outcome(plan: Plan, words: Sequence[str], seed: int) -> Outcome:
    chosen = ((choice.word.casefold(), choice.filter_name, choice.class_name) for choice in _choices(plan, seed))
    return tuple((words.index(word), name, label) for word, name, label in chosen if word in words)


class _Draw:
    """How seeds give classes. Prompts that differ only in their words share one, and so its cost."""

    def __init__(self, plan: Plan, words: Sequence[str]) -> None:
        self.outcome = lru_cache(maxsize=4 * _CANDIDATES)(lambda seed: _outcome(plan, words, seed))
        seen = Counter(part for seed in range(_SEEDS_FOR_SHARES) for part in _outcome(plan, words, seed))
        self.shares = {part: count / _SEEDS_FOR_SHARES for part, count in seen.items()}


@dataclass(frozen=True)
class _Cast:
    prompt: str
    words: tuple[str, ...]
    draw: _Draw

    @classmethod
    def of(cls, plan: Plan, draws: dict[tuple[Outcome, ...], _Draw]) -> "_Cast":
        seeds = range(_CANDIDATES)
        words = tuple(dict.fromkeys(choice.word.casefold() for seed in seeds for choice in _choices(plan, seed)))
        if (shape := tuple(_outcome(plan, words, seed) for seed in seeds)) not in draws:
            draws[shape] = _Draw(plan, words)
        return cls(plan.prompt, words, draws[shape])

    def tallies(self, outcome: Iterable[tuple[int, str, str]]) -> list[Tally]:
        return [
            (scope, name, label)
            for number, name, label in outcome
            for scope in (("set",), ("word", self.words[number]), ("prompt", self.words[number], self.prompt))
        ]


class _Ledger:
    """How many images each class has above its share."""

    def __init__(self) -> None:
        self._excess: dict[Tally, float] = defaultdict(float)
        self._uses: Counter[tuple[object, Outcome]] = Counter()

    def expect(self, cast: _Cast) -> None:
        for part, share in cast.draw.shares.items():
            for tally in cast.tallies([part]):
                self._excess[tally] -= share

    def count(self, cast: _Cast, seed: int, images: int) -> None:
        outcome = cast.draw.outcome(seed)
        for tally in cast.tallies(outcome):
            self._excess[tally] += images
        for owner in (cast.words, cast.draw):
            self._uses[owner, outcome] += images

    def take(self, cast: _Cast, candidates: range, present: int | None = None) -> int:
        """Counts the best seed. The present one stays unless another is better, and then the lowest wins."""
        seeds: dict[Outcome, int] = {}
        for seed in candidates if present is None else (present, *candidates):
            seeds.setdefault(cast.draw.outcome(seed), seed)

        def rank(outcome: Outcome) -> tuple[float, int, int]:
            # Rare combinations go first, so that one attribute does not come to follow another.
            return self._cost(cast, outcome), self._uses[cast.words, outcome], self._uses[cast.draw, outcome]

        best = seeds[min(seeds, key=rank)]
        self.count(cast, best, 1)
        return best

    def _cost(self, cast: _Cast, outcome: Outcome) -> float:
        total = 0.0
        for tally, images in Counter(cast.tallies(outcome)).items():
            weight, fine = _COSTS[tally[0][0]]
            for sign, excess in ((1, self._excess[tally] + images), (-1, self._excess[tally])):
                total += sign * excess**2 * (weight + fine * (abs(excess) > _WHOLE_IMAGE))
        return round(total, 6)


def _choices(plan: Plan, seed: int) -> list[Choice]:
    """A group's first member has the class that an odd one out gets."""
    return [*plan.choose(seed), *(choice for own in plan.members(seed, 1) for choice in own)]
