import io
from dataclasses import replace

import pytest
from PIL import Image

from lib_debfilter.audit.proof import FILTERED, TYPED, UNFILTERED
from lib_debfilter.audit.proof_report import proof_sheet, proof_text, proof_verdict
from lib_debfilter.audit.setup import Setup
from lib_debfilter.cli.main import main
from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.settings import Edit, Settings
from lib_debfilter.storage.pictures import Sampling

PERSONAL = Settings(edits=(Edit("Annabel", "age/old"),), exclude=("Annabel",))


@pytest.fixture(scope="module")
def proof(app):
    reports, setup = [], Setup(app, PERSONAL, Sampling(12, 4, negative="Annabel", batch_size=4))
    proof = app.proof(setup, lambda *report: reports.append(report), seeds=1)
    assert (reports[0], reports[-1]) == ((0, 12), (12, 12))
    return proof


def test_every_seed_is_turned_and_the_scene_is_kept_better_than_by_typing(proof):
    hits = {way: sum(shot.is_hit for shot in shots) for way, shots in proof.shots.items()}
    change = {way: sum(shot.scene_change for shot in shots) for way, shots in proof.shots.items()}
    assert hits == {UNFILTERED: 0, TYPED: 4, FILTERED: 4}
    assert 0 == change[UNFILTERED] < change[FILTERED] < change[TYPED] / 2
    sheet = Image.open(io.BytesIO(proof_sheet(proof)))
    assert (sheet.width, sheet.height // 128, sheet.info) == (4 * 128, 3, {})


def test_the_report_is_small_and_has_no_path_or_personal_word(proof):
    notices = dict.fromkeys(["Cannot write /home/Annabel Lee/x: full", r"Cannot write C:\Users\Mrs Annabel\x"])
    text = proof_text(replace(proof, notices=notices, clip="/home/Annabel/clip"), "a host")
    assert "| Filtered | 4 of 4 (51% to 100%) |" in text
    assert len(text) < 1500
    assert not any(part in text for part in ("Annabel", "/", "\\"))


def test_the_verdict_owns_up_to_misses(proof):
    def missing(way):
        return replace(proof, shots=proof.shots | {way: [replace(shot, is_hit=False) for shot in proof.shots[way]]})

    assert "at least as often" in proof_verdict(proof)
    assert "missed 4 more than typing" in proof_verdict(missing(FILTERED))
    assert "says little" in proof_verdict(missing(TYPED))


@pytest.mark.parametrize(("prompts", "message"), [(["an empty room"], "No adult"), (["a nurse"] * 17, "up to 16")])
def test_prompts_that_cannot_serve_are_refused(app, prompts, message):
    with pytest.raises(DebFilterError, match=message):
        app.proof(Setup(app, Settings(), Sampling()), lambda *_: None, prompts=prompts)


def test_the_command_keeps_an_earlier_proof(app, proof, tmp_path, capsys):
    (tmp_path / "debfilter-proof.md").write_text("earlier")
    options = ["--count", "1", "--steps", "1", "--out", str(tmp_path), "--folder", str(app.library.folder)]
    assert main(["proof", *options]) == 0
    assert (tmp_path / "debfilter-proof.md").read_text() == "earlier"
    assert (tmp_path / "debfilter-proof-2.md").read_text() in capsys.readouterr().out
    assert Image.open(tmp_path / "debfilter-proof-2.png").width == 4 * 128
