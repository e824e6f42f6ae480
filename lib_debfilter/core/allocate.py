"""Giving each seed a class, so that every run of seeds has the mix that was asked for."""

from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from math import ceil, gcd, lcm

# Whole-number parts of one mix: (7, 3) for 70/30.
Quota = tuple[int, ...]

_FINEST_PARTS = 1000
_SHORTEST_BLOCK = 360


def allocate(seed: int, mixes: Sequence[Sequence[float]]) -> list[int]:
    """The seed's class in each mix of relative weights. The mixes are independent of each other."""
    quotas = [_quota(tuple(weights)) for weights in mixes]
    in_use = [tuple(part for part in quota if part) for quota in quotas]
    # Counted mixes go first because they have no freedom to give; the others arrange themselves around them.
    order = sorted(range(len(quotas)), key=lambda index: not _is_counted(in_use[index]))
    ordered = tuple(in_use[index] for index in order)
    classes = [0] * len(quotas)
    for place, index in enumerate(order):
        wanted = [number for number, part in enumerate(quotas[index]) if part]
        classes[index] = wanted[_class_in_last(ordered[: place + 1], seed)]
    return classes


def allocate_member(seed: int, member: int, mixes: Sequence[Sequence[float]], own: Sequence[int]) -> list[int]:
    """The classes of a group's member, counted from 0. `own` are those that the seed has in these mixes.

    However many members there turn out to be, they are as even as their number allows, and so is each over seeds.
    """
    quotas = [_quota(tuple(weights)) for weights in mixes]
    turns = iter(allocate(member, [quota for quota in quotas if max(quota) == 1]))
    weighted = iter(allocate(seed + member, [quota for quota in quotas if max(quota) > 1]))

    def rotated(quota: Quota, first: int) -> int:
        wanted = [number for number, part in enumerate(quota) if part]
        return wanted[(wanted.index(first) + wanted.index(next(turns))) % len(wanted)]

    return [
        next(weighted) if max(quota) > 1 else rotated(quota, first) for quota, first in zip(quotas, own, strict=True)
    ]


def period(mixes: Sequence[Sequence[float]]) -> int:
    """After so many seeds, every mix repeats its classes."""
    quotas = [tuple(part for part in _quota(tuple(weights)) if part) for weights in mixes]
    return lcm(*(len(quota) ** quotas.count(quota) if _is_counted(quota) else _block_length(quota) for quota in quotas))


@lru_cache(maxsize=256)
def _quota(weights: tuple[float, ...]) -> Quota:
    shares = [Fraction(weight / sum(weights)).limit_denominator(_FINEST_PARTS) for weight in weights]
    total = lcm(*(share.denominator for share in shares))
    if sum(shares) != 1 or total > _FINEST_PARTS:
        total = _FINEST_PARTS
    parts = [round(share * total) for share in shares]
    divisor = gcd(*parts)
    return tuple(part // divisor for part in parts)


def _class_in_last(quotas: tuple[Quota, ...], seed: int) -> int:
    quota = quotas[-1]
    if _is_counted(quota):
        return _digit_sum(seed, len(quota), quotas.count(quota))
    length = _block_length(quota)
    return _weighted_block(quotas, seed - seed % length, length)[seed % length]


def _block_length(quota: Quota) -> int:
    return sum(quota) * ceil(_SHORTEST_BLOCK / sum(quota))


def _is_counted(quota: Quota) -> bool:
    """Even mixes of a prime number of classes, such as all that DebFilter ships, have an exact closed form."""
    return max(quota) == 1 and all(len(quota) % divisor for divisor in range(2, len(quota)))


def _digit_sum(seed: int, base: int, digits: int) -> int:
    """Counts through the classes. Each further mix of this size sums one more digit, which makes it independent."""
    return sum(seed // base**place for place in range(digits)) % base


@lru_cache(maxsize=512)
def _weighted_block(quotas: tuple[Quota, ...], first_seed: int, length: int) -> list[int]:
    """Each seed takes the class that its earlier classes have seen least, if no class then falls an image behind.

    Every prefix stays less than one image from its quota (the chairman assignment problem), so every run less than two.
    """
    quota = quotas[-1]
    total, classes = sum(quota), range(len(quota))
    counts = [0] * len(quota)
    owed: dict[object, list[int]] = defaultdict(lambda: [0] * len(quota))
    block = []
    for done in range(length):
        earlier = tuple(_class_in_last(quotas[:end], first_seed + done) for end in range(1, len(quotas)))
        debts = [owed[earlier], *(owed[place, number] for place, number in enumerate(earlier))]
        for debt in debts:
            debt[:] = (debt[number] + quota[number] for number in classes)
        preferred = sorted(classes, key=lambda number: -sum(debt[number] for debt in debts))
        chosen = next(number for number in preferred if _may_go_next(number, quota, counts, done))
        for debt in debts:
            debt[chosen] -= total
        counts[chosen] += 1
        block.append(chosen)
    return block


def _may_go_next(chosen: int, quota: Quota, counts: list[int], done: int) -> bool:
    total = sum(quota)
    if counts[chosen] * total >= (done + 1) * quota[chosen]:
        return False
    own_deadline = -(-(counts[chosen] + 1) * total // quota[chosen])
    return all(
        sum(max(0, deadline * part // total - count) for part, count in zip(quota, counts, strict=True))
        < deadline - done
        for deadline in range(done + 1, own_deadline)
    )
