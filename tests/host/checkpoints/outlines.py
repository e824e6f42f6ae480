"""Checkpoints with only the tensors by which a host recognises an architecture.

The hosts build these architectures at one size, with billions of weights. The `miniatures` extension has them build
the same classes small, and fills them at random.
"""

from functools import partial
from pathlib import Path

from .cache import cached
from .configs import write_clip_folder
from .weights import SDXL_VECTOR_WIDTH, UNET, RandomWeights

_FLUX_BLOCK = {"double_blocks.0.img_attn.norm.key_norm.scale": (128,), "img_in.weight": (128, 64)}
_FLUX = _FLUX_BLOCK | {"guidance_in.in_layer.weight": (1,), "vector_in.in_layer.weight": (1, 768)}
_QWEN = {"txt_norm.weight": (1,), "img_in.weight": (1, 64)}
_SDXL = {"input_blocks.0.0.weight": (320, 4, 3, 3)}
# Where two are alike, Neo goes by the file's name.
_SHAPES = {
    "flux": _FLUX,
    "schnell": _FLUX_BLOCK | {"vector_in.in_layer.weight": (1, 768)},
    "kontext": _FLUX,
    "chroma": _FLUX_BLOCK
    | {"distilled_guidance_layer.norms.0.scale": (1,), "distilled_guidance_layer.layers.0.in_layer.bias": (1,)},
    "sd3": {
        "joint_blocks.0.context_block.attn.qkv.weight": (1,),
        "x_embedder.proj.weight": (128, 16, 2, 2),
        "y_embedder.mlp.0.weight": (128, 2048),
        "context_embedder.weight": (128, 4096),
        "pos_embed": (1, 256, 128),
    },
    "qwen-image": _QWEN,
    "qwen-image-edit": _QWEN,
    "z-image": {
        "cap_embedder.1.weight": (3840, 1),
        "noise_refiner.0.attention.k_norm.weight": (1,),
        "cap_pad_token": (1,),
    },
    "sdxl": _SDXL,
    "rectified": _SDXL,
    "mugen": {"input_blocks.0.0.weight": (320, 32, 3, 3), "out.2.weight": (32, 1)},
    "klein": _FLUX_BLOCK | {"img_in.weight": (3072, 128), "double_stream_modulation_img.lin.weight": (1,)},
    "wan": {
        "head.modulation": (1, 2, 128),
        "head.head.weight": (64, 1),
        "blocks.0.ffn.0.weight": (128, 1),
        "patch_embedding.weight": (1, 16),
    },
}


def outline(name: str) -> Path:
    return cached(f"{name}.safetensors")(partial(_write, name))()


def _write(name: str, path: Path) -> None:
    weights = RandomWeights(seed=list(_SHAPES).index(name))
    if "input_blocks.0.0.weight" in _SHAPES[name]:
        shape = {"depths": (0, 2, 10), "residual_blocks": 2, "linear_projections": True}
        weights.unet(width=8, text_width=2048, vector_width=SDXL_VECTOR_WIDTH, **shape)
    # The forks take a prefix for the model's only if several tensors have it.
    for key, shape in (_SHAPES[name] | {f"filler.{number}": (1,) for number in range(8)}).items():
        weights.add(f"{UNET}.{key}", *shape, deviation=0.02)
    weights.add("text_encoders.t5xxl.transformer.encoder.final_layer_norm.weight", 1, deviation=1.0)
    weights.save(path)
    if name == "sd3":
        write_clip_folder(path.parent / "clip", 768)
