"""diffusers' own pipelines with tiny random weights. All read with the testbed's tokenizer."""

from functools import cache
from inspect import signature

import diffusers
import torch
import transformers

from lib_debfilter.cli.main import TESTBED

SIDE = 32
_ATTENTION = {"num_layers": 1, "attention_head_dim": 16, "num_attention_heads": 2, "joint_attention_dim": 32}
_PATCHES = _ATTENTION | {"in_channels": 16, "axes_dims_rope": (4, 6, 6)}
_LANGUAGE = {"vocab_size": 5000, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
_LANGUAGE |= {"num_attention_heads": 2, "num_key_value_heads": 2}


def tokenizer():
    words = transformers.CLIPTokenizer.from_pretrained(TESTBED / "clip", model_max_length=77)
    words.chat_template = "user {{ messages[0].content }} assistant"
    return words


def clip(kind=transformers.CLIPTextModel, width=16):
    sizes = {"hidden_size": width, "projection_dim": width, "num_hidden_layers": 2, "intermediate_size": 32}
    return kind(transformers.CLIPTextConfig.from_pretrained(TESTBED / "clip", **sizes))


def t5():
    config = transformers.T5Config(vocab_size=5000, d_model=32, d_kv=8, d_ff=32, num_layers=1, num_heads=2)
    return transformers.T5EncoderModel(config)


def vae(channels=4):
    blocks = {"down_block_types": ["DownEncoderBlock2D"] * 3, "up_block_types": ["UpDecoderBlock2D"] * 3}
    return diffusers.AutoencoderKL(
        latent_channels=channels, block_out_channels=[8] * 3, norm_num_groups=4, shift_factor=0.0, **blocks
    )


def unet(**options):
    return diffusers.UNet2DConditionModel(
        sample_size=8,
        block_out_channels=(32,),
        down_block_types=("CrossAttnDownBlock2D",),
        up_block_types=("CrossAttnUpBlock2D",),
        layers_per_block=1,
        cross_attention_dim=32,
        **options,
    )


def _stable_diffusion(channels=4):
    scheduler = diffusers.PNDMScheduler(skip_prk_steps=True, steps_offset=1)
    unchecked = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
    return {"unet": unet(in_channels=channels), "text_encoder": clip(width=32), "scheduler": scheduler, **unchecked}


def _xl():
    added = {"addition_time_embed_dim": 4, "projection_class_embeddings_input_dim": 40}
    return {
        "unet": unet(addition_embed_type="text_time", **added),
        "text_encoder": clip(),
        "text_encoder_2": clip(transformers.CLIPTextModelWithProjection),
        "scheduler": diffusers.DPMSolverMultistepScheduler(),
    }


def _sd3():
    sizes = {"caption_projection_dim": 32, "pooled_projection_dim": 32}
    return {
        "transformer": diffusers.SD3Transformer2DModel(sample_size=8, **_ATTENTION, **sizes),
        "text_encoder": clip(transformers.CLIPTextModelWithProjection),
        "text_encoder_2": clip(transformers.CLIPTextModelWithProjection),
        "text_encoder_3": t5(),
        "vae": vae(16),
    }


def _flux(**sizes):
    options = _PATCHES | {"num_single_layers": 1, "pooled_projection_dim": 16, "guidance_embeds": True} | sizes
    return {
        "transformer": diffusers.FluxTransformer2DModel(**options),
        "text_encoder": clip(),
        "text_encoder_2": t5(),
        "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
    }


def _chroma():
    sizes = {"num_single_layers": 1, "approximator_hidden_dim": 32, "approximator_layers": 1}
    transformer = diffusers.ChromaTransformer2DModel(**_PATCHES, **sizes)
    # The inpainting pipeline asks for it.
    transformer.register_to_config(guidance_embeds=False)
    return {"transformer": transformer, "text_encoder": t5()}


def _qwen():
    rope = {"rope_parameters": {"rope_type": "default", "mrope_section": [2, 3, 3], "rope_theta": 1e4}}
    vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 2, "out_hidden_size": 32}
    config = transformers.Qwen2_5_VLConfig(text_config=_LANGUAGE | rope, vision_config=vision)
    sizes = {
        "base_dim": 8,
        "z_dim": 4,
        "dim_mult": [1, 1, 1],
        "num_res_blocks": 1,
        "temperal_downsample": [False, True],
    }
    return {
        "transformer": diffusers.QwenImageTransformer2DModel(**_PATCHES, out_channels=4),
        "text_encoder": transformers.Qwen2_5_VLForConditionalGeneration(config),
        "vae": diffusers.AutoencoderKLQwenImage(**sizes, latents_mean=[0.0] * 4, latents_std=[1.0] * 4),
    }


def _z_image():
    sizes = {"dim": 32, "n_layers": 1, "n_refiner_layers": 1, "n_heads": 2, "n_kv_heads": 2, "cap_feat_dim": 32}
    transformer = diffusers.ZImageTransformer2DModel(in_channels=4, axes_dims=[4, 6, 6], **sizes)
    for padding in (transformer.x_pad_token, transformer.cap_pad_token):
        torch.nn.init.normal_(padding)
    return {"transformer": transformer, "text_encoder": transformers.Qwen3Model(transformers.Qwen3Config(**_LANGUAGE))}


ARCHITECTURES = {
    "StableDiffusion": _stable_diffusion,
    "StableDiffusionXL": _xl,
    "StableDiffusion3": _sd3,
    "Flux": _flux,
    "Chroma": _chroma,
    "QwenImage": _qwen,
    "ZImage": _z_image,
}


def fresh(name, task="", **options):
    torch.manual_seed(0)
    shared = dict.fromkeys(("tokenizer", "tokenizer_2", "tokenizer_3"), _shared_tokenizer())
    parts = shared | {"vae": vae(), "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0)}
    parts |= {"image_encoder": None, "feature_extractor": None} | ARCHITECTURES[name](**options)
    kind = getattr(diffusers, f"{name}{task}Pipeline")
    pipe = kind(**{key: part for key, part in parts.items() if key in signature(kind.__init__).parameters})
    for part in pipe.components.values():
        if isinstance(part, torch.nn.Module):
            part.eval()
    pipe.set_progress_bar_config(disable=True)
    return pipe


def arguments_for(pipe, guided=True, **more):
    """Those of the usual ones that the pipeline takes."""
    usual = {"height": SIDE, "width": SIDE, "max_sequence_length": 96, "num_inference_steps": 3, "output_type": "np"}
    usual |= {"guidance_scale": 3.0 * guided, "true_cfg_scale": 3.0 * guided, "negative_prompt": "blurry, dark"}
    return {key: value for key, value in usual.items() if key in signature(pipe.__call__).parameters} | more


_shared_tokenizer = cache(tokenizer)
