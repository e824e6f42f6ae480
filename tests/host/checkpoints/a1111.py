"""U-Nets for AUTOMATIC1111, which reads their sizes from a YAML file."""

from pathlib import Path

from .cache import cached
from .configs import (
    TESTBED_VAE_PARAMS,
    TINY_TEXT_LAYERS,
    TINY_UNET_PARAMS,
    TINY_UNET_SHAPE,
    component,
    latent_diffusion,
    write_clip_folder,
    write_model_config,
    write_open_clip_architecture,
)
from .weights import SDXL_VECTOR_WIDTH, RandomWeights


@cached("tiny_sd1.safetensors")
def tiny_sd1(path: Path) -> None:
    """Text width 768 and SD 1.5's block layout, which ControlNet indexes by number."""
    weights = RandomWeights(seed=0)
    weights.unet(width=64, text_width=768, depths=(1, 1, 1, 0), residual_blocks=2)
    weights.clip("cond_stage_model", 768, TINY_TEXT_LAYERS)
    weights.testbed_vae()
    weights.save(path)
    write_clip_folder(path.parent / "clip", 768)
    unet_params = {
        **TINY_UNET_PARAMS,
        "context_dim": 768,
        "channel_mult": [1, 1, 1, 1],
        "num_res_blocks": 2,
        "attention_resolutions": [1, 2, 4],
        "use_linear_in_transformer": False,
    }
    text_encoder = component("ldm.modules.encoders.modules.FrozenCLIPEmbedder", version="CLIP_FOLDER")
    write_model_config(path, latent_diffusion("eps", unet_params, text_encoder))


@cached("tiny_sd2.safetensors")
def tiny_sd2(path: Path) -> None:
    """V-prediction, text width 1024."""
    weights = RandomWeights(seed=1)
    weights.unet(text_width=1024, **TINY_UNET_SHAPE)
    weights.open_clip("cond_stage_model", 1024, TINY_TEXT_LAYERS)
    weights.testbed_vae()
    weights.save(path)
    text_encoder = component(
        "ldm.modules.encoders.modules.FrozenOpenCLIPEmbedder",
        arch=write_open_clip_architecture(path, 1024),
        layer="penultimate",
    )
    write_model_config(path, latent_diffusion("v", {**TINY_UNET_PARAMS, "context_dim": 1024}, text_encoder))


@cached("tiny_sdxl.safetensors")
def tiny_sdxl(path: Path) -> None:
    """Text widths 768 + 1280."""
    weights = RandomWeights(seed=2)
    weights.unet(text_width=2048, vector_width=SDXL_VECTOR_WIDTH, **TINY_UNET_SHAPE)
    weights.clip("conditioner.embedders.0", 768, TINY_TEXT_LAYERS)
    weights.open_clip("conditioner.embedders.1", 1280, TINY_TEXT_LAYERS)
    weights.testbed_vae()
    weights.save(path)
    write_clip_folder(path.parent / "clip", 768)

    def embedder(input_key: str, class_name: str, **params: object) -> dict[str, object]:
        return {"input_key": input_key, **component(f"sgm.modules.encoders.modules.{class_name}", **params)}

    embedders = [
        embedder("txt", "FrozenCLIPEmbedder", version="CLIP_FOLDER", layer="hidden", layer_idx=TINY_TEXT_LAYERS - 1),
        embedder(
            "txt",
            "FrozenOpenCLIPEmbedder2",
            arch=write_open_clip_architecture(path, 1280),
            layer="penultimate",
            always_return_pooled=True,
            legacy=False,
        ),
        embedder("original_size_as_tuple", "ConcatTimestepEmbedderND", outdim=256),
        embedder("crop_coords_top_left", "ConcatTimestepEmbedderND", outdim=256),
        embedder("target_size_as_tuple", "ConcatTimestepEmbedderND", outdim=256),
    ]
    modules = "sgm.modules.diffusionmodules"
    model = component(
        "sgm.models.diffusion.DiffusionEngine",
        scale_factor=1.0,
        disable_first_stage_autocast=True,
        denoiser_config=component(
            f"{modules}.denoiser.DiscreteDenoiser",
            num_idx=1000,
            weighting_config=component(f"{modules}.denoiser_weighting.EpsWeighting"),
            scaling_config=component(f"{modules}.denoiser_scaling.EpsScaling"),
            discretization_config=component(f"{modules}.discretizer.LegacyDDPMDiscretization"),
        ),
        network_config=component(
            f"{modules}.openaimodel.UNetModel",
            context_dim=2048,
            adm_in_channels=SDXL_VECTOR_WIDTH,
            num_classes="sequential",
            **TINY_UNET_PARAMS,
        ),
        conditioner_config=component("sgm.modules.GeneralConditioner", emb_models=embedders),
        first_stage_config=component("sgm.models.autoencoder.AutoencoderKLInferenceWrapper", **TESTBED_VAE_PARAMS),
    )
    write_model_config(path, model)
