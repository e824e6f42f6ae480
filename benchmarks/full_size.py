"""SD 1.5 and SDXL with their real shapes and random weights. Time and memory do not depend on what weights say."""

from dataclasses import dataclass
from math import prod
from typing import Any
from unittest.mock import patch

import diffusers
import torch
import transformers
from PIL import Image
from torch import Tensor, nn

from lib_debfilter.cli.main import TESTBED
from lib_debfilter.diffusers_host.loading import Parts
from lib_debfilter.diffusers_host.model import DiffusersModel
from lib_debfilter.families import cross_attention


@dataclass(frozen=True)
class Shape:
    """Configurations of diffusers' UNet2DConditionModel and transformers' CLIP text models."""

    name: str
    unet: dict[str, Any]
    encoders: tuple[dict[str, int], ...]


_CLIP_L = {"hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12, "num_attention_heads": 12}
_CLIP_G = {"hidden_size": 1280, "intermediate_size": 5120, "num_hidden_layers": 32, "num_attention_heads": 20}
SHAPES = (
    Shape("SD 1.5", {"sample_size": 64, "cross_attention_dim": 768}, (_CLIP_L,)),
    Shape(
        "SDXL",
        {
            "sample_size": 128,
            "cross_attention_dim": 2048,
            "block_out_channels": (320, 640, 1280),
            "down_block_types": ("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
            "up_block_types": ("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
            "transformer_layers_per_block": (1, 2, 10),
            "attention_head_dim": (5, 10, 20),
            "use_linear_projection": True,
            "addition_embed_type": "text_time",
            "addition_time_embed_dim": 256,
            "projection_class_embeddings_input_dim": 2816,
        },
        (_CLIP_L, _CLIP_G),
    ),
)
_TRAINING = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
_NOISE_POOL = 2**16 + 1


class RandomModel(DiffusersModel):
    """It has the testbed's tokenizer, and no VAE: decoding is the same with and without DebFilter."""

    def __init__(self, shape: Shape, device: torch.device, dtype: torch.dtype) -> None:
        tokenizer = transformers.CLIPTokenizer.from_pretrained(TESTBED / "clip")
        kinds = transformers.CLIPTextModel, transformers.CLIPTextModelWithProjection
        with torch.device("meta"):
            unet = diffusers.UNet2DConditionModel(**shape.unet)
            encoders = [
                kind(transformers.CLIPTextConfig(**config, projection_dim=config["hidden_size"]))
                for kind, config in zip(kinds, shape.encoders, strict=False)
            ]
        for network in (unet, *encoders):
            _randomise(network, device, dtype)
        parts = Parts(
            shape.name,
            TESTBED / "testbed.yaml",
            unet,
            nn.Identity(),
            [(tokenizer, e) for e in encoders],
            False,
            _TRAINING,
        )
        with patch("lib_debfilter.diffusers_host.model.load_parts", return_value=parts):
            super().__init__(shape.name, str(device), dtype)

    def decode(self, latents: Tensor) -> list[Image.Image]:
        return [Image.new("RGB", (1, 1)) for _ in latents]


class HollowUNet(nn.Module):
    """Hands the text to as many key and value layers as the real U-Net, and computes nothing. Only hooks take time."""

    def __init__(self, unet: nn.Module) -> None:
        super().__init__()
        self.conv_in = nn.Identity()
        self.layers = nn.ModuleDict()
        for number, _ in enumerate(cross_attention.layers(unet)):
            self.layers[f"{number}_attn2"] = nn.ModuleDict({"to_k": nn.Identity(), "to_v": nn.Identity()})

    def forward(self, latents: Tensor, timestep: Tensor, context: Tensor, **options: object) -> tuple[Tensor]:
        for layer in self.layers.children():
            for projection in layer.children():
                projection(context)
        return (self.conv_in(latents),)


def _randomise(network: nn.Module, device: torch.device, dtype: torch.dtype) -> None:
    """At the usual scale, from a small pool of noise: drawing billions of numbers takes a CPU a minute."""
    network.to(dtype).to_empty(device=device).requires_grad_(False)
    pool = torch.randn(_NOISE_POOL, generator=torch.Generator().manual_seed(0)).to(device)
    for name, weight in network.named_parameters():
        if weight.ndim == 1:
            weight.fill_(name.endswith("weight"))
        else:
            scaled = (pool / prod(weight.shape[1:]) ** 0.5).to(dtype)
            for piece in weight.view(-1).split(_NOISE_POOL):
                piece.copy_(scaled[: len(piece)])
    for positions in network.buffers():
        positions.copy_(torch.arange(positions.shape[-1]))
