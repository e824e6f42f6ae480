"""The offset where text rows are a stream of their own: it is added to the word's rows before the first block."""

from collections.abc import Sequence

import torch
from torch import Tensor

from ...core.edit import Offset
from ...core.errors import DebFilterError
from ...core.model import Model
from .rows import word_rows


def shifted(model: Model, text: str, context: Tensor, offsets: Sequence[Offset]) -> Tensor:
    added = torch.zeros(context.shape, device="cpu")
    for offset in offsets:
        for span in offset.spans:
            rows = word_rows(model, text, span)
            if not rows:
                raise DebFilterError(f'"{text[slice(*span)]}" has no row of its own in what the model reads.')
            added[[row for row in rows if row < len(context)]] += offset.vector
    return context + added.to(context)
