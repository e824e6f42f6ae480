"""Running a rival's denoiser in the model's own pipeline."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from PIL.Image import Image
from torch import Tensor

from lib_debfilter.diffusers_host.architectures import Arguments, Encoding
from lib_debfilter.diffusers_host.calls import intercepted
from lib_debfilter.diffusers_host.model import DiffusersModel
from lib_debfilter.diffusers_host.sampling import pipeline_arguments, use_sampler
from lib_debfilter.storage.pictures import Request, Sampling

# Predicts the clean latents of a batch at a noise level.
Denoise = Callable[[Tensor, float], Tensor]


def sample(model: DiffusersModel, sampling: Sampling, denoise: Denoise, seeds: Sequence[int]) -> list[Image]:
    """`denoise` does the guidance, so the pipeline is asked for none."""
    # The model learns this from a call of the pipeline, which must not come in the middle of another.
    assert model.latent_shape
    use_sampler(model, sampling)
    network, steps = model.network, []

    def answer(args: Sequence[Any], kwargs: Arguments) -> Any:
        sigma = network.noise.sigma(float(model.pipe.scheduler.timesteps[len(steps)]))
        steps.append(sigma)
        call = network.call(args, kwargs, sigma)
        return call.reply(call.output_for(denoise(call.latents, sigma)))

    arguments = pipeline_arguments(model, [Request("", seed) for seed in seeds], replace(sampling, cfg=1))
    return intercepted(model.pipe, network, answer)(**arguments).images


def denoiser_of(model: DiffusersModel, prompts: Sequence[Encoding], sampling: Sampling) -> Denoise:
    """Classifier-free guidance (Equation 1). The negative prompts are the batch's second half."""

    def denoise(latents: Tensor, sigma: float) -> Tensor:
        if sampling.cfg == 1:
            return model.denoise_batch(latents, sigma, prompts)
        both = [*prompts, *[model.encoding(sampling.negative)] * len(prompts)]
        wanted, unwanted = model.denoise_batch(latents.repeat(2, 1, 1, 1), sigma, both).chunk(2)
        return unwanted.lerp(wanted, sampling.cfg)

    return denoise
