"""One prediction in which parts of a picture read different prompts."""

from collections.abc import Callable, Container, Mapping, Sequence
from typing import Protocol

import torch
from torch import Tensor

from .edit import Denoiser

# For each of an image's readings, its weight at each place, [height, width]. The rest reads the image's own.
Regions = Mapping[int, Tensor]


class Blender(Protocol):
    """A host's way to do that inside the model, in one pass."""

    def __call__(
        self, predict: Callable[[], Tensor], readings: Sequence[int], regions: Sequence[Regions], /
    ) -> Tensor | None:
        """What `predict` gives meanwhile, or None if the regions did not reach every layer."""


class RegionalDenoiser:
    """For one step. Where the blender fails or is missing, each region takes a prediction of its own.

    That is too dear for every step, so the images in `settled` then do without their regions.
    """

    def __init__(
        self, denoiser: Denoiser, blender: Blender | None, regions: Sequence[Regions], settled: Container[int] = ()
    ) -> None:
        self._denoiser, self._blender, self._regions, self._settled = denoiser, blender, regions, settled

    def __call__(
        self, latents: Tensor, readings: Sequence[int], /, guided: bool = True, sigma: float | None = None
    ) -> Tensor:
        def predict(chosen: Sequence[int] = readings) -> Tensor:
            return self._denoiser(latents, chosen, guided, sigma)

        # Reading 0 is the user's own prompt.
        regions = [own if reading else {} for own, reading in zip(self._regions, readings, strict=True)]
        if not any(regions):
            return predict()
        if self._blender and (blended := self._blender(predict, readings, regions)) is not None:
            return blended
        whole, regions = predict(), [{} if n in self._settled else own for n, own in enumerate(regions)]
        changes = torch.zeros_like(whole)
        for turn in range(max(map(len, regions))):
            parts = {n: list(own.items())[turn] for n, own in enumerate(regions) if turn < len(own)}
            predictions = predict([parts[n][0] if n in parts else other for n, other in enumerate(readings)])
            for n, (_, weight) in parts.items():
                changes[n] += weight.to(whole) * (predictions[n] - whole[n])
        return whole + changes
