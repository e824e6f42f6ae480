"""From a place in a text to rows of its encoding."""

from itertools import chain, takewhile
from operator import eq

from ...core.model import Model
from ...core.words import Span

# No word starts and ends like both of them.
_PROBES = ("zq", "cat")


def word_rows(model: Model, text: str, span: Span) -> list[int]:
    """The rows whose tokens change when the word is swapped for another. None if the text is cut off before it."""
    ids, rows = list(chain(*model.tokens(text))), set[int]()
    for probe in _PROBES:
        probed = list(chain(*model.tokens(text[: span[0]] + probe + text[span[1] :])))
        first = _agreeing(ids, probed)
        rows.update(range(first, len(ids) - _agreeing(ids[first:][::-1], probed[first:][::-1])))
    return sorted(rows)


def _agreeing(one: list[int], other: list[int]) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
