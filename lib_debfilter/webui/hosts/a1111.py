"""The model protocol in AUTOMATIC1111."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from k_diffusion.external import CompVisDenoiser, CompVisVDenoiser
from modules import devices, processing, sd_hijack, sd_models, shared
from torch import Tensor, nn

from ...families.cross_attention import CHUNK_ROWS
from ..intercept import replaced
from .base import NO_TOKEN, HostModel, through_end
from .lengths import LeadingRows, OwnLengths
from .negative import NegativeCache, TrailingRows


class LoadedModel(HostModel):
    host_name = "AUTOMATIC1111"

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

    @staticmethod
    @contextmanager
    def own_lengths(denoiser: Any) -> Iterator[OwnLengths]:
        lengths = LeadingRows(denoiser.inner_model.forward)
        with replaced(denoiser.inner_model, "forward", lengths):
            yield lengths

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

    @property
    def _is_joint_attention(self) -> bool:
        return bool(getattr(self.sd_model, "is_sd3", False))

    def _row_tokens(self, text: str) -> list[int]:
        clip, t5 = self._text_engine.model_lg, self._text_engine.model_t5
        if not (t5.t5xxl and shared.opts.sd3_enable_t5):
            return []
        rows = CHUNK_ROWS * len(clip.process_texts([text])[0][0])
        return [NO_TOKEN] * rows + through_end(t5.tokenize_line(text, target_token_count=rows)[0], t5.id_end)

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
        if self._is_joint_attention:
            return self.sd_model.create_denoiser()
        return (CompVisVDenoiser if self.sd_model.parameterization == "v" else CompVisDenoiser)(self.sd_model)

    def _blank_image(self, latents: Tensor) -> Any:
        """What inpainting and unCLIP checkpoints get in txt2img."""
        return processing.txt2img_image_conditioning(self.sd_model, latents, *self.image_size)
