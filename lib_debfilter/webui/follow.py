"""Telling when a job refines an image that an earlier job made, so that its people stay who they are."""

from typing import Any
from weakref import WeakSet

from modules import extra_networks

from ..core.job import Job
from . import options
from .run import Origin, Run

_ATTRIBUTE = "_debfilter_previous"
_TILED_UPSCALERS = ("SD upscale", "Ultimate SD upscale")

# The run of the batch being made, if DebFilter is on for it.
_current: WeakSet[Run] = WeakSet()


def is_face_pass(p: Any) -> bool:
    return bool(getattr(p, "_ad_inner", False))


def note_batch(p: Any) -> None:
    if not is_face_pass(p):
        _current.clear()
        _current.update(filter(None, [Run.of(p)]))


def remember(p: Any, run: Run, images: list[Any]) -> None:
    if 0 in run.origins:
        setattr(p, _ATTRIBUTE, (run.origins[0], images[:1]))


def origin_of(p: Any, job: Job) -> Origin | None:
    """Loopback and tiled upscalers run one processing object again and again, with a new seed each time."""
    origin, images = getattr(p, _ATTRIBUTE, (None, []))
    if any(key.startswith(_TILED_UPSCALERS) for key in p.extra_generation_params):
        return origin or Origin(job.plan(p.all_prompts[0], p.all_negative_prompts[0]), p.all_seeds[0])
    is_loop = any(image is start for image in images for start in getattr(p, "init_images", None) or ())
    return origin if is_loop else None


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
            Run(p, parent.job, origin)

    def deactivate(self, p: Any) -> None:
        pass
