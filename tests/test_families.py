"""Stable Diffusion's real text widths, heads and conditioning, on thin U-Nets with random weights."""

import diffusers
import numpy as np
import pytest
import torch
import transformers

from lib_debfilter.calibration.builder import unmeasured_filter
from lib_debfilter.cli.main import TESTBED
from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.recipe import Recipe
from lib_debfilter.core.settings import Edit, Settings
from lib_debfilter.diffusers_host.loading import Source
from lib_debfilter.storage.pictures import Request, Sampling

from .conftest import app_on

SDXL_CONDITIONING = {
    "addition_embed_type": "text_time",
    "addition_time_embed_dim": 256,
    "projection_class_embeddings_input_dim": 2816,
    "transformer_layers_per_block": 2,
}
FAMILIES = {
    "SD 1.x": ([768], "epsilon", {"attention_head_dim": 8}),
    "SD 2.x": ([1024], "v_prediction", {"attention_head_dim": 1, "use_linear_projection": True}),
    "SDXL": ([768, 1280], "epsilon", {"attention_head_dim": 1, "use_linear_projection": True, **SDXL_CONDITIONING}),
}
RECIPE = Recipe.parse({"words": "chef", "sources": "a chef", "targets": {"a": "a male chef", "b": "an old chef"}}, "x")


@pytest.fixture(scope="module", params=FAMILIES)
def family(request, tmp_path_factory):
    widths, prediction, unet_options = FAMILIES[request.param]
    torch.manual_seed(0)
    tokenizer, text = transformers.CLIPTokenizer.from_pretrained(TESTBED / "clip", model_max_length=77), {}
    for suffix, kind, width in zip(("", "_2"), ("CLIPTextModel", "CLIPTextModelWithProjection"), widths, strict=False):
        config = transformers.CLIPTextConfig.from_pretrained(
            TESTBED / "clip", hidden_size=width, projection_dim=width, num_hidden_layers=2, intermediate_size=32
        )
        text |= {f"tokenizer{suffix}": tokenizer, f"text_encoder{suffix}": getattr(transformers, kind)(config)}
    parts = {
        "unet": diffusers.UNet2DConditionModel(
            sample_size=8,
            block_out_channels=(32, 64),
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "UpBlock2D"),
            layers_per_block=1,
            cross_attention_dim=sum(widths),
            **unet_options,
        ),
        "vae": diffusers.AutoencoderKL(block_out_channels=(32,)),
        # No Stable Diffusion has this noise schedule, so nothing may assume theirs.
        "scheduler": diffusers.EulerDiscreteScheduler(prediction_type=prediction, steps_offset=1, beta_end=0.015),
    }
    if len(widths) == 2:
        pipeline = diffusers.StableDiffusionXLPipeline(**text, **parts)
    else:
        unchecked = {"safety_checker": None, "feature_extractor": None, "requires_safety_checker": False}
        pipeline = diffusers.StableDiffusionPipeline(**text, **parts, **unchecked)
    folder = tmp_path_factory.mktemp("model")
    pipeline.save_pretrained(folder)
    return request.param, folder, pipeline


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16], ids=str)
def test_a_filter_builds_applies_and_is_refused_elsewhere(family, dtype, library, model):
    name, folder, _ = family
    app = app_on(Source(folder, "cpu", dtype).load(), library)
    filter = app.build("x", RECIPE)
    assert name in filter.built_on.encoder
    assert 0 < filter.offset("a").norm() < 1000

    settings = Settings(edits=(Edit("pilot", "x/a", strength=5, share=0.5),), method="offset")
    requests, sampling = [Request("a pilot", seed) for seed in range(2)], Sampling(steps=3, batch_size=2)
    plain, filtered = ([np.array(p.image) for p in app.generate(requests, s, sampling)] for s in (Settings(), settings))
    assert all(image.std() > 5 for image in filtered)
    assert [np.array_equal(*pair) for pair in zip(plain, filtered, strict=True)] == [False, True]

    with pytest.raises(DebFilterError, match=f"x was built for .*{name}"):
        list(app_on(model, library).generate(requests, settings, sampling))


def test_the_floor_is_the_typed_prompt_with_its_padding_and_pooled_vector(family, library):
    app = app_on(Source(family[1], "cpu").load(), library)
    library.add_filter(unmeasured_filter(app.model, "x", RECIPE))

    def pixels(prompt, *edits):
        [picture] = app.generate([Request(prompt, 0)], Settings(edits=edits), Sampling(steps=3))
        return picture.image.tobytes()

    assert pixels("a pilot", Edit("pilot", "x/b")) == pixels("an old pilot") != pixels("a pilot")


def test_unfiltered_images_are_the_pipelines_own(family, library):
    _, folder, pipeline = family
    model = Source(folder, "cpu").load()
    generator = torch.Generator().manual_seed(3)
    [theirs] = pipeline("a pilot", num_inference_steps=3, guidance_scale=7, generator=generator).images
    [ours] = app_on(model, library).generate([Request("a pilot", 3)], Settings(), Sampling(steps=3))
    assert np.abs(np.array(ours.image, int) - np.array(theirs, int)).max() <= 1
