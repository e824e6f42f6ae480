"""The model as a build uses it: one pass at a time, counted and checked."""

from functools import cache

import torch
from torch import Tensor

from ..core.errors import DebFilterError
from ..core.model import Model, Progress


class Probe:
    def __init__(self, model: Model, progress: Progress, most_passes: int) -> None:
        self.model, self._progress, self._most_passes = model, progress, most_passes
        self._passes = 0
        self.encode = cache(model.encode)

    def noise(self, seed: int) -> Tensor:
        return torch.randn(1, *self.model.latent_shape, generator=torch.Generator().manual_seed(seed), device="cpu")

    def noised(self, clean: Tensor, noise: Tensor, sigma: float) -> Tensor:
        return (1 - sigma if self.model.is_flow else 1) * clean + sigma * noise

    def predict(self, latents: Tensor, sigma: float, text: str, context: Tensor | None = None) -> Tensor:
        self._progress(self._passes, self._most_passes)
        self._passes += 1
        rows = self.encode(text) if context is None else context
        prediction = self.model.denoise(latents, sigma, text, rows).float().cpu()
        if not prediction.isfinite().all():
            raise DebFilterError("The model predicted NaN while building. Try it in float32 (--no-half).")
        return prediction
