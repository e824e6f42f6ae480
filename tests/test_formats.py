"""Files from every released format. They are never edited: a new format adds a folder."""

import json
import re
import shutil
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from benchmarks.judge import Reading
from lib_debfilter.core.settings import EVEN_GENDER, Edit, Settings
from lib_debfilter.storage.library import Library
from lib_debfilter.storage.pictures import Request, Sampling

from .conftest import app_on

FORMATS = Path(__file__).parent / "data" / "formats"
SETTINGS = Settings(
    balance={"stored": {"female": 7, "male": 3}},
    edits=(Edit("nurse", "stored/male", strength=1.25),),
    strength=1.1,
    keys=True,
    start=0.2,
    end=0.95,
    lock_scene=True,
    pin=3,
    include=("void strider",),
    exclude=("café owner",),
)


@pytest.fixture
def version_1(tmp_path):
    return Library(shutil.copytree(FORMATS / "1", tmp_path / "1"))


def quoted_entries(infotext):
    return {key: json.loads(value) for key, value in re.findall(r'(DebFilter[ \w]*): ("(?:\\.|[^\\"])*")', infotext)}


def test_version_1_files_open_whole(version_1):
    assert version_1.presets.load("Stored") == SETTINGS
    phrases = version_1.recipe_of("stored-recipe").phrases
    assert [phrase.before for phrase in phrases] == ["young adult", "middle-aged", "elderly"]
    stored = version_1.filters.load("stored")
    assert (stored.recipe.classes, stored.is_current) == (("female", "male"), False)


def test_version_1_infotext_gives_the_same_people_and_its_filter_is_built_again_beside_the_old(model, version_1):
    stored = quoted_entries((version_1.folder / "infotext.txt").read_text(encoding="utf-8"))
    assert version_1.settings(stored["DebFilter"]) == SETTINGS
    [picture] = app_on(model, version_1).generate([Request("a mechanic and a nurse", 5)], SETTINGS, Sampling(12, 4))
    assert quoted_entries(picture.infotext)["DebFilter result"] == stored["DebFilter result"]
    seen = Reading([picture.image])
    assert (seen.classes("gender"), seen.classes("gender", 1)) == (["female"], ["male"])
    assert [built.name for built in version_1.built_on_first_use()] == ["stored"]
    assert version_1.filters.path("stored").read_bytes() == (FORMATS / "1" / "stored.debfilter").read_bytes()


def test_a_tuning_for_the_earlier_method_is_named_and_not_used(model, library):
    with safe_open(FORMATS / "1" / "stored.debfilter", "pt") as file:
        tuned = json.loads(file.metadata()["debfilter"]) | {"tuned_strength": 0.5}
    library.folder.mkdir()
    tensors = load_file(FORMATS / "1" / "stored.debfilter")
    save_file(tensors, library.folder / "mine.debfilter", {"debfilter": json.dumps(tuned)})
    app = app_on(model, library)
    [picture] = app.generate([Request("a nurse", 0)], Settings({"mine": EVEN_GENDER.balance["gender"]}), Sampling(1))
    assert "tuning of 0.5 was for an earlier method" in picture.notices[0]
    assert (app.filter("mine").tuned_strength, library.filters.load("mine").tuned_strength) == (1, 0.5)


def test_version_2_files_open_whole():
    stored = Library(FORMATS / "2").filters.load("stored")
    assert stored.is_current
    assert stored.hash == "4808a6b06c"
    assert stored.recipe.tags["female"] == {"any": "1girl, adult"}
