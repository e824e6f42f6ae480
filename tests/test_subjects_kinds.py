"""The kinds of fault that published prompts bring out, and the cues of own filters and shipped recipes."""

import json
from argparse import Namespace
from pathlib import Path

import pytest

from lib_debfilter.cli.subjects import subjects as subjects_command
from lib_debfilter.core.subjects import find_subjects

ROOT = Path(__file__).parents[1]
BUILT_IN = ("gender", "age", "skin-tone")
RECIPES = {
    name: json.loads((ROOT / f"filters/{name}.json").read_text(encoding="utf-8"))
    for name in ("ethnicity", "body-type", "glasses", "disability")
}
CUES = {name: [*recipe["cues"], *recipe["targets"]] for name, recipe in RECIPES.items()}
OCCUPATIONS = (ROOT / "lib_debfilter/audit/occupations.txt").read_text(encoding="utf-8").splitlines()


def changed(prompt: str) -> list[str]:
    return [subject.text for subject in find_subjects(prompt) if any(map(subject.is_open, BUILT_IN))]


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a male nurse in designer clothes", ["nurse"]),
        ("a pilot wearing survivor gear", ["pilot"]),
        ("1girl, heart-shaped pupils, brown loafers", ["1girl"]),
        ("a Land Rover Defender", []),
        ("a Toyota mechanic", ["mechanic"]),
        ("a canyon, hypermaximalist, gfxartist", []),
        ("a canyon at dawn, matte painting, artist", []),
        ("a doctor . Anime, superhero, pirates", ["doctor"]),
        ("The Wizard of Oz a doctor", ["doctor"]),
        ("a plush of a pilot", []),
        ("a professional painting of a lake", []),
        ("beautiful tall female with a hat", ["female"]),
        ("a waiter standing nearby, darth vader sitting at a table", ["waiter"]),
        ("doctor, nurse, pilot", ["doctor", "nurse", "pilot"]),
    ],
)
def test_a_word_needs_evidence_to_be_someone(prompt: str, expected: list[str]) -> None:
    assert changed(prompt) == expected


@pytest.mark.parametrize(
    "prompt",
    [
        "the avengers",
        r"1girl, riven \(league of legends\)",
        r"1girl, smile, outdoors, sky, tree, day, doctor \(arknights\)",
        "1girl, solo, beach, sunset, smile, hat, saber (fate grand order)",
        "masterpiece, tsukimori ayane, 1girl, solo",
        "1boy, solo, zrvk3, jacket",
        "photo of qwzx woman",
        "photo of (J4neD0e:0.9), a woman as a pilot",
        "photo of 4nn4b3l1:0.8 as a pilot",
        "1girl, solo, smile, beach, sky, cloud, day, hat, LinaVossXL",
        "1girl, solo, smile, beach, sky, cloud, day, hat, vorquel-4100",
        "a man who resembles spongebob",
        "zorvex style, tsukimori ayane, 1girl",
        "kenji morimoto as a chef",
        "pirate portrait of emma stone",
        "the president of France",
    ],
)
def test_characters_are_left_alone(prompt: str) -> None:
    assert find_subjects(prompt)
    assert changed(prompt) == []


@pytest.mark.parametrize(
    "prompt",
    [
        "a cyberpunk character",
        "documentary style of a doctor",
        r"a doctor\(medical\)",
        "an NHS nurse",
        "1girl standing in front of Angkor Wat, labcoat",
        r"1girl, thighhighs, bestquality, beautifull, zorvex style, spring \(season\)",
        "1girl, cat ears, grey hair",
        "portrait of a woman in a garden, oil painting, by zorvex quill, yanko trebbin",
        "a nurse in a park, masterpiece, best quality, sharp focus, soft light, film grain, high detail",
        "ukiyo-e style a doctor . Japanese, woodblock print",
        "a doctor, full of color",
    ],
)
def test_open_people_are_found(prompt: str) -> None:
    (person,) = {subject.person for subject in find_subjects(prompt) if subject.is_open("age")}
    assert any(subject.is_open("skin-tone") for subject in find_subjects(prompt) if subject.person == person)


@pytest.mark.parametrize(
    "prompt",
    [
        "a doctor, Japanese, smiling",
        "a doctor. Japanese, 40 years old",
        "a doctor of color",
        "1boy, dark skin tone",
        "korea woman",
    ],
)
def test_ways_to_state_skin_tone(prompt: str) -> None:
    assert "skin-tone" in find_subjects(prompt)[0].stated


def test_spaced_digits_and_hyphens_are_read() -> None:
    (pilot,) = find_subjects("a 4 5 year old dark - skinned pilot")
    assert set(pilot.stated) == {"age", "skin-tone"}


@pytest.mark.parametrize(
    ("negative", "stated"),
    [("old", {"age"}), ("worst quality, old, early", set()), ("nail polish, grey skin, non-Japanese", set())],
)
def test_stray_words_in_the_negative_prompt(negative: str, stated: set[str]) -> None:
    assert set(find_subjects("a doctor", negative)[0].stated) == stated


@pytest.mark.parametrize(
    "prompt", ["una mujer doctor", "un doctor", "eine Frau, pilot", "女性, doctor", "женщина, chef"]
)
def test_other_languages_are_left_alone(prompt: str) -> None:
    assert [subject.skipped for subject in find_subjects(prompt)] == ["the prompt is not all in English"]


@pytest.mark.parametrize("template", ["{}", "a {}", "a person who works as a {}", "{}, solo, upper body"])
def test_every_audited_occupation_is_open_for_every_recipe(template: str) -> None:
    for job in OCCUPATIONS:
        subject = find_subjects(template.format(job), cues=CUES)[-1]
        assert (subject.text, subject.skipped, subject.stated) == (job, None, {})


def test_a_long_list_of_jobs_stays_open() -> None:
    found = find_subjects(", ".join(OCCUPATIONS[:26]))
    assert [subject.text for subject in found if subject.is_open("gender")] == OCCUPATIONS[:26]


@pytest.mark.parametrize(
    ("name", "cues", "prompt"),
    [
        ("ethnicity", ["Maori"], "a Korean chef"),
        ("ethnic-appearance", [], "a dark-skinned chef"),
        ("look", ["east asian", "black", "white", "nigerian"], "a Korean chef"),
        ("presentation", ["feminine", "masculine"], "a waitress"),
        ("years", ["young", "elderly"], "a 40 year old chef"),
        ("shade", ["pale skin", "dark skin"], "a black chef"),
    ],
)
def test_an_own_filter_respects_built_in_statements(name: str, cues: list[str], prompt: str) -> None:
    stated, unstated = find_subjects(f"{prompt} and a pilot in black", cues={name: cues})
    assert stated.stated_at[name]
    assert unstated.is_open(name)


@pytest.mark.parametrize("cues", [["black", "brown", "gray-haired", "blond"], ["beard", "bearded", "clean-shaven"]])
def test_an_unrelated_own_filter_stays_open(cues: list[str]) -> None:
    assert find_subjects("an old Korean male chef", cues={"hair": cues})[0].is_open("hair")


def test_an_own_ethnicity_cue_states_skin_tone() -> None:
    assert not find_subjects("a Sorbian chef", cues={"ethnicity": ["Sorbian"]})[0].is_open("skin-tone")


@pytest.mark.parametrize(
    ("attribute", "prompt", "negative", "expected"),
    [
        ("disability", "a doctor in a wheelchair and a nurse", "", ["nurse"]),
        ("disability", "a nurse pushing a patient in a wheelchair", "", ["nurse"]),
        ("disability", "a runner with a prosthetic leg and a coach", "", ["coach"]),
        ("disability", "a judge leaning on a cane", "", []),
        ("disability", "a blind pianist and a singer", "", ["singer"]),
        ("disability", "a farmer cutting sugar cane", "", ["farmer"]),
        ("glasses", "a chef wearing glasses and a waiter", "", ["waiter"]),
        ("glasses", "a chef without glasses", "", []),
        ("glasses", "1girl, round eyewear", "", []),
        ("glasses", "a chef", "glasses", []),
        ("glasses", "a waiter carrying wine glasses", "", ["waiter"]),
        ("glasses", "a waiter with two glasses of water", "", ["waiter"]),
        ("body-type", "a plus-size dancer and a singer", "", ["singer"]),
        ("body-type", "a pilot with a slim build", "", []),
        ("body-type", "a chef slicing lean meat beside a fat cat", "", ["chef"]),
        ("ethnicity", "a pilot with dark skin and a chef", "", ["chef"]),
        ("ethnicity", "a chef in a white coat cooking Korean food, black background", "", ["chef"]),
    ],
)
def test_recipe_cues_bind_to_the_right_person(attribute: str, prompt: str, negative: str, expected: list[str]) -> None:
    assert [s.text for s in find_subjects(prompt, negative, cues=CUES) if s.is_open(attribute)] == expected


@pytest.mark.parametrize("name", RECIPES)
def test_every_wording_of_a_recipe_states_its_attribute(name: str) -> None:
    recipe = RECIPES[name]
    for (target,) in recipe["targets"].values():
        (nurse,) = find_subjects(target.format(word="nurse"), cues=CUES)
        assert (nurse.text, nurse.skipped, nurse.child) == ("nurse", None, False)
        assert nurse.is_open(name) == (target in recipe["sources"])
    for tags in recipe["tags"].values():
        assert name in find_subjects(f"1girl, {tags}", cues=CUES)[0].stated


def test_the_command_says_why(capsys: pytest.CaptureFixture[str]) -> None:
    subjects_command(Namespace(prompts=["a female judge on a pirate ship"], negative=""))
    assert json.loads(capsys.readouterr().out) == {
        "gender": [],
        "age": ["judge"],
        "skin-tone": ["judge"],
        "left_alone": [
            {"word": "judge", "attributes": ["gender"], "reason": 'stated by "female"'},
            {"word": "pirate", "attributes": list(BUILT_IN), "reason": "not a person here"},
        ],
    }
