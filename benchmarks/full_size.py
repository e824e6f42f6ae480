"""Pipelines with the real shapes of SD 1.5, SDXL and Flux, and random weights. Time does not depend on the values."""

from dataclasses import dataclass
from math import prod
from typing import Any

import diffusers
import torch
import transformers
from torch import Tensor, nn

from lib_debfilter.cli.main import TESTBED
from lib_debfilter.diffusers_host.loading import Source
from lib_debfilter.families import cross_attention


@dataclass(frozen=True)
class Shape:
    name: str
    # The configuration of diffusers' network.
    network: dict[str, Any]
    clip_widths: tuple[int, ...]
    # How many times as deep the real network is.
    depth: float = 1.0


SHAPES = (
    Shape("SD 1.5", {"sample_size": 64, "cross_attention_dim": 768}, (768,)),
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
        (768, 1280),
    ),
    # Flux has 19 times as many blocks of each kind, which would not fit a small machine's memory.
    Shape("Flux", {"num_layers": 1, "num_single_layers": 2, "guidance_embeds": True}, (768,), depth=19),
)
_NOISE_POOL = 2**16 + 1


def random_pipeline(shape: Shape, device: torch.device, dtype: torch.dtype) -> Any:
    """Call it for latents: its VAE is the testbed's. Its text encoders have their real widths and nothing in them."""
    testbed, is_flux = Source(TESTBED, device.type).load().pipe, shape.name == "Flux"
    kinds = zip((transformers.CLIPTextModel, transformers.CLIPTextModelWithProjection), shape.clip_widths, strict=False)
    with torch.device("meta"):
        network = (diffusers.FluxTransformer2DModel if is_flux else diffusers.UNet2DConditionModel)(**shape.network)
    _randomise(network, device, dtype)
    thin = {"num_hidden_layers": 1, "intermediate_size": 8}
    encoders = [
        kind(transformers.CLIPTextConfig.from_pretrained(TESTBED / "clip", hidden_size=n, projection_dim=n, **thin))
        for kind, n in kinds
    ]
    if is_flux:
        sizes = {"vocab_size": len(testbed.tokenizer), "d_model": 4096, "d_kv": 1, "d_ff": 1, "num_heads": 1}
        encoders.append(transformers.T5EncoderModel(transformers.T5Config(num_layers=1, **sizes)))
        testbed.vae.register_to_config(latent_channels=16)
    parts = {"vae": testbed.vae}
    for suffix, encoder in zip(("", "_2"), encoders, strict=False):
        parts |= {f"text_encoder{suffix}": encoder.to(device, dtype).eval(), f"tokenizer{suffix}": testbed.tokenizer}
    if is_flux:
        scheduler = diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True)
        return diffusers.FluxPipeline(**parts, transformer=network, scheduler=scheduler)
    if len(encoders) > 1:
        return diffusers.StableDiffusionXLPipeline(**parts, unet=network, scheduler=testbed.scheduler)
    return diffusers.StableDiffusionPipeline(**testbed.components | parts | {"unet": network})


def hollow_out(network: nn.Module) -> None:
    """It then hands the text to its key and value layers, and computes nearly nothing. So only hooks take time."""
    layers = cross_attention.layers(network)
    for layer in layers:
        layer.to_k, layer.to_v = nn.Identity(), nn.Identity()

    def forward(*args: Tensor, encoder_hidden_states: Tensor, **inputs: Tensor) -> tuple[Tensor]:
        for layer in layers:
            layer.to_v(layer.to_k(encoder_hidden_states))
        latents = args[0] if args else inputs["hidden_states"]
        return (latents * encoder_hidden_states[:, 3, 0].tanh().view(-1, *[1] * (latents.ndim - 1)),)

    network.forward = forward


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
