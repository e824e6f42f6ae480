"""The model protocol in AUTOMATIC1111."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from k_diffusion.external import CompVisDenoiser, CompVisVDenoiser
from modules import devices, processing, sd_hijack, sd_models, shared
from torch import Tensor, nn

from ...families.cross_attention import PIXELS_PER_LATENT
from ..intercept import replaced
from .base import HostModel
from .negative import NegativeCache, TrailingRows


class LoadedModel(HostModel):
    @staticmethod
    def load_selected_checkpoint() -> None:
        # Reading the model waits for the load that the host starts in the background; a second one would collide.
        sd_models.reload_model_weights(shared.sd_model)

    @staticmethod
    @contextmanager
    def negative_cache(denoiser: Any, images: int) -> Iterator[NegativeCache]:
        cache = TrailingRows(denoiser.inner_model.forward, images)
        with replaced(denoiser.inner_model, "forward", cache):
            yield cache

    @property
    def unet(self) -> nn.Module:
        unet: nn.Module = self.sd_model.model.diffusion_model
        return unet

    @property
    def latent_size(self) -> int:
        # Configurations that follow LDM's give the trained size; SD's own give 64, or nothing for SDXL.
        return int(getattr(self.sd_model, "image_size", super().latent_size))

    @property
    def _text_engine(self) -> Any:
        return self.sd_model.cond_stage_model

    def _learn(self, prompts: Any) -> Any:
        hijack = sd_hijack.model_hijack
        noted, hijack.extra_generation_params = hijack.extra_generation_params, {}
        try:
            with devices.autocast():
                return self.sd_model.get_learned_conditioning(prompts)
        finally:
            hijack.extra_generation_params = noted

    def denoise(self, latents: Tensor, sigma: float, text: str, context: Tensor) -> Tensor:
        latents, cond = latents.to(devices.device), self._cond(text)
        with devices.autocast():
            image = self._blank_image(latents)
            if isinstance(cond, dict):
                inputs = {**cond, "crossattn": context[None], "c_concat": [image]}
            elif self.sd_model.model.conditioning_key == "crossattn-adm":
                inputs = {"c_crossattn": [context[None]], "c_adm": image}
            else:
                inputs = {"c_crossattn": [context[None]], "c_concat": [image]}
            prediction: Tensor = self._denoiser(latents, latents.new_tensor([sigma]), cond=inputs)
        return prediction

    @cached_property
    def _denoiser(self) -> Any:
        return (CompVisVDenoiser if self.sd_model.parameterization == "v" else CompVisDenoiser)(self.sd_model)

    def _blank_image(self, latents: Tensor) -> Any:
        """What inpainting and unCLIP checkpoints get in txt2img."""
        side = PIXELS_PER_LATENT * self.latent_size
        return processing.txt2img_image_conditioning(self.sd_model, latents, side, side)
