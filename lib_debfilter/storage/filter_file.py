"""The .debfilter format: one safetensors tensor, with the recipe and provenance as JSON in the metadata."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from ..core.errors import DebFilterError
from ..core.fields import (
    as_document,
    as_number,
    as_object,
    as_text,
    as_whole_number,
    parse_json,
)
from ..core.filter import MAX_GAIN, METHOD_VERSION, Filter
from ..core.model import Identity
from ..core.recipe import Recipe
from ..core.settings import MAX_STRENGTH

# Not .safetensors: the host would load that from the embeddings folder as a textual inversion.
SUFFIX = ".debfilter"
MAX_FILE_BYTES = 32_000_000
FILE_VERSION = 2

_METADATA_KEY = "debfilter"
_TENSOR = "example_offsets"
_RANGES = {"gain": (0, MAX_GAIN), "offset_fidelity": (-1, 1), "tuned_strength": (0.01, MAX_STRENGTH)}
_KEYS = ("recipe", "built_on", "method_version", "start", *_RANGES)
# Format 1 has these too. They were measured for method 1, so its filters are built again from their recipes.
_FORMAT_1_KEYS = ("uses_words", "onset", "fidelity")
# Far above any real offset, and low enough that float16 holds it at any strength and gain.
_LARGEST_VALUE = 1000


def provenance(filter: Filter) -> dict[str, Any]:
    return {
        "version": FILE_VERSION,
        "recipe": filter.recipe.to_dict(),
        "built_on": asdict(filter.built_on),
        "method_version": filter.method_version,
        "start": filter.start,
    } | {key: getattr(filter, key) for key in _RANGES}


def describe(filter: Filter) -> dict[str, Any]:
    """What users are shown when they inspect a filter."""
    summary = {"name": filter.name, "hash": filter.hash, "encoder": filter.built_on.encoder, "trusted": filter.trusted}
    return summary | {"fidelity": filter.fidelity, "uses_words": bool(filter.recipe.phrases)} | provenance(filter)


def filter_to_bytes(filter: Filter) -> bytes:
    metadata = {_METADATA_KEY: json.dumps(provenance(filter))}
    return bytes(save({_TENSOR: filter.example_offsets.contiguous()}, metadata))


def read_filter(path: Path, name: str) -> Filter:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DebFilterError(f"it is larger than the limit of {MAX_FILE_BYTES:,} bytes.")
    try:
        with safe_open(path, "pt") as file:
            metadata = (file.metadata() or {}).get(_METADATA_KEY)
            if metadata is None:
                raise DebFilterError("it is a safetensors file, but not a DebFilter filter.")
            given = as_document(
                parse_json(metadata, "its metadata"), "its metadata", [*_KEYS, *_FORMAT_1_KEYS], FILE_VERSION
            )
            # The copy lets go of the mapped file, which Windows could otherwise neither rename nor delete.
            offsets = file.get_tensor(_TENSOR).to(torch.float32, copy=True)
    except SafetensorError as error:
        raise DebFilterError(f"it is cut short or is not a filter file ({error}).") from error
    recipe, built_on = Recipe.parse(given.get("recipe")), as_object(given.get("built_on"), "built_on")
    width = as_whole_number(built_on.get("width"), "width", 1, 100_000)
    if offsets.shape != (len(recipe.examples), len(recipe.classes), width):
        raise DebFilterError("its offsets do not fit its recipe.")
    if not (offsets.abs() <= _LARGEST_VALUE).all():
        raise DebFilterError("its offsets hold NaN or huge values.")
    checkpoint, fingerprint = (as_text(built_on.get(key), key, 1000) for key in ("checkpoint", "fingerprint"))
    if given.get("version", 1) == 1:
        given |= {"method_version": 1, "offset_fidelity": given.get("fidelity")}
    numbers: dict[str, Any] = {key: as_number(given.get(key), key, *limits) for key, limits in _RANGES.items()}
    return Filter(
        name=name,
        recipe=recipe,
        built_on=Identity(checkpoint, fingerprint, width),
        example_offsets=offsets,
        start=None if given.get("start") is None else as_number(given["start"], "start", 0.001, 1e5),
        method_version=as_whole_number(given.get("method_version"), "method_version", 1, METHOD_VERSION),
        **numbers,
    )
