"""How to sample, from JSON with the keys of the host's own txt2img API."""

from collections.abc import Collection, Mapping
from typing import Any

from modules import sd_samplers, sd_schedulers

from ..core.errors import DebFilterError
from ..core.fields import as_number, as_text, as_whole_number
from ..core.words import MAX_PROMPT_LENGTH
from ..storage.pictures import Sampling

SAMPLING_KEYS = (
    "steps",
    "cfg_scale",
    "sampler_name",
    "scheduler",
    "width",
    "height",
    "negative_prompt",
    "batch_size",
    "distilled_cfg_scale",
)


def read_sampling(given: Mapping[str, Any]) -> Sampling:
    width, height = (
        as_whole_number(given[key], key, 64, 8192) if key in given else None for key in ("width", "height")
    )
    distilled = given.get("distilled_cfg_scale")
    return Sampling(
        steps=as_whole_number(given.get("steps", Sampling.steps), "steps", 1, 1000),
        cfg=as_number(given.get("cfg_scale", Sampling.cfg), "cfg_scale", 0, 100),
        sampler=_optional_choice(given, "sampler_name", sd_samplers.all_samplers_map),
        scheduler=_optional_choice(given, "scheduler", sd_schedulers.schedulers_map),
        width=width,
        height=height,
        negative=optional_text(given, "negative_prompt"),
        batch_size=as_whole_number(given.get("batch_size", Sampling.batch_size), "batch_size", 1, 256),
        distilled_cfg=None if distilled is None else as_number(distilled, "distilled_cfg_scale", 0, 100),
    )


def optional_text(given: Mapping[str, Any], key: str) -> str:
    return as_text(given[key], key, MAX_PROMPT_LENGTH) if given.get(key) else ""


def _optional_choice(given: Mapping[str, Any], key: str, known: Collection[str]) -> str | None:
    if (name := optional_text(given, key)) and name not in known:
        raise DebFilterError(f"Unknown {key} {name!r}. Choose from: {', '.join(known)}.")
    return name or None
