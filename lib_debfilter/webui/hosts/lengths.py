"""Giving each image of a batch its own text, without the host's padding.

The hosts stretch every text to the batch's longest by repeating its last row, and mask nothing. A transformer reads
those rows, so one image's class would change another's picture. Texts of different lengths go in separate calls.
"""

from collections.abc import Sequence
from itertools import chain, groupby
from typing import Any

import torch
from torch import Tensor

from .negative import subset


class OwnLengths:
    """This one leaves the batch as it is."""

    _rows: Sequence[Sequence[int]] = ()

    def begin(self, rows: Sequence[Sequence[int]]) -> None:
        """Before each call of the guided denoiser: the length that each AND part of each image should have."""
        self._rows = rows

    @property
    def _differ(self) -> bool:
        return len(set(chain(*self._rows))) > 1

    def _is_padded(self, context: Tensor) -> bool:
        """Not if an extension has put another text in its place."""
        return context.shape[1] == max(chain(*self._rows))


class LeadingRows(OwnLengths):
    """AUTOMATIC1111 sends its inner model every image's parts and then the negative prompts, in one call or more."""

    def __init__(self, forward: Any) -> None:
        self._forward, self._done = forward, 0

    def begin(self, rows: Sequence[Sequence[int]]) -> None:
        self._done = 0
        super().begin(rows)

    def __call__(self, x: Tensor, sigma: Tensor, cond: Any) -> Any:
        first, self._done = self._done, self._done + len(x)
        if not (self._differ and "crossattn" in cond and self._is_padded(cond["crossattn"])):
            return self._forward(x, sigma, cond=cond)
        lengths, outputs = [*list(chain(*self._rows))[first:], *[None] * len(x)], []
        for length, neighbours in groupby(range(len(x)), lengths.__getitem__):
            some = list(neighbours)
            own = subset(cond, some) | {"crossattn": cond["crossattn"][some, :length]}
            outputs.append(self._forward(x[some], sigma[some], cond=own))
        return torch.cat(outputs)


class SeparateConditions(OwnLengths):
    """Forge and Neo have a list with a condition for each AND part, and another for the negative prompt."""

    def __init__(self, predict_both: Any) -> None:
        self._predict_both = predict_both

    def __call__(self, model: Any, cond: Any, uncond: Any, x: Tensor, timestep: Tensor, model_options: Any) -> Any:
        is_batch = self._differ and cond and len(self._rows) == len(x)
        if not (is_batch and self._is_padded(cond[0]["model_conds"]["c_crossattn"].cond)):
            return self._predict_both(model, cond, uncond, x, timestep, model_options)
        positive, negative = torch.empty_like(x), torch.empty_like(x)
        for length in sorted({rows[0] for rows in self._rows}):
            some = [number for number, rows in enumerate(self._rows) if rows[0] == length]
            conditions = _of_images(cond, some, length), uncond and _of_images(uncond, some)
            both = self._predict_both(model, *conditions, x[some], timestep[some], model_options)
            positive[some], negative[some] = both
        return positive, negative


def _of_images(conditions: list[Any], images: list[int], length: int | None = None) -> list[Any]:
    def cut(name: str, entry: Any) -> Any:
        # The host repeats a single one for the whole batch.
        if not isinstance(entry.cond, Tensor) or len(entry.cond) == 1:
            return entry
        return entry._copy_with(entry.cond[images, :length] if name == "c_crossattn" else entry.cond[images])

    return [
        one | {"model_conds": {name: cut(name, entry) for name, entry in one["model_conds"].items()}}
        for one in conditions
    ]
