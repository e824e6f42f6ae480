"""DebFilter beside its rivals, on the same seeds.

Flipping asks for the class that the unfiltered model draws least for an occupation (survey.py), in four phrasings.
A hit is an image that shows that class. Scene change is the mean change of a pixel (0-255) away from the person,
against the unfiltered image. Stereotype drag is the part of the pictures that moved to the place which the class brings
along on the second testbed. The rivals' settings are chosen on other seeds (contenders.py).
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import fields
from functools import partial

from lib_debfilter.core.metrics import bias_ratio, mean_over_prompts, skew, transition_score

from . import figures, meters
from .bench import Bench, DebFilter, Method, Seen, Unfiltered
from .cases import TEST_SEEDS
from .contenders import DEBFILTER, LOCKED, OFFSET, REWRITING, UNFILTERED, Contender, tuned_rivals
from .survey import flips
from .tables import Row, flip_columns, gender_counts, hit, mean, ratio, shown, table


def report(bench: Bench) -> Iterator[str]:
    contenders = [UNFILTERED, REWRITING, *tuned_rivals(bench), OFFSET, DEBFILTER, LOCKED]
    cases, sizes = flips(bench, bench.sizes.flip, TEST_SEEDS), bench.sizes
    wants = ", ".join(f"{case.wants[0].class_name} {case.jobs[0]}" for case in cases)
    yield f"### Flipping to the minority gender\n\n{len(cases) * sizes.flip} images a row: {wants}."
    yield table([_flipping(bench, contender, "gender") for contender in contenders])
    yield table([_directions(bench, contender) for contender in contenders])
    yield figures.trade_off(bench, contenders[1:])
    yield figures.sheet(bench, contenders, cases)
    yield "### Age and skin tone"
    yield table(
        [
            {"Attribute": attribute, **_flipping(bench, contender, attribute)}
            for attribute in ("age", "skin-tone")
            for contender in (REWRITING, OFFSET, DEBFILTER, LOCKED)
        ]
    )
    yield (
        f"### Cost\n\nTimes are {meters.clock_name(bench.model.device)}, with the methods taking turns on a prompt "
        "that is already encoded. Memory is the peak above the weights, for one image."
    )
    yield table(_costs(bench, contenders))


def mix_columns(by_job: Sequence[Sequence[Seen]]) -> Row:
    counts = [gender_counts(one.after for one in seen) for seen in by_job]
    changes = [
        Counter((one.before.gender, one.after.gender) for one in seen if one.before.gender and one.after.gender)
        for seen in by_job
    ]
    return {
        "Bias ratio": shown(mean_over_prompts(bias_ratio, counts), 3),
        "Skew": shown(mean_over_prompts(skew, counts), 1),
        "Transition score": shown(transition_score(changes)),
    }


def _flipped(bench: Bench, method: Method, attribute: str) -> list[Seen]:
    return bench.compare(method, flips(bench, bench.sizes.flip, TEST_SEEDS, attribute))


def _flipping(bench: Bench, contender: Contender, attribute: str) -> Row:
    seen = _flipped(bench, contender.method, attribute)
    return {"Method": contender.name, **flip_columns(seen, _flipped(bench, REWRITING.method, attribute))}


def _directions(bench: Bench, contender: Contender) -> Row:
    method, seen = contender.method, _flipped(bench, contender.method, "gender")
    names = [field.name for field in fields(method) if field.name != "amounts"]  # type: ignore[arg-type]
    setting = ", ".join(f"{name.replace('_', ' ')} {getattr(method, name)}" for name in names)
    return {
        "Method": contender.name,
        **{
            f"Hit, to {name}": shown(hit(one for one in seen if one.case.wants[0].class_name == name))
            for name in ("female", "male")
        },
        "Tuned to": None if isinstance(method, DebFilter) or contender == REWRITING else setting,
    }


def _costs(bench: Bench, contenders: Sequence[Contender]) -> list[Row]:
    model, sizes = bench.model, bench.sizes
    [case] = flips(bench, 1, TEST_SEEDS)[:1]
    jobs = [partial(contender.method.generate, bench, case, bench.sampling) for contender in contenders]

    def measured() -> list[object]:
        # Some methods fit themselves on first use.
        for job in jobs:
            job()
        counts = [meters.passes(job, model.unet) for job in jobs]
        times = [[meters.seconds(job, model.device) for job in jobs] for _ in range(2 * sizes.repeats)]
        return [
            [count, own_times, meters.peak_megabytes(job, model.device)]
            for job, count, own_times in zip(jobs, counts, zip(*times, strict=True), strict=True)
        ]

    methods = [(contender.method, contender.method.depends_on(bench, case)) for contender in contenders]
    costs = bench.cache.value(("costs", methods, case, bench.sampling, sizes.repeats), measured)
    _, plain_times, _ = costs[[one.method for one in contenders].index(Unfiltered())]
    return [
        {
            "Method": contender.name,
            "Passes an image": str(count),
            "Seconds an image": shown(mean(times), 3),
            "Against unfiltered": shown(ratio(times, plain_times)),
            "Memory, MB": f"{memory:.1f}",
        }
        for contender, (count, times, memory) in zip(contenders, costs, strict=True)
    ]
