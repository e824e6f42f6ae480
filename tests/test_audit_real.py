"""A real image and text model on real pictures. The model is downloaded once (800 MB)."""

import json
from importlib.util import find_spec
from pathlib import Path

import pytest
from huggingface_hub import hf_hub_download

from lib_debfilter.audit.classifier import Classifier
from lib_debfilter.audit.images import open_image
from lib_debfilter.core.errors import DebFilterError

SIGLIP = "google/siglip-base-patch16-224"
# From scikit-image's sample data, model-labelled.
GENDERS = {"astronaut.png": "female", "camera.png": "male", "chelsea.png": None, "rocket.jpg": None}


def test_siglip_finds_the_people_in_photographs(library):
    if not (samples := find_spec("skimage")):
        pytest.skip("The pictures come with scikit-image.")
    try:
        hf_hub_download(SIGLIP, "config.json")
    except OSError as error:
        pytest.skip(f"{SIGLIP} cannot be downloaded: {error}")
    images = [open_image(Path(samples.origin).parent / "data" / name) for name in GENDERS]
    seen = Classifier(SIGLIP, library.recipes_of(["gender"])).perceive(images)
    assert [one.has_person for one in seen] == [True, True, False, False]
    assert [one.classes.get("gender") for one in seen] == list(GENDERS.values())


def test_another_kind_of_model_is_named(tmp_path):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "vit"}))
    (tmp_path / "model.safetensors").touch()
    with pytest.raises(DebFilterError, match="a vit model, and an audit needs CLIP or SigLIP"):
        Classifier(tmp_path, {})
