"""What DebFilter costs at the sizes of SD 1.5 and SDXL, beyond its extra model passes.

A whole image is out of a CPU's reach, and DebFilter's own work is far below the noise of one U-Net call. So the two
are timed apart. One real call gives the U-Net's time. The product, with the real text encoders and a hollow U-Net,
gives all the rest of a 20-step image: reading the prompt, encoding, masks and hooks.

Random weights cannot be calibrated. The filter is the one built on --model, with random offsets of the right width.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from lib_debfilter.app import App
from lib_debfilter.calibration.builder import build_filter
from lib_debfilter.core.settings import EVEN_GENDER, Settings
from lib_debfilter.diffusers_host.host import DiffusersHost
from lib_debfilter.storage.library import Library
from lib_debfilter.storage.pictures import Request, Sampling

from . import meters
from .bench import Bench
from .full_size import SHAPES, HollowUNet, RandomModel, Shape
from .tables import Row, mean, shown, table

_SAMPLING = Sampling(steps=20)
_BUILD_BUDGET = 12 * 2 * _SAMPLING.steps
_PROMPT = "a photo of a nurse in a park, take {}"
_SETTINGS = {
    "off": Settings(),
    "default": EVEN_GENDER,
    "locked": replace(EVEN_GENDER, lock_scene=True),
    "offset": replace(EVEN_GENDER, method="offset"),
}


def report(bench: Bench) -> Iterator[str]:
    rows: list[Row] = []
    for shape in SHAPES:
        key = "cost", shape, bench.sizes.repeats, bench.source, bench.filter("gender").hash
        rows += _rows(shape, bench.cache.value(key, partial(_measure, bench, shape)))
    yield f"Random weights, one guided 20-step image without its VAE, in {meters.clock_name(bench.model.device)}."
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


def _measure(bench: Bench, shape: Shape) -> dict[str, Any]:
    model, filter = RandomModel(shape, bench.model.device, bench.model.dtype), bench.filter("gender")
    offsets = torch.randn(*filter.example_offsets.shape[:-1], model.identity.width) * filter.example_offsets.std()
    latents, takes = torch.randn(1, 4, model.latent_size, model.latent_size), count()
    with TemporaryDirectory() as folder, torch.no_grad():
        app = App(DiffusersHost(model), Library(Path(folder)))
        app.library.keep(replace(filter, built_on=model.identity, example_offsets=offsets))
        results: dict[str, Any] = {
            "pass": meters.seconds(partial(model.denoise, latents, 5.0, "a", model.encode("a")), model.device)
        }
        model.unet = HollowUNet(model.unet)

        def generate(settings: Settings) -> None:
            list(app.generate([Request(_PROMPT.format(next(takes)), 0)], settings, _SAMPLING))

        for name, settings in _SETTINGS.items():
            image = partial(generate, settings)
            passes = meters.passes(image, model.unet)
            results[name] = [passes, [meters.seconds(image, model.device) for _ in range(bench.sizes.repeats)]]
    return results


def _rows(shape: Shape, cost: dict[str, Any]) -> Iterator[Row]:
    for name in _SETTINGS:
        passes, times = cost[name]
        yield {
            "Size": shape.name,
            "Seconds a pass": f"{cost['pass']:.3g}",
            "DebFilter": name,
            "Passes": str(passes),
            "All else for a new prompt, ms": shown(mean(1000 * time for time in times), 0),
        }
