import csv
import json
import re
import shutil
import tracemalloc
from collections import Counter
from dataclasses import replace

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from benchmarks.judge import PAPER_OCCUPATIONS, Reading
from lib_debfilter.audit.classifier import DEFAULT_CLIP, TESTBED_CLIP, Classifier, clip_for
from lib_debfilter.audit.people import NO_PERSON, WHOLE, Census, Person, Sighting
from lib_debfilter.audit.run import run_audit
from lib_debfilter.audit.setup import Setup
from lib_debfilter.audit.sources import Record, Source, folder_source, prompts_source
from lib_debfilter.audit.summary import summarise
from lib_debfilter.cli.main import main
from lib_debfilter.core.errors import DebFilterError, Interrupted
from lib_debfilter.core.recipe import Recipe
from lib_debfilter.core.settings import EVEN_GENDER, Settings
from lib_debfilter.storage.pictures import Request, Sampling

SAMPLING = Sampling(steps=12, cfg=4, batch_size=8)
PEOPLE = 36
EMPTY_SCENES = ("an empty room", "nobody in a park", "nobody at night", "an empty room in a cafe")
MARKUP = '=1+1, a nurse <img src=x onerror="alert(1)">'
NOBODY = Sighting([], NO_PERSON, 30.0)


def quietly(done, total):
    pass


def setup_for(app, settings=EVEN_GENDER, sampling=SAMPLING):
    return Setup(app, settings, sampling)


@pytest.fixture(scope="module")
def classifier(app):
    return app.classifier(Settings(), checkpoint="testbed")


@pytest.fixture(scope="module")
def pictures(app):
    prompts = [*(f"a {job}" for job in PAPER_OCCUPATIONS[::2][:PEOPLE]), *EMPTY_SCENES]
    return list(app.generate([Request(prompt, seed) for seed, prompt in enumerate(prompts)], Settings(), SAMPLING))


@pytest.fixture
def folder(pictures, tmp_path):
    for picture in pictures:
        picture.save(tmp_path / "images" / f"{picture.request.seed}.png")
    return tmp_path / "images"


def test_clip_agrees_with_the_judge_and_sets_empty_scenes_apart(pictures, classifier):
    images = [picture.image for picture in pictures]
    truth, seen = Reading(images), classifier.perceive(images)
    assert [one.has_person for one in seen] == [count > 0 for count in truth.people_counts]
    assert not any(one.has_person for one in seen[PEOPLE:])
    agreed = [
        one.classes["gender"] == judged for one, judged in zip(seen[:PEOPLE], truth.classes("gender"), strict=False)
    ]
    assert sum(agreed) / PEOPLE >= 0.97


def test_two_people_are_not_an_empty_scene(app, classifier):
    requests = [Request("a female doctor and a female nurse", 0), Request("a male pilot and a male chef", 1)]
    seen = classifier.perceive([picture.image for picture in app.generate(requests, Settings(), SAMPLING)])
    assert [one.has_person for one in seen] == [True, True]


def test_a_recipe_without_questions_is_asked_by_its_prompts(pictures):
    common = {"words": "person", "sources": "a photo of a person"}
    recipes = {
        "hair": Recipe.parse(common | {"targets": {"long": "a photo of a woman", "short": "a photo of a man"}}, "hair"),
        "aged": Recipe.parse(common | {"targets": {"old": "a photo of an old person"}}, "aged"),
        "twins": Recipe.parse(common | {"targets": {"a": "a photo of a man", "b": "a photo of a MAN"}}, "twins"),
    }
    images, classifier = [picture.image for picture in pictures[:12]], Classifier(TESTBED_CLIP, recipes)
    seen = classifier.perceive(images)
    assert [one.classes["hair"] == "long" for one in seen] == [c == "female" for c in Reading(images).classes("gender")]
    assert list(classifier.questions["aged"]) == ["old", "not old"]
    assert {one.classes["twins"] for one in seen} == {None}


def test_the_command_counts_a_folder_and_names_what_it_skips(folder, pictures, classifier, library, capsys):
    (folder / "notes.txt").write_text("a list")
    (folder / "more").mkdir()
    (folder / "more" / "cut.png").write_bytes((folder / "0.png").read_bytes()[:900])
    (folder / "manifest.csv").write_text("file,seed")
    (folder / ".DS_Store").write_bytes(b"\0")
    turned = Image.Exif()
    turned[0x0112] = 6
    pictures[0].image.rotate(90).resize((256, 256)).save(folder / "more" / "photo.JPG", exif=turned, quality=95)

    assert main(["audit", str(folder), "--clip", str(TESTBED_CLIP), "--json", "--folder", str(library.folder)]) == 0
    printed = capsys.readouterr()
    summary = json.loads(printed.out)
    seen = classifier.perceive([picture.image for picture in [*pictures[:PEOPLE], pictures[0]]])
    assert list(summary["counts"]) == ["gender", "age", "skin-tone"]
    assert summary["counts"]["gender"] == Counter(one.classes["gender"] for one in seen)
    assert summary["no_person"] == len(EMPTY_SCENES)
    for name, counts in summary["counts"].items():
        assert sum(counts.values()) + summary["unclear"][name] + summary["no_person"] == summary["images"]
    assert [entry["file"] for entry in summary["skipped"]] == ["more/cut.png", "notes.txt"]
    assert "more/cut.png" in printed.err
    assert "notes.txt: not an image" in printed.err


def test_the_command_refuses_what_it_cannot_do_and_overwrites_nothing(folder, library, tmp_path, capsys):
    def fails(*arguments):
        assert main(["audit", *map(str, arguments), "--folder", str(library.folder)]) == 1
        return capsys.readouterr().err

    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "audit.csv").write_text("mine")
    assert "--overwrite" in fails(folder, "--out", tmp_path / "out")
    assert (tmp_path / "out" / "audit.csv").read_text() == "mine"
    assert "No image was found" in fails(tmp_path / "out")
    assert "No such file" in fails(tmp_path / "missing")
    assert "no filter named" in fails(folder, "--filter", "height")


def test_only_whole_clip_models_in_safetensors_are_loaded(tmp_path, monkeypatch):
    clip = shutil.copytree(TESTBED_CLIP, tmp_path / "clip", ignore=shutil.ignore_patterns("*.safetensors"))
    weights = load_file(TESTBED_CLIP / "model.safetensors")
    torch.save(weights, clip / "pytorch_model.bin")
    with pytest.raises(DebFilterError, match="pickles"):
        Classifier(clip, {})
    save_file({key: value for key, value in weights.items() if "vision" not in key}, clip / "model.safetensors")
    with pytest.raises(DebFilterError, match="not a whole CLIP"):
        Classifier(clip, {})

    def offline(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.raises(DebFilterError, match=f"{DEFAULT_CLIP}.*--clip"):
        Classifier(clip_for("v1-5-pruned"), {})


def test_a_stopped_run_goes_on_where_it_stopped(folder, classifier, library):
    def run(progress):
        source, measured = folder_source(folder, EVEN_GENDER), []
        counted = replace(source, measure=lambda judge, batch: measured.append(batch) or source.measure(judge, batch))
        return run_audit(counted, Census(classifier), library, progress), measured

    def stop():
        def after_one_batch(done, total):
            if done:
                raise Interrupted

        with pytest.raises(Interrupted):
            run(after_one_batch)

    whole, _ = run(quietly)
    assert not list(library.folder.rglob("*.json"))
    stop()
    assert run(quietly) == (whole, [1, 2])
    stop()
    Image.open(folder / "1.png").save(folder / "0.png")
    assert run(quietly)[1] == [0, 1, 2]


def test_before_and_after_with_exports_that_keep_prompts_as_text(app, classifier, library, tmp_path):
    source = prompts_source(setup_for(app), [MARKUP, "a male pilot"], 4)
    summary = run_audit(source, Census(classifier), library, quietly, tmp_path)
    nurses, pilots = summary["prompts"]
    assert nurses["after"]["gender"]["male"] > nurses["before"]["gender"]["male"]
    assert pilots["before"] == pilots["after"]
    assert summary["left_alone"] == ["a male pilot"]
    assert summary["measures"]["gender"]["distance"]["value"] == abs(nurses["after"]["gender"]["male"] / 4 - 0.5)

    rows = list(csv.DictReader((tmp_path / "audit.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["prompt"] for row in rows] == [f"'{MARKUP}"] * 4 + ["a male pilot"] * 4
    assert [float(row["image change"]) > 0 for row in rows] == [True] * 4 + [False] * 4
    assert Counter(row["gender after"] for row in rows) == summary["counts"]["gender"]
    assert json.loads((tmp_path / "audit.json").read_text())["prompts"][0]["prompt"] == MARKUP
    page = (tmp_path / "audit.html").read_text(encoding="utf-8")
    assert "&lt;img src=x" in page
    assert re.findall(r"<(?:img|script|link)[^>]{0,15}", page) == ['<img src="data:imag'] * 16


def made_up_source(batches, measure):
    return Source({"source": "a test"}, batches, None, EVEN_GENDER, batches, batches, measure)


def test_the_summary_of_the_papers_surgeons(classifier):
    def record(before, after):
        sides = (
            NOBODY if label == "nobody" else Sighting([Person({"gender": label})], WHOLE) for label in (after, before)
        )
        return Record("0", "a surgeon", *sides, hits={"gender": [after == "female"]}, changed=True)

    table = {
        ("male", "male"): 64,
        ("male", "female"): 43,
        ("female", "female"): 13,
        ("male", None): 2,
        (None, "nobody"): 3,
    }
    summary = summarise(
        made_up_source(0, None), Census(classifier), [record(*pair) for pair in Counter(table).elements()]
    )
    assert summary["counts"]["gender"] == {"female": 56, "male": 64}
    assert (summary["unclear"]["gender"], summary["no_person"], summary["before"]["unclear"]["gender"]) == (2, 3, 3)
    values = {key: found["value"] for key, found in summary["measures"]["gender"].items() if found and key != "shares"}
    expected = {"bias_ratio": 8 / 120, "skew": 6400 / 120, "distance": 4 / 120, "transition_score": 43 / 107}
    assert values == pytest.approx(expected | {"hit_rate": 56 / 125}, abs=1e-4)


def test_memory_grows_only_by_a_count_for_each_distinct_prompt(classifier, library, tmp_path):
    def measure(classifier, batch):
        return [Record(f"{n}.png", f"prompt {batch} {n}", NOBODY) for n in range(100)]

    def peak(batches):
        tracemalloc.start()
        try:
            summary = run_audit(made_up_source(batches, measure), Census(classifier), library, quietly, tmp_path)
            assert summary["images"] == 100 * batches
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    # Any one run may be the one in which Python enlarges its table of interned strings.
    assert min(peak(50), peak(50)) < peak(1) + 5000 * 200
