"""The model protocol in Forge and Forge Neo."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from backend.args import dynamic_args
from backend.sampling import sampling_function
from backend.text_processing import classic_engine
from modules import sd_models, shared
from torch import Tensor

from ..intercept import replaced
from .negative import NegativeCache, SeparateResult
from .patched import PatchedModel, unscaled_guidance


class LoadedModel(PatchedModel):
    @staticmethod
    def load_selected_checkpoint() -> None:
        sd_models.forge_model_reload()

    @staticmethod
    @contextmanager
    def negative_cache(denoiser: Any, images: int) -> Iterator[NegativeCache]:
        cache = SeparateResult(sampling_function.calc_cond_uncond_batch, denoiser.need_last_noise_uncond)
        with replaced(sampling_function, "calc_cond_uncond_batch", cache), unscaled_guidance(denoiser):
            yield cache

    @cached_property
    def noise_levels(self) -> list[float]:
        levels: list[float] = self.sd_model.forge_objects.unet.model.predictor.sigmas.tolist()
        return levels

    @property
    def _text_engine(self) -> Any:
        # SDXL's refiner has only the second of the two encoders.
        return self.sd_model.text_processing_engine_g if self.sd_model.is_sdxl else self.sd_model.text_processing_engine

    def _learn(self, prompts: Any) -> Any:
        self._unet_is_loaded = False
        self.sd_model.set_clip_skip(int(shared.opts.CLIP_stop_at_last_layers))
        try:
            return self.sd_model.get_learned_conditioning(prompts)
        finally:
            # Forge and Neo keep these in different places, and would add them to the next prompt's infotext.
            for owner in (classic_engine, dynamic_args):
                getattr(owner, "last_extra_generation_params", {}).clear()

    def _load_unet(self, patcher: Any, latents: Tensor) -> None:
        sampling_function.sampling_prepare(patcher, latents)
