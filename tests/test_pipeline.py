"""The Python API, on every architecture that it knows."""

import subprocess
import sys
from dataclasses import replace

import accelerate
import diffusers
import numpy as np
import pytest
import torch
from PIL import Image

from benchmarks.judge import Reading
from lib_debfilter import DebFilter, DebFilterError
from lib_debfilter.calibration import trials
from lib_debfilter.calibration.builder import unmeasured_filter
from lib_debfilter.core.members import Place
from lib_debfilter.core.recipe import Recipe
from lib_debfilter.diffusers_host import batch
from lib_debfilter.diffusers_host.model import DiffusersModel
from lib_debfilter.diffusers_host.weights import weights_fingerprint

from .pipelines import ARCHITECTURES, SIDE, arguments_for, fresh, unet

FEMALE, EVEN = {"balance": {"gender": {"female": 1}}}, {"balance": {"gender": {}}}
SOURCE = Image.fromarray(np.random.default_rng(0).integers(256, size=(SIDE, SIDE, 3), dtype=np.uint8))
TASKS = {
    "": {},
    "Img2Img": {"image": SOURCE, "strength": 0.7},
    "Inpaint": {"image": SOURCE, "mask_image": Image.linear_gradient("L").resize(SOURCE.size), "strength": 0.7},
}


@pytest.fixture
def wrap(tmp_path):
    """With a filter that needs no build."""

    def wrapped(pipe, settings, start=None):
        ours, model = DebFilter(pipe, settings, tmp_path), DiffusersModel(pipe, {})
        ours.library.keep(replace(unmeasured_filter(model, "gender", ours.library.recipe_of("gender")), start=start))
        return ours

    return wrapped


def plain(pipe, prompt, *seeds, **arguments):
    return pipe(prompt=prompt, generator=[torch.Generator().manual_seed(seed) for seed in seeds], **arguments).images


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_no_edit_is_the_plain_pipeline_and_the_floor_is_the_typed_prompt(wrap, name, task):
    pipe = fresh(name, task)
    arguments = arguments_for(pipe, guided=task != "Img2Img", **TASKS[task])
    unfiltered, typed = (plain(pipe, prompt, 7, **arguments) for prompt in ("a pilot", "a female pilot"))
    assert not np.array_equal(unfiltered, typed)
    assert np.array_equal(wrap(pipe, {})("a pilot", seed=7, **arguments).images, unfiltered)
    result = wrap(pipe, FEMALE)("a pilot", seed=7, **arguments)
    assert np.array_equal(result.images, typed)
    assert (result.choices, result.notices) == ([["pilot: gender/female"]], [])


@pytest.mark.parametrize(("name", "is_flow"), [*((name, None) for name in ARCHITECTURES), ("StableDiffusionXL", True)])
def test_the_pipeline_follows_the_editors_prediction_at_any_latents_and_noise_level(wrap, name, is_flow, monkeypatch):
    """With Euler's method the test can take the same steps, from the model as builds call it."""
    pipe, seen = fresh(name), []
    if is_flow:
        flow = {"use_flow_sigmas": True, "prediction_type": "flow_prediction"}
        pipe.scheduler = diffusers.DPMSolverMultistepScheduler(solver_order=1, **flow)
    elif hasattr(pipe, "unet"):
        pipe.scheduler = diffusers.EulerDiscreteScheduler(prediction_type="v_prediction" if "XL" in name else "epsilon")
    # Qwen-Image rescales after guiding.
    arguments = arguments_for(pipe, guided=name != "QwenImage")
    model = DiffusersModel(pipe, arguments | {"prompt": "a"})

    def denoise(self, step, sigmas):
        other = step.latents.flip(2)
        prediction = step(other, [0]) + step(step.latents, [1]).flip(3)
        lower = step(other, [1], guided=False, sigma=step.sigma / 2)
        seen.append((step.latents, step.sigma, prediction, other, lower))
        return prediction

    monkeypatch.setattr(batch.Batch, "_denoise", denoise)
    wrap(pipe, FEMALE)("a pilot", seed=1, **arguments)
    (latents, sigma, prediction, other, lower), (following, next_sigma, *_) = seen[:2]
    torch.testing.assert_close(following, prediction.lerp(latents, next_sigma / sigma), atol=2e-3, rtol=1e-3)
    expected = model.denoise(other, sigma / 2, "a female pilot", model.encode("a female pilot"))
    torch.testing.assert_close(lower, expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_a_filter_is_built_once_and_each_image_of_a_batch_can_be_made_alone(name, tmp_path, monkeypatch):
    monkeypatch.setattr(trials, "PICTURES", 1)
    pipe = fresh(name)
    recipe = {"words": "chef", "sources": "a chef", "targets": {"a": "a male chef", "b": "a very old tall chef"}}
    ours = DebFilter(pipe, {}, tmp_path)
    ours.library.recipes.save("x", Recipe.parse(recipe, "x"))
    arguments = arguments_for(pipe, num_inference_steps=4)
    for more in ({"lock_scene": True, "start": 0.2}, {"method": "offset"}):
        ours = DebFilter(pipe, {"balance": {"x": {}}} | more, tmp_path)
        both = ours("a pilot", seed=4, num_images_per_prompt=2, **arguments)
        assert both.choices == [["pilot: x/a"], ["pilot: x/b"]]
        assert not any("could not be built" in notice for notice in both.notices)
        monkeypatch.setattr("lib_debfilter.app.build_filter", None)
        [alone] = ours("a pilot", seed=5, **arguments).images
        assert np.abs(alone - both.images[1]).max() < 1e-3
        assert not np.array_equal(alone, plain(pipe, "a pilot", 5, **arguments)[0])


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_the_floor_is_exact_in_half_precision_too(wrap, name):
    pipe = fresh(name).to(torch.bfloat16)
    arguments = arguments_for(pipe, num_inference_steps=2)
    typed = plain(pipe, "a female pilot", 7, **arguments)
    assert np.array_equal(wrap(pipe, FEMALE)("a pilot", seed=7, **arguments).images, typed)


@pytest.mark.parametrize(
    ("name", "task", "options"),
    [("StableDiffusion", "Inpaint", {"channels": 9}), ("Flux", "Fill", {"in_channels": 96, "out_channels": 16})],
)
def test_an_inpainting_model_keeps_its_mask_and_builds_without_the_picture(wrap, name, task, options):
    pipe = fresh(name, task, **options)
    arguments = arguments_for(pipe, **TASKS["Inpaint"])
    typed = plain(pipe, "a female pilot", 7, **arguments)
    assert np.array_equal(wrap(pipe, FEMALE)("a pilot", seed=7, **arguments).images, typed)
    models = [DiffusersModel(pipe, arguments | {"prompt": "a", "image": SOURCE.rotate(turn)}) for turn in (0, 90)]
    assert torch.equal(*(one.denoise(torch.ones(1, *one.latent_shape), 0.9, "a", one.encode("a")) for one in models))


def test_the_testbed_is_balanced_over_a_list_of_prompts_with_the_users_scheduler(app, monkeypatch):
    app.filter("gender")
    pipe = diffusers.StableDiffusionPipeline(**app.model.pipe.components, requires_safety_checker=False)
    pipe.scheduler = diffusers.DDIMScheduler.from_config(pipe.scheduler.config, clip_sample=False)
    monkeypatch.setattr(DiffusersModel, "identity", app.model.identity)
    arguments = {"num_inference_steps": 12, "guidance_scale": 4, "num_images_per_prompt": 2}
    result = DebFilter(pipe, EVEN, app.library.folder)(["a nurse", "a plumber"], seed=10, **arguments)
    seen = Reading(result.images)
    assert seen.classes("gender") == ["female", "male"] * 2
    assert all(seen.outfit_kept(["nurse", "nurse", "plumber", "plumber"]))
    assert [picture.request.seed for picture in result.pictures] == [10, 11, 12, 13]
    assert 'DebFilter result: "plumber: gender/male"' in result.images[3].info["parameters"]


OFFLOADING = {
    "none": lambda pipe: None,
    "by model": lambda pipe: pipe.enable_model_cpu_offload(device="cpu"),
    "by layer": lambda pipe: accelerate.cpu_offload(pipe.transformer, torch.device("cpu")),
}


@pytest.mark.parametrize("offload", OFFLOADING)
def test_an_error_leaves_the_pipeline_as_it_was(wrap, offload):
    def state():
        modules = list(pipe.transformer.modules())
        hooks = [(len(one._forward_hooks), len(one._forward_pre_hooks), hasattr(one, "_hf_hook")) for one in modules]
        return type(pipe), pipe.components, dict(pipe.config), hooks, plain(pipe, "a pilot", 1, **arguments).tobytes()

    pipe = fresh("Flux")
    arguments, known_by = arguments_for(pipe), weights_fingerprint(pipe.transformer)
    OFFLOADING[offload](pipe)
    assert weights_fingerprint(pipe.transformer) == known_by != weights_fingerprint(fresh("Chroma").transformer)
    before, ours = state(), wrap(pipe, FEMALE)
    with pytest.raises(ZeroDivisionError):
        ours("a pilot", seed=1, callback_on_step_end=lambda *_: 1 / 0, **arguments)
    assert np.array_equal(ours("a pilot", seed=1, **arguments).images, plain(pipe, "a female pilot", 1, **arguments))
    assert state() == before


def test_a_lora_acts_on_pictures_and_not_on_the_filter(wrap):
    peft = pytest.importorskip("peft")
    pipe = fresh("StableDiffusion")
    ours, known_by = wrap(pipe, FEMALE), weights_fingerprint(pipe.unet)
    for part, layer in ((pipe.unet, "to_v"), (pipe.text_encoder, "v_proj")):
        part.add_adapter(peft.LoraConfig(target_modules=[layer], init_lora_weights=False))
    arguments = arguments_for(pipe, cross_attention_kwargs={"scale": 0.5})
    typed = plain(pipe, "a female pilot", 1, **arguments)
    assert weights_fingerprint(pipe.unet) == known_by
    np.testing.assert_allclose(ours("a pilot", seed=1, **arguments).images, typed, atol=1e-5)


class OwnLoop(diffusers.StableDiffusionPipeline):
    def __call__(self, prompt, negative_prompt=None, **arguments):
        return super().__call__(prompt, negative_prompt=negative_prompt, **arguments)


def test_a_pipeline_that_is_not_known_gets_the_typed_prompts_and_says_so(tmp_path):
    pipe = OwnLoop(**fresh("StableDiffusion").components, requires_safety_checker=False)
    arguments = {"num_inference_steps": 2, "output_type": "np"}
    result = DebFilter(pipe, EVEN, tmp_path)("a pilot", 4, num_images_per_prompt=2, negative_prompt="dark", **arguments)
    typed = plain(pipe, ["a female pilot", "a male pilot"], 4, 5, negative_prompt=["dark"] * 2, **arguments)
    assert np.array_equal(result.images, typed)
    assert result.choices == [["pilot: gender/female"], ["pilot: gender/male"]]
    assert "does not know the OwnLoop" in result.notices[0]


def test_a_group_that_cannot_be_sought_is_typed_as_mixed(tmp_path):
    pipe = fresh("Flux")
    arguments = arguments_for(pipe) | {"prompt_2": "a hangar"}
    result = DebFilter(pipe, EVEN, tmp_path)("two pilots", 4, **arguments)
    assert np.array_equal(result.images, plain(pipe, "two female and male pilots", 4, **arguments))
    assert result.choices == [["among pilots: gender/female", "among pilots: gender/male"]]


@pytest.mark.parametrize("name", ["StableDiffusionXL", "Flux", "ZImage"])
def test_a_groups_members_get_regions_in_any_architecture(wrap, name, monkeypatch):
    monkeypatch.setattr("lib_debfilter.core.groups.find_faces", lambda _: [Place(25, 40, 20), Place(75, 40, 20)])
    pipe = fresh(name)
    result = wrap(pipe, EVEN)("two pilots", seed=4, **arguments_for(pipe))
    assert sorted(choice.class_name for choice in result.pictures[0].choices) == ["female", "male"]
    assert np.isfinite(result.images).all()
    assert not np.array_equal(result.images, plain(pipe, "two pilots", 4, **arguments_for(pipe)))


def test_a_picture_is_saved_under_a_plain_name(wrap, tmp_path):
    pipe = fresh("StableDiffusion")
    [picture] = wrap(pipe, FEMALE)("a pilot", seed=1, **arguments_for(pipe) | {"output_type": "pil"}).pictures
    picture.save(str(tmp_path / "a.png"))
    assert Image.open(tmp_path / "a.png").info["parameters"] == picture.infotext
    with pytest.raises(DebFilterError, match="must end in"):
        picture.save(tmp_path / "a.jpg")


def test_a_second_prompt_gets_the_class_too(tmp_path):
    pipe = fresh("Flux")
    result = DebFilter(pipe, FEMALE, tmp_path)("a pilot", 4, prompt_2="a tall pilot", **arguments_for(pipe))
    typed = plain(pipe, "a female pilot", 4, prompt_2="a tall female pilot", **arguments_for(pipe))
    assert np.array_equal(result.images, typed)


@pytest.mark.parametrize("name", ["StableDiffusion", "Flux"])
def test_a_person_whom_the_pipeline_cuts_off_is_not_in_the_record(wrap, name):
    pipe = fresh(name)
    result = wrap(pipe, FEMALE)(f"a nurse, {'4k, ' * 50}and a pilot", seed=1, **arguments_for(pipe))
    assert result.choices == [["nurse: gender/female"]]
    assert result.notices == ['The pipeline cuts the prompt off before "pilot".']


def test_a_generator_that_is_used_again_gives_other_classes(wrap):
    pipe, generator = fresh("Chroma"), torch.Generator().manual_seed(4)
    ours, arguments = wrap(pipe, EVEN), arguments_for(pipe, num_inference_steps=1)
    results = [ours("a pilot", generator=generator, **arguments) for _ in range(6)]
    assert np.array_equal(results[0].images, ours("a pilot", seed=4, **arguments).images)
    assert len({result.choices[0][0] for result in results}) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prompt": None, "prompt_embeds": torch.zeros(1, 77, 32)}, "not embeddings"),
        ({"seed": 1, "generator": torch.Generator()}, "not both"),
        ({"seed": "7"}, "seed"),
        ({"negative_prompt": ["a", "b"]}, "an entry for each prompt"),
    ],
)
def test_bad_arguments_get_a_message(wrap, arguments, message):
    with pytest.raises(DebFilterError, match=message):
        wrap(fresh("StableDiffusion"), FEMALE)(**{"prompt": "a pilot"} | arguments)


def test_bad_settings_and_other_objects_are_refused_at_once(tmp_path):
    with pytest.raises(DebFilterError, match="no filter named 'hats'"):
        DebFilter(fresh("Chroma"), {"balance": {"hats": {}}}, tmp_path)
    with pytest.raises(DebFilterError, match="not a diffusers pipeline"):
        DebFilter(unet(), EVEN, tmp_path)


def test_importing_the_package_imports_no_host():
    script = "import sys, lib_debfilter; sys.exit(bool({'diffusers', 'torch', 'modules'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", script], check=True)
