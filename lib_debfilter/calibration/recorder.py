"""Collecting the sums of Equations 6 and 7 as the U-Net runs, so that no attention map has to be kept."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from ..families.cross_attention.attention import LayerCall, full_precision
from .solve import contrast, head_sums, normal_equations, solve_offsets


@dataclass(frozen=True)
class EncodedExample:
    source: Tensor
    # Those that will get the offset.
    rows: list[int]
    targets: Sequence[Tensor]


class Recorder:
    def __init__(self, examples: Sequence[EncodedExample]) -> None:
        self._examples = examples
        self._weights: dict[int, Any] = defaultdict(float)
        self._sums: dict[tuple[int, int], Any] = defaultdict(float)
        self._gram: Any = 0.0
        self._moments: Any = 0.0

    def record(self, number: int, call: LayerCall) -> None:
        """During a pass on example `number`'s source. Its queries serve for the targets too."""
        example = self._examples[number]
        attention, output = call.attend(example.source)
        on_word = attention[..., example.rows].sum(-1)
        del attention
        # The sums are linear in the output, so each class's output is reduced before the next is made.
        weights, source = head_sums(on_word, output)
        targets = torch.stack([head_sums(on_word, call.attend(target)[1])[1] for target in example.targets])
        self._weights[call.index] += weights / len(self._examples)
        self._sums[call.index, number] += contrast(targets, source)

    def project(self, call: LayerCall) -> None:
        """During one last pass. Calling the layer on the identity gives W with LoRAs and quantisation included."""
        if call.index not in self._weights:
            return
        projection = call.project(call.layer.to_v, torch.eye(self._examples[0].source.shape[1]))
        sums = torch.stack([self._sums[call.index, number] for number in range(len(self._examples))])
        with full_precision(projection):
            gram, moments = normal_equations(projection, self._weights.pop(call.index), sums)
        self._gram += gram
        self._moments += moments

    def offsets(self) -> Tensor:
        """[examples, classes, width]. They are zero if no layer was seen, as with TensorRT."""
        if self._sums:
            return solve_offsets(self._gram, self._moments)
        first = self._examples[0]
        return torch.zeros(len(self._examples), len(first.targets), first.source.shape[1], device="cpu")
