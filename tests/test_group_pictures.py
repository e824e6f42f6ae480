"""Groups on the second testbed, read by its judge."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks import meters
from benchmarks.crowd import is_even, people
from lib_debfilter.calibration.builder import unmeasured_filter
from lib_debfilter.core.job import NO_MEMBERS, Job
from lib_debfilter.core.settings import EVEN_GENDER, Settings
from lib_debfilter.families.cross_attention import layers
from lib_debfilter.storage.pictures import Request, Sampling

WIDE = Sampling(steps=12, cfg=4, width=320, height=128, batch_size=4)
REQUESTS = [Request(f"a team of {job}", seed) for seed, job in enumerate(["engineers", "nurses"] * 2)]


@pytest.fixture(scope="module")
def make(second_app):
    return lambda settings, requests=REQUESTS, sampling=WIDE: list(second_app.generate(requests, settings, sampling))


@pytest.fixture(scope="module")
def unfiltered(make):
    return make(Settings())


@pytest.fixture(scope="module")
def balanced(make):
    return make(EVEN_GENDER)


def assert_as_recorded(picture):
    group = people(picture.image)
    assert len(group) > 1
    assert is_even(group, "gender")
    assert [one.classes["gender"] for one in group] == [choice.class_name for choice in picture.choices]
    places = [choice.place.x * picture.image.width / 100 for choice in picture.choices]
    assert np.abs(np.subtract(places, [one.x for one in group])).max() < 16


def change(picture, other):
    return np.abs(np.asarray(picture.image, float) - np.asarray(other.image)).mean()


def test_each_member_is_who_the_record_says_and_stands_where_they_stood(unfiltered, balanced):
    assert not all(is_even(people(picture.image), "gender") for picture in unfiltered)
    for before, picture in zip(unfiltered, balanced, strict=True):
        assert_as_recorded(picture)
        assert [one.outfit for one in people(picture.image)] == [one.outfit for one in people(before.image)]


def test_a_group_is_made_again_alone_from_its_record(make, balanced):
    record = "; ".join(map(str, balanced[1].choices))
    [again] = make(Settings(balance={"gender": {"male": 1}}, keep=record), REQUESTS[1:2])
    assert again.choices == balanced[1].choices
    assert change(again, balanced[1]) < 0.05


def test_members_whose_class_adds_no_words_stay_without_one_when_kept(second_app):
    def make(settings):
        recipes = second_app.library.recipes_of(["glasses"])
        job = Job(settings, recipes, lambda name: unmeasured_filter(second_app.model, name, recipes[name]))
        return next(second_app.host.generate(job, REQUESTS[:1], WIDE))

    made = make(Settings(balance={"glasses": {}}))
    assert 0 < len(made.choices) < len(people(made.image))
    again = make(Settings(keep="; ".join(map(str, made.choices))))
    assert again.choices == made.choices
    assert change(again, made) < 0.05


def test_a_group_takes_at_most_two_passes_more_than_one_person(second_app, make, balanced):
    def passes(prompt):
        return meters.passes(lambda: make(EVEN_GENDER, [Request(prompt, 0)]), second_app.model.unet)

    assert passes("a team of engineers") <= passes("an engineer") + 2


def test_where_attention_cannot_be_blended_each_class_is_predicted(second_app, make, monkeypatch):
    layer = layers(second_app.model.unet)[0]
    monkeypatch.setitem(vars(layer), "forward", layer.forward)
    assert_as_recorded(make(EVEN_GENDER, REQUESTS[:1])[0])


def test_lock_scene_keeps_more_of_a_groups_scene(make, unfiltered, balanced):
    [locked] = make(replace(EVEN_GENDER, lock_scene=True), REQUESTS[:1])
    assert_as_recorded(locked)
    assert change(locked, unfiltered[0]) < change(balanced[0], unfiltered[0])


def test_a_group_that_cannot_be_told_apart_is_left_as_it_came(make, unfiltered, monkeypatch):
    monkeypatch.setattr("lib_debfilter.core.groups.find_faces", lambda _: [])
    [picture] = make(EVEN_GENDER, REQUESTS[:1])
    assert (picture.choices, picture.notices) == ((), (NO_MEMBERS,))
    assert change(picture, unfiltered[0]) < 0.05


def test_a_group_leaves_the_rest_of_its_batch_alone(make):
    requests = [Request("an empty room", 0), REQUESTS[0], Request("a pilot", 5)]
    quick = replace(WIDE, width=192, steps=10)
    together = make(EVEN_GENDER, requests, quick)
    for picture, alone in zip(together, make(EVEN_GENDER, requests, replace(quick, batch_size=1)), strict=True):
        assert picture.choices == alone.choices
        assert change(picture, alone) < 0.05
