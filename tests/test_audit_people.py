"""The audit counts people, and says how it told them apart."""

import csv
from collections import Counter
from dataclasses import replace

import pytest
import torch
from PIL import Image

from benchmarks import audit_groups, crowd
from benchmarks.judge import Reading
from lib_debfilter.app import App
from lib_debfilter.audit.classifier import TESTBED_CLIP, Classifier
from lib_debfilter.audit.detector import Box
from lib_debfilter.audit.export import write_exports
from lib_debfilter.audit.people import AT_PLACES, DETECTED, Census, Clues, Person, Sighting, hits_of
from lib_debfilter.audit.report import audit_html
from lib_debfilter.audit.run import run_audit
from lib_debfilter.audit.sources import Record, folder_source
from lib_debfilter.audit.summary import summarise
from lib_debfilter.core.errors import Interrupted
from lib_debfilter.core.members import Place
from lib_debfilter.core.plan import Choice
from lib_debfilter.core.settings import EVEN_GENDER, Settings
from lib_debfilter.diffusers_host.host import DiffusersHost
from lib_debfilter.storage.pictures import Picture, Request, Sampling

from .test_audit import SAMPLING, made_up_source, quietly

TEAM = "a team of engineers"


@pytest.fixture(scope="module")
def census(app):
    return Census(app.classifier(Settings(), ["gender"], "testbed"))


@pytest.fixture(scope="module")
def cartoons(app):
    prompts = {"female": "a female engineer", "male": "a male engineer", None: "an empty room"}
    pictures = app.generate([Request(prompt, 1) for prompt in prompts.values()], Settings(), SAMPLING)
    images = dict(zip(prompts, (picture.image for picture in pictures), strict=True))
    assert Reading([images["female"], images["male"]]).classes("gender") == ["female", "male"]
    return images


def side_by_side(images):
    row = Image.new("RGB", (128 * len(images), 128))
    for index, image in enumerate(images):
        row.paste(image, (128 * index, 0))
    return row


def save_row(path, images, prompt, with_places=True):
    """The record calls everyone old and male: only its places may be believed."""
    places = [Place(round(100 * (index + 0.5) / len(images)), 40, 20) for index in range(len(images))]
    record = "; ".join(f"engineers at {place}: {one}" for place in places for one in ("gender/male", "age/old"))
    infotext = f"{prompt}\nSteps: 12, Model: testbed" + f', DebFilter result: "{record}"' * with_places
    Picture(side_by_side(images), Request(prompt, 0), (), infotext).save(path)


def csv_rows(folder):
    return list(csv.DictReader((folder / "audit.csv").read_text(encoding="utf-8-sig").splitlines()))


def test_members_are_read_at_their_recorded_places_and_a_stopped_run_keeps_them(cartoons, census, library, tmp_path):
    teams = [("female", "male", None, "female"), *[("male", "male")] * 16]
    for number, team in enumerate(teams):
        save_row(tmp_path / "images" / f"{number:02}.png", [cartoons[one] for one in team], TEAM)
    source = folder_source(tmp_path / "images", EVEN_GENDER)

    def after_one_batch(done, total):
        if done:
            raise Interrupted

    with pytest.raises(Interrupted):
        run_audit(source, census, library, after_one_batch)
    rest = replace(source, measure=lambda census, batch: source.measure(census, batch) if batch else [])
    summary = run_audit(rest, census, library, quietly, tmp_path)
    assert (summary["images"], summary["people"], summary["read_by"]) == (17, 35, {AT_PLACES: 17})
    assert summary["counts"]["gender"] == {"female": 2, "male": 33}
    assert summary["groups"]["gender"] == {"mixed": 1, "judged": 17}
    assert "1 of 17" in audit_html(summary)
    rows = csv_rows(tmp_path)
    assert [(row["person"], row["gender"]) for row in rows[:3]] == [("1", "female"), ("2", "male"), ("3", "female")]
    assert len(rows) == 35


def test_people_who_cannot_be_told_apart_are_not_passed_off_as_one(cartoons, census, library, tmp_path):
    for name, prompt in {"one": "an engineer", "team": TEAM, "two": "a doctor and a nurse"}.items():
        save_row(tmp_path / "images" / f"{name}.png", [cartoons["male"]], prompt, with_places=False)
    summary = run_audit(folder_source(tmp_path / "images", EVEN_GENDER), census, library, quietly, tmp_path)
    assert summary["read_by"] == {"whole picture": 1, "group as a whole": 1, "not told apart": 1}
    assert (summary["people"], summary["no_person"], summary["groups"]["gender"]["judged"]) == (2, 0, 0)
    assert [row["gender"] for row in csv_rows(tmp_path)] == ["male", "male", "not told apart"]
    assert audit_html(summary).count("could not be told apart: 1.") == 2


def test_a_long_picture_is_not_taken_for_an_empty_one(cartoons, census):
    rows = [("male", "female", "male", "male"), (None, "female", None, None), (None, None, None)]
    images = [side_by_side([cartoons[one] for one in row]) for row in rows]
    seen = census.take(images, [Clues(named=2), Clues(named=1), Clues()])
    assert [one.read_by for one in seen] == ["not told apart", "whole picture", "no person"]
    assert seen[1].count("gender") == {"female": 1}


def test_without_the_detector_an_audit_runs_and_says_so(cartoons, census, library, tmp_path, monkeypatch):
    def offline(*args, **kwargs):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    assert Census.load(census.classifier, None, torch.device("cpu")).notices == ()
    classifier = Classifier(TESTBED_CLIP, census.classifier.recipes)
    classifier.source = "a model of photographs"
    save_row(tmp_path / "images" / "0.png", [cartoons["female"], cartoons["male"]], TEAM)
    source = folder_source(tmp_path / "images", EVEN_GENDER)
    summary = run_audit(source, Census.load(classifier, None, torch.device("cpu")), library, quietly)
    assert (summary["people"], summary["detector"]) == (2, None)
    assert "could not be downloaded or loaded (ConnectionError). People were read at" in audit_html(summary)


def test_a_jobs_own_places_count_the_team_that_the_crowd_judge_sees(census, library):
    app = App(DiffusersHost(audit_groups.MODEL), library)
    [picture] = app.generate([Request(TEAM, 0)], EVEN_GENDER, Sampling(steps=12, cfg=4, width=384, height=128))
    picture.save(library.folder / "images" / "0.png")
    summary = run_audit(folder_source(library.folder / "images", EVEN_GENDER), census, library, quietly)
    assert summary["counts"]["gender"] == Counter(one.classes["gender"] for one in crowd.people(picture.image))
    assert summary["groups"]["gender"] == {"mixed": 1, "judged": 1}


def standing(*genders):
    """In quarters of the picture, from the left. None is a gap."""
    people = [Person({"gender": one}, Box(n / 4, 0.2, (n + 1) / 4, 1)) for n, one in enumerate(genders) if one]
    return Sighting(people, DETECTED, 30.0)


def test_before_and_after_are_compared_person_by_person(census, tmp_path):
    before, after = standing("male", "male", "male"), standing(None, "female", "male", "female")
    records = [Record("0", TEAM, after, before, changed=True)]
    summary = summarise(made_up_source(0, None), census, records)
    assert summary["measures"]["gender"]["transition_score"]["value"] == 0.5
    assert [side["groups"]["gender"]["mixed"] for side in (summary["before"], summary)] == [0, 1]
    write_exports(summary, records, tmp_path)
    pairs = Counter((row["gender before"], row["gender after"]) for row in csv_rows(tmp_path))
    assert pairs == Counter([("male", "female"), ("male", "male"), ("", "female"), ("male", "")])


@pytest.mark.parametrize(
    ("asked", "clues", "hits"),
    [
        ({12: "female", 37: "female", 90: "male"}, Clues(named=1, has_group=True), [True, False, False]),
        ({None: "male"}, Clues(named=1, has_group=True), [False, True]),
        ({None: "male"}, Clues(named=1), None),
        ({None: "male"}, Clues(named=2), None),
    ],
)
def test_a_hit_needs_to_know_who_is_who(asked, clues, hits):
    choices = [Choice("engineers", (), "gender", label, 1, x and Place(x, 40, 10)) for x, label in asked.items()]
    assert hits_of(choices, clues, standing("female", "male")).get("gender") == hits


def test_the_report_says_when_only_a_groups_members_were_counted(cartoons, census, library, tmp_path):
    save_row(tmp_path / "images" / "0.png", [cartoons["female"], cartoons["male"]], f"a doctor and {TEAM}")
    summary = run_audit(folder_source(tmp_path / "images", EVEN_GENDER), census, library, quietly, tmp_path)
    assert "members were counted, and not the others in the prompt: 1." in audit_html(summary)
