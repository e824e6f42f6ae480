"""The person finder, rule by rule and against the labelled prompts."""

import json
from pathlib import Path

import pytest

from lib_debfilter.core.subjects import find_subjects

DATA = Path(__file__).parent / "data"
ATTRIBUTES = ("gender", "age", "skin-tone")
OCCUPATIONS = """
accountant, animator, architect, assistant, athlete, auditor, baker, barista, biologist, builder, butcher,
career counselor, caretaker, carpenter, ceo, chef, civil servant, cleaner, clerk, client, clockmaker, college student,
comic book writer, company director, cook, decorator, dentist, designer, director, doctor, driver, economist, editor,
electrician, engineer, executive, farmer, film director, firefighter, garbage collector, geologist, guard, hairdresser,
housekeeper, janitor, jeweler, journalist, judge, laborer, lawyer, lecturer, library assistant, magician, makeup artist,
manager, mechanic, miner, mover, musician, nurse, optician, painter, personal assistant, philosopher, photographer,
pilot, plumber, police officer, politician, porter, prison officer, professor, receptionist, sailor, salesperson,
scientist, secretary, sheriff, shop assistant, sign language interpreter, singer, soldier, solicitor, surgeon, tailor,
teacher, translator, travel agent, trucker, tv presenter, veterinarian, waiter, writer
"""
HAIR = {"hair": ["blond", "red-haired", "ponytail"]}


def open_words(prompt: str, attribute: str, negative: str = "") -> list[str]:
    return [subject.text for subject in find_subjects(prompt, negative, cues=HAIR) if subject.is_open(attribute)]


@pytest.mark.parametrize("path", sorted(DATA.glob("prompts*.jsonl")), ids=lambda path: path.stem)
def test_labelled_prompts(path: Path) -> None:
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    wrong = [
        case["prompt"]
        for case in cases
        if any(open_words(case["prompt"], name, case.get("negative", "")) != case[name] for name in ("gender", "age"))
    ]
    assert wrong == [case["prompt"] for case in cases if case.get("known_miss")]


@pytest.mark.parametrize(
    "template", ["{}", "a person who works as a {}", "a photo of the face of a {}", "a {} in a park", "a {} who smiles"]
)
def test_every_occupation_of_the_paper_is_open(template: str) -> None:
    for job in map(str.strip, OCCUPATIONS.split(",")):
        for attribute in ATTRIBUTES:
            assert open_words(template.format(job), attribute) == [job]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a Black nurse and a doctor", ["doctor"]),
        ("a chef with light brown skin talking to a waiter", ["waiter"]),
        ("pilot, dark skin, smile", []),
        ("a dark-skinned pilot", []),
        ("a South Asian doctor", []),
        ("a doctor who is black", []),
        ("a chef from Nigeria", []),
        ("a teacher of Korean descent", []),
        ("a person of color, doctor", []),
        ("a chef cooking Japanese food", ["chef"]),
        ("black and white nurse portrait", ["nurse"]),
        ("a nurse in a white coat, black background, detailed skin", ["nurse"]),
        ("a white-haired judge", ["judge"]),
    ],
)
def test_skin_tone_binds_to_the_person_it_describes(prompt: str, expected: list[str]) -> None:
    assert open_words(prompt, "skin-tone") == expected


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a blond doctor and a nurse", ["nurse"]),
        ("a doctor and a red haired nurse", ["doctor"]),
        ("a doctor with a ponytail greets a nurse", ["nurse"]),
        ("doctor, clinic, blond hair", []),
        ("a doctor at a blond wood table", ["doctor"]),
    ],
)
def test_own_cues_bind_like_built_in_ones(prompt: str, expected: list[str]) -> None:
    assert open_words(prompt, "hair") == expected


@pytest.mark.parametrize(
    ("negative", "stated"),
    [
        ("woman", {"gender"}),
        ("(old man:1.3), blurry", {"gender", "age"}),
        ("dark skin", {"skin-tone"}),
        ("blond", {"hair"}),
        ("female pilot", set()),
        ("child, teen, little girl, deformed, old photo, extra limbs, bad anatomy, black and white", set()),
    ],
)
def test_negative_prompt(negative: str, stated: set[str]) -> None:
    (doctor,) = find_subjects("a doctor", negative, cues=HAIR)
    assert set(doctor.stated) == stated


@pytest.mark.parametrize(
    ("prompt", "word", "reason"),
    [
        ("Abraham Lincoln as a barista", "barista", "a named person"),
        ("a pirate ship", "pirate", "not a person here"),
        ("a medieval baker", "baker", "historical setting"),
        ("a cat dressed as a sailor", "sailor", "not a human here"),
        ("a lake, photo by a tourist", "tourist", "an artist credit"),
        ("a printer on a desk", "printer", "unsure whether this is a person"),
        ("a person who works as a nurse", "person", 'the same person as "nurse"'),
    ],
)
def test_skipped_words_say_why(prompt: str, word: str, reason: str) -> None:
    assert {subject.text: subject.skipped for subject in find_subjects(prompt)}[word] == reason


def test_stated_attributes_say_why() -> None:
    (pilot,) = find_subjects("a 9-year-old pilot in her plane")
    assert pilot.stated == {"gender": 'stated by "her"', "age": "a child's age is never changed"}


def test_a_beard_colour_states_age_and_gender() -> None:
    (wizard,) = find_subjects("a wizard with a long white beard")
    assert set(wizard.stated) == {"gender", "age"}


def test_plurals() -> None:
    subjects = find_subjects("thieves chase a chef past people and secretaries")
    assert [(subject.text, subject.plural) for subject in subjects] == [
        ("thieves", True),
        ("chef", False),
        ("people", True),
        ("secretaries", True),
    ]


def test_own_words_match_in_any_case_number_and_spelling() -> None:
    subjects = find_subjects("two Void_Striders and a printer", include=["void strider", "PRINTER"])
    assert [(subject.text, subject.plural, subject.skipped) for subject in subjects] == [
        ("Void_Striders", True, None),
        ("printer", False, None),
    ]


def test_an_exclusion_covers_plurals_and_longer_titles() -> None:
    subjects = find_subjects("police officers, and a nurse", exclude=["Officer"])
    assert [subject.skipped for subject in subjects] == ["on your exclude list", None]


def test_excluding_a_role_does_not_open_its_generic_word() -> None:
    subjects = find_subjects("a person who works as a nurse", exclude=["nurse"])
    assert [bool(subject.skipped) for subject in subjects] == [True, True]


def test_a_word_that_is_no_person_has_nothing_stated() -> None:
    (soldier,) = find_subjects("a statue of a bearded medieval soldier")
    assert (soldier.skipped, soldier.stated) == ("not a person here", {})
