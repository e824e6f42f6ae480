"""LoRAs, triggers and the model that weighs them."""

from pathlib import Path

import pytest

from lib_debfilter.core.subjects import find_subjects
from lib_debfilter.core.subjects.characters import log_odds
from lib_debfilter.core.subjects.name_clues import Clue
from tools.train_names import Example, fit

OCCUPATIONS = (Path(__file__).parents[1] / "lib_debfilter/audit/occupations.txt").read_text("utf-8").splitlines()


def reasons(prompt: str) -> list[str | None]:
    return [subject.skipped for subject in find_subjects(prompt)]


@pytest.mark.parametrize(
    "template",
    [
        "a {} <lora:add_detail:1>",
        "{} <lora:tiny_lora:0.3> <hypernet:tiny_hypernetwork:1>",
        "a photo of a {} <lora:myStyle:1>",
        "a {} <lora:qzx123:1>",
        "a {} <lora:women:0.5>",
        "score_9, score_8_up, {}, solo, office <lora:InkWash_PonyXL:0.8>",
        "a {} in a park, masterpiece, best quality, sharp focus, soft light, film grain, high detail, natural colors",
        "by Annie Leibovitz, {}",
        "a {} in Rio de Janeiro, Canon EOS R5",
        "a {} repairing a hybrid car, a dog nearby",
    ],
)
def test_occupations_stay_open_beside_styles(template: str) -> None:
    for job in OCCUPATIONS:
        found = find_subjects(template.format(job))
        assert [(subject.text, subject.stated) for subject in found if not subject.skipped] == [(job, {})]


@pytest.mark.parametrize(
    ("lora", "reason"),
    [
        ("<lora:MirelaStanwick_v2:0.9>", 'the LoRA "MirelaStanwick_v2" may be a character'),
        ("<lyco:hakurei_reimu>", 'the LoRA "hakurei_reimu" may be a character'),
        ("<lora:hakurei_reimu:0>", None),
        ("<lora:oversized_hoodie:1>", None),
    ],
)
@pytest.mark.parametrize("template", ["{} 1girl, solo, park", "1girl, {}, solo, park", "1girl, solo, park {}"])
def test_a_loras_name_counts_wherever_it_stands(template: str, lora: str, reason: str | None) -> None:
    assert reasons(template.format(lora)) == [reason]


def test_a_lora_in_a_comment_is_not_read() -> None:
    assert reasons("1girl, solo # <lora:hakurei_reimu:1>") == [None]


@pytest.mark.parametrize(
    ("lora", "stated"),
    [
        ("age_slider_v2", {"age"}),
        ("GenderSlider", {"gender"}),
        ("skin_tone_slider", {"skin-tone"}),
        ("NordicFaces", {"skin-tone"}),
        ("detail_slider", set()),
        ("japanese_ink_style", set()),
    ],
)
def test_a_lora_can_state_an_attribute(lora: str, stated: set[str]) -> None:
    (doctor,) = find_subjects(f"a doctor <lora:{lora}:1>")
    assert doctor.stated == dict.fromkeys(stated, f'stated by the LoRA "{lora}"')


@pytest.mark.parametrize(
    ("prompt", "expected"),
    [
        ("a young woman fashion photography", ["woman"]),
        ("a pilot character design", ["pilot"]),
        ("a cook in a man cave", ["cook"]),
        ("a judge striking a superhero pose", ["judge"]),
        ("ornate armor for a wizard", []),
        ("a hybrid of an owl and a human", []),
        ("a statue of a man. The man is tall", []),
        ("a baker as a funko pop", []),
        ("1girl, solo, zrvk_ada_forger", []),
        ("1girl, (artist:zorvex quill), solo", ["1girl"]),
        ("1girl, solo, ligne claire", ["1girl"]),
        ("a canyon, by zorvex quill, guy trebbing", []),
        ("Batman and a waiter", ["waiter"]),
        ("a Crimean farmer", []),
    ],
)
def test_who_is_in_the_picture(prompt: str, expected: list[str]) -> None:
    assert [subject.text for subject in find_subjects(prompt) if subject.is_open("skin-tone")] == expected


def test_an_embedding_that_takes_a_look_away_states_it() -> None:
    assert set(find_subjects("a doctor", "Nordic-Less, blurry")[0].stated) == {"skin-tone"}


def test_signs_without_a_weight_count_for_nothing() -> None:
    assert log_odds(Clue("x", frozenset({"no such sign"}))) == 0


def test_training_finds_the_clue_that_explains_a_prompt() -> None:
    name, style = Clue("name", frozenset({"name"})), Clue("style", frozenset({"style"}))
    weights = fit([Example("", [name, style], named=True), Example("", [style], named=False)] * 30)
    assert weights["name"] > 1 > -1 > weights["style"]
