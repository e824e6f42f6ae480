"""Tiled Diffusion's region prompts. It encodes them itself, once, so they get the floor for each batch here."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Any

from modules import extra_networks

from .intercept import replaced

# People are told apart across the main prompt and all regions, so they are read as one text.
SEPARATOR = "\nBREAK\t\n"


def tiling_with_regions(p: Any) -> Any:
    """Tiled Diffusion's object for this sampler, if it has region prompts."""
    delegates = (getattr(script, "delegate", None) for script in getattr(p.scripts, "alwayson_scripts", ()))
    return next((one for one in delegates if getattr(one, "enable_custom_bbox", False)), None)


def joined_prompt(tiling: Any, prompt: str) -> str:
    return SEPARATOR.join([prompt, *(extra_networks.parse_prompt(box.prompt)[0] for box in tiling.custom_bboxes)])


@contextmanager
def reading(tiling: Any, texts: Sequence[str]) -> Iterator[None]:
    """`texts` has each image's joined prompt, with its classes stated."""
    encoder, p = sys.modules["tile_utils.utils"].Condition, tiling.p
    by_image = [text.split(SEPARATOR) for text in texts]
    with ExitStack() as changes:
        # It works out from this how the host will batch its calls.
        changes.enter_context(
            replaced(tiling, "cond_basis", encoder.get_cond([main for main, *_ in by_image], p.steps))
        )
        for number, box in enumerate(tiling.custom_bboxes, 1):
            cond = copy(box.cond)
            encoded = (encoder.get_custom_cond([own[0]], own[number], p.steps, p.styles)[0] for own in by_image)
            cond.batch = [one.batch[0] for one in encoded]
            changes.enter_context(replaced(box, "cond", cond))
        yield
