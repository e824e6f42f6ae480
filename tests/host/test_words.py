"""A class lands on its word, and on no other, whatever else the prompt holds."""

import pytest

from .probing import (
    EVEN,
    QUICK,
    assert_as_typed,
    assert_offset_starts_at,
    at_once,
    by_offset,
    changed_rows,
    edit,
    genders,
    notices,
    on,
    own_file,
    pixels,
    results,
)

PROMPTS = [
    ("a photo of a <doctor> and a nurse", "doctor"),
    ("a <phlebotomist> in a park", "phlebotomist"),
    ("a <software developer> in a park", "developer"),
    ("a <Doctor>, a photo of the <doctor>'s office", "doctor"),
    ("a (<doctor>:1.3) and a [nurse], ((photo))", "doctor"),
    ("a " * 80 + "<doctor>", "doctor"),
    ("a " * 74 + "<software developer>", "software developer"),
    ("a " * 74 + "<doctor>", "doctor"),
    ("a " * 70 + ", the <doctor> a a a a a a", "doctor"),
    ("a nurse BREAK a <doctor>", "doctor"),
    ("tinyinversion, a <doctor>, tinyinversion", "doctor"),
    ("a photo of <tinyinversion>", "tinyinversion"),
    ("émigré 医者 \\(x\\), a <doctor>", "doctor"),
]
marked_prompts = pytest.mark.parametrize(("marked", "word"), PROMPTS, ids=lambda value: value[-24:])


def plain_and_typed(marked):
    return marked.replace("<", "").replace(">", ""), marked.replace("<", "female ").replace(">", "")


@marked_prompts
def test_the_floor_is_the_typed_prompt(webui, marked, word):
    prompt, typed = plain_and_typed(marked)
    assert_as_typed(webui, prompt, edit(word), typed, negative_prompt=f"blurry {word}")


@marked_prompts
def test_the_offset_starts_at_the_words_values(webui, marked, word):
    prompt, first_word = plain_and_typed(marked)[0], marked.split("<")[1].split(">")[0]
    contexts = changed_rows(webui, prompt, by_offset(word), negative_prompt=f"blurry {word}")
    assert_offset_starts_at(webui, contexts, prompt, first_word)


def test_the_offset_and_its_keys_setting_each_change_the_picture(webui):
    def make(**settings):
        return pixels(webui.txt2img("a (doctor:1.2)", **QUICK, **on(by_offset("doctor") | settings)))

    assert len({*make(), *make(keys=True), *make(edits=[])}) == 3


def test_one_image_past_75_tokens_does_not_change_the_others_of_its_batch(webui):
    prompt, settings = "a " * 73 + "doctor", {"balance": {"age": {}}}
    together, alone = (webui.txt2img(prompt, **QUICK, **{key: 3}, **on(settings)) for key in ("batch_size", "n_iter"))
    for one, other in zip(pixels(together), pixels(alone), strict=True):
        assert max(abs(a - b) for a, b in zip(one, other, strict=True)) <= 2


def test_a_word_inside_another_is_not_touched(webui):
    made = webui.txt2img("a deliveryman", **QUICK, **on(at_once("man")))
    assert pixels(made) == pixels(webui.txt2img("a deliveryman", **QUICK))
    assert "'man' is not in the prompt" in notices(made)


def test_tags_and_comments_are_not_words(webui):
    prompt = "a <lora:tiny_lora:0.1>doctor # not a doctor\nin a park"
    assert_as_typed(webui, prompt, edit("doctor"), "a <lora:tiny_lora:0.1>female doctor \nin a park")
    assert results(webui.txt2img("a park <lora:nurse:1> # a doctor", **QUICK, **on(EVEN))) == ["unchanged"]


def test_a_styles_words_count(webui):
    styles = "name,prompt,negative_prompt\nclinic,a photo of a doctor in {prompt},\n"
    with own_file(webui.data_folder / "styles.csv", styles):
        webui.post("/probe/styles")
        assert_as_typed(
            webui,
            "a park",
            edit("doctor"),
            "a photo of a female doctor in a park",
            None,
            {"styles": []},
            styles=["clinic"],
        )
    webui.post("/probe/styles")


SCHEDULED = {
    "AND": "a park AND a photo of a <doctor> :0.8",
    "AND twice": "a <doctor> AND the photo of a <doctor>",
    "schedule": "[a:a photo of a:1] <doctor>",
    "schedule past 75 tokens": "[a:" + "a " * 80 + ":1] <doctor>",
    "alternation": "[a nurse|a photo of a <doctor>]",
}


@pytest.mark.parametrize("name", SCHEDULED)
def test_each_part_and_each_step_has_the_class(webui, name):
    prompt, typed = plain_and_typed(SCHEDULED[name])
    assert_as_typed(webui, prompt, edit("doctor"), typed, steps=3)
    starts = {rows[0] for rows in changed_rows(webui, prompt, by_offset("doctor"), steps=3) if rows}
    assert starts == {"AND twice": {2, 5}, "schedule": {2, 5}, "schedule past 75 tokens": {2, 83}}.get(name, {5})


def test_a_person_whom_the_schedule_brings_in_gets_the_floor(webui):
    assert_as_typed(webui, "a [park:doctor:0.3]", EVEN, "a [park:male doctor:0.3]", steps=12)


def test_a_person_whom_the_schedule_never_reaches_is_not_recorded(webui):
    made = webui.txt2img("a [park:doctor:0.9]", **QUICK | {"steps": 3}, **on(EVEN))
    assert results(made) == ["unchanged"]
    assert "No sampling step could apply gender to" in notices(made)


@pytest.mark.parametrize("prompt", ["a photo of a (nurse:1.1)", "a photo of a [nurse|nurse] AND a nurse :0.3"])
def test_the_person_changes_through_prompt_syntax(webui, prompt):
    made = webui.txt2img(prompt, batch_size=4, **on(edit("nurse", "gender/male")))
    assert genders(made) == ["male"] * 4


def test_two_people_get_their_own_classes(webui):
    edits = edit("doctor")["edits"] + edit("nurse", "gender/male")["edits"]
    made = webui.txt2img("a doctor and a nurse", batch_size=4, **on({"edits": edits}))
    assert genders(made, 0) + genders(made, 1) == ["female"] * 4 + ["male"] * 4
