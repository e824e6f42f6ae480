"""From the WebUI's terms for sampling, which the command line shares, to a pipeline's scheduler and arguments."""

from collections.abc import Sequence
from typing import Any

import diffusers
import torch

from ..core.errors import DebFilterError
from ..core.model import Family, Model
from ..storage.pictures import Request, Sampling
from .model import DiffusersModel

SAMPLERS = {
    "Euler": ("EulerDiscreteScheduler", {}),
    "Euler a": ("EulerAncestralDiscreteScheduler", {}),
    "DPM++ 2M": ("DPMSolverMultistepScheduler", {"use_karras_sigmas": True}),
    "Heun": ("HeunDiscreteScheduler", {}),
}
DEFAULT_SAMPLER = "Euler"

_TRAINING = ("num_train_timesteps", "beta_start", "beta_end", "beta_schedule", "trained_betas", "prediction_type")


def image_size(model: Model, sampling: Sampling) -> tuple[int, int]:
    """Whole latents, or whole patches of them."""
    unit = 8 if model.family is Family.CROSS_ATTENTION else 16
    width, height = sampling.width or model.image_size[0], sampling.height or model.image_size[1]
    return width - width % unit, height - height % unit


def usual_guidance(model: DiffusersModel) -> float:
    """Flux schnell has no input for the scale, and takes no guidance."""
    if model.architecture is None:
        return float(model.defaults.get("guidance_scale") or 1)
    is_schnell = model.architecture.name == "Flux" and not model.pipe.transformer.config.guidance_embeds
    return 1.0 if is_schnell else model.architecture.usual_guidance


def generators(requests: Sequence[Request]) -> list[torch.Generator]:
    return [torch.Generator().manual_seed(request.seed) for request in requests]


def use_sampler(model: DiffusersModel, sampling: Sampling) -> None:
    """Only for a pipeline that was loaded here. A flow model keeps the scheduler that it came with."""
    can_choose = model.family is Family.CROSS_ATTENTION and not model.is_flow
    known = list(SAMPLERS) if can_choose else [DEFAULT_SAMPLER]
    if (name := sampling.sampler or DEFAULT_SAMPLER) not in known:
        raise DebFilterError(f"Unknown sampler {name!r} for this model. Choose from: {', '.join(known)}.")
    if can_choose:
        class_name, options = SAMPLERS[name if sampling.steps > 1 else DEFAULT_SAMPLER]
        # A single step would otherwise be taken at the lowest noise level.
        spacing = "linspace" if sampling.steps > 1 else "trailing"
        config = model.pipe.scheduler.config
        training = {key: config[key] for key in (*_TRAINING, "rescale_betas_zero_snr") if key in config}
        model.pipe.scheduler = getattr(diffusers, class_name).from_config(training, timestep_spacing=spacing, **options)


def pipeline_arguments(model: DiffusersModel, requests: Sequence[Request], sampling: Sampling) -> dict[str, Any]:
    width, height = image_size(model, sampling)
    guidance = {"guidance_scale": sampling.cfg}
    if model.architecture:
        guidance = model.architecture.guidance_arguments(model.pipe, sampling.cfg, bool(sampling.negative))
    # For SDXL no negative prompt is not the same as an empty one, and Flux guides only if it has one.
    has_negative = sampling.negative or guidance.get("true_cfg_scale", 1) > 1
    arguments = guidance | {
        "prompt": [request.prompt for request in requests],
        "negative_prompt": [sampling.negative] * len(requests) if has_negative else None,
        "generator": generators(requests),
        "num_inference_steps": sampling.steps,
        "width": width,
        "height": height,
        "max_sequence_length": model.arguments.get("max_sequence_length"),
    }
    return {key: value for key, value in arguments.items() if key in model.defaults and value is not None} | {
        "prompt": arguments["prompt"]
    }
