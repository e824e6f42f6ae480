"""The sampling loop, with the WebUI's samplers and noise levels."""

from collections.abc import Callable, Sequence
from inspect import signature

import diffusers
import torch
from torch import Tensor

from ..core.errors import DebFilterError
from ..core.model import Model
from ..families import cross_attention
from ..storage.pictures import Sampling
from .model import DiffusersModel, Encoding

# Predicts the clean latents of a batch at a noise level.
Denoise = Callable[[Tensor, float], Tensor]

SAMPLERS = {
    "Euler": ("EulerDiscreteScheduler", {}),
    "Euler a": ("EulerAncestralDiscreteScheduler", {}),
    "DPM++ 2M": ("DPMSolverMultistepScheduler", {"use_karras_sigmas": True}),
    "Heun": ("HeunDiscreteScheduler", {}),
}
DEFAULT_SAMPLER = "Euler"


def image_size(model: Model, sampling: Sampling) -> tuple[int, int]:
    return sampling.width or model.image_size[0], sampling.height or model.image_size[1]


class Guidance:
    """Classifier-free guidance (Equation 1) at one step. The negative prompt runs once on the same latents."""

    def __init__(self, model: DiffusersModel, sampling: Sampling, sigma: float) -> None:
        self._model, self._sampling, self._sigma = model, sampling, sigma
        self._unwanted: dict[Tensor, Tensor] = {}

    def __call__(self, latents: Tensor, prompts: Sequence[Encoding], guided: bool = True) -> Tensor:
        model, scale = self._model, self._sampling.cfg
        if not guided or scale == 1:
            return model.denoise_batch(latents, self._sigma, prompts)
        if latents in self._unwanted:
            wanted = model.denoise_batch(latents, self._sigma, prompts)
        else:
            both = [*prompts, *[model.encoding(self._sampling.negative)] * len(prompts)]
            wanted, self._unwanted[latents] = model.denoise_batch(latents.repeat(2, 1, 1, 1), self._sigma, both).chunk(
                2
            )
        return self._unwanted[latents].lerp(wanted, scale)


class Sampler:
    """For one batch."""

    def __init__(self, model: DiffusersModel, sampling: Sampling) -> None:
        if (name := sampling.sampler or DEFAULT_SAMPLER) not in SAMPLERS:
            raise DebFilterError(f"Unknown sampler {name!r}. Choose from: {', '.join(SAMPLERS)}.")
        class_name, options = SAMPLERS[name if sampling.steps > 1 else DEFAULT_SAMPLER]
        # A single step would otherwise be taken at the lowest noise level.
        spacing = "linspace" if sampling.steps > 1 else "trailing"
        self._model, self._size = model, image_size(model, sampling)
        self._scheduler = getattr(diffusers, class_name)(**model.training, timestep_spacing=spacing, **options)
        self._scheduler.set_timesteps(sampling.steps)
        self._scheduler.set_begin_index(0)
        self._calls = list(zip(self._scheduler.timesteps, self._scheduler.sigmas.tolist(), strict=False))
        # Heun's method visits each twice.
        self.sigmas: list[float] = list(dict.fromkeys(sigma for _, sigma in self._calls))

    def sample(self, denoise: Denoise, seeds: Sequence[int]) -> Tensor:
        """Finished latents. Each image draws its noise from its own seed alone."""
        scheduler, generators = self._scheduler, [torch.Generator().manual_seed(seed) for seed in seeds]
        width, height = (side // cross_attention.PIXELS_PER_LATENT for side in self._size)
        noise = torch.stack([cross_attention.noise(height, width, generator) for generator in generators])
        options = {"generator": generators} if "generator" in signature(scheduler.step).parameters else {}
        state: Tensor = noise.to(self._model.device) * scheduler.init_noise_sigma
        for timestep, sigma in self._calls:
            # Schedulers keep their state at different scales; this is the one at which noise has size sigma.
            latents = scheduler.scale_model_input(state, timestep) * (sigma**2 + 1) ** 0.5
            predicted_noise = (latents - denoise(latents, sigma)) / sigma
            state = scheduler.step(predicted_noise, timestep, state, **options).prev_sample
        return state
