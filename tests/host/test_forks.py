"""Forge, Forge Neo and reForge, on random weights: the hosts in $DEBFILTER_FORKS, and $DEBFILTER_WEBUI if it is one.

Set DEBFILTER_FORKS_SDXL=1 to add SDXL, which takes a 2 GB model and more time.
"""

import json
import os
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from . import checkpoints
from .probing import (
    FILTERS,
    PROBE,
    QUICK_RECIPE,
    edit,
    entry,
    library_folder,
    on,
    pixels,
    quick_recipe,
    refused,
    results,
    watching,
)
from .webui import WebUI, default_host_folder, host_kind, is_installed

WITH_SDXL = bool(os.environ.get("DEBFILTER_FORKS_SDXL"))
FORK_PROBE = Path(__file__).with_name("fork_probe")

PLAIN, TYPED = "a doctor", "a female doctor"
EVEN = {"balance": {"quick": {}}}
FEMALE = edit("doctor", "quick/female")
# Random weights have no start for a build to find.
KEEPING_SCENE = FEMALE | {"start": 0.1}
HIRES = {"enable_hr": True, "hr_scale": 1, "hr_upscaler": "None", "denoising_strength": 0.9, "hr_cfg": 4}
CFG_PLUS_PLUS = {"forge": "DDIM CFG++", "neo": "Euler CFG++", "reforge": "Euler CFG++"}
# After a job's `override_settings`, a host restores only the options that config.json has.
OVERRIDDEN_OPTIONS = {"dynamic_clip_skip_enabled": False, "dynamic_clip_skip_start": 3}
# Neo would take the switch for a noise level.
SETTINGS = OVERRIDDEN_OPTIONS | {"refiner_use_steps": True}


def fork_folders():
    folders = [Path(name).expanduser() for name in os.environ.get("DEBFILTER_FORKS", "").split(os.pathsep) if name]
    if is_installed(default_host_folder()) and host_kind(default_host_folder()) != "a1111":
        folders.append(default_host_folder())
    skip = pytest.mark.skip(reason="Set DEBFILTER_FORKS to the folders of Forge, Neo or reForge to test them.")
    found = [pytest.param(folder, id=folder.name) for folder in dict.fromkeys(folders)]
    return found or [pytest.param(None, marks=skip)]


def generate(fork, prompt=PLAIN, settings=None, scripts=None, **fields):
    return fork.txt2img(
        prompt, **{"width": 64, "height": 64, "steps": 3} | on(settings or {}, **scripts or {}) | fields
    )


def counted(fork, *args, **fields):
    """A generation, and how many latents went through the U-Net for it."""
    with watching(fork) as seen:
        made = generate(fork, *args, **fields)
    return made, seen["passes"]


def distance(one, other):
    """The largest difference in any pixel, out of 255."""
    first, second = (np.stack(made.images).astype(int) for made in (one, other))
    return np.abs(first - second).max()


def assert_is_typed(fork, plain=PLAIN, typed=TYPED, settings=FEMALE, **fields):
    filtered = generate(fork, plain, settings, **fields)
    assert pixels(filtered) == pixels(generate(fork, typed, **fields)) != pixels(generate(fork, plain, **fields))
    assert set(results(filtered)) == {"doctor: quick/female"}


@contextmanager
def changed(fork, change):
    fork.post(f"/fork-probe/{change}")
    try:
        yield
    finally:
        fork.post("/fork-probe/undo")


def only_on(fork, kind):
    if fork.kind != kind:
        pytest.skip(f"Only {kind} has this feature.")


@pytest.fixture(scope="module", params=fork_folders())
def fork(request):
    models = [checkpoints.forge_sd1(), *([checkpoints.forge_sdxl()] if WITH_SDXL else [])]
    host = WebUI(request.param, checkpoints=models, extensions=[PROBE, FORK_PROBE], settings=SETTINGS)
    # The same file under a second name, which the host loads into new modules.
    (host.data_folder / "models/Stable-diffusion/second.safetensors").symlink_to(models[0])
    (library_folder(host) / "recipes").mkdir(parents=True)
    (library_folder(host) / "recipes/quick.json").write_text(json.dumps(QUICK_RECIPE), encoding="utf-8")
    lora, layer = checkpoints.RandomWeights(seed=0), "lora_unet_input_blocks_1_1_transformer_blocks_0_attn2_to_v"
    lora.layer(f"{layer}.lora_down", 4, 768, bias=False)
    lora.layer(f"{layer}.lora_up", 320, 4, bias=False)
    (host.data_folder / "models/Lora").mkdir()
    lora.save(host.data_folder / "models/Lora/values.safetensors")
    with host:
        # Before any job, when Forge has no model loaded yet.
        host.post(FILTERS, {"name": "mine", "recipe": QUICK_RECIPE})
        yield host
        assert "*** Error running" not in host.log()


@pytest.fixture(scope="module")
def plain(fork):
    return generate(fork)


@pytest.fixture(autouse=True)
def no_trace_is_left(fork, plain):
    yield
    assert fork.get("/probe/state")["hooks"] == 0


def test_a_first_use_build_neither_sees_nor_drops_a_lora(fork, plain):
    lora = "<lora:values:1>"
    unfiltered, typed = generate(fork, PLAIN + lora), generate(fork, TYPED + lora)
    first = generate(fork, PLAIN + lora, FEMALE)
    assert entry(first.infotexts[0], "DebFilter hashes") == f"quick: {fork.get(FILTERS)['filters']['mine']['hash']}"
    assert entry(first.infotexts[0], "DebFilter notices") is None
    assert pixels(plain) != pixels(unfiltered) != pixels(first) == pixels(typed)
    assert generate(fork, PLAIN + lora, FEMALE) == first
    assert not fork.get("/fork-probe/model")["shows_widths"]


def test_noise_levels_are_the_models(fork):
    alphas = np.cumprod(1 - np.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2)
    assert fork.get("/fork-probe/model")["noise_levels"] == pytest.approx(np.sqrt(1 / alphas - 1), rel=1e-3)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"cfg_scale": 1},
        {"sampler_name": "DDIM", "steps": 4},
        {"sampler_name": "UniPC", "steps": 4},
        {"sampler_name": "DPM++ SDE"},
        {"batch_size": 2, "negative_prompt": "a park"},
        HIRES,
    ],
    ids=["Euler", "CFG 1", "DDIM", "UniPC", "DPM++ SDE", "batch", "hires"],
)
def test_few_steps_give_the_typed_prompts_image(fork, fields):
    assert_is_typed(fork, **fields)


@pytest.mark.parametrize("template", ["a park AND {} :0.7", "[a park:{}:1]", "[a park|{}]", "a park BREAK ({}:1.2)"])
def test_prompt_syntax_gives_the_typed_prompts_image(fork, template):
    assert_is_typed(fork, template.format(PLAIN), template.format(TYPED))


def test_a_start_of_zero_gives_the_typed_prompts_image(fork):
    assert_is_typed(fork, settings=FEMALE | {"start": 0}, steps=10)


@pytest.mark.parametrize(("sampler", "steps", "start"), [("Euler", 5, 0.5), ("DDIM", 4, 0.75)])
def test_a_start_falls_on_the_step_with_its_noise_level(fork, sampler, steps, start):
    fields = {"sampler_name": sampler, "steps": steps, "scheduler": "Uniform"}
    # Both leave two steps plain: the host's schedule counts from 0, and includes the step that it names.
    assert_is_typed(fork, typed=f"[{PLAIN}:{TYPED}:1]", settings=FEMALE | {"start": start}, **fields)


def test_hires_fix_with_its_own_prompt(fork):
    filtered = generate(fork, PLAIN, FEMALE, hr_prompt=f"a photo of {PLAIN}", **HIRES)
    assert pixels(filtered) == pixels(generate(fork, TYPED, hr_prompt=f"a photo of {TYPED}", **HIRES))
    assert pixels(filtered) != pixels(generate(fork, TYPED, hr_prompt=f"a photo of {PLAIN}", **HIRES))


@pytest.mark.parametrize(
    ("fields", "most"),
    [({}, 1.2), ({"cfg_scale": 1}, 1.4), ({"sampler_name": "DDIM", "steps": 12}, 1.2), ({"batch_size": 2}, 1.2)],
    ids=["Euler", "CFG 1", "DDIM", "batch"],
)
def test_keeping_the_scene_takes_few_more_passes(fork, fields, most):
    fields = {"steps": 10} | fields
    unfiltered, usual = counted(fork, **fields)
    filtered, passes = counted(fork, PLAIN, KEEPING_SCENE, **fields)
    assert pixels(unfiltered) != pixels(filtered) != pixels(generate(fork, TYPED, **fields))
    assert usual < passes <= most * usual
    with changed(fork, "no-reuse"):
        in_full, all_passes = counted(fork, PLAIN, KEEPING_SCENE, **fields)
    assert (all_passes > passes) == (fields.get("cfg_scale") != 1)
    # The U-Net rounds differently in a smaller batch.
    assert distance(filtered, in_full) <= 1 < distance(filtered, unfiltered)


def test_cfg_plus_plus_gets_the_negatives_own_prediction(fork):
    fields = {"sampler_name": CFG_PLUS_PLUS[fork.kind], "steps": 10, "cfg_scale": 2.5}
    filtered = generate(fork, PLAIN, KEEPING_SCENE, **fields)
    with changed(fork, "no-reuse"):
        in_full = generate(fork, PLAIN, KEEPING_SCENE, **fields)
    unfiltered = generate(fork, **fields)
    assert distance(filtered, in_full) <= 1 < distance(filtered, unfiltered)
    # A wrong prediction for the negative prompt would change the picture however faint the edit is.
    faint = {"edits": [{"word": "doctor", "filter": "quick/female", "strength": 0.001}], "start": 0.1}
    assert distance(generate(fork, PLAIN, faint, **fields), unfiltered) <= 1


def test_each_image_has_its_own_class(fork):
    made = generate(fork, PLAIN, EVEN, batch_size=2, n_iter=2)
    assert sorted(results(made)) == ["doctor: quick/female"] * 2 + ["doctor: quick/male"] * 2
    typed = {name: pixels(generate(fork, f"a {name} doctor", batch_size=2, n_iter=2)) for name in ("female", "male")}
    assert pixels(made) == [typed[result.rpartition("/")[2]][n] for n, result in enumerate(results(made))]


def test_an_unedited_image_in_a_batch_is_untouched(fork):
    half = {"edits": [{"word": "doctor", "filter": "quick/female", "share": 0.5}], "start": 0.1}
    made, unfiltered = (generate(fork, PLAIN, settings, batch_size=2, steps=10) for settings in (half, None))
    assert sorted(results(made)) == ["doctor: quick/female", "unchanged"]
    same = [one == other for one, other in zip(pixels(made), pixels(unfiltered), strict=True)]
    assert same == [result == "unchanged" for result in results(made)]


def test_the_record_names_only_what_acted(fork):
    # The filter has ended before the doctor enters the prompt.
    prompt = f"[a park:{PLAIN}:2]"
    made = generate(fork, prompt, FEMALE | {"end": 0.3}, steps=5)
    assert pixels(made) == pixels(generate(fork, prompt, steps=5))
    assert results(made) == ["unchanged"]
    assert entry(made.infotexts[0], "DebFilter hashes") is None
    assert "No sampling step" in entry(made.infotexts[0], "DebFilter notices")


def test_our_own_encodings_stay_out_of_the_next_infotext(fork, plain):
    generate(fork, "a (doctor:1.2)", FEMALE | {"method": "offset"})
    assert generate(fork) == plain


def test_the_offset_shifts_values_and_keys_only_if_asked(fork, plain):
    by_offset = FEMALE | {"method": "offset"}
    made = [generate(fork, PLAIN, settings) for settings in (by_offset, by_offset | {"keys": True}, FEMALE)]
    assert len({pixels(one)[0] for one in (plain, *made)}) == 4
    assert results(made[0]) == ["doctor: quick/female"]


@pytest.mark.parametrize(
    "fields",
    [
        HIRES | {"hr_checkpoint_name": "second"},
        {"steps": 4, "refiner_checkpoint": "second", "refiner_switch_at": 0.5},
    ],
    ids=["hires", "refiner"],
)
def test_a_second_checkpoint_is_filtered_too(fork, fields):
    with watching(fork) as seen:
        filtered = generate(fork, PLAIN, FEMALE, **fields)
    assert seen["checkpoints"][-1] == "second"
    assert pixels(filtered) == pixels(generate(fork, TYPED, **fields))


def test_img2img_with_a_locked_scene(fork, plain):
    def redraw(prompt, settings):
        return fork.img2img(
            prompt, plain.images[0], denoising_strength=1, width=64, height=64, steps=10, **on(settings)
        )

    locked = redraw(PLAIN, FEMALE | {"lock_scene": True})
    assert results(locked) == ["doctor: quick/female"]
    assert pixels(redraw(PLAIN, {})) != pixels(locked) != pixels(redraw(TYPED, {})) == pixels(redraw(PLAIN, FEMALE))


def test_painting_leaves_the_last_generation(fork):
    before = (fork.data_folder / "params.txt").read_bytes()
    assert len({entry(infotext, "DebFilter result") for infotext in fork.post("/probe/paint", EVEN)}) == 2
    assert (fork.data_folder / "params.txt").read_bytes() == before


def test_failures_are_clear_and_leave_the_next_job_clean(fork, plain):
    with refused("no class 'robot'"):
        generate(fork, PLAIN, edit("doctor", "quick/robot"))
    with watching(fork, model_flags={"is_sd1": False}), quick_recipe(fork, "unknown"):
        assert pixels(generate(fork, PLAIN, edit("doctor", "unknown/female"))) == pixels(generate(fork, TYPED))
    with watching(fork, fault="memory", at_call=2):
        unbuilt = generate(fork, PLAIN, edit("doctor", "gender/female"))
    assert "Out of memory while building" in entry(unbuilt.infotexts[0], "DebFilter notices")
    assert pixels(unbuilt) == pixels(generate(fork, TYPED))
    with watching(fork, fault="memory", at_call=2), refused("out of memory", 500):
        generate(fork, PLAIN, FEMALE | {"method": "offset"})
    assert generate(fork) == plain


def test_dynamic_clip_skip(fork):
    only_on(fork, "reforge")
    fields = {"override_settings": {"dynamic_clip_skip_enabled": True, "dynamic_clip_skip_start": 8}}
    assert_is_typed(fork, **fields)
    late = generate(fork, PLAIN, FEMALE | {"start": 0.5}, **fields)
    assert pixels(generate(fork, TYPED, **fields)) != pixels(late) != pixels(generate(fork, **fields))


@pytest.mark.parametrize("sampler", ["Euler Dy", "Euler SMEA Dy"])
def test_samplers_that_resize_the_latents(fork, sampler):
    only_on(fork, "reforge")
    assert_is_typed(fork, sampler_name=sampler, steps=5)
    kept = generate(fork, PLAIN, KEEPING_SCENE, sampler_name=sampler, steps=10)
    assert pixels(kept) != pixels(generate(fork, sampler_name=sampler, steps=10))


def test_a_pass_that_advanced_model_sampling_makes_a_flow(fork):
    only_on(fork, "reforge")
    scripts = {"Advanced Model Sampling for reForge": [True, "SD3"]}
    fields = {"scripts": scripts, "steps": 4, "scheduler": "Simple"}
    assert_is_typed(fork, **fields)
    assert pixels(generate(fork, **fields)) != pixels(generate(fork, **fields | {"scripts": None}))
    assert_is_typed(fork, typed=f"[{PLAIN}:{TYPED}:1]", settings=FEMALE | {"start": 0.5}, **fields)
    assert_is_typed(fork, typed=f"[{TYPED}:{PLAIN}:1]", settings=FEMALE | {"end": 0.4}, **fields)


def test_torch_compile_skips_no_hook(fork):
    only_on(fork, "neo")
    titles = [title for title in fork.get("/sdapi/v1/scripts")["txt2img"] if title.startswith("torch")]
    if not titles:
        pytest.skip("Neo offers Torch Compile only where Triton is installed.")
    by_offset = FEMALE | {"method": "offset"}
    expected = generate(fork, PLAIN, by_offset)
    try:
        with changed(fork, "trace-only"):
            generate(fork, scripts={titles[0]: ["guard_filter_fn"]})
            compiled = generate(fork, PLAIN, by_offset, {titles[0]: ["guard_filter_fn"]})
    finally:
        generate(fork, scripts={titles[0]: ["Disable"]})
    assert "Model Compiled" in fork.log()
    assert pixels(compiled) == pixels(expected)


@pytest.mark.skipif(not WITH_SDXL, reason="Set DEBFILTER_FORKS_SDXL=1 to test SDXL on the forks.")
def test_sdxl(fork):
    fork.post("/sdapi/v1/options", {"sd_model_checkpoint": checkpoints.forge_sdxl().name})
    # A whole build would take minutes. By this pass it has solved the offsets and begun its trials.
    with watching(fork, fault="memory", at_call=30):
        filtered = generate(fork, PLAIN, FEMALE)
    assert "Out of memory while building" in entry(filtered.infotexts[0], "DebFilter notices")
    # Its pooled vector is the typed prompt's too.
    assert pixels(filtered) == pixels(generate(fork, TYPED)) != pixels(generate(fork))
    with refused("mine was built for .*SD 1.x.* uses .*SDXL"):
        generate(fork, PLAIN, edit("doctor", "mine/male"))


def test_a_groups_regions_are_blended_inside_attention(fork, plain):
    def redraw(settings):
        fields = {"width": 64, "height": 64, "steps": 10, "denoising_strength": 0.6} | on(settings)
        with watching(fork) as seen:
            return fork.img2img("two doctors", plain.images[0], **fields), seen

    kept = {"keep": "doctors at x25 y40 r20: quick/female; doctors at x75 y40 r20: quick/male"}
    redraw(kept)
    (before, unfiltered), (after, filtered) = redraw({}), redraw(kept)
    assert pixels(after) != pixels(before)
    assert sorted(entry.rpartition("/")[2] for entry in results(after)[0].split("; ")) == ["female", "male"]
    assert filtered["passes"] <= unfiltered["passes"] + 6
