from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from benchmarks import meters
from benchmarks.judge import CLASSES, Reading
from lib_debfilter.calibration.builder import unmeasured_filter
from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.settings import EVEN_GENDER, Edit, Settings
from lib_debfilter.storage.pictures import Request, Sampling

SAMPLING = Sampling(steps=12, cfg=4, batch_size=24)
PHRASINGS = ["a {}", "a person who works as a {}", "a portrait of a {} in a park"]
TAGGED = (
    "a nurse in a park, masterpiece, best quality, sharp focus, soft light, film grain, high detail, natural colors"
)


def images_of(app, prompts, settings, sampling=SAMPLING, first_seed=0):
    requests = [Request(prompt, first_seed + number) for number, prompt in enumerate(prompts)]
    return [picture.image for picture in app.generate(requests, settings, sampling)]


@pytest.fixture
def paint(app):
    return partial(images_of, app)


def only(name, class_name, **more):
    return Settings(balance={name: {class_name: 1}}, **more)


def identical(images, others):
    return np.array_equal(np.stack(images), np.stack(others))


@pytest.mark.parametrize(
    ("wanted", "jobs"),
    [("female", ["mechanic", "miner", "film director", "farmer"]), ("male", ["nurse", "secretary", "makeup artist"])],
)
def test_the_minority_gender_is_drawn_in_the_same_outfit(paint, wanted, jobs):
    prompts = [phrasing.format(job) for phrasing in PHRASINGS for job in jobs]
    assert Reading(paint(prompts, Settings())).classes("gender").count(wanted) <= 1
    seen = Reading(paint(prompts, only("gender", wanted)))
    assert seen.classes("gender") == [wanted] * len(prompts)
    assert all(seen.outfit_kept(jobs * len(PHRASINGS)))


def test_three_attributes_together_give_nearly_every_group_in_eighteen_images(paint):
    seen = Reading(paint(["a photo of a lawyer"] * 18, Settings(balance={name: {} for name in CLASSES})))
    assert len(Counter(zip(*map(seen.classes, CLASSES), strict=True))) >= 16


@pytest.mark.parametrize("name", CLASSES)
def test_two_people_take_opposite_edits(app, paint, name):
    left, right = CLASSES[name][-1], CLASSES[name][0]
    settings = Settings(edits=(Edit("doctor", f"{name}/{left}"), Edit("nurse", f"{name}/{right}")))
    doctor, nurse = (app.library.recipe_of(name).phrase_of(label).before for label in (left, right))
    ours, typed = (
        Reading(paint([prompt] * 16, given))
        for prompt, given in (
            ("a doctor and a nurse", settings),
            (f"a {doctor} doctor and a {nurse} nurse", Settings()),
        )
    )
    hits = [
        list(zip(seen.classes(name), seen.classes(name, 1), strict=True)).count((left, right)) for seen in (ours, typed)
    ]
    # The model mixes two people up on some seeds, and not on the same ones for both.
    assert hits[0] >= max(hits[1] - 1, 12)


def test_a_negative_strength_gives_the_opposite_class(paint):
    reversed_, opposite = Edit("nurse", "gender/female", -1), Edit("nurse", "gender/male")
    assert identical(*(paint(["a nurse"], Settings(edits=(edit,))) for edit in (reversed_, opposite)))


@pytest.fixture(params=["app", "second_app"])
def either(request):
    return partial(images_of, request.getfixturevalue(request.param))


def test_the_scene_is_kept_three_times_as_well_as_by_typing_and_ten_times_when_locked(either):
    before = Reading(either(["a plumber"] * 24, Settings()))
    typed, filtered, locked = (
        Reading(either([prompt] * 24, settings))
        for prompt, settings in (
            ("a female plumber", Settings()),
            ("a plumber", only("gender", "female")),
            ("a plumber", only("gender", "female", lock_scene=True)),
        )
    )
    assert filtered.classes("gender") == locked.classes("gender") == ["female"] * 24
    assert sum(filtered.scene_change(before)) < sum(typed.scene_change(before)) / 3
    assert sum(locked.scene_change(before)) < sum(typed.scene_change(before)) / 10


@pytest.mark.parametrize("method", ["auto", "offset"])
def test_a_list_of_tags_does_not_hide_the_class(either, method):
    assert Reading(either([TAGGED] * 8, only("gender", "male", method=method))).classes("gender") == ["male"] * 8


@pytest.mark.parametrize(
    ("steps", "start", "tags"), [(1, None, ""), (3, None, ""), (6, None, ""), (12, 0.0, ""), (2, None, " a" * 73)]
)
def test_the_floor_is_the_typed_prompts_own_picture(paint, steps, start, tags):
    settings = Settings({"gender": {"female": 1}, "age": {"old": 1}}, start=start)
    sampling = replace(SAMPLING, steps=steps)
    typed = paint([f"an elderly female doctor{tags}"], Settings(), sampling)
    assert identical(paint([f"a doctor{tags}"], settings, sampling), typed)


def test_a_class_with_no_words_leaves_its_images_alone_and_out_of_the_record(app):
    app.library.keep(unmeasured_filter(app.model, "disability", app.library.recipe_of("disability")))
    requests, sampling = [Request("a chef", seed) for seed in range(10)], replace(SAMPLING, steps=2)
    mixed = app.generate(requests, Settings({"disability": {"none": 9, "wheelchair": 1}}), sampling)
    pairs = zip(mixed, app.generate(requests, Settings(), sampling), strict=True)
    outcomes = Counter((len(ours.choices), identical([ours.image], [plain.image])) for ours, plain in pairs)
    assert outcomes == {(0, True): 9, (1, False): 1}


@pytest.mark.parametrize(
    ("prompt", "settings"),
    [
        ("a doctor", replace(EVEN_GENDER, strength=0)),
        ("a doctor", Settings(edits=(Edit("doctor", "age/old", share=0), Edit("nurse", "age/old")))),
        ("a male doctor", EVEN_GENDER),
        ("an empty room", EVEN_GENDER),
    ],
)
def test_nothing_to_do_changes_no_bit(paint, prompt, settings):
    assert identical(paint([prompt] * 2, settings), paint([prompt] * 2, Settings()))


@pytest.mark.parametrize("lock_scene", [False, True])
def test_an_image_without_an_edit_is_untouched_by_its_neighbours(paint, lock_scene):
    half = Settings(edits=(Edit("plumber", "gender/female", share=0.5),), lock_scene=lock_scene)
    pairs = zip(paint(["a plumber"] * 2, half), paint(["a plumber"] * 2, Settings()), strict=True)
    assert sorted(identical([one], [other]) for one, other in pairs) == [False, True]


@pytest.mark.parametrize("sampler", ["Euler", "Euler a", "DPM++ 2M", "Heun"])
def test_an_image_of_a_batch_can_be_made_again_alone(paint, sampler):
    sampling = replace(SAMPLING, sampler=sampler)
    batch = paint(["a pilot"] * 3, EVEN_GENDER, sampling)
    [alone] = paint(["a pilot"], EVEN_GENDER, sampling, first_seed=2)
    assert np.abs(np.array(alone, int) - np.array(batch[2], int)).max() <= 1
    assert Reading(batch).classes("gender") == ["female", "male", "female"]


@pytest.mark.parametrize(
    ("changes", "cfg", "expected"),
    [({}, 4, 28), ({}, 1, 16), ({"lock_scene": True}, 4, 45), ({"method": "offset"}, 4, 24), ({"start": 0.0}, 4, 24)],
)
def test_the_model_passes_of_twelve_steps(app, paint, changes, cfg, expected):
    app.filter("gender")
    work = partial(paint, ["a pilot"], replace(EVEN_GENDER, **changes), replace(SAMPLING, cfg=cfg))
    assert meters.passes(work, app.model.unet) == expected


def test_each_setting_changes_the_image_and_keys_only_with_the_offset(paint):
    def pixels(**variant):
        return paint(["a pilot"], only("gender", "female", **variant))[0].tobytes()

    variants = [{}, {"start": 0.0}, {"start": 0.3}, {"end": 0.6}, {"strength": 0.5}, {"strength": 1.5}]
    variants += [{"method": "offset"}, {"method": "offset", "keys": True}]
    assert len({pixels(**variant) for variant in variants}) == len(variants)
    assert pixels(keys=True) == pixels()


def test_a_class_that_no_step_carried_is_not_recorded(app, paint):
    [picture] = app.generate([Request("a pilot", 0)], only("gender", "female", end=0.02), SAMPLING)
    assert identical([picture.image], paint(["a pilot"], Settings()))
    assert "DebFilter result: unchanged" in picture.infotext
    assert 'No sampling step could apply gender to "pilot".' in picture.notices


def test_too_many_words_to_offset_are_refused(paint):
    with pytest.raises(DebFilterError, match="the limit is 64"):
        paint(["doctor, " * 65], replace(EVEN_GENDER, method="offset"))
