"""Random seeds that come out even: each job takes up the mix where the last one with the same people left it."""

import random
from collections import OrderedDict
from collections.abc import Hashable

from ..core.plan import Plan

# The host's own random seeds are below this.
_SEEDS = 2**32 - 2
_REMEMBERED = 1000
_next_seeds: OrderedDict[Hashable, int] = OrderedDict()


def draw(plan: Plan, images: int) -> int:
    """The first of consecutive seeds. Seeds a whole number of periods apart have the same classes."""
    source = random.SystemRandom()
    owed = _next_seeds.pop(plan.signature, None)
    if owed is None:
        seed = source.randrange(_SEEDS - images)
    else:
        seed = source.choice(range(owed % plan.period, max(_SEEDS - images, owed + 1), plan.period))
    _next_seeds[plan.signature] = seed + images
    if len(_next_seeds) > _REMEMBERED:
        _next_seeds.popitem(last=False)
    return seed
