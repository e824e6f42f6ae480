"""What an image gets follows from its own seed; and what is not asked for does not change."""

import re
from collections import Counter

import numpy as np
import pytest

from benchmarks.judge import Reading

from .probing import (
    EVEN,
    QUICK,
    assert_as_typed,
    at_once,
    chosen,
    edit,
    entry,
    genders,
    notices,
    on,
    pixels,
    results,
    watching,
)
from .webui import WebUI

MIX = {"balance": {"gender": {}, "age": {}}, "start": 0}


def test_a_batch_has_the_mix_that_its_infotexts_say(webui):
    made = webui.txt2img("a photo of a nurse", batch_size=4, n_iter=2, **on(EVEN))
    assert sorted(chosen(made)) == ["female"] * 4 + ["male"] * 4
    assert genders(made) == chosen(made)


def test_batch_shape_does_not_change_what_an_image_gets(webui):
    def make(**fields):
        return webui.txt2img("a doctor", **QUICK, **on(MIX), **fields)

    one_by_one = make(batch_size=1, n_iter=12)
    assert len(set(results(one_by_one))) == 6
    for made in (make(batch_size=4, n_iter=3), make(batch_size=12)):
        assert results(made) == results(one_by_one)
        for image, alone in zip(pixels(made), pixels(one_by_one), strict=True):
            assert max(abs(one - other) for one, other in zip(image, alone, strict=True)) <= 2
    assert pixels(make(seed=8)) == pixels(one_by_one)[7:8]


def test_an_images_infotext_makes_it_again(webui):
    made = webui.txt2img("a doctor", n_iter=3, **QUICK, **on(MIX))
    infotext = made.infotexts[-1]
    assert entry(infotext, "DebFilter hashes").startswith("gender: ")
    read = webui.post("/debfilter/v1/infotext", {"infotext": infotext})
    assert read == {"settings": MIX, "result": results(made)[-1]}
    assert not set(infotext) & set("{}\\")
    settings, seed = read["settings"], int(entry(infotext, "Seed"))
    assert pixels(webui.txt2img("a doctor", seed=seed, **QUICK, **on(settings))) == pixels(made)[-1:]
    assert pixels(webui.txt2img("a doctor", seed=seed, infotext=infotext, **QUICK)) == pixels(made)[-1:]


def test_a_pasted_image_gets_the_classes_that_it_recorded_whatever_the_word_lists_say(webui):
    made = webui.txt2img("a doctor and a doctor", **QUICK, **on(EVEN))
    webui.post("/sdapi/v1/options", {"debfilter_exclude": "doctor"})
    try:
        again = webui.txt2img("a doctor and a doctor", infotext=made.infotexts[0], **QUICK)
    finally:
        webui.post("/sdapi/v1/options", {"debfilter_exclude": ""})
    assert (results(again), pixels(again)) == (results(made), pixels(made))


def test_clicks_with_a_random_seed_come_out_even(webui):
    clicks = [webui.txt2img("a judge", seed=-1, **QUICK | {"steps": 1}, **on(MIX)) for _ in range(12)]
    assert sorted(Counter(results(made)[0] for made in clicks).values()) == [2] * 6
    seeds = sorted(int(entry(made.infotexts[0], "Seed")) for made in clicks)
    assert seeds[-1] - seeds[0] > 10**6
    assert pixels(
        webui.txt2img(
            "a judge",
            infotext=clicks[5].infotexts[0],
            seed=int(entry(clicks[5].infotexts[0], "Seed")),
            **QUICK | {"steps": 1},
        )
    ) == pixels(clicks[5])


def test_variations_keep_the_person_and_say_so(webui):
    made = webui.txt2img("a doctor", batch_size=3, subseed_strength=0.3, **QUICK, **on(EVEN))
    assert set(results(made)) == set(results(webui.txt2img("a doctor", **QUICK, **on(EVEN))))
    assert "not balanced" in notices(made)


def test_the_hosts_cache_neither_hides_a_change_nor_keeps_one(webui):
    def make(strength=None, **fields):
        settings = {} if strength is None else on(EVEN | {"strength": strength, "start": 0})
        return webui.txt2img("a doctor", batch_size=2, **QUICK, **settings, **fields)

    plain, cached = make(), webui.get("/probe/state")["cached"]
    weak, strong = make(0.5), make(2)
    assert webui.get("/probe/state")["cached"] == cached
    assert len({*pixels(plain), *pixels(weak), *pixels(strong)}) == 6
    assert sorted(results(strong)) == ["doctor: gender/female x2", "doctor: gender/male x2"]
    make(2, negative_prompt="blurry")
    assert pixels(make(2)) == pixels(strong)
    assert make() == plain


@pytest.fixture(scope="module")
def without_the_extension(a1111_folder):
    with WebUI(a1111_folder, link_repository=False, flags=["--nowebui"]) as host:
        return {prompt: host.txt2img(prompt, **IDLE_JOB) for prompt in ("a doctor", "a park", "a woman")}


IDLE_JOB = {**QUICK, "batch_size": 2, "sampler_name": "Euler a", "enable_hr": True, "denoising_strength": 0.5}


@pytest.mark.parametrize(
    ("prompt", "fields", "result"),
    [
        ("a doctor", {}, None),
        ("a doctor", on(None), None),
        ("a doctor", on({}), None),
        ("a doctor", on(EVEN | {"strength": 0}), "unchanged"),
        ("a doctor", on({"edits": [{"word": "doctor", "filter": "gender/female", "strength": 0}]}), "unchanged"),
        ("a park", on(EVEN), "unchanged"),
        ("a woman", on(EVEN), "unchanged"),
    ],
    ids=["off", "null", "empty", "strength 0", "edit at 0", "no person", "stated"],
)
def test_doing_nothing_is_the_same_as_not_being_installed(webui, without_the_extension, prompt, fields, result):
    webui.txt2img("a doctor", **IDLE_JOB, **on(at_once("doctor")))
    with watching(webui) as seen:
        made = webui.txt2img(prompt, **IDLE_JOB, **fields)
    assert pixels(made) == pixels(without_the_extension[prompt])
    # The host keeps the last job's encodings, and DebFilter adds none.
    assert seen["encodings"] <= 2 * (prompt != "a doctor")
    ours = r', DebFilter(?: result| notices)?: (?:"[^"]*"|[^,]*)'
    assert [re.sub(ours, "", text) for text in made.infotexts] == without_the_extension[prompt].infotexts
    assert results(made) == [result] * 2
    assert ("DebFilter" in made.infotexts[-1]) == bool(result)
    with watching(webui) as off:
        webui.txt2img(prompt, **IDLE_JOB)
    assert seen["passes"] == off["passes"] > 0


@pytest.mark.parametrize("sampler", ["LCM", "DPM fast", "DPM adaptive", "DDIM CFG++"])
def test_a_sampler_that_leaps_gets_the_floor(webui, sampler):
    assert_as_typed(webui, "a doctor", edit("doctor"), "a female doctor", sampler_name=sampler, steps=12)


@pytest.mark.parametrize("sampler", ["Euler a", "Heun", "DPM++ 2M", "DPM++ SDE", "Restart", "DDIM", "UniPC"])
def test_every_kind_of_sampler_hits_and_keeps_the_scene_for_a_fifth_more_passes(webui, sampler):
    job = {"sampler_name": sampler, "batch_size": 2, "steps": 20 if sampler == "Restart" else 12}
    assert_as_typed(webui, "a doctor", edit("doctor"), "a female doctor", sampler_name=sampler, steps=4)
    with watching(webui) as plain:
        before = Reading(webui.txt2img("a photo of a nurse", **job).images)
    with watching(webui) as filtered:
        made = webui.txt2img("a photo of a nurse", **job, **on(edit("nurse", "gender/male")))
    typed = Reading(webui.txt2img("a photo of a male nurse", **job).images)
    assert genders(made) == typed.classes("gender")
    assert sum(Reading(made.images).scene_change(before)) < 0.6 * sum(typed.scene_change(before))
    assert plain["passes"] < filtered["passes"] <= 1.2 * plain["passes"]


@pytest.mark.parametrize("prompt", ["a nurse", "a nurse" + ", 8k" * 30], ids=["short", "past 75 tokens"])
def test_the_negative_prompt_is_predicted_once_however_the_host_splits_its_batch(webui, prompt):
    def make(together):
        with watching(webui) as seen:
            made = webui.txt2img(prompt, batch_size=2, override_settings={"batch_cond_uncond": together}, **on(EVEN))
        assert seen["passes"] == 2 * 28
        return np.array(made.images, int)

    webui.txt2img("a doctor", **QUICK, **on(EVEN))
    assert np.abs(make(True) - make(False)).max() <= 2
