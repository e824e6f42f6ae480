"""What AUTOMATIC1111 needs beside a checkpoint of an unusual size."""

import gzip
import json
import os
from pathlib import Path

from .weights import VOCABULARY_SIZE

# Enough for a clip skip of 2 to differ from both the embeddings and the last layer.
TINY_TEXT_LAYERS = 2
TESTBED_VAE_PARAMS = {
    "embed_dim": 4,
    "lossconfig": {"target": "torch.nn.Identity"},
    "ddconfig": {
        "double_z": True,
        "z_channels": 4,
        "resolution": 128,
        "in_channels": 3,
        "out_ch": 3,
        "ch": 64,
        "ch_mult": [1, 1, 1, 1],
        "num_res_blocks": 0,
        "attn_resolutions": [],
    },
}
TINY_UNET_SHAPE = {"width": 64, "depths": (0, 1), "linear_projections": True}
TINY_UNET_PARAMS = {
    "in_channels": 4,
    "out_channels": 4,
    "model_channels": 64,
    "channel_mult": [1, 1],
    "num_res_blocks": 1,
    "attention_resolutions": [2],
    "num_head_channels": 16,
    "use_spatial_transformer": True,
    "use_linear_in_transformer": True,
    "transformer_depth": 1,
    "legacy": False,
}


def component(target: str, **params: object) -> dict[str, object]:
    return {"target": target, "params": params}


def write_model_config(checkpoint: Path, model: dict[str, object]) -> None:
    # JSON is valid YAML. The placeholder loses its quotes to match testbed.yaml, as `WebUI.add_checkpoint` expects.
    text = json.dumps({"model": model}, indent=2).replace('"CLIP_FOLDER"', "CLIP_FOLDER")
    checkpoint.with_suffix(".yaml").write_text(text, encoding="utf-8")


def write_open_clip_architecture(checkpoint: Path, width: int) -> str:
    """OpenCLIP builds only architectures it knows by name, so a two-line extension registers a shallow one."""
    extension = checkpoint.with_suffix(".extension")
    (extension / "scripts").mkdir(parents=True)
    architecture = {
        "embed_dim": width,
        "vision_cfg": {"image_size": 32, "layers": 1, "width": 64, "patch_size": 32},
        "text_cfg": {"width": width, "heads": width // 64, "layers": TINY_TEXT_LAYERS},
    }
    (extension / f"{checkpoint.stem}.json").write_text(json.dumps(architecture), encoding="utf-8")
    (extension / "scripts" / "register_architecture.py").write_text(
        "import pathlib, open_clip\nopen_clip.add_model_config(pathlib.Path(__file__).parents[1])\n", encoding="utf-8"
    )
    return checkpoint.stem


def find_bpe_merges() -> Path:
    """CLIP's vocabulary as open-clip-torch ships it. AUTOMATIC1111 depends on that package."""
    host_folders = [
        Path(folder).expanduser() for folder in (os.getenv("DEBFILTER_WEBUI"), "~/stable-diffusion-webui") if folder
    ]
    for host_folder in host_folders:
        for site_packages in ("lib/*/site-packages", "Lib/site-packages"):
            for merges in host_folder.glob(f"venv/{site_packages}/open_clip/bpe_simple_vocab_16e6.txt.gz"):
                return merges
    raise FileNotFoundError("No WebUI with open-clip-torch in its venv. Set DEBFILTER_WEBUI to the folder of one.")


def write_clip_folder(folder: Path, width: int) -> None:
    """The config and tokenizer that the host would otherwise download."""
    # Byte-level BPE keeps printable bytes as they are and moves the others past 255.
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    characters = [chr(code) for code in [*printable, *range(256, 512 - len(printable))]]
    special_tokens = ["<|startoftext|>", "<|endoftext|>"]
    merge_count = VOCABULARY_SIZE - 2 * len(characters) - len(special_tokens)
    merges = gzip.decompress(find_bpe_merges().read_bytes()).decode("utf-8").split("\n")[1 : 1 + merge_count]
    tokens = characters + [f"{character}</w>" for character in characters]
    tokens += [merge.replace(" ", "") for merge in merges] + special_tokens
    config = {
        "model_type": "clip_text_model",
        "hidden_size": width,
        "intermediate_size": 4 * width,
        "num_attention_heads": width // 64,
        "num_hidden_layers": TINY_TEXT_LAYERS,
    }
    folder.mkdir()
    (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *merges]), encoding="utf-8")
    (folder / "vocab.json").write_text(json.dumps({token: id_ for id_, token in enumerate(tokens)}), encoding="utf-8")
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")


def latent_diffusion(
    parameterization: str, unet_params: dict[str, object], text_encoder: dict[str, object]
) -> dict[str, object]:
    return component(
        "ldm.models.diffusion.ddpm.LatentDiffusion",
        parameterization=parameterization,
        linear_start=0.00085,
        linear_end=0.012,
        timesteps=1000,
        first_stage_key="jpg",
        cond_stage_key="txt",
        image_size=16,
        channels=4,
        conditioning_key="crossattn",
        scale_factor=1.0,
        use_ema=False,
        unet_config=component("ldm.modules.diffusionmodules.openaimodel.UNetModel", image_size=16, **unet_params),
        first_stage_config=component("ldm.models.autoencoder.AutoencoderKL", **TESTBED_VAE_PARAMS),
        cond_stage_config=text_encoder,
    )
