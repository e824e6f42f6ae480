"""Watching cross-attention from outside, through hooks that every attention optimisation fires."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from . import layers


@dataclass(frozen=True)
class LayerCall:
    """One cross-attention layer during a U-Net call. Only then are its weights on the device, with LoRAs merged."""

    index: int
    layer: Any
    # [heads, pixels, head width], of the first image of the batch
    queries: Tensor
    dtype: torch.dtype

    def project(self, projection: nn.Module, context: Tensor) -> Tensor:
        """[heads, rows, head width]. It calls `forward` so that no hook takes this for the model's own work."""
        return _split_heads(projection.forward(context.to(self.queries.device, self.dtype)[None])[0], self.layer.heads)

    def attend(self, context: Tensor) -> tuple[Tensor, Tensor]:
        """Equation 4: the attention [heads, pixels, rows] and its output [heads, pixels, head width]."""
        keys, values = self.project(self.layer.to_k, context), self.project(self.layer.to_v, context)
        with full_precision(keys):
            attention = (self.queries @ keys.mT * keys.shape[-1] ** -0.5).softmax(-1)
            return attention, attention @ values


def full_precision(tensor: Tensor) -> Any:
    """Hosts sample under autocast, where sums over thousands of pixels would overflow float16."""
    return torch.autocast("cuda" if tensor.is_cuda else "cpu", enabled=False)


def running_hooks() -> AbstractContextManager[Any]:
    """A compiled model skips hooks that came after it. From torch 2.6 on it can be made to run as written."""
    # Only a process that has loaded the compiler can have compiled anything, and loading it takes seconds.
    can_choose = "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance")
    return torch.compiler.set_stance("force_eager") if can_choose else nullcontext()


@contextmanager
def watching(unet: nn.Module, on_layer: Callable[[LayerCall], None]) -> Iterator[None]:
    def after_queries(index: int, layer: Any, _: nn.Module, args: tuple[Tensor], queries: Tensor) -> None:
        on_layer(LayerCall(index, layer, _split_heads(queries[0], layer.heads), queries.dtype))

    with running_hooks(), ExitStack() as hooks:
        for index, layer in enumerate(layers(unet)):
            hooks.callback(layer.to_q.register_forward_hook(partial(after_queries, index, layer)).remove)
        yield


def _split_heads(rows: Tensor, heads: int) -> Tensor:
    return rows.float().reshape(len(rows), heads, -1).transpose(0, 1)
