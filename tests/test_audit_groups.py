"""Which images are measured together, against which target, and when a stopped audit may go on."""

import shutil

import pytest
from PIL import Image, PngImagePlugin

from lib_debfilter.audit import tune as tuning
from lib_debfilter.audit.classifier import Perception, questions_of
from lib_debfilter.audit.people import Census
from lib_debfilter.audit.report import audit_html
from lib_debfilter.audit.run import run_audit
from lib_debfilter.audit.setup import Setup
from lib_debfilter.audit.sources import folder_source, prompts_source
from lib_debfilter.cli.main import TESTBED
from lib_debfilter.core.errors import DebFilterError, Interrupted
from lib_debfilter.core.settings import EVEN_GENDER, Settings
from lib_debfilter.diffusers_host.host import DiffusersHost

from .floor import TINY, floor_app
from .test_audit import quietly

MALE, FEMALE = "black", "white"


class ByBrightness:
    """Stands in for CLIP, so that the right figures are known: all but white is a man, and everyone is old."""

    source = "brightness"

    def __init__(self, library):
        self.recipes = library.recipes_of(["gender", "age"])
        self.questions = {name: questions_of(recipe) for name, recipe in self.recipes.items()}

    def shrink(self, image):
        return image

    def perceive(self, images, prompts=(), are_people=False):
        genders = ("female" if image.convert("L").getextrema()[0] > 250 else "male" for image in images)
        return [Perception({"gender": gender, "age": "old"}, True) for gender in genders]


def audit_files(files, folder, library):
    for name, colour, prompt in files:
        text, exif, infotext = PngImagePlugin.PngInfo(), Image.Exif(), f"{prompt}\nSteps: 20, Seed: 1"
        if prompt and name.endswith(".png"):
            text.add_text("parameters", infotext)
        elif prompt:
            exif[0x8769] = {0x9286: b"UNICODE\0" + infotext.encode("utf-16-be")}
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (8, 8), colour).save(folder / name, pnginfo=text, exif=exif)
    return run_audit(folder_source(folder, EVEN_GENDER), Census(ByBrightness(library)), library, quietly)


@pytest.mark.parametrize(
    ("name", "prompt", "groups"),
    [
        ("{job}{n}.png", "a {job}", ["a mechanic", "a nurse"]),
        ("{job}{n}.jpg", "a {job}", ["a mechanic", "a nurse"]),
        ("{n}/{job}.webp", "a {job}", ["a mechanic", "a nurse"]),
        ("{job}/{n}.png", "", ["mechanic/", "nurse/"]),
        ("{job}/{n}.png", "a {job}, style {n}", ["mechanic/", "nurse/"]),
    ],
)
def test_opposite_leanings_in_a_folder_do_not_cancel_out(tmp_path, library, name, prompt, groups):
    people = [(job, colour, n) for job, colour in (("mechanic", MALE), ("nurse", FEMALE)) for n in range(2)]
    files = [(name.format(job=job, n=n), colour, prompt.format(job=job, n=n)) for job, colour, n in people]
    summary = audit_files(files, tmp_path / "images", library)
    assert [summary["measures"]["gender"][key]["value"] for key in ("bias_ratio", "skew", "distance")] == [1, 100, 0.5]
    assert [row["prompt"] for row in summary["prompts"]] == groups
    assert groups[1] in audit_html(summary)


def test_prompts_that_all_differ_do_not_look_biased(tmp_path, library):
    summary = audit_files([("0.png", MALE, "a chef"), ("1.png", FEMALE, "a pilot")], tmp_path / "images", library)
    assert summary["measures"]["gender"]["bias_ratio"]["value"] == 0
    assert "a prompt that no other has: 2" in audit_html(summary)


def test_a_file_whose_prompt_states_the_class_misses_no_target(tmp_path, library):
    prompts = ["a nurse", "a nurse", "a male nurse", "a male nurse", "a nurse\nNegative prompt: woman"]
    files = [(f"{n}.png", MALE if n else FEMALE, prompt) for n, prompt in enumerate(prompts)]
    summary = audit_files(files, tmp_path / "images", library)
    assert (summary["measures"]["gender"]["distance"]["value"], summary["exempt"]) == (0, {"gender": 3})


def test_a_stated_attribute_misses_no_target_while_another_is_balanced(model, library):
    setup = Setup(floor_app(model, library), Settings(balance={"gender": {}, "age": {}}), TINY)
    summary = run_audit(prompts_source(setup, ["a male nurse"], 3), Census(ByBrightness(library)), library, quietly)
    for side in (summary, summary["before"]):
        assert side["measures"]["gender"]["distance"] is None
        assert side["measures"]["age"]["distance"]["value"] == pytest.approx(2 / 3, abs=1e-4)


def test_a_word_with_its_own_mix_misses_no_target(model, library):
    settings = Settings(balance={"gender": {}}, people={"nurse": {"gender": {"male": 1}}})
    source = prompts_source(Setup(floor_app(model, library), settings, TINY), ["a nurse"], 2)
    assert run_audit(source, Census(ByBrightness(library)), library, quietly)["measures"]["gender"]["distance"] is None


def test_an_audit_never_mixes_pictures_from_different_conditions(model, library, monkeypatch):
    app, conditions = floor_app(model, library), {"VAE": "first"}
    monkeypatch.setattr(app.host, "conditions", lambda prompts: conditions)

    def starts_at(midway):
        seen = []

        def progress(done, total):
            seen.append(done)
            if done == 1:
                midway()

        source = prompts_source(Setup(app, EVEN_GENDER, TINY), ["a nurse", "a pilot"], 1)
        with pytest.raises(DebFilterError, match=r"Interrupted|changed during the audit"):
            run_audit(source, Census(ByBrightness(library)), library, progress)
        return seen[0]

    def interrupt():
        raise Interrupted

    assert starts_at(lambda: conditions.update(VAE="second")) == 0
    assert [starts_at(interrupt), starts_at(interrupt)] == [0, 1]


def test_another_text_encoder_in_a_models_folder_is_another_condition(tmp_path):
    folder = shutil.copytree(TESTBED, tmp_path / "copy")
    assert DiffusersHost(folder).conditions([]) == DiffusersHost(TESTBED).conditions([])
    (folder / "clip" / "model.safetensors").write_bytes(b"other weights")
    assert DiffusersHost(folder).conditions([]) != DiffusersHost(TESTBED).conditions([])


def test_tuning_tries_every_prompt_when_there_are_fewer_seeds(model, library, monkeypatch):
    monkeypatch.setattr(tuning, "TUNINGS", (1.0,))
    app, prompts, tried = floor_app(model, library), ["a nurse", "a pilot", "a chef"], set()
    paint = app.generate
    monkeypatch.setattr(
        app, "generate", lambda asked, *more: tried.update(r.prompt for r in asked) or paint(asked, *more)
    )
    result = tuning.tune(Setup(app, EVEN_GENDER, TINY), "gender", ByBrightness(library), quietly, prompts, seeds=2)
    assert (tried, result["seeds"]) == (set(prompts), 3)
    assert result["trials"][0]["hit_rates"]["male"]["value"] == 1
