"""Calling the U-Net in the forks that keep it inside a memory-managed patcher: Forge, Neo and reForge."""

from abc import abstractmethod
from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor, nn

from ..intercept import replaced
from .base import HostModel

_INPAINTING_CHANNELS = 9
# The model's argument for each entry of a conditioning besides the text's rows.
_ARGUMENTS = {"vector": "y", "guidance": "guidance"}


class PatchedModel(HostModel):
    # Encoding text may push the U-Net off the GPU.
    _unet_is_loaded = False

    @abstractmethod
    def _load_unet(self, patcher: Any, latents: Tensor) -> None: ...

    @property
    def unet(self) -> nn.Module:
        unet: nn.Module = self.sd_model.forge_objects.unet.model.diffusion_model
        return unet

    def denoise(self, latents: Tensor, sigma: float, text: str, context: Tensor) -> Tensor:
        # Loading the original patcher also takes the last job's LoRAs out of the weights.
        patcher = self.sd_model.forge_objects_original.unet
        cond = self._cond(text)
        with torch.inference_mode():
            if not self._unet_is_loaded:
                self._load_unet(patcher, latents)
                self._unet_is_loaded = True
            latents = latents.to(patcher.load_device)
            given = cond.items() if isinstance(cond, dict) else ()
            extra = {_ARGUMENTS[key]: value.to(latents.device) for key, value in given if key in _ARGUMENTS}
            if getattr(self.unet, "in_channels", None) == _INPAINTING_CHANNELS:
                extra["c_concat"] = torch.cat([torch.ones_like(latents[:, :1]), torch.zeros_like(latents)], dim=1)
            # Qwen-Image has a video model's latents, with one frame.
            frames = latents[:, :, None] if getattr(self.sd_model, "is_wan", False) else latents
            prediction: Tensor = patcher.model.apply_model(
                frames, latents.new_tensor([sigma]), c_crossattn=context[None].to(latents.device), **extra
            )
        return prediction.reshape(latents.shape)


def unscaled_guidance(denoiser: Any) -> AbstractContextManager[None]:
    """AUTOMATIC1111's CFG++ samplers set this factor in the forks too, whose denoisers never apply it."""
    return replaced(denoiser, "cond_scale_miltiplier", 1.0)
