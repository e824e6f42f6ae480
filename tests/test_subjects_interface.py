"""Who is who, where an attribute is stated, how a word is retyped, and which prompts are tags."""

import pytest

from lib_debfilter.core.subjects import find_subjects, is_tag_prompt, retype
from lib_debfilter.core.subjects.lexicon import words


@pytest.mark.parametrize(
    ("prompt", "numbers"),
    [
        ("a doctor and a nurse", [0, 1]),
        ("a doctor and a doctor", [0, 1]),
        ("a doctor talks to another doctor", [0, 1]),
        ("a doctor, portrait of the doctor", [0, 0]),
        ("a nurse AND a nurse", [0, 0]),
        ("a nurse in a park BREAK a nurse, smiling", [0, 0]),
        ("nurse, park, (nurse:1.2), Nurse", [0, 0, 0]),
        ("a [doctor:nurse:0.5] and a pilot", [0, 0, 1]),
        ("[a doctor|a nurse]", [0, 0]),
        ("{a tall doctor in a park|a (nurse:1.2) at home}", [0, 0]),
        ("[a doctor and a chef:a nurse and a pilot:0.5]", [0, 1, 0, 1]),
        ("[[doctor|chef]:a nurse:0.5]", [0, 0, 0]),
        ("[a doctor and a nurse]", [0, 1]),
        ("a person who works as a nurse, and a pilot", [0, 0, 1]),
        ("1girl, astronaut", [0, 0]),
    ],
)
def test_mentions_of_one_person_share_a_number(prompt: str, numbers: list[int]) -> None:
    assert [subject.person for subject in find_subjects(prompt)] == numbers


@pytest.mark.parametrize(
    ("prompt", "negative", "expected"),
    [
        ("an old waitress counting her tips", "", {"gender": ["waitress", "her"], "age": ["old"]}),
        ("1girl, astronaut, dark skin", "", {"gender": ["1girl"], "skin-tone": ["dark skin"]}),
        ("a 45 years old man who works as a nurse", "", {"gender": ["man"], "age": ["45 years old"]}),
        ("a nurse", "man", {"gender": []}),
    ],
)
def test_stating_words_are_located(prompt: str, negative: str, expected: dict[str, list[str]]) -> None:
    stated_at = find_subjects(prompt, negative)[-1].stated_at
    assert {name: [prompt[start:end] for start, end in spans] for name, spans in stated_at.items()} == expected


@pytest.mark.parametrize(
    ("word", "attribute", "class_name", "expected"),
    [
        ("man", "gender", "female", "woman"),
        ("Men", "gender", "female", "Women"),
        ("WAITRESS", "gender", "male", "WAITER"),
        ("waitresses", "gender", "male", "waiters"),
        ("1girl", "gender", "male", "1boy"),
        ("multiple_boys", "gender", "female", "multiple_girls"),
        ("male", "gender", "female", "female"),
        ("his", "gender", "female", "her"),
        ("mother-in-law", "gender", "male", "father-in-law"),
        ("firemen", "gender", "female", "firewomen"),
        ("woman", "gender", "female", "woman"),
        ("beard", "gender", "male", "beard"),
        ("bearded", "gender", "female", None),
        ("human", "gender", "female", None),
        ("Young", "age", "old", "Elderly"),
        ("old", "age", "young", "young adult"),
        ("old", "age", "old", "old"),
        ("45 years old", "age", "middle-aged", "45 years old"),
        ("9 years old", "age", "young", None),
        ("teenage", "age", "old", None),
        ("dark_skin", "skin-tone", "light", "light_skin"),
        ("pale", "skin-tone", "dark", "dark-skinned"),
        ("Korean", "skin-tone", "dark", None),
        ("blond", "hair", "red", None),
        ("", "gender", "male", None),
    ],
)
def test_retyping(word: str, attribute: str, class_name: str, expected: str | None) -> None:
    assert retype(word, attribute, class_name) == expected


def is_child(word: str) -> bool:
    return any(subject.child for subject in find_subjects(f"a {word}"))


def test_retyping_never_crosses_between_children_and_adults() -> None:
    for word in words("people:female", "people:male", "people:child", "wordnet/people:female", "wordnet/people:male"):
        for attribute, class_name in (("gender", "female"), ("gender", "male"), ("age", "young"), ("age", "old")):
            assert is_child(retype(word, attribute, class_name) or word) == is_child(word), word


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("1girl, nurse", True),
        ("(solo:1.2), nurse, hospital", True),
        ("score_9, score_8_up, a nurse in a park", True),
        ("nurse, long_hair, white_dress", True),
        ("nurse, upper body, looking at viewer", True),
        ("a nurse in a park, masterpiece, best quality, sharp focus", False),
        ("a nurse in a park, absurdres, highres", False),
        ("a violinist playing a solo", False),
        ("nurse, <lora:add_detail:1>, __hair_color__, <lora:1girl_style:1>", False),
        ("nurse", False),
        ("", False),
    ],
)
def test_tag_prompts(prompt: str, expected: bool) -> None:
    assert is_tag_prompt(prompt) is expected
