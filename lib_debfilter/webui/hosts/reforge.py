"""The model protocol in reForge, which encodes text like AUTOMATIC1111 and runs the U-Net like Forge."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from ldm_patched.modules import samplers
from modules_forge.forge_sampler import sampling_prepare
from torch import Tensor

from ..intercept import replaced
from . import a1111
from .lengths import OwnLengths
from .negative import NegativeCache, SeparateResult
from .patched import PatchedModel, unscaled_guidance


class LoadedModel(PatchedModel, a1111.LoadedModel):
    host_name = "reForge"

    @staticmethod
    def own_lengths(denoiser: Any) -> AbstractContextManager[OwnLengths]:  # type: ignore[override]
        """It loads only U-Nets."""
        return nullcontext(OwnLengths())

    @staticmethod
    @contextmanager
    def negative_cache(denoiser: Any, images: int) -> Iterator[NegativeCache]:
        predict_each = samplers.calc_cond_batch
        cache = SeparateResult(lambda model, cond, uncond, *rest: predict_each(model, [cond, uncond], *rest))

        def predict(model: Any, conds: list[Any], x_in: Tensor, timestep: Tensor, model_options: Any) -> Any:
            # Extensions also call it, with any number of prompts.
            if len(conds) != 2:
                return predict_each(model, conds, x_in, timestep, model_options)
            return list(cache(model, conds[0], conds[1], x_in, timestep, model_options))

        with replaced(samplers, "calc_cond_batch", predict), unscaled_guidance(denoiser), _steps_clip_skip(denoiser):
            yield cache

    @property
    def other_noise_levels(self) -> list[float] | None:
        """Flow-matching variants of SDXL load as any other. Advanced Model Sampling then changes each pass."""
        levels: list[float] = self.sd_model.forge_objects.unet.get_model_object("model_sampling").sigmas.tolist()
        return levels if levels[-1] <= 1 else None

    def _learn(self, prompts: Any) -> Any:
        self._unet_is_loaded = False
        return super()._learn(prompts)

    def _load_unet(self, patcher: Any, latents: Tensor) -> None:
        sampling_prepare(patcher, latents)


def _steps_clip_skip(denoiser: Any) -> AbstractContextManager[None]:
    """With dynamic clip skip, the denoiser would swap the picked reading for this step's encoding. So swap it first."""
    p = denoiser.p
    if not (schedule := getattr(p, "dynamic_clip_skip_schedule", None)):
        return nullcontext()
    cond, uncond = p.dynamic_clip_skip_sets[schedule[min(denoiser.step, len(schedule) - 1)]]
    denoiser.sampler.sampler_extra_args.update(cond=cond, uncond=uncond)
    return replaced(p, "dynamic_clip_skip_schedule", None)
