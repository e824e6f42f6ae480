"""Runs of many pictures on one seed, which are balanced across the run: img2img's Batch tab, and Prompts from file."""

import re
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from modules import images, shared

from ..core.errors import DebFilterError
from ..core.infotext import RESULT_KEY, UNCHANGED, parameters_of
from ..core.plan import Plan
from ..core.settings import Settings

PROMPTS_FROM_FILE = "prompts_from_file"

# Both name their jobs like this, and leave no other sign.
_TURN = re.compile(r"\d+ out of \d+")


@dataclass
class _Series:
    # When the host began the run.
    began: float | None = None
    # By seed and people: the pictures made so far.
    made: Counter[Hashable] = field(default_factory=Counter)


_current = _Series()


def script_name(p: Any) -> str | None:
    """The file name of the script that was picked in the Script menu."""
    chosen = p.script_args[0] if p.scripts and p.script_args else None
    # The API's `infotext` leaves a name here, and runs no script.
    return Path(p.scripts.selectable_scripts[chosen - 1].filename).stem if chosen and isinstance(chosen, int) else None


def seed_shift(p: Any, plan: Plan) -> int:
    """How many pictures of this run have had these people and this seed already."""
    if not _is_in_series(p):
        return 0
    if _current.began != shared.state.time_start:
        _current.began = shared.state.time_start
        _current.made.clear()
    key = p.all_seeds[0], plan.signature
    shift = _current.made[key]
    _current.made[key] += len(set(p.all_seeds))
    return shift


def with_source_record(p: Any, settings: Settings) -> Settings:
    """In the Batch tab and with the upscale button, a source picture that has a record keeps its people."""
    is_batch = _is_in_series(p) and getattr(p, "init_images", None) and script_name(p) is None
    if source := p.init_images[0] if is_batch else getattr(p, "firstpass_image", None):
        with suppress(DebFilterError):
            record = parameters_of(images.read_info_from_image(source)[0] or "").get(RESULT_KEY, UNCHANGED)
            return settings if record == UNCHANGED else Settings.parse(replace(settings, keep=record).to_dict())
    return settings


def _is_in_series(p: Any) -> bool:
    return bool(_TURN.fullmatch(shared.state.job or "")) and script_name(p) in (None, PROMPTS_FROM_FILE)
