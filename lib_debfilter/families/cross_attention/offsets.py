"""The paper's offset: added to some rows of the text where they become values, and nowhere else.

Hosts order, split and pad the U-Net's batch as they please. So the encoding itself gets the offset, and hooks before
`to_k` take it out again wherever such a chunk turns up. They compare on the device, and never wait for it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain

import torch
from torch import Tensor, nn

from ...core.edit import Offset
from ...core.errors import DebFilterError
from ...core.model import Model
from . import CHUNK_ROWS, layers
from .attention import running_hooks
from .rows import rows_onward, word_rows

# A chunk is known by so many channels of its rows, to within this part of its offset.
_CHANNELS = 16
_TOLERANCE = 0.25


class ValueOffsets:
    """For one batch. With `on_keys`, keys keep the offset too, and nothing is hooked."""

    def __init__(self, on_keys: bool = False) -> None:
        self._on_keys = on_keys
        # By the text encoder's width: each shifted chunk, and what was added to it.
        self._chunks: dict[int, list[Tensor]] = defaultdict(list)
        self._last: tuple[Tensor, Tensor] | None = None

    def add(self, model: Model, text: str, context: Tensor, offsets: Sequence[Offset]) -> Tensor:
        """The text's encoding with the offsets."""
        added = torch.zeros(context.shape, device="cpu")
        for offset in offsets:
            found = [word_rows(model, text, span) for span in offset.spans]
            if not all(found):
                word = text[slice(*offset.spans[found.index([])])]
                raise DebFilterError(f'"{word}" is only a part of a longer token or embedding.')
            # A pipeline cuts a long text off.
            rows = [row for row in chain(*found) if row < len(context)]
            added[rows_onward(rows) if offset.reaches_on else rows] += offset.vector
        shifted = context + (added.to(context.device) * _emphasis_scale(model, context)).to(context.dtype)
        if not self._on_keys:
            chunks = torch.stack([shifted, shifted - context]).split(CHUNK_ROWS, dim=1)
            changed = (pair for pair, rows in zip(chunks, added.split(CHUNK_ROWS), strict=True) if rows.any())
            self._chunks[context.shape[1]] += changed
        return shifted

    @contextmanager
    def attached(self, model: Model) -> Iterator[None]:
        with ExitStack() as hooks:
            if self._chunks:
                hooks.enter_context(running_hooks())
                hooks.callback(setattr, self, "_last", None)
                for module in (*model.key_adapters(), *(layer.to_k for layer in layers(model.unet))):
                    hooks.enter_context(module.register_forward_pre_hook(self._before_keys))
            yield

    def _before_keys(self, _: nn.Module, args: tuple[Tensor]) -> tuple[Tensor]:
        # Every layer gets the same context object, so it is searched once for each U-Net call.
        if self._last is None or self._last[0] is not args[0]:
            self._last = args[0], self._without_offsets(args[0])
        return (self._last[1],)

    def _without_offsets(self, context: Tensor) -> Tensor:
        # NegPiP appends rows of its own.
        whole = context.shape[-2] - context.shape[-2] % CHUNK_ROWS
        if not (whole and context.shape[-1] in self._chunks):
            return context
        known, added = torch.stack(self._chunks[context.shape[-1]], dim=1).to(context)
        # [..., chunks, rows, width]
        chunks = context[..., :whole, :].unflatten(-2, (-1, CHUNK_ROWS))
        gaps = (chunks[..., None, :, :_CHANNELS] - known[..., :_CHANNELS]).abs().amax((-2, -1))
        gap, nearest = gaps.min(-1)
        is_known = gap <= _TOLERANCE * added[..., :_CHANNELS].abs().amax((-2, -1))[nearest]
        restored = chunks - added[nearest] * is_known[..., None, None]
        return torch.cat([restored.flatten(-3, -2), context[..., whole:, :]], dim=-2)


def _emphasis_scale(model: Model, context: Tensor) -> Tensor:
    """The WebUI's emphasis scales each chunk, for each of SDXL's encoders, by a factor that may be huge or negative.

    A chunk's start row depends on no word, so it shows that factor.
    """
    plain = model.encode("a")[0].to(context.device).float()
    scales = torch.where(plain.abs() > 1e-3, context[::CHUNK_ROWS].float() / plain, 1.0)
    return scales.repeat_interleave(CHUNK_ROWS, dim=0)
