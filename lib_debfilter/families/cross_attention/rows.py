"""From a place in a text to rows of its encoding."""

from collections.abc import Iterable
from itertools import chain, takewhile
from operator import eq

from ...core.model import Model
from ...core.words import Span
from . import CHUNK_ROWS

_PROBE = " zq "
_EMBEDDING_SLOT = 0


def rows_onward(rows: Iterable[int]) -> list[int]:
    """These rows and all that follow them in their chunks, padding included."""
    return sorted({later for row in rows for later in range(row, row - row % CHUNK_ROWS + CHUNK_ROWS)})


def word_rows(model: Model, text: str, span: Span) -> list[int]:
    """The rows of the characters in `span`; none if they are only a part of a textual inversion's name.

    The host's own tokenizer decides: a probe word put at each end of the span shows where the token ids part.
    That holds for any syntax and chunking, and never confuses two occurrences of a word.
    """
    chunks = model.tokens(text)
    ids = list(chain(*chunks))
    probe = list(chain(*model.tokens(_PROBE)))
    edges = []
    for edge in span:
        probed = list(chain(*model.tokens(text[:edge] + _PROBE + text[edge:])))
        # The ids agree a little longer if the next word starts like the probe.
        agreed = sum(1 for _ in takewhile(bool, map(eq, ids, probed)))
        nearby = range(agreed, max(agreed - len(probe), 0) - 1, -1)
        edges += [index for index in nearby if probed == ids[:index] + probe + ids[index:]][:1]
    if len(edges) < 2:
        return []
    rows = [CHUNK_ROWS * number + 1 + place for number, chunk in enumerate(chunks) for place in range(len(chunk))]
    inside = range(*edges)
    # In "myStyle doctor" the embedding reads like a part of the job's name, but must keep its meaning.
    return [rows[index] for index in inside if ids[index] != _EMBEDDING_SLOT] or [rows[index] for index in inside]
