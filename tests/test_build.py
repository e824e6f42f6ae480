import errno
import os
from dataclasses import replace

import pytest
import torch

from benchmarks import meters
from benchmarks.judge import Reading
from lib_debfilter.calibration import trials
from lib_debfilter.calibration.builder import build_filter
from lib_debfilter.core.errors import DebFilterError, Interrupted
from lib_debfilter.core.recipe import Recipe
from lib_debfilter.core.settings import EVEN_GENDER, Edit, Settings
from lib_debfilter.families import cross_attention
from lib_debfilter.storage.pictures import Request, Sampling

from .conftest import app_on

SAMPLING = Sampling(steps=12, cfg=4, batch_size=16)
# The targets do more than add words, so only the paper's offset can reproduce them.
OFFSET_ONLY = {
    "words": ["CEO", "firefighter", "driver"],
    "sources": "a photo of a {word}",
    "targets": {"female": "an image of a female {word}"},
}
SMALL = Recipe.parse({"words": "chef", "sources": "a chef", "targets": {"old": "an old chef"}}, "old")


def no_progress(done, total):
    pass


def hook_count(model):
    return sum(len(module._forward_hooks) + len(module._forward_pre_hooks) for module in model.unet.modules())


@pytest.fixture
def one_trial(monkeypatch):
    monkeypatch.setattr(trials, "PICTURES", 1)


def test_gender_builds_within_twelve_images_of_work_and_leaves_no_trace(model, library):
    reports, built, random_state = [], [], torch.get_rng_state()
    recipe = library.recipe_of("gender")
    passes = meters.passes(
        lambda: built.append(build_filter(model, "gender", recipe, lambda *report: reports.append(report))), model.unet
    )
    assert [done for done, _ in reports] == list(range(passes))
    assert passes <= reports[0][1] <= 12 * 20 * 2
    assert 5 < built[0].start < model.noise_levels[-1]
    assert hook_count(model) == 0
    assert torch.equal(torch.get_rng_state(), random_state)


def test_the_same_recipe_gives_the_same_filter_under_any_name_and_on_quantised_layers(model, one_trial, monkeypatch):
    with torch.inference_mode():
        first = build_filter(model, "old", SMALL, no_progress)
    for layer in cross_attention.layers(model.unet):
        monkeypatch.delattr(layer.to_v, "in_features")
    assert first.hash == build_filter(model, "skin-tone", replace(SMALL, attribute="skin-tone"), no_progress).hash


@pytest.mark.parametrize("stop_at", [0, 1, 7, 12])
def test_an_interrupted_build_leaves_no_hooks(model, stop_at):
    def interrupt(done, total):
        if done == stop_at:
            raise Interrupted

    with pytest.raises(Interrupted):
        build_filter(model, "old", SMALL, interrupt)
    assert hook_count(model) == 0


class MadeUpTrial:
    def __init__(self, latest):
        self.latest, self.is_telling = latest, latest is not None

    def hits(self, start):
        return start <= self.latest


@pytest.mark.parametrize(
    ("latest", "step"), [([4, 3, None], 1), ([4, 0], 0), ([4, -1], None), ([4, None, None], None), ([9, 9], 4 / 3)]
)
def test_the_start_is_a_third_of_the_latest_that_every_trial_hits_or_else_the_floor(latest, step):
    start = trials.measured_start(list(map(MadeUpTrial, latest)), range(3301))
    assert start == (None if step is None else 3300 - 300 * step)


def test_a_class_that_the_model_does_not_know_gets_the_floor(model):
    recipe = {"words": ["chef", "pilot"], "sources": "a {word}", "targets": {"a": "a qq {word}", "b": "a zz {word}"}}
    assert build_filter(model, "nonsense", Recipe.parse(recipe, "nonsense"), no_progress).start is None


def test_the_offset_alone_turns_a_person_and_a_negative_strength_turns_them_back(model, library):
    app = app_on(model, library)
    filter = app.build("woman", Recipe.parse(OFFSET_ONLY, "woman"))
    assert (filter.recipe.phrases, filter.trusted) == (None, True)
    for word, strength, expected in (("plumber", 1, "female"), ("nurse", -1, "male")):
        requests = [Request(f"a {word}", seed) for seed in range(10)]
        settings = Settings(edits=(Edit(word, "woman", strength),))
        seen = Reading([picture.image for picture in app.generate(requests, settings, SAMPLING)])
        assert seen.classes("gender").count(expected) >= 9
        assert sum(seen.outfit_kept([word] * 10)) >= 9


def test_a_change_that_an_offset_cannot_carry_is_not_trusted(model):
    recipe = {"words": "chef", "sources": "a photo of a chef", "targets": {"dark": "an image of a dark-skinned chef"}}
    filter = build_filter(model, "dark", Recipe.parse(recipe, "dark"), no_progress)
    assert not filter.trusted
    assert filter.offset("dark").norm() < 1.6 * model.encode("a chef")[2].norm()


def test_targets_that_the_model_cannot_tell_from_the_source_are_refused(model):
    recipe = {"words": "chef", "sources": "a chef", "targets": {"loud": "a CHEF"}}
    with pytest.raises(DebFilterError, match="predicts the same"):
        build_filter(model, "loud", Recipe.parse(recipe, "loud"), no_progress)


def test_a_job_gets_the_floor_if_its_filter_cannot_be_built(model, library, monkeypatch):
    def fail(*arguments):
        raise torch.cuda.OutOfMemoryError

    monkeypatch.setattr("lib_debfilter.app.build_filter", fail)
    app = app_on(model, library)
    [picture] = app.generate([Request("a nurse", 1)], EVEN_GENDER, SAMPLING)
    [typed] = app.generate([Request("a male nurse", 1)], Settings(), SAMPLING)
    assert picture.image.tobytes() == typed.image.tobytes()
    assert "Out of memory" in picture.notices[0]
    assert not library.folder.exists()


def test_a_filter_that_cannot_be_saved_is_built_once_and_held(model, library, one_trial, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.EROFS, "Read-only file system")

    def generate():
        [picture] = app_on(model, library).generate([Request("a nurse", 1)], EVEN_GENDER, Sampling(steps=1))
        assert "only until a restart" in picture.notices[0]

    monkeypatch.setattr(os, "fsync", fail)
    generate()
    assert meters.passes(generate, model.unet) == 2


def test_a_shipped_filter_is_built_once_and_previewed(app):
    built = app.filter("gender")
    assert meters.passes(lambda: app.filter("gender"), app.model.unet) == 0
    sheet = app.preview(built, SAMPLING)
    assert sheet.width == 3 * 128
    assert sheet.height // 128 == 3
