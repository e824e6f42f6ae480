"""U-Nets for Forge and its forks. They read no YAML and insist on these widths and a full-size CLIP and VAE."""

from pathlib import Path

from .cache import cached
from .weights import SDXL_VECTOR_WIDTH, RandomWeights


@cached("forge_sd1.safetensors")
def forge_sd1(path: Path) -> None:
    """440 MiB."""
    weights = RandomWeights(seed=3)
    weights.unet(width=320, text_width=768, depths=(1,))
    weights.clip("cond_stage_model", 768, layers=12)
    weights.full_size_vae()
    weights.save(path)


@cached("forge_sdxl.safetensors")
def forge_sdxl(path: Path) -> None:
    """2.2 GiB. The forks recognise SDXL by its transformer depths."""
    weights = RandomWeights(seed=4)
    weights.unet(
        width=320,
        text_width=2048,
        depths=(0, 2, 10),
        residual_blocks=2,
        linear_projections=True,
        vector_width=SDXL_VECTOR_WIDTH,
    )
    weights.clip("conditioner.embedders.0", 768, layers=12)
    weights.open_clip("conditioner.embedders.1", 1280, layers=32)
    weights.full_size_vae()
    weights.save(path)
