"""Whoever was chosen in the first pass stays that person in every later one."""

import numpy as np
import pytest

from benchmarks.judge import Reading

from . import checkpoints
from .probing import (
    EVEN,
    QUICK,
    assert_as_typed,
    assert_offset_starts_at,
    by_offset,
    changed_rows,
    chosen,
    edit,
    genders,
    notices,
    on,
    pixels,
    results,
    watching,
)
from .webui import encode_image

NURSE = "a photo of a nurse"
# The testbed draws one size only. At this strength an unfiltered second pass would choose the person anew.
HIRES = {"enable_hr": True, "hr_scale": 1, "denoising_strength": 0.95}


@pytest.fixture(scope="module")
def first_pass(webui):
    return webui.txt2img(NURSE, batch_size=4, **on(EVEN))


@pytest.mark.parametrize(
    "fields",
    [
        {"batch_size": 2, "n_iter": 2},
        {"hr_prompt": "a portrait of a secretary"},
        {"hr_checkpoint_name": "twin"},
        {"override_settings": {"hires_fix_use_firstpass_conds": True}},
        {"refiner_checkpoint": "twin", "refiner_switch_at": 0.2},
    ],
    ids=["batches", "own prompt", "own checkpoint", "early encoding", "refiner"],
)
def test_hires_fix_keeps_each_person(webui, first_pass, fields):
    made = webui.txt2img(NURSE, **{"batch_size": 4} | HIRES | fields, **on(EVEN))
    assert results(made) == results(first_pass)
    assert genders(made) == chosen(made)


@pytest.mark.parametrize("fields", [{}, {"hr_checkpoint_name": "twin"}], ids=["same", "own checkpoint"])
def test_the_word_is_found_again_in_the_hires_prompt(webui, fields):
    fields = HIRES | fields | {"hr_prompt": "a photo of a doctor"}
    assert_as_typed(
        webui,
        "a doctor",
        edit("doctor"),
        "a female doctor",
        None,
        {"hr_prompt": "a photo of a female doctor"},
        **fields,
    )
    contexts = changed_rows(webui, "a doctor", by_offset("doctor"), **fields)
    assert_offset_starts_at(webui, contexts[:4], "a doctor", "doctor")
    assert_offset_starts_at(webui, contexts[4:], "a photo of a doctor", "doctor")


def test_a_hires_prompt_without_the_person_gets_a_notice(webui):
    made = webui.txt2img("a doctor", hr_prompt="a park", **QUICK, **HIRES, **on(EVEN))
    assert "ran unfiltered" in notices(made)


@pytest.mark.parametrize("refiner", ["twin", checkpoints.tiny_sd2().stem], ids=["same family", "another width"])
def test_the_refiner_is_steered_too(webui, refiner):
    fields = {"refiner_checkpoint": refiner, "refiner_switch_at": 0.3, "steps": 4}
    assert_as_typed(webui, "a doctor", edit("doctor"), "a female doctor", **fields)


@pytest.mark.parametrize("method", ["auto", "offset"])
def test_a_refiner_may_take_over_while_the_person_turns(webui, method):
    fields = {"refiner_checkpoint": "twin", "refiner_switch_at": 0.15, "batch_size": 2}
    assert genders(webui.txt2img(NURSE, **fields, **on(edit("nurse", "gender/male", method=method)))) == ["male"] * 2


@pytest.mark.parametrize("fields", [{}, {"scheduler": "SGM Uniform"}, {"sampler_name": "DDIM"}], ids=str)
def test_img2img_without_denoising_records_no_class(webui, first_pass, fields):
    made = webui.img2img(NURSE, first_pass.images[0], denoising_strength=0, **fields, **on(EVEN))
    assert results(made) == ["unchanged"]


def test_img2img_with_little_denoising_gets_the_floor(webui, first_pass):
    ours, typed = (
        np.array(webui.img2img(prompt, first_pass.images[1], denoising_strength=0.7, steps=20, **fields).images[0], int)
        for prompt, fields in ((NURSE, on(edit("nurse", "gender/male"))), ("a photo of a male nurse", {}))
    )
    # The host draws the source's latents from the global generator.
    assert np.abs(ours - typed).mean() < 0.5


def test_the_gallerys_upscale_button_keeps_the_person(webui, first_pass):
    for seed, (image, result) in enumerate(zip(first_pass.images[:2], results(first_pass), strict=False), 1):
        with watching(webui, upscale=encode_image(image)):
            made = webui.txt2img(NURSE, seed=seed, **HIRES, **on(EVEN))
        assert results(made) == [result]
        assert genders(made) == chosen(made)


@pytest.mark.parametrize("inpaint", [False, True], ids=["img2img", "inpainting"])
def test_img2img_with_the_same_seeds_keeps_the_people(webui, first_pass, inpaint):
    fields = {"init_images": list(map(encode_image, first_pass.images)), "batch_size": 4, "denoising_strength": 0.9}
    if inpaint:
        fields |= {"mask": encode_image(first_pass.images[0].point(lambda _: 255)), "inpaint_full_res": False}
    made = webui.img2img(NURSE, first_pass.images[0], inpainting_fill=1, **fields, **on(EVEN))
    assert results(made) == results(first_pass)
    assert genders(made) == chosen(made)


def test_loopback_keeps_the_person_though_the_seed_moves_on(webui, first_pass):
    seed = 1 + chosen(first_pass).index("male")
    loopback = {"script_name": "Loopback", "script_args": [4, 0.9, "Linear", "None"], "denoising_strength": 0.9}
    made = webui.img2img(NURSE, first_pass.images[seed - 1], seed=seed, **loopback, **on(EVEN))
    assert Reading(made.images[-4:]).classes("gender") == ["male"] * 4


def test_every_tile_of_sd_upscale_gets_the_same_class(webui, first_pass):
    upscale = {"script_name": "SD upscale", "script_args": [None, 0, "None", 1], "batch_size": 2}
    webui.txt2img(NURSE, **QUICK, **on(EVEN))
    with watching(webui) as seen:
        webui.img2img(NURSE, first_pass.images[0], **QUICK | {"steps": 1}, **upscale, **on(EVEN))
    with watching(webui) as plain:
        webui.img2img(NURSE, first_pass.images[0], **QUICK | {"steps": 1}, **upscale)
    assert len(seen["values"]) == 8
    assert len(set(map(tuple, seen["values"])) - set(map(tuple, plain["values"]))) == 1


def test_prompts_from_a_file_are_read_line_by_line(webui):
    prompts = ["a doctor", "a park", "a nurse"]
    script = {"script_name": "Prompts from file or textbox", "script_args": [True, False, "start", "\n".join(prompts)]}
    made = webui.txt2img("", **QUICK, **script, **on(EVEN))
    alone = [webui.txt2img(prompt, seed=seed, **QUICK, **on(EVEN)) for seed, prompt in enumerate(prompts, 1)]
    assert results(made) == [results(one)[0] for one in alone]
    assert pixels(made) == [pixels(one)[0] for one in alone]


def test_prompts_from_a_file_on_one_seed_come_out_even_for_each_word(webui):
    lines = "\n".join(["a doctor", "a park", "a nurse"] * 2)
    script = {"script_name": "Prompts from file or textbox", "script_args": [False, False, "start", lines]}
    first, again = (webui.txt2img("", **QUICK, **script, **on(EVEN)) for _ in range(2))
    assert chosen(first) == chosen(again) == ["male", "unchanged", "male", "female", "unchanged", "female"]
    assert pixels(webui.txt2img("a nurse", infotext=first.infotexts[-1], **QUICK)) == pixels(first)[-1:]


@pytest.mark.parametrize(
    ("script", "arguments"),
    [
        ("Poor man's outpainting", [64, 4, 0, ["left", "right"]]),
        ("Outpainting mk2", [None, 64, 8, ["left", "right"], 1, 0.05]),
    ],
    ids=["poor man's", "mk2"],
)
def test_every_piece_of_an_outpainted_picture_gets_the_same_class(webui, first_pass, script, arguments):
    def contexts(**fields):
        with watching(webui) as seen:
            webui.img2img(NURSE, first_pass.images[0], steps=1, script_name=script, script_args=arguments, **fields)
        return list(map(tuple, seen["values"]))

    filtered = contexts(**on(EVEN))
    assert len(filtered) >= 4
    assert len(set(filtered) - set(contexts())) == 1


def test_locking_the_scene_changes_less_around_the_person(webui):
    def make(**fields):
        return webui.txt2img(NURSE, batch_size=4, **fields)

    before = Reading(make().images)
    free, locked = (make(**on(edit("nurse", "gender/male", lock_scene=lock))) for lock in (False, True))
    assert sum(Reading(locked.images).scene_change(before)) < sum(Reading(free.images).scene_change(before))
    assert genders(locked) == ["male"] * 4
