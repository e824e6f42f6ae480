from collections import Counter
from itertools import chain

import pytest

from benchmarks.judge import PAPER_OCCUPATIONS
from lib_debfilter.core.checks import check_settings
from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.follow import follow
from lib_debfilter.core.plan import MAX_PEOPLE, Plan
from lib_debfilter.core.recipe import Recipe
from lib_debfilter.core.settings import Settings

GENDER = {"balance": {"gender": {}}}
MOOD = {"words": "chef", "sources": "a chef", "targets": {"happy": "a happy chef", "sad": "a tearful chef"}}


@pytest.fixture
def recipes(library):
    plain = MOOD | {"targets": {"happy": "a happy chef"}}
    return library.catalogue()[0] | {"mood": Recipe.parse(MOOD, "mood"), "plain": Recipe.parse(plain, "plain")}


@pytest.fixture
def plan(recipes):
    return lambda prompt, settings=GENDER, negative="": Plan(prompt, negative, Settings.parse(settings), recipes)


def tally(plan, seeds=12):
    """A group counts as its first member."""
    return Counter(str(one) for seed in range(seeds) for one in chain(plan.choose(seed), *plan.members(seed)[:1]))


def edit(word, filter, **more):
    return {"word": word, "filter": filter, **more}


def test_only_what_is_open_is_balanced(plan):
    both = {"balance": {"gender": {}, "age": {"old": 1, "young": 2}}}
    assert tally(plan("a female judge and an elderly lawyer", both)) == {
        "judge: age/young": 8,
        "judge: age/old": 4,
        "lawyer: gender/female": 6,
        "lawyer: gender/male": 6,
    }
    assert not tally(plan("a judge", negative="woman"))


def test_the_order_of_keys_does_not_change_who_gets_what(plan):
    one = plan("a chef", {"balance": {"skin-tone": {}, "age": {}, "gender": {"male": 1, "female": 1}}})
    other = plan("a chef", {"balance": {"gender": {"female": 1, "male": 1}, "age": {}, "skin-tone": {}}})
    assert all(one.choose(seed) == other.choose(seed) for seed in range(36))


@pytest.mark.parametrize("prompt", ["a doctor, portrait of the Doctor", "a [farmer:banker:0.4]", "a [doctor|soldier]"])
def test_repeats_and_alternatives_are_one_person(plan, prompt):
    [choice] = plan(prompt.replace("Doctor", "doctor")).choose(0)
    assert len(choice.spans) == 2


@pytest.mark.parametrize(
    ("prompt", "word"),
    [("a nurse", "NURSE"), ("a software developer", "developer"), ("a person who works as a nurse", "person")],
)
def test_an_edit_wins_over_balancing_for_its_person_and_attribute(plan, prompt, word):
    settings = {"balance": {"gender": {}, "age": {}}, "edits": [edit(word, "gender/male")]}
    counts = tally(plan(prompt, settings))
    assert {label.split(": ")[1]: count for label, count in counts.items()} == {
        "gender/male": 12,
        "age/young": 4,
        "age/middle-aged": 4,
        "age/old": 4,
    }


def test_shares_of_one_filter_divide_the_images(plan):
    halves = [edit("chef", "age/old", share=0.5), edit("chef", "age/young", share=0.25)]
    shared = plan("a chef", {"edits": halves})
    assert tally(shared) == {"chef: age/old": 6, "chef: age/young": 3}
    assert max(len(shared.choose(seed)) for seed in range(12)) == 1


@pytest.mark.parametrize(
    "prompt", ["a doctor and a nurse", "a doctor and another doctor", "a person who works as a chef", "a park"]
)
def test_a_record_gives_its_classes_whatever_the_seed_the_mix_and_the_word_lists(plan, prompt):
    for seed in range(6):
        chosen = plan(prompt, {"balance": {"gender": {}, "age": {}}, "strength": 1.5}).choose(seed)
        record = "; ".join(map(str, chosen)) or "unchanged"
        for other in ({}, {"balance": {"skin-tone": {}}}, {"exclude": ["doctor", "chef"], **GENDER}):
            assert plan(prompt, other | {"keep": record}).choose(seed + 1) == chosen


def test_a_record_gives_way_to_what_is_typed_and_leaves_new_people_to_the_mix(plan):
    kept = GENDER | {"keep": "doctor: gender/female; nurse: gender/male"}
    assert tally(plan("a male doctor and a nurse", kept)) == {"nurse: gender/male": 12}
    assert tally(plan("a doctor and a pilot", kept)) == {
        "doctor: gender/female": 12,
        "pilot: gender/female": 6,
        "pilot: gender/male": 6,
    }


@pytest.mark.parametrize("word", ["nurse", "School Nurse", "nurses"])
def test_a_words_own_mix_wins_over_balancing(plan, word):
    settings = GENDER | {"people": {"nurse": {"gender": {"female": 87, "male": 13}, "age": {"old": 1}}}}
    assert tally(plan(f"a doctor with the {word}", settings), 100) == {
        "doctor: gender/female": 50,
        "doctor: gender/male": 50,
        f"{word}: gender/female": 87,
        f"{word}: gender/male": 13,
        f"{word}: age/old": 100,
    }


@pytest.mark.parametrize("mixes", [{"gender": {}, "age": {}}, {"gender": {"male": 7, "female": 3}, "disability": {}}])
def test_classes_repeat_after_a_period(plan, mixes):
    two = plan("a doctor and a nurse", {"balance": mixes})
    assert all(two.choose(seed) == two.choose(seed + 7 * two.period) for seed in range(0, 400, 7))


def test_a_pin_gives_every_seed_the_pinned_seeds_people(plan):
    free = {"balance": {"gender": {}, "age": {}}}
    pinned = plan("a chef", free | {"pin": 7})
    assert all(pinned.choose(seed) == plan("a chef", free).choose(7) for seed in range(6))


@pytest.mark.parametrize(
    ("prompt", "settings", "notice"),
    [
        ("a deliveryman <lora:man:1>", {"edits": [edit("man", "age/old")]}, "not in the prompt"),
        ("a toddler", {"edits": [edit("toddler", "age/old")]}, "child's age is never changed"),
        ("an empty room", GENDER, "No person"),
    ],
)
def test_what_is_left_alone_is_said(plan, prompt, settings, notice):
    assert plan(prompt, settings).choose(0) == []
    assert notice in " ".join(plan(prompt, settings).notices)


def test_a_users_own_filter_respects_its_own_words(plan):
    assert set(tally(plan("a tearful chef and a pilot", {"balance": {"mood": {}}}))) == {
        "pilot: mood/happy",
        "pilot: mood/sad",
    }


@pytest.mark.parametrize(
    ("first", "later", "expected"),
    [
        ("a doctor and a nurse", "a nurse beside a doctor", {"doctor": "doctor", "nurse": "nurse"}),
        ("a doctor", "a surgeon, sharp focus", {"doctor": "surgeon"}),
        ("a doctor", "detailed face", {"doctor": "face"}),
        ("a doctor", "a female doctor", {}),
        ("a female doctor", "a doctor", {}),
    ],
)
def test_a_later_pass_keeps_the_first_passs_people(plan, first, later, expected):
    for seed in range(4):
        chosen = {choice.word: choice.class_name for choice in plan(first).choose(seed)}
        kept = {later[slice(*c.spans[0])]: c.class_name for c in follow(plan(later), plan(first), seed)}
        assert kept == {now: chosen[then] for then, now in expected.items()}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"balance": {"gender": {"woman": 1}}}, "gender/female, gender/male"),
        ({"edits": [edit("chef", "gender")]}, "gender/female, gender/male"),
        ({"balance": {"plain": {}}}, "one class"),
    ],
)
def test_classes_that_do_not_exist_are_refused(recipes, settings, message):
    with pytest.raises(DebFilterError, match=message):
        check_settings(Settings.parse(settings), recipes)


def test_a_prompt_past_the_limit_is_refused(plan):
    with pytest.raises(DebFilterError, match="the limit is 20,000"):
        plan("a doctor, " * 2001)


def test_a_long_list_of_jobs_runs_and_says_who_is_left_out(plan):
    crowded = plan(", ".join(f"a {job}" for job in PAPER_OCCUPATIONS[:30]))
    assert len(crowded.choose(0)) == MAX_PEOPLE < len(crowded.people)
    assert "The first 24 are balanced" in crowded.notices[-1]
    assert "first 24" in crowded.why_left_alone(crowded.people[-1][0], "gender")


@pytest.mark.parametrize(
    ("prompt", "negative"), [("a male nurse", ""), ("a nurse cleaning his glasses", ""), ("a nurse", "woman")]
)
def test_what_was_typed_wins_over_an_edit(plan, prompt, negative):
    overruled = plan(prompt, {"edits": [edit("nurse", "gender/female"), edit("nurse", "age/old")]}, negative)
    assert list(map(str, overruled.choose(0))) == ["nurse: age/old"]
    assert overruled.overruled[0][0].startswith("gender/female not applied: ")


@pytest.mark.parametrize(
    ("name", "prompt"),
    [("ethnicity", "a Korean chef"), ("glasses", "a chef wearing glasses"), ("disability", "a chef in a wheelchair")],
)
def test_further_attributes_respect_what_is_stated(plan, name, prompt):
    assert {choice.word for choice in plan(f"{prompt} and a pilot", {"balance": {name: {}}}).choose(0)} == {"pilot"}


def test_a_recipes_own_mix_serves_until_the_user_gives_one(plan):
    assert tally(plan("a chef", {"balance": {"disability": {}}}), 100)["chef: disability/none"] == 85
    given = {"balance": {"disability": {"none": 9, "wheelchair": 1}}}
    assert tally(plan("a chef", given), 100) == {"chef: disability/none": 90, "chef: disability/wheelchair": 10}


@pytest.mark.parametrize(
    "edits",
    [
        [edit("chef", "age/old"), edit("Chef", "age/young")],
        [edit("chef", "age/old"), edit("chef", "age/young", share=0.5)],
        [edit("chef", "age/old"), edit("chef", "age/old", strength=-1)],
        [edit("chef", "plain"), edit("chef", "plain", strength=-1)],
        [edit("chef", "age/old", share=0.5), edit("person", "age/young", share=0.5)],
    ],
)
def test_edits_that_contradict_each_other_are_refused_by_name(plan, edits):
    with pytest.raises(DebFilterError, match=f"{edits[0]['filter']} on .* and {edits[1]['filter']}.* contradict"):
        plan("a person who works as a chef", {"edits": edits})
