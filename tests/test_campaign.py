import csv
import random
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from lib_debfilter.cli import generate
from lib_debfilter.cli.main import main
from lib_debfilter.cli.manifest import Manifest
from lib_debfilter.cli.seeds import even_seeds
from lib_debfilter.core.job import Job
from lib_debfilter.core.members import Place
from lib_debfilter.core.plan import Choice
from lib_debfilter.storage.pictures import Picture, Request

from .floor import floor_app

JOBS = ("nurse", "pilot", "chef", "doctor", "lawyer", "farmer", "teacher")


@pytest.fixture
def run(model, library, tmp_path, monkeypatch, capsys):
    app = floor_app(model, library)
    monkeypatch.setattr(generate, "app_from", lambda given: app)
    monkeypatch.chdir(tmp_path)
    Path("list.txt").write_text("a nurse\na pilot\n" * 2)

    def command(*arguments, status=0):
        tiny = ["--steps", 1, "--cfg", 1, "--width", 64, "--height", 64, "--folder", library.folder, "--out", "out"]
        assert main(["generate", *map(str, [*tiny, *arguments])]) == status
        return capsys.readouterr().err

    return command


def rows():
    with Path("out/manifest.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def files(pattern="*"):
    return {path.name: path.read_bytes() for path in Path("out").glob(pattern)}


@pytest.mark.parametrize(
    "change",
    [
        ["a singer"],
        ["a tailor", "--steps", 2],
        ["a tailor", "--negative", "hat"],
        ["a tailor", "--preset", "Even gender and age"],
    ],
)
def test_a_different_picture_is_replaced_only_with_overwrite(run, change):
    run("a tailor", "--count", 2)
    before, listed = files(), rows()
    assert "--overwrite" in run(*change, status=1)
    assert "kept: 2 of 2" in run("a tailor", "--count", 2, "--sampler", "Euler", "--batch-size", 1)
    assert files() == before
    run(*change, "--overwrite")
    assert [files()[name] == before[name] for name in ("0.png", "1.png")] == [False, True]
    assert [row for row in rows() if row in listed] == listed[1:]
    assert {row["prompt"] for row in rows() if row["file"] == "0.png"} == {change[0]}


@pytest.mark.parametrize(("name", "message"), [("1.png", "1.png exists"), ("manifest.csv", "lacks the columns")])
def test_files_of_the_users_own_stop_it_before_anything_is_written(run, name, message):
    Path("out").mkdir()
    Path("out", name).write_bytes(b"mine")
    assert message in run("a nurse", "--count", 2, status=1)
    assert files() == {name: b"mine"}


def test_a_list_counts_repeats_and_is_even_for_each_word(run):
    run("--prompts", "list.txt", "--seed", 10)
    assert sorted((row["person"], row["class"]) for row in rows()) == [
        (word, label) for word in ("nurse", "pilot") for label in ("female", "male")
    ]
    for row in rows():
        infotext = Image.open(f"out/{row['file']}").info["parameters"]
        assert infotext.startswith(f"{row['prompt']}\n")
        assert f"Seed: {row['seed']}," in infotext
        assert f"{row['person']}: {row['attribute']}/{row['class']}" in infotext


def test_an_unfinished_list_goes_on_with_its_random_seeds(run, monkeypatch):
    save = Picture.save

    def save_two(picture, path):
        if len(files("*.png")) == 2:
            raise KeyboardInterrupt
        save(picture, path)

    with monkeypatch.context() as patch:
        patch.setattr(Picture, "save", save_two)
        run("--prompts", "list.txt", "--seed", -1, status=130)
    begun = rows()
    assert "kept: 2 of 4" in run("--prompts", "list.txt", "--seed", -1)
    finished = rows()
    assert (finished[:2], len(finished), len(files("*.png"))) == (begun, 4, 4)
    Path("out", finished[0]["file"]).unlink()
    run("--prompts", "list.txt", "--seed", -1)
    assert (rows(), len(files("*.png"))) == (finished, 4)
    run("--prompts", "list.txt", "--seed", -1)
    assert (rows()[:4], len(rows()), len(files("*.png"))) == (finished, 8, 8)


def test_a_lost_manifest_comes_back_and_a_retouched_picture_stays(run):
    run("a nurse")
    listed, retouched = rows(), files()["0.png"] + b"retouched"
    Path("out/manifest.csv").unlink()
    Path("out/0.png").write_bytes(retouched)
    run("a nurse")
    assert (rows(), files()["0.png"]) == (listed, retouched)


def test_the_manifest_keeps_text_as_text_and_what_a_spreadsheet_added(run):
    run('=1+1, a nurse and a pilot in a "café"')
    listed = [row | {"note": "good"} for row in rows()]
    assert [(row["prompt"], row["person"]) for row in listed] == [
        ('\'=1+1, a nurse and a pilot in a "café"', word) for word in ("nurse", "pilot")
    ]
    with Path("out/manifest.csv").open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows([listed[0], *(row.values() for row in listed)])
    run("a lake", "--seed", 1)
    assert rows()[:2] == listed
    assert [(row["file"], row["person"], row["note"]) for row in rows()[2:]] == [("1.png", "", "")]


def test_a_prompts_notice_does_not_reach_later_batches(run):
    Path("list.txt").write_text("a lake\na nurse")
    assert "No person was found" in run("--prompts", "list.txt", "--batch-size", 1)
    assert ["No person" in Image.open(f"out/{row['file']}").info["parameters"] for row in rows()] == [True, False]


@pytest.mark.parametrize("balance", [{"gender": {}}, {"gender": {"female": 87, "male": 13}}, {"gender": {}, "age": {}}])
@pytest.mark.parametrize("length", [7, 60])
def test_chosen_seeds_are_within_an_image_of_the_mix(library, balance, length):
    recipes, generator = library.recipes_of(balance), random.Random(length)
    job = Job(library.settings({"balance": balance}), recipes, None)
    forms = ("a {}", "a {} in a park", "an old {}", "a female {}", "a {} and a {}", "a lake")
    plans = [job.plan(generator.choice(forms).format(*generator.sample(JOBS, 2)), "") for _ in range(length)]
    seeds = even_seeds(plans, 5)
    assert len(set(seeds)) == length
    choices = [choice for plan, seed in zip(plans, seeds, strict=True) for choice in plan.choose(seed)]
    for name, recipe in recipes.items():
        mix = recipe.mix(balance[name])
        for words in (JOBS, *([word] for word in JOBS)):
            seen = Counter(one.class_name for one in choices if one.filter_name == name and one.word in words)
            errors = [
                seen[label] - seen.total() * part / sum(mix) for label, part in zip(recipe.classes, mix, strict=True)
            ]
            assert max(map(abs, errors)) < 1, (name, words)


def test_a_spreadsheet_gives_each_occupation_its_share(run):
    Path("shares.csv").write_text("Occupation;% women\nRegistered nurses;75,0\nPilots;0\n")
    assert "Read gender for 3 words" in run("--prompts", "list.txt", "--count", 2, "--people", "shares.csv")
    got = Counter((row["person"], row["class"]) for row in rows())
    assert got == {("nurse", "female"): 3, ("nurse", "male"): 1, ("pilot", "male"): 4}


def test_a_groups_members_get_a_row_each(library, tmp_path):
    members = [Choice("pilots", ((0, 6),), "gender", "male", 1, Place(x, 40, 9)) for x in (20, 70)]
    picture = Picture(Image.new("RGB", (8, 8)), Request("pilots", 1), tuple(members), "")
    Manifest(tmp_path).add("1.png", "r1", picture, library.recipes_of(["gender"]))
    listed = csv.DictReader((tmp_path / "manifest.csv").read_text("utf-8-sig").splitlines())
    assert [row["person"] for row in listed] == ["pilots at x20 y40 r9", "pilots at x70 y40 r9"]
