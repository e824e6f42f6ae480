"""The editor between one of the host's samplers and its guided denoiser.

Every prediction is a whole call of that denoiser. Other extensions' callbacks and counters then see what they always
see, with the same random numbers.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from math import exp, log
from typing import Any

import numpy as np
import torch
from modules import devices
from torch import Tensor

from ..core.edit import ImageEdit
from ..core.editor import Editor
from ..core.errors import DebFilterError
from ..core.model import Family
from ..core.schedule import progress_at, sigma_after
from ..families.cross_attention.regions import AttentionBlender
from .hosts import loaded_model
from .hosts.base import context_of
from .hosts.lengths import OwnLengths
from .intercept import replaced
from .readings import lengths_at, picked, rows_at, split_extra

_NOT_REACHED = (
    "The filtered prompt never reached the model. Another extension has replaced the prompt's encoding; turn that or "
    "DebFilter off."
)
# These jump to the prediction or take long strides, which settles a class at once; CFG++ keeps state between calls.
_LEAPING = re.compile(r"LCM|TCD|DPM fast|DPM adaptive|CFG\+\+", re.IGNORECASE)
_PARAMETERS = "debfilter_parameters"


def note_parameters(parameters: Any) -> None:
    """The host's on_cfg_denoiser callback. Later callbacks may still change what this object holds."""
    if hasattr(getattr(parameters, "denoiser", None), _PARAMETERS):
        setattr(parameters.denoiser, _PARAMETERS, parameters)


def fitted(edit: ImageEdit, sampler: Any) -> ImageEdit:
    model, timing = loaded_model(), edit.timing
    if levels := model.other_noise_levels:
        # What a build measured does not hold there. What the user chose is a part of the way.
        timing = timing.without_waiting()

        def moved(sigma: float) -> float:
            return sigma and sigma_after(progress_at(sigma, model.noise_levels), levels)

        start = timing.start and moved(timing.start)
        timing = replace(timing, start=start, end=moved(timing.end), keep_scene=edit.timing.keep_scene)
        edit = replace(edit, group=edit.group and edit.group.with_levels(moved))
    return replace(edit, timing=timing.without_waiting() if _LEAPING.search(sampler.config.name) else timing)


def step_sigmas(sampler: Any, options: Mapping[str, Any]) -> list[float]:
    """The noise levels of a pass's steps. `options` are the keyword arguments of the sampler's function."""
    if "timesteps" in options:
        levels = loaded_model().noise_levels
        # These samplers step to the lowest, and not from it.
        return [_sigma_at(timestep, levels) for timestep in sorted(options["timesteps"].tolist(), reverse=True)[:-1]]
    if (listed := options.get("sigmas", options.get("sigma_sched"))) is not None:
        return [sigma for sigma in listed.tolist() if sigma > 0]
    # DPM fast and DPM adaptive take even steps in the logarithm, or find their own.
    high, low = (log(float(options[key])) for key in ("sigma_max", "sigma_min"))
    return list(map(exp, np.linspace(high, low, options.get("n") or sampler.model_wrap_cfg.steps)))


class SamplingPass:
    """`on_step` is given the host's count of calls, after the editor has answered each."""

    def __init__(
        self, sampler: Any, options: Mapping[str, Any], editor: Editor, on_step: Callable[[int], None]
    ) -> None:
        self._sampler, self._denoiser, self._editor, self._on_step = sampler, sampler.model_wrap_cfg, editor, on_step
        model = loaded_model()
        self._negative_cache = model.negative_cache
        # A U-Net's readings are equally long already.
        is_unet = model.family is Family.CROSS_ATTENTION
        self._own_lengths = (lambda _: nullcontext(OwnLengths())) if is_unet else model.own_lengths
        self._levels = model.noise_levels
        # DDIM, PLMS and UniPC count in timesteps, scale their latents, and expect noise back.
        self._in_timesteps = "timesteps" in options
        # An extension that has patched the U-Net may count on the negative prompt being in every call.
        self._may_skip_negative = not (model.is_patched or "forward" in vars(self._denoiser.inner_model))
        self._last_edited: tuple[Any, Any, Sequence[int], int] | None = None
        self._shape: torch.Size | None = None
        self._step_now = 0
        # With AND, an image has several rows in the U-Net's batch.
        has_one_part = all(len(parts) == 1 for parts in sampler.sampler_extra_args["cond"].batch)
        self._blender = AttentionBlender(model.unet, self._encoding) if is_unet and has_one_part else None

    def run(self, sample: Callable[[], Tensor]) -> Tensor:
        forward = partial(self._step, self._denoiser.forward)
        with replaced(self._denoiser, "forward", forward), replaced(self._denoiser, _PARAMETERS, None):
            samples = sample()
        self._check_reached()
        return samples

    def _step(self, forward: Any, x: Tensor, level: Tensor, **arguments: Any) -> Tensor:
        self._shape = self._shape or x.shape
        if x.shape != self._shape:
            # Euler Dy and SMEA also denoise a resized copy, which no mask or drift fits.
            arguments["cond"] = picked(arguments["cond"], [1 if acting else 0 for acting in self._editor.acting])
            resized: Tensor = forward(x, level, **arguments)
            return resized
        # Not all samplers keep to their list, so this one number is read from the device before the model is called.
        value = float(level.flatten()[0])
        own_sigma = _sigma_at(value, self._levels) if self._in_timesteps else value
        latents = _as_pictures(x * self._scale(own_sigma) if self._in_timesteps else x)
        step, outputs = self._denoiser.step, {}
        with self._own_lengths(self._denoiser) as lengths, self._negative_cache(self._denoiser, len(x)) as negative:
            rewind, negative_for = _random_state(), list[Tensor]()

            def denoise(
                given: Tensor, readings: Sequence[int], guided: bool = True, sigma: float | None = None
            ) -> Tensor:
                # A refiner replaces these in the middle of a call.
                now = arguments | {key: self._sampler.sampler_extra_args[key] for key in ("cond", "uncond")}
                carrier, parts = now["cond"], now["cond"].batch[0]
                now["cond"] = picked(carrier, readings)
                if not guided:
                    weight = sum(part.weight for part in parts) * getattr(self._denoiser, "cond_scale_miltiplier", 1)
                    now["cond_scale"] = 1 / weight if weight else 1.0
                is_simple = self._may_skip_negative and all(len(parts) == 1 for parts in carrier.batch)
                reuse = is_simple and bool(negative_for) and (given is negative_for[-1] or not guided)
                negative.begin(reuse)
                lengths.begin(lengths_at(carrier, readings, step))
                if negative_for:
                    rewind()
                if not reuse:
                    negative_for.append(given)
                self._denoiser.step = step
                at = level if sigma is None else torch.full_like(level, self._level_of(sigma))
                sigma = sigma or own_sigma
                output: Tensor = forward(
                    x if given is latents else given.reshape(x.shape) / self._scale(sigma), at, **now
                )
                if any(readings) and carrier is self._sampler.sampler_extra_args["cond"]:
                    self._last_edited = getattr(self._denoiser, _PARAMETERS), carrier, readings, step
                clean = given - sigma * _as_pictures(output) if self._in_timesteps else _as_pictures(output)
                outputs[clean] = output
                return clean

            self._step_now = step
            prediction = self._editor.denoise(latents, max(own_sigma, self._levels[0] / 10), denoise, self._blender)
        self._on_step(step)
        if prediction in outputs:
            return outputs[prediction]
        return ((latents - prediction) / own_sigma if self._in_timesteps else prediction).reshape(x.shape)

    def _scale(self, sigma: float) -> float:
        return (1 + sigma**2) ** 0.5 if self._in_timesteps else 1.0

    def _level_of(self, sigma: float) -> float:
        return float(np.interp(sigma, self._levels, range(len(self._levels)))) if self._in_timesteps else sigma

    def _encoding(self, image: int, reading: int) -> Tensor:
        carrier = self._sampler.sampler_extra_args["cond"]
        [part] = picked(carrier, [reading] * len(carrier.batch)).batch[image]
        return split_extra(rows_at(part, self._step_now))[1]

    def _check_reached(self) -> None:
        """What the model was last given must be nearer to the edited prompt than the user's own is."""
        if self._editor.was_ignored:
            raise DebFilterError(_NOT_REACHED)
        if self._last_edited is None or self._last_edited[0] is None:
            return
        parameters, carrier, readings, step = self._last_edited
        given = context_of(parameters.text_cond).float()
        conds = (picked(carrier, chosen).batch for chosen in (readings, [0] * len(readings)))
        for reading, edited_parts, plain_parts in zip(readings, *conds, strict=True):
            for pair in zip(edited_parts, plain_parts, strict=True) if reading else ():
                edited, plain = (rows_at(part, step).to(given) for part in pair)
                rows = min(len(edited), len(plain), given.shape[1])
                nearest = (given[:, :rows] - edited[:rows]).flatten(1).norm(dim=1).min()
                if 0 < (plain[:rows] - edited[:rows]).norm() < nearest:
                    raise DebFilterError(_NOT_REACHED)


def _as_pictures(latents: Tensor) -> Tensor:
    """Without the axis for frames, if there is only one."""
    return latents.squeeze(2) if latents.ndim == 5 else latents


def _sigma_at(timestep: float, levels: Sequence[float]) -> float:
    return float(np.interp(timestep, range(len(levels)), levels))


def _random_state() -> Callable[[], None]:
    """Gives a function that returns to it. ControlNet's reference and Forge's inpainting draw noise in every call."""
    on_cpu = torch.get_rng_state()
    on_gpu = torch.cuda.get_rng_state(devices.device) if devices.device.type == "cuda" else None

    def rewind() -> None:
        torch.set_rng_state(on_cpu)
        if on_gpu is not None:
            torch.cuda.set_rng_state(on_gpu, devices.device)

    return rewind
