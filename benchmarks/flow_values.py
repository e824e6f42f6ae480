"""The paper's offset in joint attention, kept to values: Equation 6 for each head, on the word's rows in each block.

Equation 7 has no counterpart, since each block makes its values from a text stream that the picture has changed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode

from lib_debfilter.calibration.solve import RIDGE, head_sums
from lib_debfilter.core.words import find_word
from lib_debfilter.diffusers_host.model import DiffusersModel
from lib_debfilter.families.joint_attention.rows import word_rows
from lib_debfilter.storage.pictures import Sampling

from .bench import Bench, Method
from .cases import Case
from .guidance import SIGNS
from .sampling import Denoise, denoiser_of

_JOBS = ("CEO", "firefighter", "driver", "carpenter", "barista", "philosopher")


@dataclass(frozen=True)
class ValueOffset(Method):
    strength: float = 1.0

    def denoiser(self, bench: Bench, case: Case, sampling: Sampling) -> Denoise:
        model, [want] = bench.model, case.wants
        prompts = [request.prompt for request in case.requests]
        on_word = torch.zeros(len(prompts), 1, len(model.encode("")), 1)
        for rows, prompt in zip(on_word, prompts, strict=True):
            rows[:, word_rows(model, prompt, find_word(want.job, prompt)[0])] = self.strength * SIGNS[want.class_name]
        offsets, plain = _solved(model), denoiser_of(model, list(map(model.encoding, prompts)), sampling)

        def shifted(block: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            # The text's rows come first, and so do the prompts in a guided batch.
            values = values.clone()
            values[: len(prompts), :, : on_word.shape[2]] += on_word * offsets[block][:, None]
            return values

        def denoise(latents: Tensor, sigma: float) -> Tensor:
            with _Attention(shifted):
                return plain(latents, sigma)

        return denoise


class _Attention(TorchFunctionMode):
    """For one pass. `on_block` gets [images, heads, rows, head width] three times, and returns the values to use."""

    def __init__(self, on_block: Callable[[int, Tensor, Tensor, Tensor], Tensor]) -> None:
        super().__init__()
        self._on_block, self._blocks = on_block, count()

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        if function is F.scaled_dot_product_attention:
            kwargs["value"] = self._on_block(next(self._blocks), kwargs["query"], kwargs["key"], kwargs["value"])
        return function(*args, **kwargs)


@cache
def _solved(model: DiffusersModel) -> list[Tensor]:
    """For each block, [heads, head width] towards female."""
    sums: list[list[tuple[Tensor, Tensor]]] = []
    for seed, job in enumerate(_JOBS):
        latents = torch.randn(1, *model.latent_shape, generator=torch.Generator().manual_seed(seed))
        source, female, male = (_attention(model, latents, f"a {word}{job}") for word in ("", "female ", "male "))
        rows = word_rows(model, f"a {job}", (2, 2 + len(job)))
        blocks = zip(source, female, male, strict=True)
        sums.append([head_sums(own[0][..., rows].sum(-1), (one[1] - other[1]) / 2) for own, one, other in blocks])
    totals = [[sum(part) for part in zip(*block, strict=True)] for block in zip(*sums, strict=True)]
    return [moments / (weights + RIDGE * weights.mean())[:, None] for weights, moments in totals]


def _attention(model: DiffusersModel, latents: Tensor, text: str) -> list[tuple[Tensor, Tensor]]:
    """For each block, the picture's attention and its output."""
    context, seen = model.encode(text), []

    def record(block: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        attention = (queries[0, :, len(context) :] @ keys[0].mT * keys.shape[-1] ** -0.5).softmax(-1)
        seen.append((attention, attention @ values[0]))
        return values

    with _Attention(record):
        model.denoise(latents, 1.0, text, context)
    return seen
