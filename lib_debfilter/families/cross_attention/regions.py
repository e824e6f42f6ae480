"""Regions with no extra pass: each cross-attention layer's output is blended, by place, between their prompts'."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from math import lcm
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...core.regions import Regions
from . import layers
from .attention import running_hooks

# As the WebUIs and diffusers name it.
_CONTEXT_NAMES = ("context", "encoder_hidden_states")


class AttentionBlender:
    """For one pass. `encoding` gives an image's reading as the U-Net gets it at this step."""

    def __init__(self, unet: nn.Module, encoding: Callable[[int, int], Tensor]) -> None:
        self._unet, self._encoding, self._layers = unet, encoding, layers(unet)
        # Another extension's own attention may count its calls.
        self._works = bool(self._layers) and not any("forward" in vars(layer) for layer in self._layers)

    def __call__(
        self, predict: Callable[[], Tensor], readings: Sequence[int], regions: Sequence[Regions], /
    ) -> Tensor | None:
        if not self._works:
            return None
        images = {
            n: _Image(self._encoding(n, readings[n]), _stacked([self._encoding(n, one) for one in own]), own)
            for n, own in enumerate(regions)
            if own
        }
        call = _Call(images, len(readings))
        with running_hooks(), ExitStack() as hooks:
            hooks.enter_context(self._unet.register_forward_pre_hook(call.before_unet, with_kwargs=True))
            for layer in self._layers:
                hooks.enter_context(layer.register_forward_hook(call.after_attention, with_kwargs=True))
            prediction = predict()
        self._works = all(len(image.reached) == len(self._layers) for image in images.values())
        return prediction if self._works else None


@dataclass
class _Image:
    own: Tensor
    # [regions, rows, width]
    contexts: Tensor
    regions: Regions
    reached: set[nn.Module] = field(default_factory=set)
    _weights: dict[int, Tensor | None] = field(default_factory=dict)

    @property
    def size(self) -> torch.Size:
        return next(iter(self.regions.values())).shape

    def weights(self, pixels: int) -> Tensor | None:
        """[regions, pixels, 1], for a layer that works on a half, a quarter or less of each side."""
        if pixels not in self._weights:
            sizes = ((-(-self.size[0] // 2**level), -(-self.size[1] // 2**level)) for level in range(8))
            size = next((size for size in sizes if size[0] * size[1] == pixels), None)
            whole = torch.stack(list(self.regions.values()))
            self._weights[pixels] = F.adaptive_avg_pool2d(whole, size).flatten(1)[..., None] if size else None
        return self._weights[pixels]

    def is_read_from(self, context: Tensor) -> bool:
        """Hosts may pad the rows."""
        return torch.equal(context[: len(self.own)], self.own.to(context))


class _Call:
    """Hosts order and split the U-Net's batch as they please, but always in whole runs of the batch's images."""

    def __init__(self, images: dict[int, _Image], batch_size: int) -> None:
        self._images, self._batch_size = images, batch_size
        self._size: torch.Size | None = None
        self._rows: list[tuple[int, _Image]] | None = None

    def before_unet(self, _: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        latents = args[0] if args else kwargs.get("x", kwargs.get("sample"))
        self._size, self._rows = None if latents is None else latents.shape[-2:], None

    def after_attention(
        self, layer: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any], output: Tensor
    ) -> Tensor:
        name = next((name for name in _CONTEXT_NAMES if isinstance(kwargs.get(name), Tensor)), None)
        if name is None or len(args) != 1 or kwargs.get("value") is not None:
            return output
        if self._rows is None:
            self._rows = self._find_rows(kwargs[name])
        for row, image in self._rows:
            if (weights := image.weights(output.shape[1])) is not None:
                queries, contexts = args[0][row].expand(len(weights), -1, -1), image.contexts.to(kwargs[name])
                others = layer.forward(queries, **kwargs | {name: contexts})
                output[row] += (weights.to(output) * (others - output[row])).sum(0)
                image.reached.add(layer)
        return output

    def _find_rows(self, context: Tensor) -> list[tuple[int, _Image]]:
        """Those with an image's prompt, and not its negative, on the whole picture. It waits for the device."""
        rows = ((row, self._images.get(row % self._batch_size)) for row in range(len(context)))
        return [(row, one) for row, one in rows if one and one.size == self._size and one.is_read_from(context[row])]


def _stacked(contexts: Sequence[Tensor]) -> Tensor:
    """Repeating all of a text's rows changes no attention."""
    rows = lcm(*map(len, contexts))
    return torch.stack([context.repeat(rows // len(context), 1) for context in contexts])
