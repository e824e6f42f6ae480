"""Telling when a job refines an image that an earlier job made, so that its people stay who they are."""

from collections.abc import Sequence
from typing import Any
from weakref import WeakSet

from modules import extra_networks

from ..core.job import Job
from . import options
from .run import Origin, Run
from .series import PROMPTS_FROM_FILE, script_name

_ATTRIBUTE = "_debfilter_previous"
_TILED_UPSCALERS = ("SD upscale", "Ultimate SD upscale")
# Their jobs are pictures of their own. Any other script is taken to make one picture from all of its jobs.
_MANY_PICTURES = (None, PROMPTS_FROM_FILE, "xyz_grid", "prompt_matrix")

# The run of the batch being made, if DebFilter is on for it.
_current: WeakSet[Run] = WeakSet()


def is_face_pass(p: Any) -> bool:
    return bool(getattr(p, "_ad_inner", False))


def note_batch(p: Any) -> None:
    if not is_face_pass(p):
        _current.clear()
        _current.update(filter(None, [Run.of(p)]))


def remember(p: Any, run: Run, images: list[Any]) -> None:
    if run.origins:
        setattr(p, _ATTRIBUTE, (list(run.origins.values()), images[:1]))


def origins_of(p: Any, job: Job) -> Sequence[Origin]:
    """Scripts run one processing object again and again, often with a new seed each time."""
    origins, images = getattr(p, _ATTRIBUTE, ([], []))
    script = script_name(p)
    # Their batches are tiles of one picture.
    if any(key.startswith(_TILED_UPSCALERS) for key in p.extra_generation_params):
        return origins[:1] or [Origin(job.plan(p.all_prompts[0], p.all_negative_prompts[0]), p.all_seeds[0])]
    # Each batch of Loopback begins again at the source.
    is_loop = any(image is start for image in images for start in getattr(p, "init_images", None) or ())
    return origins if is_loop or script not in (*_MANY_PICTURES, "loopback") else ()


class FacePassFollower(extra_networks.ExtraNetwork):  # type: ignore[misc]
    """ADetailer leaves unknown scripts out of its face pass. Every job activates every extra network, though."""

    def __init__(self) -> None:
        super().__init__("debfilter_face_pass")

    def activate(self, p: Any, params_list: object) -> None:
        parent = next(iter(_current), None)
        if not (is_face_pass(p) and parent and parent.p and options.follows_face_passes()):
            return
        origin = parent.origins.get(parent.p.iteration * parent.p.batch_size + parent.p.batch_index)
        if origin and not Run.of(p):
            Run(p, parent.job, [origin])

    def deactivate(self, p: Any) -> None:
        pass
