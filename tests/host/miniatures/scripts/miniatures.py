"""An extension for tests only: the host builds a checkpoint's outline small, with random weights.

Only sizes change. Recognition, model classes, tokenizers, text engines, predictors and samplers are the host's own.
"""

import math
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import torch
import transformers
from modules import images, paths, sd_models

WIDTH, TEXT_WIDTH = 128, 64
# Each applies where the host's own configuration has that key.
SIZES = {
    "hidden_size": WIDTH,
    "dim": WIDTH,
    "context_in_dim": TEXT_WIDTH,
    "cap_feat_dim": TEXT_WIDTH,
    **dict.fromkeys(("num_heads", "n_heads", "n_kv_heads", "depth", "depth_single_blocks", "num_layers"), 1),
    **dict.fromkeys(("n_layers", "guidance_n_layers"), 1),
    **dict.fromkeys(("out_dim", "hidden_dim", "guidance_hidden_dim", "guidance_out_dim"), WIDTH),
}
SIZES_BY_CLASS = {
    "QwenImageTransformer2DModel": {"num_attention_heads": 1, "joint_attention_dim": TEXT_WIDTH},
    "ZImageTransformer2DModel": {"dim": 256, "n_heads": 2, "n_kv_heads": 2},
    "Flux2Transformer2DModel": {"context_in_dim": 3 * TEXT_WIDTH},
    "WanTransformer3DModel": {"text_dim": TEXT_WIDTH, "out_dim": 16},
    "SD3Transformer2DModel": {"depth": 2},
    "UNet2DConditionModel": {
        "model_channels": 64,
        "channel_mult": [1, 1, 1],
        "num_heads": -1,
        "transformer_depth": [0, 0, 1, 0, 0, 0],
        "transformer_depth_output": [0] * 9,
    },
}
CLIP = {"num_hidden_layers": 3, "intermediate_size": 64}
LANGUAGE_MODEL = {
    "hidden_size": TEXT_WIDTH,
    "intermediate_size": 64,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
}


def random_weights(model):
    shapes = {name: tensor.shape for name, tensor in model.state_dict().items() if tensor.is_floating_point()}
    # Forge's linear layers have no weights until they are loaded.
    for name, module in model.named_modules():
        if shapes.pop(f"{name}.dummy", None):
            shapes[f"{name}.weight"] = module.out_features, module.in_features
    generator = torch.Generator().manual_seed(0)

    def random(name, shape):
        if name.endswith("bias"):
            # Prompt emphasis divides by the mean of an encoder's output.
            return torch.full(shape, -0.05)
        if len(shape) < 2 or name.endswith("gamma"):
            return torch.ones(shape)
        if any(word in name for word in ("token_embedding", "embed_tokens", "shared")):
            # Drawing a whole vocabulary's numbers would take seconds.
            return torch.randn(shape[0], TEXT_WIDTH, generator=generator).repeat(1, shape[1] // TEXT_WIDTH)
        return torch.randn(shape, generator=generator) * math.prod(shape[1:]) ** -0.5

    return {name: random(name, shape) for name, shape in shapes.items()}


def with_changes(read, **changes):
    return lambda *args, **kwargs: {**read(*args, **kwargs), **changes}


def small_component(load, guess, name, library, class_name, folder, state):
    """In Forge and Neo."""
    loader, vae = import_module("backend.loader"), import_module("backend.nn.vae")
    with ExitStack() as changes:

        def change(owner, attribute, value):
            changes.enter_context(patch.object(owner, attribute, value))

        change(loader, "load_state_dict", lambda model, *_, **__: model.load_state_dict(random_weights(model), False))
        if name in ("transformer", "unet"):
            sizes = {key: size for key, size in SIZES.items() if key in guess.unet_config}
            guess.unet_config.update(sizes | SIZES_BY_CLASS.get(class_name, {}))
        elif class_name in ("AutoencoderKLQwenImage", "AutoencoderKLWan"):
            wan_vae = import_module("backend.nn.wan_vae").WanVAE
            change(wan_vae, "load_config", with_changes(wan_vae.load_config, base_dim=8))
        elif name == "vae":
            kind = getattr(vae, class_name, vae.IntegratedAutoencoderKL)
            change(kind, "load_config", with_changes(kind.load_config, block_out_channels=[32] * 4))
        elif class_name.startswith("CLIPText"):
            config = transformers.CLIPTextConfig
            small = config.from_dict(config.from_pretrained(Path(folder, name)).to_dict() | CLIP)
            change(config, "from_pretrained", lambda _: small)
        elif class_name.endswith("T5EncoderModel"):
            # SD3 pads CLIP's rows to T5's full width.
            is_sd3 = name == "text_encoder_3"
            sizes = (
                {"num_layers": 0} if is_sd3 else {"num_layers": 1, "d_model": TEXT_WIDTH, "d_ff": 64, "num_heads": 1}
            )
            change(loader, "read_arbitrary_config", with_changes(loader.read_arbitrary_config, **sizes))
        elif class_name.startswith("Qwen") and name == "text_encoder":
            llama = import_module("backend.nn.llm.llama")
            # Flux.2 reads three layers, of which the last is number 27.
            layers = 28 if "klein" in folder else 3
            for config in ("Qwen3_4BConfig", "Qwen25_7BVLI_Config"):
                change(llama, config, partial(getattr(llama, config), num_hidden_layers=layers, **LANGUAGE_MODEL))
            change(llama, "asdict", lambda config: {})
            vision = partial(llama.qwen_vl.Qwen2VLVisionTransformer, num_layers=0)
            change(llama.qwen_vl, "Qwen2VLVisionTransformer", vision)
        elif class_name.startswith("T5Tokenizer") and "Wan" not in folder:
            # They are all the same. Neo's copy lacks Chroma's, and Forge needs a newer protobuf to read SD3's.
            name, folder = (
                "tokenizer_2",
                str(Path(paths.script_path, "backend/huggingface/black-forest-labs/FLUX.1-dev")),
            )
        # The loader wants to see some tensors.
        some = {key: torch.zeros(1) for key in ("decoder.conv_in.weight", *map(str, range(20)))}
        return load(guess, name, library, class_name, folder, some)


def shrink_sd3():
    """In AUTOMATIC1111, where T5 is off by default. Its tokenizer is then never used, but would be downloaded."""
    from modules.models.sd3 import other_impls, sd3_cond, sd3_impls, sd3_model

    class Tokenizer:
        @staticmethod
        def from_pretrained(_):
            outline = Path(sd_models.get_closet_checkpoint_match("sd3").filename).resolve()
            return transformers.CLIPTokenizer.from_pretrained(outline.with_name("clip"))

    for module in (other_impls, sd3_cond):
        module.CLIPTokenizer = module.T5TokenizerFast = Tokenizer
    sd3_cond.CLIPL_CONFIG.update(CLIP)
    sd3_cond.CLIPG_CONFIG.update(CLIP)
    sd3_impls.VAEEncoder, sd3_impls.VAEDecoder = (
        partial(half, ch=32, ch_mult=(1, 1, 1, 1)) for half in (sd3_impls.VAEEncoder, sd3_impls.VAEDecoder)
    )

    def fill(model, state):
        for name, tensor in random_weights(model).items():
            state[name] = model.model.model_sampling.sigmas if name.endswith("sigmas") else tensor

    sd3_model.SD3Inferencer.before_load_weights = fill


if Path(paths.script_path, "backend").is_dir():
    forge_loader = import_module("backend.loader")
    forge_loader.load_huggingface_component = partial(small_component, forge_loader.load_huggingface_component)
    # Neo would need ffmpeg for the file. The frames come back without it.
    images.save_video = lambda *args, **kwargs: None
else:
    shrink_sd3()
