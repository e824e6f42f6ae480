"""The plot and the picture sheet. Each function writes its file and gives the Markdown that shows it."""

import io
from collections.abc import Sequence
from dataclasses import replace

from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from lib_debfilter.core.metrics import Estimate
from lib_debfilter.storage.files import write_atomically
from lib_debfilter.storage.pictures import contact_sheet

from .bench import Bench, Method
from .cases import TEST_SEEDS, Case
from .contenders import DEBFILTER, OVER_START, REWRITING, Contender, tuning_cases
from .survey import flips
from .tables import hit, scene_ratio

_TARGET_HIT, _TARGET_SCENE = 0.98, 0.3
_COLOURS = (
    "#000000",
    "#888888",
    "#e69f00",
    "#56b4e9",
    "#009e73",
    "#cc79a7",
    "#8c6d31",
    "#7b3294",
    "#f08080",
    "#d62000",
    "#0050c8",
)
_MARKERS = "sXv^<>P*hoD"
_SHEET_COLUMNS = 8
_SHEET_SIDE = 192


def trade_off(bench: Bench, contenders: Sequence[Contender]) -> str:
    tuning, testing = tuning_cases(bench), flips(bench, bench.sizes.flip, TEST_SEEDS)

    def point(method: Method, cases: Sequence[Case]) -> tuple[Estimate, Estimate]:
        seen = bench.compare(method, cases)
        across, up = scene_ratio(seen, bench.compare(REWRITING.method, cases)), hit(seen)
        assert across is not None and up is not None
        return across, up

    def curve(methods: Sequence[Method]) -> list[list[float]]:
        points = [point(method, tuning) for method in methods]
        return [[pair[axis].value for pair in points] for axis in range(2)]

    figure = Figure(figsize=(9.5, 5.5), dpi=130, layout="constrained")
    axes = figure.subplots()
    axes.add_patch(Rectangle((0, _TARGET_HIT), _TARGET_SCENE, 1, color="#d9f0d3", label="DebFilter's target"))
    for contender, colour, marker in zip(contenders, _COLOURS, _MARKERS, strict=True):
        across, up = point(contender.method, testing)
        xerr, yerr = ([[max(0, one.value - one.low)], [max(0, one.high - one.value)]] for one in (across, up))
        axes.errorbar(across.value, up.value, yerr, xerr, marker, color=colour, ms=8, lw=0.8, label=contender.name)
        axes.plot(*curve(contender.curve), ".-", color=colour, alpha=0.5)
        if contender == DEBFILTER:
            axes.plot(*curve(OVER_START), ".--", color=colour, alpha=0.5, label="DebFilter over start")
    axes.set(xlabel="Scene change, as a multiple of typing's", ylabel="Hit rate")
    axes.set(
        xlim=(0, None), ylim=(None, 1.02), title=f"Flipping to the minority gender ({bench.model.identity.checkpoint})"
    )
    axes.grid(alpha=0.25)
    figure.legend(loc="outside right center", frameon=False)
    data = io.BytesIO()
    figure.savefig(data, format="png")
    write_atomically(bench.folder / "trade-off.png", data.getvalue())
    return (
        "![Hit rate against scene change](trade-off.png)\n\nLarge marks are the table's rows. Lines show each method "
        f"over its strength, and typing over its start, on the tuning seeds ({sum(len(c.requests) for c in tuning)} "
        "images a point)."
    )


def sheet(bench: Bench, contenders: Sequence[Contender], cases: Sequence[Case]) -> str:
    firsts = [replace(case, requests=case.requests[:1]) for case in cases[:_SHEET_COLUMNS]]
    rows = [(one.name, [bench.images(one.method, case)[0] for case in firsts]) for one in contenders]
    for _, images in rows:
        for image in images:
            image.thumbnail((_SHEET_SIDE, _SHEET_SIDE))
    data = io.BytesIO()
    contact_sheet(rows).save(data, "PNG")
    write_atomically(bench.folder / "sheet.png", data.getvalue())
    wants = ", ".join(f"{case.wants[0].class_name} {case.jobs[0]}" for case in firsts)
    return f"![Every method on the same seeds](sheet.png)\n\nThe first seed of each, not picked: {wants}."
