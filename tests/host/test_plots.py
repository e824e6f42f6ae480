"""X/Y/Z axes, and the options on the Settings page."""

import pytest

from .probing import EVEN, QUICK, at_once, on, pixels, recorded_settings, refused, results, watching


def plot(host, axis, values, settings, prompt="a doctor"):
    """The cells of a one-row plot."""
    [script] = [s for s in host.get("/sdapi/v1/script-info") if s["name"] == "x/y/z plot" and not s["is_img2img"]]
    labels = script["args"][0]["choices"]
    label = axis if axis == "Seed" else f"[DebFilter] {axis}"
    assert labels.count(label) == 1
    arguments = [labels.index(label), values, [], 0, "", [], 0, "", []]
    arguments += [False, True, False, False, False, False, False, 0, True]
    made = host.txt2img(prompt, script_name="X/Y/Z plot", script_args=arguments, **QUICK, **on(settings))
    return made._replace(images=made.images[1:], infotexts=made.infotexts[1:])


def edited(**changes):
    return {"edits": [at_once("doctor")["edits"][0] | changes], "start": 0}


@pytest.mark.parametrize(
    ("axis", "values", "cells"),
    [
        ("Preset", "Even gender, None", [{"preset": "Even gender"}, {}]),
        ("Filter", "gender/male, None, gender/female", [edited(filter="gender/male"), {}, edited()]),
        ("Strength", "-1, 0, 2", [edited(strength=value) for value in (-1, 0, 2)]),
        ("Share", "1, 0", [edited(share=value) for value in (1, 0)]),
        ("Start", "0, 0.9", [edited() | {"start": value} for value in (0, 0.9)]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_cell_is_the_image_that_its_value_makes_alone(webui, axis, values, cells):
    made = plot(webui, axis, values, edited())
    alone = [webui.txt2img("a doctor", **QUICK, **on(settings)) for settings in cells]
    assert pixels(made) == [pixels(one)[0] for one in alone]
    assert made.infotexts == [one.infotexts[0] for one in alone]
    assert len(set(pixels(made))) == len(cells)


@pytest.mark.parametrize(
    ("axis", "values", "settings", "message"),
    [
        ("Preset", "None, Evne", edited(), "Preset Evne: There is no preset"),
        ("Filter", "gender/robot", edited(), "no class"),
        ("Share", "50", edited(), "from 0 to 1"),
        ("Share", "0.5", EVEN, "there are none"),
        ("Start", "0, 0.8", edited() | {"end": 0.5}, "Start 0.8: .*after"),
        ("Seed", "1, 2", {"balance": {"hats": {}}}, "no filter named 'hats'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_settings_stop_the_plot_before_it_starts(webui, axis, values, settings, message):
    with watching(webui) as seen, refused(message):
        plot(webui, axis, values, settings)
    assert seen["calls"] == 0


def test_a_refusal_in_the_first_cell_stops_the_plot(webui):
    with refused("the limit is"):
        plot(webui, "Seed", "1, 2", EVEN, prompt="a doctor, " * 2500)


def test_the_word_lists_of_the_settings_page_apply_and_are_recorded(webui):
    lists = {"debfilter_include": "zorblax; wug", "debfilter_exclude": "doctor"}
    assert {f"setting_{key}" for key in lists} <= {
        c["props"].get("elem_id") for c in webui.get("/config")["components"]
    }
    made = webui.txt2img("a doctor and a zorblax", override_settings=lists, **QUICK, **on(EVEN))
    assert results(made)[0].startswith("zorblax: gender/")
    assert "doctor" not in results(made)[0]
    recorded = recorded_settings(made.infotexts[0])
    assert pixels(webui.txt2img("a doctor and a zorblax", **QUICK, **on(recorded))) == pixels(made)
