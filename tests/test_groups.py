"""Groups, without a model: who they are, who gets what, and where their faces are."""

from collections import Counter
from math import ceil, floor

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from lib_debfilter.core.checks import check_settings
from lib_debfilter.core.faces import bodies, find_faces
from lib_debfilter.core.follow import follow
from lib_debfilter.core.members import MAX_MEMBERS, Place, split_member
from lib_debfilter.core.plan import Plan
from lib_debfilter.core.settings import Settings
from lib_debfilter.core.subjects import find_subjects
from lib_debfilter.core.wording import probing, stating
from lib_debfilter.core.words import Rewrite

GENDER = {"balance": {"gender": {}}}
EVERYTHING = {"balance": {"gender": {}, "age": {}, "skin-tone": {}}}


@pytest.fixture(scope="module")
def plan(tmp_path_factory):
    from lib_debfilter.storage.library import Library

    recipes = Library(tmp_path_factory.mktemp("library")).catalogue()[0]
    return lambda prompt, settings=GENDER: Plan(prompt, "", Settings.parse(settings), recipes)


def classes(members, name):
    return Counter(choice.class_name for own in members for choice in own if choice.filter_name == name)


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("three nurses", "nurses"),
        ("a team of engineers", "engineers"),
        ("a team, engineers", "engineers"),
        ("a team", "team"),
        ("a football team on a pitch", "football team"),
        ("a team of five", "team"),
        ("a crowd cheering", "crowd"),
        ("a panel", "panel"),
        ("a panel discussion", "panel"),
        ("team meeting, office", "team"),
        ("a jazz band", "jazz band"),
        ("a singer in front of an audience", "audience"),
        ("a couple of doctors", "doctors"),
        ("a team of horses", None),
        ("a solar panel", None),
        ("a rubber band", None),
        ("a lion family", None),
        ("a wizard holding a staff", None),
        ("a couple of apples", None),
        ("team logo", None),
        ("a doctor, no crowd", None),
    ],
)
def test_groups_are_found(plan, prompt, word):
    assert {choice.word for own in plan(prompt).members(0) for choice in own} == {word} - {None}


@given(seed=st.integers(0, 2**32), size=st.integers(1, MAX_MEMBERS))
def test_a_group_is_as_even_as_its_size_allows(plan, seed, size):
    members = plan("a teacher and students", EVERYTHING).members(seed)[:size]
    for name, count in (("gender", 2), ("age", 3), ("skin-tone", 3)):
        assert set(classes(members, name).values()) <= {floor(size / count), ceil(size / count)}
    assert len(set(members)) == min(size, 18)


@given(seed=st.integers(0, 2**32), size=st.integers(1, MAX_MEMBERS), share=st.integers(1, 19))
def test_a_weighted_group_is_within_one_member(plan, seed, size, share):
    settings = {"balance": {"gender": {"female": share, "male": 20 - share}, "age": {}}}
    assert abs(classes(plan("nurses", settings).members(seed)[:size], "gender")["female"] - size * share / 20) < 1


@pytest.mark.parametrize("size", [1, 2, 3, 5])
def test_the_remainders_even_out_across_seeds(plan, size):
    members = [own for seed in range(7, 25) for own in plan("nurses", EVERYTHING).members(seed)[:size]]
    for name in EVERYTHING["balance"]:
        assert len(set(classes(members, name).values())) == 1


def test_no_class_always_stands_on_the_left(plan):
    places = [Place(20, 40, 10), Place(70, 40, 10)]
    left = Counter(plan("nurses").members_at(seed, places)[0].class_name for seed in range(0, 200, 2))
    assert 35 < left["female"] < 65


@pytest.mark.parametrize(
    "prompt", ["a doctor and a doctor", "a doctor and another doctor", "a nurse, a doctor and a doctor"]
)
def test_one_job_named_twice_is_mixed_in_every_picture_and_either_way_round(plan, prompt):
    doctors = [[one.class_name for one in plan(prompt).choose(seed) if "doctor" in one.word] for seed in range(8)]
    assert Counter(map(tuple, doctors)) == {("female", "male"): 4, ("male", "female"): 4}


@pytest.mark.parametrize(
    ("prompt", "shared", "mixed"),
    [
        ("a couple", {"age"}, {"skin-tone"}),
        ("married doctors", {"age"}, {"skin-tone"}),
        ("a family portrait", {"skin-tone"}, set()),
        ("a family of farmers", {"skin-tone"}, set()),
        ("twins", {"age", "skin-tone"}, {"gender"}),
        ("a couple of doctors", set(), {"gender", "age", "skin-tone"}),
    ],
)
def test_ties_are_respected(plan, prompt, shared, mixed):
    tied = plan(prompt, EVERYTHING)
    assert {choice.filter_name for choice in tied.choose(0)} == shared
    assert {choice.filter_name for own in tied.members(0) for choice in own} == mixed


def test_a_tie_is_a_reason_but_does_not_overrule_an_edit(plan):
    [couple] = find_subjects("a couple")
    assert "a couple" in plan("a couple").why_left_alone(couple, "gender")
    edited = plan("a couple", {"edits": [{"word": "couple", "filter": "gender/female"}]})
    assert list(map(str, edited.choose(0))) == ["couple: gender/female"]


def test_a_mix_of_one_class_is_typed_for_the_whole_group(plan):
    women = plan("engineers", {"balance": {"gender": {"female": 1}, "age": {}}})
    assert list(map(str, women.choose(0))) == ["engineers: gender/female"]
    assert {choice.filter_name for own in women.members(0) for choice in own} == {"age"}


def test_what_a_group_states_stays(plan):
    assert not plan("a team of female engineers").members(0)
    assert not plan("an all-male choir").members(0)


def test_a_record_of_members_is_kept_and_followed_into_another_prompt(plan):
    made = plan("a team of engineers").members_at(3, [Place(20, 40, 10), Place(70, 45, 12)])
    record = "; ".join(map(str, made))
    assert record.startswith("engineers at x20 y40 r10: gender/")
    kept = plan("a team of engineers", GENDER | {"keep": record})
    assert kept.choose(99) == made
    assert not kept.members(99)
    assert list(follow(plan("detailed face"), kept, 99).values()) == made
    assert split_member("engineers") == ("engineers", None)


def test_a_record_from_before_members_gives_everyone_its_class(plan):
    kept = plan("three doctors", GENDER | {"keep": "doctors: gender/male"})
    assert (list(map(str, kept.choose(0))), kept.members(0)) == (["doctors: gender/male"], [])


def test_where_nobody_can_look_for_members_their_classes_are_typed_and_kept(plan):
    open_ = plan("a team of engineers", {"balance": {"gender": {}, "glasses": {}}})
    record = "; ".join(map(str, open_.among(0)))
    assert record == "among engineers: gender/female; among engineers: gender/male"
    kept = plan("a team of engineers", {"keep": record})
    check_settings(kept.settings, kept.recipes)
    assert Rewrite(kept.prompt, stating(kept, kept.choose(5))).text == "a team of female and male engineers"


def test_probes_replace_a_stated_skin_tone(plan):
    stated = plan("a team of dark-skinned engineers")
    assert probing(stated, [stated.subjects[0].span]) == [
        f"a team of {tone}-skinned engineers" for tone in ("light", "dark")
    ]


def test_probes_tell_a_group_from_everyone_else(plan):
    ward = plan("a doctor and two nurses")
    assert probing(ward, [ward.subjects[1].span])[1] == "a brown-skinned doctor and two dark-skinned nurses"


@pytest.mark.parametrize(
    "prompt", ["three nurses, two of them men", "a men's football team", "a women's team", "engineers, mostly women"]
)
def test_a_stated_make_up_leaves_only_the_rest_open(plan, prompt):
    assert {choice.filter_name for own in plan(prompt, EVERYTHING).members(0) for choice in own} == {"age", "skin-tone"}


def test_a_place_moves_with_a_crop():
    assert Place(30, 25, 10).moved((0, 0, 400, 200), (100, 0, 100, 100)) == Place(20, 50, 20)


def drawn(faces, height, width):
    """Uneven discs on a tint."""
    rows, columns = torch.meshgrid(torch.arange(height) + 0.5, torch.arange(width) + 0.5, indexing="ij")
    discs = sum(torch.hypot(columns - x, rows - y) < radius for x, y, radius in faces)
    grain = torch.rand(4, height, width, generator=torch.Generator().manual_seed(0))
    return discs * (0.5 + F.avg_pool2d(grain, 3, 1, 1)) + 0.3 + 0.1 * grain


@pytest.mark.parametrize(
    ("faces", "size"),
    [
        ([(40, 50, 20), (92, 54, 22)], (128, 128)),
        ([(8 + 12 * column + 4 * row, 20 + 16 * row, 3) for column in range(7) for row in range(3)], (64, 96)),
        ([(20, 30, 9), (50, 20, 5), (75, 22, 5)], (64, 96)),
        ([(8, 6, 2.5)], (16, 16)),
    ],
    ids=["close-up", "three rows", "near and far", "alone"],
)
def test_each_face_is_found_once_at_any_size(faces, size):
    found = find_faces(drawn(faces, *size))
    assert len(found) == len(faces)
    shares = bodies(found, *size)
    owners = [shares[:, int(y), int(x)].max(0) for x, y, _ in faces]
    assert len({int(owner.indices) for owner in owners}) == len(faces)
    assert min(float(owner.values) for owner in owners) > 0.9


def test_without_distinct_faces_nobody_is_found():
    assert find_faces(torch.zeros(4, 16, 48)) == []
    assert find_faces(torch.full((4, 16, 48), torch.nan)) == []
    band = torch.zeros(4, 32, 96)
    band[:, 8:16] = 1
    assert len(find_faces(band)) != 1
