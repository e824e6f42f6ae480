"""A checkpoint laid out like the testbed: its LDM configuration beside it, and its CLIP model in clip/."""

from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
import yaml
from diffusers.loaders.single_file_utils import convert_ldm_unet_checkpoint, convert_ldm_vae_checkpoint
from safetensors.torch import load_file

from ..families.cross_attention import CHUNK_ROWS

_LDM_TEXT_PREFIX = "cond_stage_model.transformer."


def load_testbed(config_file: Path, dtype: torch.dtype) -> Any:
    config = yaml.safe_load(config_file.read_bytes())["model"]["params"]
    weights_file, clip = config_file.with_suffix(".safetensors"), config_file.parent / "clip"
    weights = load_file(weights_file)
    with torch.device("meta"):
        unet, vae = _unet(config["unet_config"]["params"]), _vae(config)
    unet.load_state_dict(convert_ldm_unet_checkpoint(dict(weights), unet.config), assign=True)
    vae.load_state_dict(convert_ldm_vae_checkpoint(dict(weights), vae.config), assign=True)
    text = {key.removeprefix(_LDM_TEXT_PREFIX): w for key, w in weights.items() if key.startswith(_LDM_TEXT_PREFIX)}
    text_config = transformers.CLIPTextConfig.from_pretrained(clip)
    encoder = transformers.CLIPTextModel.from_pretrained(None, config=text_config, state_dict=text)
    scheduler = diffusers.EulerDiscreteScheduler(
        beta_start=config["linear_start"],
        beta_end=config["linear_end"],
        beta_schedule="scaled_linear",
        prediction_type="v_prediction" if config.get("parameterization") == "v" else "epsilon",
        steps_offset=1,
    )
    tokenizer = transformers.CLIPTokenizer.from_pretrained(clip, model_max_length=CHUNK_ROWS)
    unchecked = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
    return diffusers.StableDiffusionPipeline(vae.eval(), encoder, tokenizer, unet.eval(), scheduler, **unchecked).to(
        dtype
    )


def _unet(ldm: dict[str, Any]) -> Any:
    attends = [2**level in ldm["attention_resolutions"] for level in range(len(ldm["channel_mult"]))]
    return diffusers.UNet2DConditionModel(
        sample_size=ldm["image_size"],
        block_out_channels=[ldm["model_channels"] * factor for factor in ldm["channel_mult"]],
        down_block_types=["CrossAttnDownBlock2D" if attention else "DownBlock2D" for attention in attends],
        up_block_types=["CrossAttnUpBlock2D" if attention else "UpBlock2D" for attention in attends[::-1]],
        layers_per_block=ldm["num_res_blocks"],
        cross_attention_dim=ldm["context_dim"],
        attention_head_dim=ldm["num_heads"],
    )


def _vae(config: dict[str, Any]) -> Any:
    ldm = config["first_stage_config"]["params"]["ddconfig"]
    return diffusers.AutoencoderKL(
        block_out_channels=[ldm["ch"] * factor for factor in ldm["ch_mult"]],
        down_block_types=["DownEncoderBlock2D"] * len(ldm["ch_mult"]),
        up_block_types=["UpDecoderBlock2D"] * len(ldm["ch_mult"]),
        layers_per_block=ldm["num_res_blocks"],
        scaling_factor=config["scale_factor"],
    )
