"""Offsets on a model of any family."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from torch import Tensor

from ..core.edit import Offset
from ..core.errors import DebFilterError
from ..core.model import Family, Model
from .cross_attention.offsets import ValueOffsets
from .joint_attention.offsets import shifted


class Offsets:
    """For one batch: `add` them to its encodings, then sample while they are `attached`."""

    def __init__(self, on_keys: bool = False) -> None:
        self._on_values = ValueOffsets(on_keys)

    def add(self, model: Model, text: str, context: Tensor, offsets: Sequence[Offset]) -> Tensor:
        """The text's encoding, [rows, width], with the offsets. Without any it is the same tensor."""
        if not any(offset.spans for offset in offsets):
            return context
        if model.family is Family.UNKNOWN:
            raise DebFilterError("An offset cannot be applied to this kind of model. Use a filter that has words.")
        add = self._on_values.add if model.family is Family.CROSS_ATTENTION else shifted
        return add(model, text, context, offsets)

    def attached(self, model: Model) -> AbstractContextManager[None]:
        return self._on_values.attached(model)
