"""What happens to presets and images when filters are renamed, tuned or passed on."""

import errno
import io
import os
import zipfile
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch

from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.filter import Filter
from lib_debfilter.core.infotext import HASHES_KEY, RESULT_KEY, SETTINGS_KEY, flatten
from lib_debfilter.core.model import Identity
from lib_debfilter.core.recipe import Recipe
from lib_debfilter.core.settings import EVEN_GENDER, Settings
from lib_debfilter.storage import bundle
from lib_debfilter.storage.library import Library
from lib_debfilter.storage.recorded import read_recorded
from lib_debfilter.storage.store import NameTaken, name_of_file

from .test_storage import files_in

HAIR = {"words": "chef", "sources": "a chef", "targets": {"red": "a red chef", "blond": "a blond chef"}}
LOOK = Filter("look", Recipe.parse(HAIR, "look"), Identity("dreamy", "aaaa", 8), torch.ones(1, 2, 8))
OTHER = replace(LOOK, gain=2.0)


def using(name, **more):
    everywhere = {
        "balance": {name: {"red": 3}, "gender": {}},
        "people": {"look": {name: {}}},
        "edits": [{"word": "look", "filter": f"{name}/red"}],
        "keep": f"look: {name}/red x2; look: gender/male",
    }
    return Settings.parse(everywhere | more)


def image_of(filter, **more):
    settings, record = using(filter.name, **more), f"chef: {filter.name}/red"
    return {SETTINGS_KEY: flatten(settings.to_dict()), RESULT_KEY: record, HASHES_KEY: f"{filter.name}: {filter.hash}"}


def test_a_rename_carries_presets_the_default_and_images_along(library):
    library.add_filter(LOOK)
    library.presets.save("mine", using("look", tuning={"look": 2}))
    library.presets.save("unrelated", EVEN_GENDER)
    library.set_default(using("look"))
    library.rename_filter("look", "hair")
    library.rename_filter("hair", "Mane")
    assert library.settings(using("look").to_dict()) == library.settings(using("hair").to_dict()) == using("Mane")
    assert read_recorded(library, image_of(LOOK)) == (using("Mane"), "chef: Mane/red", [])
    assert (library.presets_needing("Mane"), library.default_needs("Mane")) == (["mine"], True)

    library.add_filter(OTHER)
    assert library.presets.load("mine") == using("Mane", tuning={"Mane": 2})
    assert library.default_settings() == using("Mane")
    assert read_recorded(library, image_of(LOOK)) == (using("Mane"), "chef: Mane/red", [])
    assert read_recorded(library, image_of(OTHER)) == (using("look"), "chef: look/red", [])


def test_an_old_name_leads_nowhere_once_its_filter_is_deleted(library):
    library.add_filter(LOOK)
    library.rename_filter("look", "hair")
    library.delete_filter("hair")
    library.add_filter(replace(OTHER, name="hair"))
    assert library.settings(using("look").to_dict()) == using("look")


def test_a_rename_on_a_full_disk_changes_nothing(library, monkeypatch):
    library.add_filter(LOOK)
    before = files_in(library)
    monkeypatch.setattr(os, "fsync", Mock(side_effect=OSError(errno.ENOSPC, "No space left")))
    with pytest.raises(DebFilterError, match="No space left"):
        library.rename_filter("look", "hair")
    assert files_in(library) == before


def test_a_broken_list_of_old_names_is_reported_and_kept(library):
    library.add_filter(LOOK)
    (library.folder / "renamed.json").write_text("{")
    before = files_in(library)
    assert "renamed.json" in library.catalogue()[1][0]
    assert library.settings({"preset": "Even gender"}).filter_names == ["gender"]
    with pytest.raises(DebFilterError, match=r"renamed\.json"):
        library.rename_filter("look", "hair")
    assert files_in(library) == before


@pytest.mark.parametrize("now", [1.0, 0.5, 1.6])
@pytest.mark.parametrize(("then", "recorded"), [(1.0, {}), (0.5, {"look": 0.5}), (0.5, {}), (0.77, {"look": 0.77})])
def test_an_image_gets_its_own_tuning_wherever_that_differs(library, then, recorded, now):
    library.add_filter(replace(LOOK, tuned_strength=now))
    settings, _, notices = read_recorded(library, image_of(replace(LOOK, tuned_strength=then), tuning=recorded))
    assert (settings.tuning, notices) == ({} if then == now else {"look": then}, [])


def test_an_image_of_another_build_gets_a_notice_and_keeps_its_tuning(library):
    library.add_filter(OTHER)
    settings, _, [notice] = read_recorded(library, image_of(LOOK, tuning={"gender": 0.5}))
    assert settings.tuning == {"gender": 0.5}
    assert "another version of look" in notice


@pytest.mark.parametrize("name", ["look (1).debfilter", "look(2).debfilter", "look - Copy (2).x", "look.debfilter"])
def test_a_second_download_keeps_its_name(name):
    assert name_of_file(name) == "look"


@pytest.fixture
def exported(tmp_path):
    sender = Library(tmp_path / "sender")
    sender.add_filter(LOOK)
    sender.add_filter(replace(LOOK, name="private"))
    sender.recipes.save("age", Recipe.parse(HAIR, "age"), overwrite=True)
    sender.presets.save("mine", using("look", edits=[{"word": "chef", "filter": "age/red"}]))
    name, data = bundle.export_preset(sender, "mine")
    (tmp_path / name).write_bytes(data)
    return tmp_path / name


def test_a_preset_brings_its_filters_and_replaces_none(library, exported):
    assert zipfile.ZipFile(exported).namelist() == ["presets/mine.json", "look.debfilter", "recipes/age.json"]
    library.add_filter(OTHER)
    _, notes = bundle.import_preset(library, exported, "mine")
    assert len(notes) == 2
    assert library.presets.load("mine") == using("look 2", edits=[{"word": "chef", "filter": "age 2/red"}])
    assert [library.filters.load(name).hash for name in ("look", "look 2")] == [OTHER.hash, LOOK.hash]
    assert [len(library.recipe_of(name).classes) for name in ("age", "age 2")] == [3, 2]

    before = files_in(library)
    with pytest.raises(NameTaken):
        bundle.import_preset(library, exported, "mine")
    assert bundle.import_preset(library, exported, "mine", overwrite=True) == ("mine", [])
    assert files_in(library) == before


def test_a_preset_of_shipped_filters_stays_json_and_a_missing_filter_is_named(library, tmp_path):
    assert bundle.export_preset(library, "Everyone")[0] == "Everyone.json"
    (tmp_path / "p.json").write_text(using("look").to_json())
    assert bundle.import_preset(library, tmp_path / "p.json", "p").notes == [
        "It needs the filter look, which is not installed."
    ]


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"look.debfilter": b"cut"}, "cut short"),
        ({"presets/second.json": b"{}"}, "has 2 presets"),
        ({f"{number}.txt": b"" for number in range(200)}, "limit"),
    ],
    ids=["filter", "presets", "files"],
)
def test_a_bad_bundle_stores_nothing(library, exported, members, cause):
    with zipfile.ZipFile(io.BytesIO(exported.read_bytes())) as good, zipfile.ZipFile(exported, "w") as bad:
        for name, data in ({name: good.read(name) for name in good.namelist()} | members).items():
            bad.writestr(f"packed again/{name}", data)
    with pytest.raises(DebFilterError, match=cause):
        bundle.import_preset(library, exported, "mine")
    assert not files_in(library)
