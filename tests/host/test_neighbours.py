"""DebFilter beside the real extensions, all installed at once, from $DEBFILTER_EXTENSIONS or ~/webui-extensions."""

import os
from pathlib import Path

import numpy as np
import pytest

from benchmarks.crowd import people
from benchmarks.judge import Reading

from . import checkpoints
from .probing import (
    EVEN,
    FILTERS,
    PROBE,
    QUICK,
    QUICK_RECIPE,
    assert_as_typed,
    at_once,
    by_offset,
    changed_rows,
    chosen,
    edit,
    entry,
    genders,
    notices,
    on,
    pixels,
    quick_recipe,
    refused,
    results,
    watching,
)
from .webui import GENERATION_DEFAULTS, TESTBED, WebUI, encode_image

NAMES = (
    "adetailer",
    "sd-dynamic-prompts",
    "sd-webui-negpip",
    "sd-webui-regional-prompter",
    "sd-webui-controlnet",
    "sd-webui-neutral-prompt",
    "multidiffusion-upscaler-for-automatic1111",
)
NURSE = "a photo of a nurse"
# Dynamic Prompts registers its options too late for this host, and fails in every job without them.
_OFF = "ignore_whitespace write_raw_template write_prompts_to_file limit_jinja_prompts auto_purge_cache"
_WILDCARDS_OFF = "wildcard_manager_no_dedupe wildcard_manager_no_sort wildcard_manager_shuffle"
SETTINGS = {f"dp_{key}": False for key in f"{_OFF} {_WILDCARDS_OFF}".split()} | {
    "dp_parser_variant_start": "{",
    "dp_parser_variant_end": "}",
    "dp_parser_wildcard_wrap": "__",
    "dp_magicprompt_batch_size": 1,
    "ad_only_selected_scripts": True,
    "debfilter_face_passes": True,
}
NEGPIP = {"NegPiP": [True]}


def face_pass(**unit):
    found = {"ad_model": "mediapipe_face_short", "ad_confidence": 0.1}
    # The whole image is the crop, and all of it is painted anew: the testbed knows no close-ups.
    repaint = {"ad_denoising_strength": 0.95, "ad_inpaint_only_masked": False, "ad_dilate_erode": 128}
    return {"ADetailer": [True, False, found | repaint | unit]}


def regions(mode="Attention"):
    columns = [True, False, "Matrix", "Columns", "Mask", "Prompt", "1,1", ""]
    return {"Regional Prompter": [*columns, False, False, False, mode, False, "0", "0", "0", ""]}


@pytest.fixture(scope="module")
def host(a1111_folder, second):
    folder = Path(os.environ.get("DEBFILTER_EXTENSIONS") or "~/webui-extensions").expanduser()
    if missing := [name for name in NAMES if not (folder / name).is_dir()]:
        pytest.skip(f"{folder} lacks {', '.join(missing)}. Set DEBFILTER_EXTENSIONS to a folder with all of them.")
    with WebUI(
        a1111_folder,
        checkpoints=[TESTBED, second, checkpoints.tiny_sd1()],
        extensions=[PROBE, *(folder / name for name in NAMES)],
        flags=["--ad-no-huggingface"],
        settings=SETTINGS,
    ) as host:
        host.post(FILTERS, {"name": "gender"})
        yield host


@pytest.fixture(autouse=True)
def no_callback_fails(host):
    logged = len(host.log())
    yield
    assert "*** Error running" not in host.log()[logged:]


@pytest.mark.parametrize(
    ("options", "batches", "kept"),
    # Neutral Prompt and ADetailer spoil each other's jobs of several large batches, without DebFilter too.
    [
        ({}, {"batch_size": 4}, True),
        ({"ad_only_selected_scripts": False}, {"n_iter": 4}, True),
        ({"debfilter_face_passes": False}, {"batch_size": 4}, False),
    ],
    ids=["no set-up", "all scripts in the face pass", "our option off"],
)
def test_adetailers_face_pass_keeps_each_person(host, options, batches, kept):
    made = host.txt2img(NURSE, **batches, override_settings=options, **on(EVEN, **face_pass()))
    assert results(made) == results(host.txt2img(NURSE, batch_size=4, **QUICK, **on(EVEN)))
    assert (genders(made) == chosen(made)) == kept


@pytest.mark.parametrize(("prompt", "width"), [("a team of engineers", 256), ("an engineer and an engineer", 128)])
def test_adetailer_keeps_each_member_face_by_face(host, second, prompt, width):
    crops = {"ad_inpaint_only_masked": True, "ad_inpaint_only_masked_padding": 40, "ad_dilate_erode": 16}
    size = {"ad_use_inpaint_width_height": True, "ad_inpaint_width": 128, "ad_inpaint_height": 128}
    fields = on(EVEN, **face_pass(ad_denoising_strength=0.75, **crops, **size))

    def genders_after(follows):
        options = {"debfilter_face_passes": follows}
        made = host.txt2img(prompt, width=width, seed=3, checkpoint=second, override_settings=options, **fields)
        return [person.classes["gender"] for person in people(made.images[0])]

    assert (genders_after(True), genders_after(False)) == (["male", "female"], ["male", "male"])


def test_a_face_prompt_without_the_job_is_steered_on_the_face(host):
    unit = face_pass(ad_prompt="detailed face", ad_use_steps=True, ad_steps=2)
    typed = face_pass(ad_prompt="detailed female face", ad_use_steps=True, ad_steps=2)
    with watching(host) as ours:
        host.txt2img(NURSE, **on(at_once("nurse"), **unit))
    with watching(host) as theirs:
        host.txt2img("a photo of a female nurse", **on({}, **typed))
    assert len(ours["values"]) > 2 * GENERATION_DEFAULTS["steps"]
    assert ours["values"] == theirs["values"]


def test_a_face_prompt_that_cannot_be_steered_gets_a_notice(host):
    made = host.txt2img(NURSE, **on(EVEN, **face_pass(ad_prompt="sharp", ad_use_steps=True, ad_steps=2)))
    assert "ran unfiltered" in notices(made)


def test_dynamic_prompts_are_read_after_expansion(host):
    made = host.txt2img("a {doctor|female pilot|nurse}", batch_size=4, n_iter=3, **QUICK, **on(EVEN))
    prompts = [infotext.splitlines()[0] for infotext in made.infotexts[-12:]]
    assert set(prompts) == {"a doctor", "a female pilot", "a nurse"}
    for prompt, result in zip(prompts, results(made), strict=True):
        assert result.startswith("unchanged" if "female" in prompt else prompt.removeprefix("a "))
    assert {"female", "male"} <= set(chosen(made))


def test_negpip_and_the_filter_both_act(host):
    prompt, settings = f"{NURSE} (park:-1)", edit("nurse", "gender/male")
    both = host.txt2img(prompt, batch_size=4, **on(settings, **NEGPIP))
    assert entry(both.infotexts[-1], "NegPiP Active")
    assert pixels(both) != pixels(host.txt2img(NURSE, batch_size=4, **on(settings)))
    assert genders(both) == ["male"] * 4


def test_a_class_that_negpip_rules_out_is_not_balanced(host):
    assert results(host.txt2img("a doctor (male:-1)", **QUICK, **on(EVEN, **NEGPIP))) == ["unchanged"]


@pytest.mark.parametrize("mode", ["Attention", "Latent"])
def test_regional_prompter_gets_each_regions_filter(host, mode):
    prompt, typed = "a doctor BREAK a photo of a nurse", "a doctor BREAK a photo of a female nurse"
    assert_as_typed(host, prompt, edit("nurse"), typed, regions(mode))
    contexts = changed_rows(host, prompt, by_offset("nurse"), regions(mode))
    assert [rows[0] for rows in contexts if rows] == [5] * QUICK["steps"]


@pytest.mark.parametrize("prompt", [NURSE, f"{NURSE} AND_PERP a park :0.2"])
@pytest.mark.parametrize("method", ["auto", "offset"])
def test_a_batch_beside_neutral_prompt(host, prompt, method):
    made = host.txt2img(prompt, batch_size=4, **on(EVEN | {"method": method}))
    assert genders(made) == chosen(made)
    assert all(Reading(made.images).outfit_kept(["nurse"] * 4))


def tiles(*prompts):
    """Tiled Diffusion, with a region across the whole picture for each prompt."""
    tiling = [True, "MultiDiffusion", False, True, 128, 128, 16, 16, 4, 1, "None", 1, False, 10, 1, 1, 64, False]
    boxes = [[bool(prompt), 0, 0, 1, 1, prompt, "", "Background", 0.2, -1] for prompt in (*prompts, *[""] * 8)][:8]
    return {"Tiled Diffusion": [*tiling, bool(prompts), not prompts, False, *(value for box in boxes for value in box)]}


@pytest.mark.parametrize(("prompt", "region"), [("a photo of", "a nurse"), ("a nurse", "in a park")])
def test_tiled_diffusions_regions_get_each_images_class(host, prompt, region):
    made = host.txt2img(prompt, batch_size=1, n_iter=4, **on(EVEN, **tiles(region)))
    assert genders(made) == chosen(made) == ["male", "female"] * 2
    assert "No person" not in notices(made)


def test_tiled_diffusions_tiles_are_filtered(host):
    made = host.txt2img("a nurse", width=192, batch_size=2, **on(EVEN, **tiles()))
    left = Reading([image.crop((0, 0, 128, 128)) for image in made.images])
    assert "Tiled Diffusion" in made.infotexts[-1]
    assert left.classes("gender") == chosen(made)


def test_a_refused_job_leaves_no_neighbours_patch_behind(host):
    before = host.txt2img(NURSE, **QUICK)
    with refused("Unknown key"):
        host.txt2img(f"a doctor BREAK {NURSE} (park:-1)", **QUICK, **on({"wrong": 1}, **NEGPIP, **regions()))
    assert host.txt2img(NURSE, **QUICK) == before


@pytest.fixture(scope="module")
def reference(host):
    """A ControlNet unit. From here on the checkpoint has SD 1.5's layout, which it and NegPiP count on."""
    [image], _ = host.txt2img(NURSE, **QUICK)
    host.post("/sdapi/v1/options", {"sd_model_checkpoint": checkpoints.tiny_sd1().name})
    unit = {"enabled": True, "module": "reference_only", "model": "None", "image": encode_image(image)}
    host.post(FILTERS, {"name": "quick", "recipe": QUICK_RECIPE})
    return {"controlnet": [unit]}


@pytest.mark.parametrize("neighbour", ["controlnet", "regions"])
def test_a_first_use_build_does_not_see_a_neighbours_patches(host, reference, neighbour):
    clean = host.get(FILTERS)["filters"]["quick"]
    scripts = reference if neighbour == "controlnet" else regions()
    with quick_recipe(host, neighbour):
        fields = QUICK | on(at_once("doctor", f"{neighbour}/male"), **scripts)
        first, second = (host.txt2img("a doctor BREAK a park", **fields) for _ in range(2))
    assert entry(first.infotexts[0], "DebFilter hashes") == f"{neighbour}: {clean['hash']}"
    assert pixels(first) == pixels(second)


def test_controlnet_and_the_filter_both_act_in_every_batch(host, reference):
    settings = {"edits": [{"word": "doctor", "filter": "quick/male", "share": 0.5}], "start": 0}
    with watching(host) as ours:
        made = host.txt2img("a doctor", n_iter=4, **QUICK, **on(settings, **reference))
    with watching(host) as theirs:
        for result in results(made):
            host.txt2img("a doctor" if result == "unchanged" else "a male doctor", **QUICK, **on({}, **reference))
    assert results(made).count("unchanged") == 2
    assert ours["values"] == theirs["values"]


def test_controlnet_in_a_loopback(host, reference):
    [image], _ = host.txt2img("a doctor", **QUICK)

    def last_context(prompt, settings):
        loopback = {"script_name": "Loopback", "script_args": [2, 0.9, "Linear", "None"]}
        with watching(host) as seen:
            host.img2img(prompt, image, **QUICK, **loopback, **on(settings, **reference))
        return seen["values"][-2]

    assert last_context("a doctor", at_once("doctor", "quick/male")) == last_context("a male doctor", {})


@pytest.mark.parametrize("lock_scene", [False, True], ids=["default", "locked"])
@pytest.mark.parametrize("negative", ["", "a " * 80], ids=["one call", "two calls"])
@pytest.mark.parametrize("neighbour", ["NegPiP", "Attention", "Latent", "ControlNet"])
def test_extra_passes_put_no_neighbour_out_of_step(host, reference, neighbour, negative, lock_scene):
    """The edit retypes "male" as itself, so any change would come from calling the model again."""
    scripts = {"NegPiP": NEGPIP, "ControlNet": reference}.get(neighbour) or regions(neighbour)
    settings = edit("male", "quick/male", start=0.1, lock_scene=lock_scene)

    def make(given):
        with watching(host, seed=0) as seen:
            fields = QUICK | {"steps": 10, "negative_prompt": negative}
            made = host.txt2img("a doctor BREAK a male nurse (park:-1)", **fields, **on(given, **scripts))
        return np.array(made.images[0], int), seen["passes"]

    (ours, more), (theirs, fewer) = make(settings), make({})
    assert more > fewer
    assert np.abs(ours - theirs).max() <= 1
