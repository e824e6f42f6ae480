"""Tensor names and shapes, written out so that one file serves every host and needs none of their model code."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file

from ..webui import TESTBED

VOCABULARY_SIZE = 49408
CONTEXT_LENGTH = 77
SDXL_VECTOR_WIDTH = 2816

UNET = "model.diffusion_model"
VAE = "first_stage_model"


class RandomWeights:
    """A float16 state dict, filled layer by layer under the names of Stable Diffusion's original checkpoints."""

    def __init__(self, seed: int) -> None:
        self.tensors: dict[str, torch.Tensor] = {}
        self._generator = torch.Generator().manual_seed(seed)

    def save(self, path: Path) -> None:
        save_file(self.tensors, path)

    def add(self, name: str, *shape: int, deviation: float) -> None:
        self.tensors[name] = (torch.randn(shape, generator=self._generator) * deviation).half()

    def layer(self, name: str, outputs: int, inputs: int, *, kernel: int = 0, bias: bool = True) -> None:
        """A linear layer or, given a kernel, a convolution. None starts at zero, which would hide the prompt."""
        input_shape = (inputs, kernel, kernel) if kernel else (inputs,)
        self.add(f"{name}.weight", outputs, *input_shape, deviation=math.prod(input_shape) ** -0.5)
        if bias:
            self.add(f"{name}.bias", outputs, deviation=0.02)

    def norm(self, name: str, width: int, bias: float = 0.0) -> None:
        self.tensors[f"{name}.weight"] = torch.ones(width).half()
        self.tensors[f"{name}.bias"] = torch.full((width,), bias).half()

    def final_text_norm(self, name: str, width: int) -> None:
        # Prompt emphasis divides by the mean of the encoder's output, which is zero without a bias.
        self.norm(name, width, bias=-0.1)

    def clip(self, prefix: str, width: int, layers: int) -> None:
        """A text encoder in the layout of `transformers`."""
        prefix += ".transformer.text_model"
        self.add(f"{prefix}.embeddings.token_embedding.weight", VOCABULARY_SIZE, width, deviation=1.0)
        self.add(f"{prefix}.embeddings.position_embedding.weight", CONTEXT_LENGTH, width, deviation=0.1)
        for index in range(layers):
            block = f"{prefix}.encoder.layers.{index}"
            for projection in ("q_proj", "k_proj", "v_proj", "out_proj"):
                self.layer(f"{block}.self_attn.{projection}", width, width)
            self.layer(f"{block}.mlp.fc1", 4 * width, width)
            self.layer(f"{block}.mlp.fc2", width, 4 * width)
            # SDXL reads a hidden state from before the final norm, so that needs a non-zero mean too.
            self.tensors[f"{block}.mlp.fc2.bias"] -= 0.05
            self.norm(f"{block}.layer_norm1", width)
            self.norm(f"{block}.layer_norm2", width)
        self.final_text_norm(f"{prefix}.final_layer_norm", width)

    def open_clip(self, prefix: str, width: int, layers: int) -> None:
        prefix += ".model"
        self.add(f"{prefix}.token_embedding.weight", VOCABULARY_SIZE, width, deviation=1.0)
        self.add(f"{prefix}.positional_embedding", CONTEXT_LENGTH, width, deviation=0.1)
        self.add(f"{prefix}.text_projection", width, width, deviation=width**-0.5)
        self.add(f"{prefix}.logit_scale", deviation=1.0)
        for index in range(layers):
            block = f"{prefix}.transformer.resblocks.{index}"
            self.add(f"{block}.attn.in_proj_weight", 3 * width, width, deviation=width**-0.5)
            self.add(f"{block}.attn.in_proj_bias", 3 * width, deviation=0.02)
            self.layer(f"{block}.attn.out_proj", width, width)
            self.layer(f"{block}.mlp.c_fc", 4 * width, width)
            self.layer(f"{block}.mlp.c_proj", width, 4 * width)
            self.tensors[f"{block}.mlp.c_proj.bias"] -= 0.05  # As in `clip`.
            self.norm(f"{block}.ln_1", width)
            self.norm(f"{block}.ln_2", width)
        self.final_text_norm(f"{prefix}.ln_final", width)

    def unet(
        self,
        *,
        width: int,
        text_width: int,
        depths: Sequence[int],
        residual_blocks: int = 1,
        linear_projections: bool = False,
        vector_width: int | None = None,
    ) -> None:
        """A U-Net of one width throughout. `depths` gives each level's transformer depth; 0 means no attention."""
        time_width = 4 * width

        def residual(name: str, inputs: int) -> None:
            self.norm(f"{name}.in_layers.0", inputs)
            self.layer(f"{name}.in_layers.2", width, inputs, kernel=3)
            self.layer(f"{name}.emb_layers.1", width, time_width)
            self.norm(f"{name}.out_layers.0", width)
            self.layer(f"{name}.out_layers.3", width, width, kernel=3)
            if inputs != width:
                self.layer(f"{name}.skip_connection", width, inputs, kernel=1)

        def transformer(name: str, depth: int) -> None:
            if depth == 0:
                return
            self.norm(f"{name}.norm", width)
            for projection in ("proj_in", "proj_out"):
                self.layer(f"{name}.{projection}", width, width, kernel=0 if linear_projections else 1)
            for index in range(depth):
                block = f"{name}.transformer_blocks.{index}"
                for attention, context_width in (("attn1", width), ("attn2", text_width)):
                    self.layer(f"{block}.{attention}.to_q", width, width, bias=False)
                    self.layer(f"{block}.{attention}.to_k", width, context_width, bias=False)
                    self.layer(f"{block}.{attention}.to_v", width, context_width, bias=False)
                    self.layer(f"{block}.{attention}.to_out.0", width, width)
                self.layer(f"{block}.ff.net.0.proj", 8 * width, width)
                self.layer(f"{block}.ff.net.2", width, 4 * width)
                for norm in ("norm1", "norm2", "norm3"):
                    self.norm(f"{block}.{norm}", width)

        self.layer(f"{UNET}.time_embed.0", time_width, width)
        self.layer(f"{UNET}.time_embed.2", time_width, time_width)
        if vector_width is not None:
            self.layer(f"{UNET}.label_emb.0.0", time_width, vector_width)
            self.layer(f"{UNET}.label_emb.0.2", time_width, time_width)
        self.layer(f"{UNET}.input_blocks.0.0", width, 4, kernel=3)

        blocks_per_level = residual_blocks + 1
        for level, depth in enumerate(depths):
            first_input = level * blocks_per_level
            if level > 0:
                self.layer(f"{UNET}.input_blocks.{first_input}.0.op", width, width, kernel=3)
            for index in range(first_input + 1, first_input + blocks_per_level):
                residual(f"{UNET}.input_blocks.{index}.0", width)
                transformer(f"{UNET}.input_blocks.{index}.1", depth)

            first_output = (len(depths) - 1 - level) * blocks_per_level
            for index in range(first_output, first_output + blocks_per_level):
                residual(f"{UNET}.output_blocks.{index}.0", 2 * width)
                transformer(f"{UNET}.output_blocks.{index}.1", depth)
            if level > 0:
                upsampler = f"{UNET}.output_blocks.{first_output + residual_blocks}.{2 if depth else 1}"
                self.layer(f"{upsampler}.conv", width, width, kernel=3)

        # Forge builds a middle block even if the file has none, and leaves its weights uninitialised.
        residual(f"{UNET}.middle_block.0", width)
        transformer(f"{UNET}.middle_block.1", 1)
        residual(f"{UNET}.middle_block.2", width)
        self.norm(f"{UNET}.out.0", width)
        self.layer(f"{UNET}.out.2", 4, width, kernel=3)

    def full_size_vae(self) -> None:
        def residual(name: str, inputs: int, outputs: int) -> None:
            self.norm(f"{name}.norm1", inputs)
            self.layer(f"{name}.conv1", outputs, inputs, kernel=3)
            self.norm(f"{name}.norm2", outputs)
            self.layer(f"{name}.conv2", outputs, outputs, kernel=3)
            if inputs != outputs:
                self.layer(f"{name}.nin_shortcut", outputs, inputs, kernel=1)

        widths = (128, 256, 512, 512)
        for level, width in enumerate(widths):
            down, up = f"{VAE}.encoder.down.{level}", f"{VAE}.decoder.up.{level}"
            for index, inputs in enumerate((widths[max(level - 1, 0)], width)):
                residual(f"{down}.block.{index}", inputs, width)
            for index, inputs in enumerate((widths[min(level + 1, 3)], width, width)):
                residual(f"{up}.block.{index}", inputs, width)
            if level < 3:
                self.layer(f"{down}.downsample.conv", width, width, kernel=3)
            if level > 0:
                self.layer(f"{up}.upsample.conv", width, width, kernel=3)
        for half, inputs, first_width, last_width, outputs in (
            ("encoder", 3, 128, 512, 8),
            ("decoder", 4, 512, 128, 3),
        ):
            self.layer(f"{VAE}.{half}.conv_in", first_width, inputs, kernel=3)
            residual(f"{VAE}.{half}.mid.block_1", 512, 512)
            residual(f"{VAE}.{half}.mid.block_2", 512, 512)
            self.norm(f"{VAE}.{half}.mid.attn_1.norm", 512)
            for projection in ("q", "k", "v", "proj_out"):
                self.layer(f"{VAE}.{half}.mid.attn_1.{projection}", 512, 512, kernel=1)
            self.norm(f"{VAE}.{half}.norm_out", last_width)
            self.layer(f"{VAE}.{half}.conv_out", outputs, last_width, kernel=3)
        self.layer(f"{VAE}.quant_conv", 8, 8, kernel=1)
        self.layer(f"{VAE}.post_quant_conv", 4, 4, kernel=1)

    def testbed_vae(self) -> None:
        self.tensors.update({name: tensor for name, tensor in load_file(TESTBED).items() if name.startswith(VAE)})
