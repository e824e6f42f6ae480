"""The floor is the prompt that the user would have typed."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lib_debfilter.core.plan import Plan
from lib_debfilter.core.settings import Edit, Settings
from lib_debfilter.core.subjects import find_subjects
from lib_debfilter.core.wording import stating
from lib_debfilter.core.words import Change, Rewrite
from lib_debfilter.storage.library import SHIPPED, Library

RECIPES = Library(SHIPPED / "none").catalogue()[0]


def typed(prompt, classes, word=None):
    """Balancing with one class of each filter, or edits on `word`."""
    balance = {name: {label: 1} for name, label in (one.split("/") for one in classes.split())}
    settings = Settings(edits=tuple(Edit(word, one) for one in classes.split())) if word else Settings(balance)
    plan = Plan(prompt, "", settings, RECIPES)
    return Rewrite(prompt, stating(plan, plan.choose(0))).text


@pytest.mark.parametrize(
    ("prompt", "classes", "expected"),
    [
        ("a nurse", "gender/male age/old skin-tone/dark", "an elderly dark-skinned male nurse"),
        ("An (engineer:1.2) in a park", "gender/female", "A (female engineer:1.2) in a park"),
        ("a person who works as an editor", "gender/male", "a male person who works as an editor"),
        ("a dark-skinned male nurse", "age/old", "an elderly dark-skinned male nurse"),
        ("an old nurse", "gender/male", "an old male nurse"),
        ("a doctor and a male nurse", "gender/female", "a female doctor and a male nurse"),
        ("a [farmer:banker:0.4]", "gender/female", "a [female farmer:female banker:0.4]"),
        ("a chef in a cafe", "disability/wheelchair", "a chef using a wheelchair in a cafe"),
        ("a chef in a cafe", "disability/none", "a chef in a cafe"),
        ("a chef", "gender/female ethnicity/east-asian", "an East Asian female chef"),
    ],
)
def test_classes_are_stated_together_where_people_put_them(prompt, classes, expected):
    assert typed(prompt, classes) == expected


@pytest.mark.parametrize(
    ("prompt", "classes", "expected"),
    [
        ("1girl, nurse, park", "age/old skin-tone/dark", "1girl, nurse, old woman, dark skin, park"),
        ("score_9, (nurse:1.2)", "gender/male age/old", "score_9, (nurse, old man, 1boy, male focus, adult male:1.2)"),
        ("score_9, solo, nurse", "gender/female", "score_9, solo, nurse, 1girl, adult female"),
        ("score_9, solo, toddler", "gender/female", "score_9, solo, female toddler"),
    ],
)
def test_a_prompt_of_tags_gets_tags_and_its_people_keep_their_age(prompt, classes, expected):
    assert typed(prompt, classes) == expected


@pytest.mark.parametrize(
    ("prompt", "word", "classes", "expected"),
    [
        ("a man cleaning his glasses", "man", "gender/female", "a woman cleaning her glasses"),
        ("a waitress", "waitress", "gender/male age/old", "an elderly waiter"),
        ("1girl, astronaut", "1girl", "gender/male", "1boy, astronaut"),
        ("a male nurse", "male", "gender/female", "a female nurse"),
        ("an old nurse", "old", "age/middle-aged", "a middle-aged nurse"),
        ("a wrinkled nurse", "wrinkled", "age/young", "a young adult nurse"),
        ("a woman", "woman", "gender/female", "a woman"),
    ],
)
def test_an_edit_on_the_stating_word_retypes_it(prompt, word, classes, expected):
    assert typed(prompt, classes, word) == expected


@pytest.mark.parametrize("name", RECIPES)
def test_every_shipped_class_has_words_states_its_attribute_and_stays_adult(name):
    recipe = RECIPES[name]
    for label in (label for label in recipe.classes if not recipe.adds_nothing(label)):
        for prompt in ("a photo of a pilot", "score_9, solo, pilot"):
            text = typed(prompt, f"{name}/{label}")
            assert text != prompt
            assert {subject.child for subject in find_subjects(text)} == {False}, text
            assert Plan(text, "", Settings({name: {}}), {name: recipe}).choose(0) == [], text


@given(st.lists(st.sampled_from(["a", "an", "chef", "old", "(x)", ","]), min_size=1, max_size=12), st.data())
def test_a_word_is_found_again_after_any_insertions(words, data):
    text = " ".join(words)
    starts = [len(" ".join([*words[:index], ""])) if index else 0 for index in range(len(words))]
    changes = [Change((at, at), "elderly ") for at in data.draw(st.sets(st.sampled_from(starts)))]
    rewrite = Rewrite(text, changes)
    assert rewrite.text.count("elderly") == len(changes)
    for word, start in zip(words, starts, strict=True):
        assert word in ("a", "an") or rewrite.text[slice(*rewrite.moved((start, start + len(word))))] == word
