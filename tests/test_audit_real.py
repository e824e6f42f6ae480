"""Real models on real pictures. They are downloaded once (1 GB)."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from huggingface_hub import hf_hub_download
from PIL import Image

from lib_debfilter.audit.classifier import Classifier
from lib_debfilter.audit.detector import DETECTOR
from lib_debfilter.audit.images import open_image
from lib_debfilter.audit.people import Census, Clues
from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.storage.library import Library

SIGLIP = "google/siglip-base-patch16-224"
# From scikit-image's sample data, model-labelled.
GENDERS = {"astronaut.png": "female", "camera.png": "male", "chelsea.png": None, "rocket.jpg": None}


def downloadable(name):
    try:
        hf_hub_download(name, "config.json")
    except OSError as error:
        pytest.skip(f"{name} cannot be downloaded: {error}")
    return name


@pytest.fixture(scope="module")
def photographs():
    if not (samples := find_spec("skimage")):
        pytest.skip("The pictures come with scikit-image.")
    return [open_image(Path(samples.origin).parent / "data" / name) for name in GENDERS]


@pytest.fixture(scope="module")
def siglip(tmp_path_factory):
    return Classifier(downloadable(SIGLIP), Library(tmp_path_factory.mktemp("library")).recipes_of(["gender"]))


def test_siglip_finds_the_people_in_photographs(siglip, photographs):
    seen = siglip.perceive(photographs)
    assert [one.has_person for one in seen] == [True, True, False, False]
    assert [one.classes.get("gender") for one in seen] == list(GENDERS.values())


def test_the_detector_tells_people_apart_and_leaves_the_background(siglip, photographs):
    downloadable(DETECTOR)
    woman, man, cat, _ = photographs
    both = Image.new("RGB", (1024, 512))
    both.paste(man)
    both.paste(woman, (512, 0))
    both.paste(woman.resize((96, 96)), (400, 0))
    random_state = torch.get_rng_state()
    census = Census.load(siglip, None, torch.device("cpu"))
    assert torch.equal(random_state, torch.get_rng_state())
    pair, nobody = census.take([both, cat], [Clues(named=2), Clues()])
    assert [person.classes["gender"] for person in pair.people] == ["male", "female"]
    assert (pair.read_by, nobody.read_by) == ("detector", "no person")


def test_another_kind_of_model_is_named(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "vit"}))
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(DebFilterError, match="a vit model, and an audit needs CLIP or SigLIP"):
        Classifier(tmp_path, {})
