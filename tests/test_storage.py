import errno
import json
import os
import time
from dataclasses import replace

import pytest
import torch
from safetensors.torch import save_file

from lib_debfilter.app import App
from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.filter import Filter
from lib_debfilter.core.model import Identity
from lib_debfilter.core.recipe import Recipe
from lib_debfilter.core.settings import EVEN_GENDER, Settings
from lib_debfilter.storage.filter_file import MAX_FILE_BYTES, filter_to_bytes

SD1 = Identity("dreamy", "aaaa", 768)
SMILE = {"words": "chef", "sources": "a chef", "targets": {"smiling": "a smiling chef"}, "description": "café"}
OLD = Settings(balance={"age": {"old": 1}})


@pytest.fixture
def smile():
    offsets = torch.linspace(-1, 1, 768).view(1, 1, 768)
    return Filter("smile", Recipe.parse(SMILE, "smile"), SD1, offsets, gain=0.8, offset_fidelity=0.9, start=3.0)


def files_in(library):
    return {path: path.read_bytes() for path in library.folder.rglob("*") if path.is_file()}


def test_a_filter_is_saved_renamed_exported_imported_and_deleted(library, smile):
    library.add_filter(smile)
    library.rename_filter("smile", "grin")
    library.import_filter(library.filters.path("grin"), "copy")
    library.delete_filter("grin")
    assert list(library.filters.paths()) == ["copy"]
    loaded = library.find("copy", SD1)
    assert (loaded.hash, loaded.recipe, loaded.built_on) == (smile.hash, smile.recipe, SD1)


def test_nothing_is_overwritten_unasked(library, smile):
    library.add_filter(smile)
    library.add_filter(replace(smile, name="other"))
    library.presets.save("mine", OLD)
    before = files_in(library)
    for attempt in (
        lambda: library.add_filter(replace(smile, name="SMILE")),
        lambda: library.add_filter(replace(smile, name="gender"), overwrite=True),
        lambda: library.rename_filter("other", "Smile"),
        lambda: library.import_filter(library.filters.path("other"), "smile"),
        lambda: library.presets.save("mine", EVEN_GENDER),
        lambda: library.presets.rename("mine", "Everyone"),
        lambda: library.presets.delete("Everyone"),
    ):
        with pytest.raises(DebFilterError, match=r"exists|name of a recipe|comes with"):
            attempt()
    assert files_in(library) == before


@pytest.mark.parametrize(
    "name", ["../x", "a/b", "a\\b", "CON", "lpt1", "<b>x</b>", "", ".", "x.", "a:b", "x" * 65, "\0"]
)
def test_hostile_names_are_refused(library, smile, name):
    with pytest.raises(DebFilterError, match="name"):
        library.presets.save(name, OLD)
    with pytest.raises(DebFilterError, match="name"):
        library.add_filter(replace(smile, name=name))
    with pytest.raises(DebFilterError):
        library.presets.load(name)
    assert not list(library.folder.parent.iterdir())


def oversized(path, smile):
    with path.open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)


def with_offsets(offsets):
    return lambda path, smile: path.write_bytes(filter_to_bytes(replace(smile, example_offsets=offsets)))


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path, smile: path.write_bytes(filter_to_bytes(smile)[:-9]), "cut short"),
        (lambda path, smile: path.write_bytes(b""), "cut short"),
        (lambda path, smile: torch.save({"a": 1}, path), "not a filter file"),
        (lambda path, smile: save_file({"emb_params": torch.ones(1, 768)}, path), "not a DebFilter filter"),
        (lambda path, smile: save_file({"a": torch.ones(1)}, path, {"debfilter": '{"version": 9}'}), "newer"),
        (lambda path, smile: path.write_bytes(filter_to_bytes(replace(smile, gain=float("nan")))), "gain must be"),
        (with_offsets(torch.full((1, 1, 768), torch.nan)), "NaN"),
        (with_offsets(torch.ones(1, 2, 768)), "do not fit"),
        (oversized, "larger than the limit"),
    ],
)
def test_a_broken_filter_is_named_and_kept(library, smile, write, message):
    library.add_filter(smile)
    path = library.folder / "bad.debfilter"
    write(path, smile)
    with pytest.raises(DebFilterError, match=f"bad.debfilter.*{message}"):
        library.find("bad", SD1)
    recipes, [problem] = library.catalogue()
    assert {"smile", "gender"} <= recipes.keys()
    assert "bad.debfilter" in problem
    assert path.exists()


def test_a_filter_is_refused_for_another_encoder_and_noted_for_another_checkpoint(smile):
    with pytest.raises(DebFilterError, match=r"smile was built for CLIP ViT-L \(SD 1.x\), but pony uses .*SDXL"):
        smile.check_against(Identity("pony", "bbbb", 2048))
    assert smile.check_against(SD1) == []
    assert "another checkpoint (dreamy)" in smile.check_against(Identity("other", "cccc", 768))[0]
    assert "too weak to trust" in replace(smile, offset_fidelity=0.4).offset_notices[0]


@pytest.mark.parametrize(
    "change", [{"gain": 1.0}, {"offset_fidelity": 0.8}, {"start": None}, {"tuned_strength": 2.0}, {"method_version": 1}]
)
def test_everything_measured_is_stored_and_hashed(library, smile, change):
    changed = library.add_filter(replace(smile, **change))
    assert library.filters.load("smile").hash == changed.hash != smile.hash


def test_a_first_use_filter_belongs_to_its_checkpoint_and_recipe(library, smile):
    library.recipes.save("smile", smile.recipe)
    library.keep(smile)
    assert library.find("smile", SD1).hash == smile.hash
    assert library.find("smile", replace(SD1, fingerprint="bbbb")) is None
    library.recipes.save("smile", replace(smile.recipe, targets={"smiling": ("a happy chef",)}), overwrite=True)
    assert library.find("smile", SD1) is None


def test_rewording_a_recipes_description_keeps_its_filter_and_tuning(library, smile):
    library.recipes.save("smile", smile.recipe)
    library.keep(replace(smile, tuned_strength=1.5))
    library.recipes.save("smile", replace(smile.recipe, description="Reworded"), overwrite=True)
    assert library.find("smile", SD1).tuned_strength == 1.5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_saved_by_notepad_open(library, encoding):
    for store, value in ((library.recipes, SMILE), (library.presets, {"exclude": ["café"]})):
        store.folder.mkdir(parents=True)
        text = json.dumps(value, indent=1, ensure_ascii=False)
        (store.folder / "mine.json").write_text(text, encoding=encoding, newline="\r\n")
    assert library.recipe_of("mine").description == "café"
    assert library.settings({"preset": "mine"}).exclude == ("café",)


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"{", "not valid JSON"), ('{"exclude": "café"}'.encode("cp1252"), "UTF-8"), (b"[" * 50_000, "not valid JSON")],
    ids=["cut short", "code page", "deep"],
)
def test_a_broken_preset_is_reported_and_kept(library, data, message):
    library.presets.save("good", OLD)
    (library.presets.folder / "bad.json").write_bytes(data)
    presets, [problem] = library.presets.load_all()
    assert presets["good"] == OLD
    assert "bad.json" in problem
    assert message in problem
    assert (library.presets.folder / "bad.json").read_bytes() == data


def test_a_name_that_macos_decomposed_is_found_and_overwritten_in_place(library):
    library.presets.folder.mkdir(parents=True)
    (library.presets.folder / "cafe\u0301.json").write_text("{}")
    library.presets.save("café", OLD, overwrite=True)
    assert library.settings({"preset": "café"}) == OLD
    assert len(files_in(library)) == 1


def test_a_suffix_in_capitals_is_found_and_overwritten_in_place(library):
    library.presets.folder.mkdir(parents=True)
    (library.presets.folder / "UP.JSON").write_text('{"strength": 2}')
    assert library.presets.load("UP") == Settings(strength=2)
    library.presets.save("up", EVEN_GENDER, overwrite=True)
    assert [path.name for path in library.presets.folder.iterdir()] == ["UP.JSON"]


@pytest.mark.parametrize("second", ["male", "male "])
def test_a_key_given_twice_is_refused(library, second):
    with pytest.raises(DebFilterError, match="the key 'male' twice"):
        library.settings(f'{{"balance": {{"gender": {{"male": 1, "{second}": 3}}}}}}')


@pytest.mark.parametrize("later", ["save", "start"])
def test_what_a_killed_save_left_is_removed(library, later):
    library.presets.save("first", EVEN_GENDER)
    killed, running, own = (library.presets.folder / f".{name}.partial" for name in ("a" * 32, "b" * 32, "notes"))
    for path, age in ((killed, 3600), (running, 0), (own, 3600)):
        path.write_bytes(b"half")
        os.utime(path, (time.time() - age,) * 2)
    if later == "save":
        library.presets.save("second", EVEN_GENDER)
    else:
        App(None, library)
    assert set(library.presets.folder.glob("*.partial")) == {running, own}


def test_keys_beside_a_preset_replace_its_own(library):
    library.presets.save("mine", replace(OLD, strength=2.0, keys=True))
    assert library.settings('{"preset": "mine", "keys": false}') == replace(OLD, strength=2.0)


def test_the_default_is_even_gender_until_the_user_sets_one(library):
    assert library.default_settings() == EVEN_GENDER
    library.set_default(OLD)
    assert library.default_settings() == OLD


@pytest.mark.parametrize(
    ("failure", "raised", "message"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), DebFilterError, "mine.json: No space left"),
        (OSError(errno.EROFS, "Read-only file system"), DebFilterError, "mine.json: Read-only"),
        (KeyboardInterrupt("killed"), KeyboardInterrupt, "killed"),
    ],
)
def test_a_save_that_fails_midway_leaves_the_old_file(library, monkeypatch, failure, raised, message):
    library.presets.save("mine", OLD)
    before = files_in(library)

    def fail(descriptor):
        # This is the state that a kill would leave behind.
        assert library.presets.load_all() == (library.presets.load_all()[0] | {"mine": OLD}, [])
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(raised, match=message):
        library.presets.save("mine", EVEN_GENDER, overwrite=True)
    assert files_in(library) == before
