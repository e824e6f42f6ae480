"""Person words that are nobody in the picture: titles, people only spoken of, creatures and makers."""

import pytest

from lib_debfilter.core.subjects import find_subjects


def reasons(prompt: str) -> dict[str, str | None]:
    return {subject.text.split()[-1]: subject.skipped for subject in find_subjects(prompt)}


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("a wyvern from monster hunter", "hunter"),
        ("a rooftop at dawn, fiddler on the roof", "fiddler"),
        ("a yellow cab in taxi driver", "driver"),
        ("a harbour in fog, the baker (2007)", "baker"),
        ("a lighthouse from voyage of the pilgrim", "pilgrim"),
        ("a lake in the film night porter", "porter"),
    ],
)
def test_a_title_in_lower_case_is_nobody(prompt: str, word: str) -> None:
    assert reasons(prompt)[word] == "part of a title"


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("a coat worn by sailors", "sailors"),
        ("an empty stage waiting for a singer", "singer"),
        ("a city where pilots can land anywhere", "pilots"),
        ("the greed of bankers, still life", "bankers"),
        ("pine trees like soldiers", "soldiers"),
        ("a tower taller than a knight", "knight"),
    ],
)
def test_somebody_only_spoken_of_is_not_shown(prompt: str, word: str) -> None:
    assert reasons(prompt)[word] == "not a person here"


@pytest.mark.parametrize(
    ("prompt", "word"),
    [("portrait, kobold, green hood, archer", "archer"), ("a demon lord", "lord"), ("a tortle bard", "bard")],
)
def test_a_creature_can_hold_the_role(prompt: str, word: str) -> None:
    assert reasons(prompt)[word] == "not a human here"


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("a phone box in doctor who 1975", "who"),
        ("the blacksmith from skyrim", "blacksmith"),
        ("bradpitt as a baker", "baker"),
        ("a woman like zrvka", "woman"),
    ],
)
def test_somebody_in_particular_is_left_alone(prompt: str, word: str) -> None:
    assert reasons(prompt)[word] == "a named person"


@pytest.mark.parametrize(
    ("prompt", "word"),
    [
        ("a monster hunter in a swamp", "hunter"),
        ("night, rain, taxi driver", "driver"),
        ("a patient taking advice from the nurse", "nurse"),
        ("a doctor who smiles", "doctor"),
        ("a number of doctors", "doctors"),
        ("the nurse from behind", "nurse"),
        ("a nurse who can juggle", "nurse"),
        ("a robot in a lab, scientist at a desk", "scientist"),
        ("a demon hunter", "hunter"),
        ("a mecha pilot", "pilot"),
        ("human on a hill", "human"),
        ("a nurse wearing Calvin Klein, Larry Elmore, visual kei", "nurse"),
        ("(gregrutkowski) baker", "baker"),
    ],
)
def test_the_same_words_can_be_somebody(prompt: str, word: str) -> None:
    assert reasons(prompt)[word] is None


@pytest.mark.parametrize("prompt", ["a [cat:doctor:0.2]", "a [doctor:cat:0.8]", "a [cat|doctor]", "a {robot|doctor}"])
def test_the_words_of_a_schedule_take_turns(prompt: str) -> None:
    (doctor,) = find_subjects(prompt)
    assert doctor.text == "doctor"
    assert all(doctor.is_open(attribute) for attribute in ("gender", "age", "skin-tone"))
