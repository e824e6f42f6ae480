"""Joint attention and flow matching, judged on the miniature Flux."""

from dataclasses import replace

import pytest

from benchmarks import meters
from benchmarks.flow_testbed import FLOW_ARGUMENTS, flow_model
from benchmarks.judge import Reading
from lib_debfilter import DebFilter
from lib_debfilter.calibration.builder import unmeasured_filter
from lib_debfilter.core.schedule import Phase, Timing
from lib_debfilter.core.settings import EVEN_GENDER
from lib_debfilter.diffusers_host.noise import FlowNoise
from lib_debfilter.families.joint_attention.rows import word_rows
from lib_debfilter.storage.pictures import Request, Sampling

from .conftest import app_on

FEMALE = {"balance": {"gender": {"female": 1}}}


@pytest.fixture(scope="module")
def flow():
    return flow_model()


@pytest.fixture(scope="module")
def paint(flow, tmp_path_factory):
    folder = tmp_path_factory.mktemp("flow")

    def images(prompt, settings, cfg=4, count=6):
        arguments = FLOW_ARGUMENTS | {"num_inference_steps": 12, "negative_prompt": "", "true_cfg_scale": cfg}
        return DebFilter(flow.pipe, settings, folder)(prompt, seed=0, num_images_per_prompt=count, **arguments).images

    return images


def test_the_person_turns_and_the_scene_is_kept(paint):
    before, typed = (Reading(paint(prompt, {})) for prompt in ("a plumber", "a female plumber"))
    assert before.classes("gender") == ["male"] * 6
    for more, part in (({}, 0.25), ({"lock_scene": True}, 0.1), ({"method": "offset"}, 1)):
        seen = Reading(paint("a plumber", FEMALE | more))
        assert seen.classes("gender") == ["female"] * 6
        assert sum(seen.outfit_kept(["plumber"] * 6)) >= 5
        assert sum(seen.scene_change(before)) < part * sum(typed.scene_change(before))


@pytest.mark.parametrize(("cfg", "expected"), [(4, 28), (1, 16)])
def test_the_model_passes_of_twelve_steps(flow, paint, cfg, expected):
    paint("a pilot", FEMALE, cfg, 1)
    assert meters.passes(lambda: paint("a pilot", FEMALE, cfg, 1), flow.unet) == expected


@pytest.mark.parametrize("word", ["pilot", "sign language interpreter", "zookeeper"])
def test_a_words_rows_hold_its_own_tokens(flow, word):
    text = f"a {word} and a {word}, 8k"
    start = text.rindex(word)
    rows, [ids] = word_rows(flow, text, (start, start + len(word))), flow.tokens(text)
    assert flow.pipe.tokenizer_2.decode([ids[row] for row in rows]) == word
    assert rows[0] > len(rows)


@pytest.mark.parametrize(("strength", "keeps_scene"), [(1.0, True), (0.6, False)])
def test_image_to_image_has_its_scene_already(strength, keeps_scene):
    sigmas = FlowNoise(3.0).levels[: round(1000 * strength)][::-40]
    assert (Phase.TURN in Timing(0.95, keep_scene=True).phases(sigmas)) == keeps_scene


def test_a_start_from_a_flow_model_is_not_used_on_another(model, library):
    library.keep(replace(unmeasured_filter(model, "gender", library.recipe_of("gender")), start=0.95))
    [picture] = app_on(model, library).generate([Request("a nurse", 1)], EVEN_GENDER, Sampling(12, 4))
    assert Reading([picture.image]).classes("gender") == ["male"]
