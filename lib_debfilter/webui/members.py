"""Keeping a group's members in their places through the host's later passes and crops."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..core.edit import ImageEdit
from ..core.members import MAX_MEMBERS, Place, View
from ..core.plan import Choice, Plan
from ..families.cross_attention import PIXELS_PER_LATENT


def expected(plan: Plan, seed: int) -> list[Choice] | None:
    """Everyone who may turn up. With little memory, the host encodes the hires prompt before the first pass."""
    return plan.members_at(seed, [Place(number, 0, 1) for number in range(MAX_MEMBERS)]) or None


def in_view(edit: ImageEdit, p: Any, first_pass: Sequence[Choice]) -> ImageEdit:
    """For the pass that is about to run. A hires pass's members stand where `first_pass` found them."""
    if edit.group is None:
        return edit
    is_hires = getattr(p, "is_hr_pass", False)
    group = edit.group.at(first_pass) if is_hires and not edit.group.probes else edit.group
    return replace(edit, group=replace(group, view=_hires_view(p) if is_hires else _inpainted_view(p)))


def _hires_view(p: Any) -> View:
    """A target of another shape cuts the edges off."""
    width, height = p.hr_upscale_to_x, p.hr_upscale_to_y
    left, top = (cut // 2 * PIXELS_PER_LATENT for cut in (p.truncate_x, p.truncate_y))
    return View((0, 0, width, height), (left, top, width - 2 * left, height - 2 * top))


def _inpainted_view(p: Any) -> View | None:
    """With "Only masked", as in a face pass, the model sees a crop."""
    crop = getattr(p, "paste_to", None)
    if not (crop and p.inpaint_full_res):
        return None
    return View((0, 0, p.init_images[0].width, p.init_images[0].height), crop)
