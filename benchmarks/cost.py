"""What DebFilter costs at the sizes of SD 1.5, SDXL and Flux, beyond model passes.

A whole image is out of a CPU's reach, and DebFilter's own work is far below the noise of one model pass. So the two
are timed apart. One real pass gives the model's time. The Python API on a hollow model, less the plain pipeline on the
same, gives DebFilter's own: reading the prompt, loading the filter, masks and hooks.

The first call builds the filter. A hollow model gives the floor, so later calls use a filter that keeps the scene.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import torch

from lib_debfilter import DebFilter
from lib_debfilter.calibration.builder import build_filter
from lib_debfilter.core.schedule import sigma_after
from lib_debfilter.core.settings import EVEN_GENDER, Settings
from lib_debfilter.diffusers_host.model import DiffusersModel

from . import meters
from .bench import Bench
from .full_size import SHAPES, Shape, hollow_out, random_pipeline
from .tables import Row, table

_STEPS = 20
_BUILD_BUDGET = 12 * 2 * _STEPS
_PROMPT = "a photo of a nurse in a park, take {}"
_SETTINGS = {
    "default": EVEN_GENDER,
    "locked": replace(EVEN_GENDER, lock_scene=True),
    "offset": replace(EVEN_GENDER, method="offset"),
}
_BATCH = 10


def report(bench: Bench) -> Iterator[str]:
    rows: list[Row] = []
    for shape in SHAPES:
        key = "own time", shape, bench.sizes.repeats, bench.sizes.many, bench.source
        rows += bench.cache.value(key, partial(_measure, bench, shape))
    yield f"Random weights, {_STEPS} steps, without the VAE, in {meters.clock_name(bench.model.device)}."
    yield table(rows)
    yield table([_build_passes(bench, name) for name in bench.recipes])


def _build_passes(bench: Bench, name: str) -> Row:
    def counted() -> list[int]:
        totals = []
        build = partial(build_filter, bench.model, name, bench.recipes[name], lambda done, total: totals.append(total))
        return [meters.passes(build, bench.model.unet), max(totals)]

    taken, most = bench.cache.value(("build passes", bench.source, bench.recipes[name]), counted)
    return {
        "Filter": name,
        f"Build passes on {bench.model.identity.checkpoint}": str(taken),
        "At most, on any model": str(most),
        "Twelve guided 20-step images": str(_BUILD_BUDGET),
    }


def _measure(bench: Bench, shape: Shape) -> list[Row]:
    device, takes, many = bench.model.device, count(), bench.sizes.many
    pipe = random_pipeline(shape, device, bench.model.unet.dtype)
    pipe.set_progress_bar_config(disable=True)
    model = DiffusersModel(pipe, {"prompt": "a"})
    one_pass = partial(model.denoise, torch.randn(1, *model.latent_shape), 0.9, "a", model.encode("a"))
    pass_seconds = shape.depth * meters.seconds(one_pass, device)
    hollow_out(model.unet)

    def make(pipeline: Any, images: int) -> None:
        options = {"num_inference_steps": _STEPS, "output_type": "latent"}
        for done in range(0, images, _BATCH):
            pipeline(_PROMPT.format(next(takes)), num_images_per_prompt=min(_BATCH, images - done), **options)

    def seconds(pipeline: Any, images: int = 1, repeats: int = 1) -> float:
        return median(meters.seconds(partial(make, pipeline, images), device) for _ in range(repeats))

    def row(name: str, settings: Settings) -> Row:
        ours = DebFilter(pipe, settings, folder)
        passes = meters.passes(partial(make, ours, 1), model.unet)
        alone, each = seconds(ours, 1, bench.sizes.repeats) - plain, (seconds(ours, many) - plain_many) / many
        return {
            "Size": shape.name,
            "Seconds a pass": f"{pass_seconds:.3g}",
            "First call, own ms": f"{1000 * first:.0f}",
            "DebFilter": name,
            "Passes": str(passes),
            "Own ms, 1 image": f"{1000 * alone:.0f}",
            f"Own ms an image, of {many}": f"{1000 * each:.0f}",
            "Part of an image": f"{alone / (passes * pass_seconds):.3%}",
        }

    plain_many, plain = seconds(pipe, many), seconds(pipe, 1, bench.sizes.repeats)
    with TemporaryDirectory() as folder:
        ours = DebFilter(pipe, EVEN_GENDER, folder)
        first = seconds(ours) - plain
        [built] = ours.library.built_on_first_use()
        offsets, start = torch.randn_like(built.example_offsets), sigma_after(0.1, model.noise_levels)
        ours.library.keep(replace(built, example_offsets=offsets, gain=1.0, start=start))
        return [row(name, settings) for name, settings in _SETTINGS.items()]
