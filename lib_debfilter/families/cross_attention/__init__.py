"""U-Nets that read CLIP's rows through cross-attention: SD 1.x, SD 2.x and SDXL."""

from typing import Any

import torch
from torch import Tensor, nn

CHUNK_ROWS = 77
LATENT_CHANNELS = 4
PIXELS_PER_LATENT = 8


def layers(unet: nn.Module) -> list[Any]:
    """Each has `to_q`, `to_k`, `to_v` and `heads`, in every host."""
    return [module for name, module in unet.named_modules() if name.endswith("attn2")]


def noise(height: int, width: int, generator: torch.Generator) -> Tensor:
    return torch.randn(LATENT_CHANNELS, height, width, generator=generator, device="cpu")


def noise_levels(alphas_cumprod: Tensor) -> list[float]:
    """The sigma of each timestep. With zero terminal SNR the last would be infinite."""
    alphas = alphas_cumprod.detach().cpu().double().clamp(min=1e-8)
    levels: list[float] = ((1 - alphas) / alphas).sqrt().tolist()
    return levels
