"""DebFilter beside typing, over steps, guidance, samplers, prompts and numbers of attributes.

Every attribute is asked for in the class that the occupation shows least, and a hit has them all. Scene change is a
part of typing's. Each cell has its own seeds, which are the same for every method.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from lib_debfilter.storage.pictures import Sampling

from . import meters
from .bench import Bench, Method, Seen
from .cases import PHRASINGS, TEST_SEEDS, Case, Want, case_of
from .contenders import DEBFILTER, LOCKED, REWRITING, UNFILTERED
from .judge import CLASSES
from .survey import minority, skewed_jobs
from .tables import Row, hit, scene_ratio, shown, table

_TAGS = ", masterpiece, best quality, sharp focus, soft light, film grain, high detail, natural colors"
PROMPTS = {
    "short": PHRASINGS,
    "tagged": ("{} in a park" + _TAGS, "a photo of {}" + _TAGS),
    "past 75 tokens": ("{}" + _TAGS * 3, "a photo of {} in a cafe" + _TAGS * 3),
}
# Steps, CFG, sampler, prompts, attributes.
CELLS = (
    (2, 4.0, "Euler", "short", 1),
    (4, 1.0, "Euler a", "tagged", 2),
    (6, 7.0, "DPM++ 2M", "tagged", 3),
    (10, 4.0, "Euler a", "short", 2),
    (12, 1.0, "Euler", "short", 1),
    (12, 4.0, "Euler", "tagged", 1),
    (12, 4.0, "Euler", "short", 3),
    (12, 4.0, "Heun", "past 75 tokens", 1),
    (12, 9.0, "Euler a", "past 75 tokens", 2),
    (20, 2.0, "Euler", "tagged", 3),
    (20, 7.0, "DPM++ 2M", "short", 1),
    (20, 7.0, "DPM++ 2M", "tagged", 2),
    (50, 5.0, "DPM++ 2M", "short", 1),
)
_STEPS_FOR_SCENE = 12


def report(bench: Bench) -> Iterator[str]:
    jobs = skewed_jobs(bench)[: max(2, bench.sizes.occupations // 2)]
    rows: list[Row] = []
    everything: list[list[Seen]] = [[], [], []]
    with_scene: list[list[Seen]] = [[], [], []]
    for number, (steps, cfg, sampler, prompts, count) in enumerate(CELLS):
        sampling = replace(bench.sampling, sampler=sampler, steps=steps, cfg=cfg)
        seeds = TEST_SEEDS + number * bench.sizes.cell
        cases = [case_of([job], bench.sizes.cell, seeds, _wants(bench, job, count), PROMPTS[prompts]) for job in jobs]
        results = [bench.compare(one.method, cases, sampling) for one in (REWRITING, DEBFILTER, LOCKED)]
        for index, seen in enumerate(results):
            everything[index] += seen
            with_scene[index] += seen * (steps >= _STEPS_FOR_SCENE)
        plain, default, locked = (
            passes_of(bench, one.method, cases[0], sampling) for one in (UNFILTERED, DEBFILTER, LOCKED)
        )
        setting = {
            "Steps": str(steps),
            "CFG": f"{cfg:g}",
            "Sampler": sampler,
            "Prompts": prompts,
            "Classes": str(count),
        }
        rows.append(setting | _columns(results, results) | {"Passes": f"{default / plain:.2f} / {locked / plain:.2f}"})
    yield f"{len(jobs) * bench.sizes.cell} images a cell. The last row's scene is from {_STEPS_FOR_SCENE} steps on."
    yield table([*rows, {"Steps": "All", **_columns(everything, with_scene)}])


def _wants(bench: Bench, job: str, count: int) -> list[Want]:
    return [Want(job, attribute, minority(bench, job, attribute)) for attribute in list(CLASSES)[:count]]


def passes_of(bench: Bench, method: Method, case: Case, sampling: Sampling) -> int:
    image = partial(method.generate, bench, replace(case, requests=case.requests[:1]), sampling)
    return meters.passes(image, bench.model.unet)


def _columns(hits: Sequence[Sequence[Seen]], scenes: Sequence[Sequence[Seen]]) -> dict[str, str | None]:
    return {
        **{
            f"Hit: {name}": shown(hit(seen)) for name, seen in zip(("typing", "DebFilter", "locked"), hits, strict=True)
        },
        "Scene: DebFilter": shown(scene_ratio(scenes[1], scenes[0])),
        "Scene: locked": shown(scene_ratio(scenes[2], scenes[0])),
    }
