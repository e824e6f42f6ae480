"""A scheduler's timesteps and a network's outputs, in the terms of the core: noise levels and clean latents."""

from math import exp
from typing import Any

import numpy as np

from ..families.cross_attention import noise_levels

_TIMESTEPS = 1000
_LEAST_SIGMA = 1e-4


class FlowNoise:
    def __init__(self, shift: float = 1.0) -> None:
        times = np.linspace(1 / _TIMESTEPS, 1, _TIMESTEPS)
        self.levels: list[float] = (shift * times / (1 + (shift - 1) * times)).tolist()

    def sigma(self, timestep: float) -> float:
        return max(timestep / _TIMESTEPS, _LEAST_SIGMA)

    def timestep(self, sigma: float) -> float:
        return sigma * _TIMESTEPS

    def input_scale(self, sigma: float) -> float:
        """The latents are the network's input times this."""
        return 1.0

    def factors(self, sigma: float) -> tuple[float, float]:
        """The clean latents are the latents times the first, plus the network's output times the second."""
        return 1.0, -sigma


class DiffusionNoise:
    """Whatever scale a scheduler keeps its state at, the network's input has unit variance."""

    def __init__(self, scheduler: Any) -> None:
        self.levels = noise_levels(scheduler.alphas_cumprod)
        self._predicts_v = scheduler.config.get("prediction_type") == "v_prediction"
        self._logs, self._timesteps = np.log(self.levels), np.arange(len(self.levels))

    def sigma(self, timestep: float) -> float:
        return exp(np.interp(timestep, self._timesteps, self._logs))

    def timestep(self, sigma: float) -> float:
        return float(np.interp(np.log(sigma), self._logs, self._timesteps))

    def input_scale(self, sigma: float) -> float:
        return float((sigma**2 + 1) ** 0.5)

    def factors(self, sigma: float) -> tuple[float, float]:
        scale = self.input_scale(sigma) if self._predicts_v else 1.0
        return 1 / scale**2, -sigma / scale


Noise = FlowNoise | DiffusionNoise


def noise_of(scheduler: Any, patches: int) -> Noise | None:
    """None for a kind of noise that is not known. Some flow schedulers shift by the picture's number of patches."""
    config = scheduler.config
    prediction = config.get("prediction_type", "epsilon")
    if type(scheduler).__name__.startswith("FlowMatch") or prediction == "flow_prediction":
        if config.get("invert_sigmas") or config.get("num_train_timesteps") != _TIMESTEPS:
            return None
        if not config.get("use_dynamic_shifting"):
            return FlowNoise(getattr(scheduler, "shift", None) or config.get("flow_shift") or config.get("shift", 1.0))
        sizes = config.get("base_image_seq_len", 256), config.get("max_image_seq_len", 4096)
        shift = np.interp(patches, sizes, (config.get("base_shift", 0.5), config.get("max_shift", 1.15)))
        return FlowNoise(shift if config.get("time_shift_type") == "linear" else exp(shift))
    is_discrete = hasattr(scheduler, "alphas_cumprod") and config.get("timestep_type") != "continuous"
    return DiffusionNoise(scheduler) if is_discrete and prediction in ("epsilon", "v_prediction") else None
