"""Keeping a group's members in their places through the host's later passes and crops."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from modules import images

from ..core.edit import ImageEdit
from ..core.members import MAX_MEMBERS, Place, View
from ..core.plan import Choice, Plan
from ..families.cross_attention import PIXELS_PER_LATENT

_VIEW, _ORIGINAL = "debfilter_view", "debfilter_original"


def expected(plan: Plan, seed: int) -> list[Choice] | None:
    """Everyone who may turn up. With little memory, the host encodes the hires prompt before the first pass."""
    return plan.members_at(seed, [Place(number, 0, 1) for number in range(MAX_MEMBERS)]) or None


def follows_first_pass(p: Any, is_hires: bool) -> bool:
    """The button that upscales a finished image runs none."""
    return is_hires and getattr(p, "firstpass_image", None) is None


def in_view(edit: ImageEdit, p: Any, index: int, first_pass: Sequence[Choice]) -> ImageEdit:
    """For an image of the pass that is about to run. A hires pass's members stand where `first_pass` found them."""
    if edit.group is None:
        return edit
    is_hires = getattr(p, "is_hr_pass", False)
    group = edit.group.at(first_pass) if follows_first_pass(p, is_hires) else edit.group
    return replace(edit, group=replace(group, view=_hires_view(p) if is_hires else _img2img_view(p, index)))


def mark_tiles() -> None:
    """SD upscale tells its jobs nothing about where their tiles lie. So the host's tiles get to know it."""
    split = getattr(images.split_grid, _ORIGINAL, images.split_grid)

    def split_and_mark(*args: Any, **kwargs: Any) -> Any:
        grid = split(*args, **kwargs)
        for top, height, row in grid.tiles:
            for left, width, tile in row:
                setattr(tile, _VIEW, View((0, 0, grid.image_w, grid.image_h), (left, top, width, height)))
        return grid

    setattr(split_and_mark, _ORIGINAL, split)
    images.split_grid = split_and_mark


def _hires_view(p: Any) -> View:
    """A target of another shape cuts the edges off."""
    width, height = p.hr_upscale_to_x, p.hr_upscale_to_y
    left, top = (cut // 2 * PIXELS_PER_LATENT for cut in (p.truncate_x, p.truncate_y))
    return View((0, 0, width, height), (left, top, width - 2 * left, height - 2 * top))


def _img2img_view(p: Any, index: int) -> View | None:
    """With "Only masked", as in a face pass, the model sees a crop."""
    if not (sources := getattr(p, "init_images", None)):
        return None
    source = sources[index % len(sources)]
    if p.paste_to and p.inpaint_full_res:
        return View((0, 0, source.width, source.height), p.paste_to)
    return getattr(source, _VIEW, None)
