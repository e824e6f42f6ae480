"""DebFilter beside typing on the flow testbed, a miniature Flux, with and without guidance.

Each occupation is asked for its minority gender. Scene change is a part of typing's. Each cell has its own seeds, which
are the same for every method. The testbed knows no plurals, so its group is one occupation named twice.
"""

from collections.abc import Iterator
from dataclasses import replace

from lib_debfilter.core.settings import EVEN_GENDER

from .bench import Bench, DebFilter, Unfiltered
from .cases import TEST_SEEDS, case_of
from .contenders import DEBFILTER, LOCKED, OFFSET, REWRITING, UNFILTERED, Contender
from .flow_values import ValueOffset
from .grid import passes_of
from .survey import flips, skewed_jobs
from .tables import Row, flip_columns, rate, shown, table

# Steps and CFG.
CELLS = tuple((steps, cfg) for cfg in (4.0, 1.0) for steps in (4, 12, 28))
_ON_VALUES = [Contender(f"The offset on values only, times {times}", ValueOffset(times)) for times in (1, 3)]


def report(bench: Bench) -> Iterator[str]:
    rows: list[Row] = []
    for number, (steps, cfg) in enumerate(CELLS):
        sampling = replace(bench.sampling, steps=steps, cfg=cfg)
        cases = flips(bench, bench.sizes.cell, TEST_SEEDS + number * bench.sizes.cell)
        typed = bench.compare(REWRITING.method, cases, sampling)
        plain = passes_of(bench, UNFILTERED.method, cases[0], sampling)
        # With 4 steps, Lock scene too gives the typed prompt.
        for one in (REWRITING, DEBFILTER, *[LOCKED] * (steps > 4), *[OFFSET, *_ON_VALUES] * (steps == 12)):
            columns = flip_columns(bench.compare(one.method, cases, sampling), typed)
            passes = f"{passes_of(bench, one.method, cases[0], sampling) / plain:.2f}"
            rows.append({"Steps": str(steps), "CFG": f"{cfg:g}", "Method": one.name, **columns, "Passes": passes})
    yield f"{len(typed)} images a row."
    yield table(rows)
    yield table(list(_twice(bench)))


def _twice(bench: Bench) -> Iterator[Row]:
    cases = [case_of([job, job], bench.sizes.cell, TEST_SEEDS, phrasings=("{}",)) for job in skewed_jobs(bench)]
    for name, method in (("Unfiltered", Unfiltered()), ("DebFilter", DebFilter(balance=EVEN_GENDER.balance))):
        people = [seen.people for case in cases for seen in bench.look(method, case)]
        yield {
            "One occupation named twice": name,
            "A man and a woman": shown(rate({one["gender"] for one in both} == {"male", "female"} for both in people)),
            "Women": shown(rate(one["gender"] == "female" for both in people for one in both)),
        }
