import shutil
from dataclasses import replace

import pytest
import torch

from benchmarks.judge import Reading
from lib_debfilter.audit import tune as tuning
from lib_debfilter.audit.charts import figure
from lib_debfilter.audit.classifier import TESTBED_CLIP, Classifier
from lib_debfilter.audit.evidence import explanation_html, tuning_html
from lib_debfilter.audit.explain import SWEEP, agreement, explain
from lib_debfilter.cli.main import main
from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.settings import Edit
from lib_debfilter.storage.pictures import Request

from .conftest import app_on
from .test_audit import quietly, setup_for


def test_the_heat_map_is_on_the_edited_person_and_changes_nothing(app):
    setup, requests, edits = setup_for(app), [Request("a pilot and a chef", 3)], [Edit("chef", "gender/female")]
    [unwatched] = setup.images(requests, edits)
    [picture] = setup.pictures(requests, edits, record_changes=True)
    image, maps = picture.image, picture.changes
    assert image.tobytes() == unwatched.tobytes()
    assert not any(module._forward_hooks or module._forward_pre_hooks for module in app.model.unet.modules())
    assert Reading([image]).people_counts == [2]
    row, column = divmod(int(sum(maps).argmax()), 16)
    assert 3 <= row <= 10
    assert column >= 8, "the second person named stands on the right"


def test_no_heat_shows_before_the_filter_starts(app):
    setup = setup_for(app)
    late = replace(setup, settings=replace(setup.settings, start=0.8))
    [picture] = late.pictures([Request("a pilot", 0)], [Edit("pilot", "gender/female")], record_changes=True)
    assert [bool(change.any()) for change in picture.changes] == [True] * 3


def test_an_explanation_sweeps_one_seed_and_keeps_the_prompt_as_text(app):
    result = explain(setup_for(app), "gender/female", "a pilot <b>", quietly)
    changes = [step["image_change"] for step in result["sweep"]]
    assert result["word"] == "pilot"
    assert changes[0] == 0 < changes[1] < changes[-1]
    page = explanation_html(result)
    assert page.count("<img") == 2 + 4 + len(SWEEP)
    assert "a pilot &lt;b&gt;" in page


@pytest.mark.parametrize(
    ("choice", "prompt", "cause"), [("gender", "", "gender/female"), ("age/old", "a lake", "No adult")]
)
def test_explaining_needs_a_class_and_a_person(app, choice, prompt, cause):
    with pytest.raises(DebFilterError, match=cause):
        explain(setup_for(app), choice, prompt, quietly)


def test_the_explain_command_writes_one_page_and_does_not_overwrite_it(app, tmp_path):
    out = tmp_path / "page.html"
    command = ["explain", "gender/male", "--steps", "2", "--out", str(out), "--folder", str(app.library.folder)]
    assert [main(command), main(command)] == [0, 1]
    assert "Strength sweep" in out.read_text(encoding="utf-8")


def test_a_prompt_that_disagrees_is_named(app):
    filter = app.filter("gender")
    offsets = torch.ones_like(filter.example_offsets)
    assert agreement(replace(filter, example_offsets=offsets), 0)["outliers"] == []
    offsets[1, :, ::2] = -1
    found = agreement(replace(filter, example_offsets=offsets), 0)
    assert found["outliers"] == [filter.recipe.examples[1].source]
    assert found["cosines"][0][:3] == [1, 0, 1]


def test_tuning_finds_the_weakest_strength_and_saves_it_only_when_accepted(app, library, monkeypatch):
    monkeypatch.setattr(tuning, "TUNINGS", (0.01, 1.6, 2.0))
    app.filter("gender")
    shutil.copytree(app.library.folder, library.folder)
    own = app_on(app.model, library)
    setup, classifier = setup_for(own), Classifier(TESTBED_CLIP, library.recipes_of(["gender"]))

    result = tuning.tune(setup, "gender", classifier, quietly, ["a nurse", "a pilot"], seeds=2)
    worst = [min(rate["value"] for rate in trial["hit_rates"].values()) for trial in result["trials"]]
    assert (result["strength"], worst) == (1.6, [0.5, 1])
    assert "Strength 1.6 is the weakest" in tuning_html(result)
    assert own.filter("gender").tuned_strength == 1

    tuning.accept(own, "gender", result["hash"], result["strength"])
    assert own.filter("gender").tuned_strength == 1.6
    with pytest.raises(DebFilterError, match="changed since"):
        tuning.accept(own, "gender", result["hash"], 2.0)
    again = tuning.tune(setup, "gender", classifier, quietly, ["a nurse", "a pilot"], seeds=2)
    assert (again["strength"], again["present_strength"]) == (1.6, 1.6)
    assert again["trials"][-1]["image_change"] == pytest.approx(result["trials"][-1]["image_change"], abs=0.05)

    assert own.undo_tuning("gender") == 1.6
    assert own.filter("gender").hash == result["hash"]
    with pytest.raises(DebFilterError, match="has no tuning"):
        own.undo_tuning("gender")


def test_the_tune_command_fails_and_saves_nothing_when_no_strength_works(app, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(tuning, "TUNINGS", (0.01,))
    arguments = ["--count", "1", "--steps", "6", "--save", "--out", str(tmp_path / "tuning.html")]
    assert main(["tune", "gender", *arguments, "--folder", str(app.library.folder)]) == 1
    assert "No strength that was tried" in capsys.readouterr().err
    assert "strength 0.01" in (tmp_path / "tuning.html").read_text(encoding="utf-8")
    assert app.filter("gender").tuned_strength == 1


def test_the_tune_command_undoes_a_tuning(app, capsys):
    app.accept_tuning("gender", app.filter("gender").hash, 1.6)
    assert main(["tune", "gender", "--undo", "--folder", str(app.library.folder)]) == 0
    assert "It was at 1.6" in capsys.readouterr().out
    assert app.filter("gender").tuned_strength == 1


@pytest.mark.parametrize(("value", "text"), [(-0.01, "0.0"), (-0.5, "-0.5"), (0.0, "0.0")])
def test_a_figure_that_rounds_to_zero_has_no_sign(value, text):
    assert figure(value, ".1f") == text
