"""Turning --model into diffusers modules."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import diffusers
import torch
import transformers
import yaml
from diffusers.loaders.single_file_utils import convert_ldm_unet_checkpoint, convert_ldm_vae_checkpoint
from safetensors import safe_open
from safetensors.torch import load_file

from ..core.errors import DebFilterError

_PIPELINES = ("StableDiffusionPipeline", "StableDiffusionXLPipeline")
_LDM_TEXT_PREFIX = "cond_stage_model.transformer."


@dataclass(frozen=True)
class Parts:
    name: str
    weights_file: Path
    unet: Any
    vae: Any
    # Tokenizer and text encoder: one pair, or two for SDXL.
    encoders: list[tuple[Any, Any]]
    predicts_v: bool
    # The noise schedule that it was trained with, as arguments of a scheduler.
    training: dict[str, Any]


def quieten() -> None:
    for library in (diffusers, transformers):
        library.utils.logging.set_verbosity_error()
        library.utils.logging.disable_progress_bar()


def load_parts(source: str | Path, dtype: torch.dtype) -> Parts:
    """From a Hugging Face name, a diffusers folder, a checkpoint file, or a folder laid out like the testbed."""
    path = Path(source)
    try:
        if (path / "clip").is_dir() and (config := next(path.glob("*.yaml"), None)):
            return _load_testbed_layout(config, dtype)
        if path.is_file():
            return _load_checkpoint(path, dtype)
        folder = (
            path if path.is_dir() else Path(diffusers.DiffusionPipeline.download(str(source), use_safetensors=True))
        )
        if (kind := diffusers.DiffusionPipeline.load_config(folder)["_class_name"]) not in _PIPELINES:
            raise DebFilterError(f"{source} is a {kind}. DebFilter works with SD 1.x, SD 2.x and SDXL.")
        pipeline = diffusers.DiffusionPipeline.from_pretrained(
            folder, dtype=dtype, use_safetensors=True, safety_checker=None
        )
        return _from_pipeline(pipeline, Path(source).name, min((folder / "unet").glob("*.safetensors")))
    except DebFilterError:
        raise
    except Exception as error:  # the loaders raise anything from OSError to KeyError
        raise DebFilterError(f"Cannot load the model {source}: {error}") from error


def _load_checkpoint(path: Path, dtype: torch.dtype) -> Parts:
    if path.suffix != ".safetensors":
        raise DebFilterError(f"{path.name} is not a .safetensors file. Other checkpoints are pickles, and not opened.")
    if (path.parent / "clip").is_dir() and path.with_suffix(".yaml").exists():
        return _load_testbed_layout(path.with_suffix(".yaml"), dtype)
    with safe_open(path, "pt") as file:
        is_sdxl = any(key.startswith("conditioner.embedders.1.") for key in file.keys())  # noqa: SIM118
    pipeline = getattr(diffusers, _PIPELINES[is_sdxl]).from_single_file(str(path), dtype=dtype)
    return _from_pipeline(pipeline, path.stem, path)


def _from_pipeline(pipeline: Any, name: str, weights_file: Path) -> Parts:
    encoders = [
        (getattr(pipeline, f"tokenizer{suffix}"), getattr(pipeline, f"text_encoder{suffix}"))
        for suffix in ("", "_2")
        if hasattr(pipeline, f"text_encoder{suffix}")
    ]
    predicts_v = pipeline.scheduler.config.get("prediction_type") == "v_prediction"
    training = {key: pipeline.scheduler.config[key] for key in ("beta_start", "beta_end", "beta_schedule")}
    return Parts(name, weights_file, pipeline.unet, pipeline.vae, encoders, predicts_v, training)


def _load_testbed_layout(config_file: Path, dtype: torch.dtype) -> Parts:
    """A checkpoint with its LDM configuration beside it, and its CLIP model in clip/."""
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
    encoders = [(transformers.CLIPTokenizer.from_pretrained(clip), encoder.to(dtype))]
    predicts_v = config.get("parameterization") == "v"
    training = {
        "beta_start": config["linear_start"],
        "beta_end": config["linear_end"],
        "beta_schedule": "scaled_linear",
    }
    return Parts(weights_file.stem, weights_file, unet.to(dtype), vae, encoders, predicts_v, training)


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
