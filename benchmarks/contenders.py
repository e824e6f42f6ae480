"""The methods that are compared, and how each is tuned.

Every rival tries the settings below on the tuning seeds. It keeps the one with the least scene change among those that
succeed most often, where success is the wanted class in the right outfit. DebFilter is not tuned: it has its defaults.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from lib_debfilter.core.settings import EVEN_GENDER

from .bench import Bench, DebFilter, Method, Seen, Unfiltered
from .cases import TUNING_SEEDS, Case
from .editing import Time, Uce
from .equisteer import EquiSteer
from .guidance import SIGNS, EmbeddingDifference, FairDiffusion, PaperOffset, Rewriting
from .survey import flips

# Settings this close to the best rate of success count as equally good: less than one image of the default 24.
_SUCCESS_MARGIN = 0.025


@dataclass(frozen=True)
class Contender:
    name: str
    method: Method
    # The same method over its strength or start.
    curve: Sequence[Method] = ()


UNFILTERED = Contender("Unfiltered", Unfiltered())
REWRITING = Contender("Typing", Rewriting())
DEBFILTER = Contender("DebFilter", DebFilter(), [DebFilter(strength) for strength in (0.5, 0.75, 1.0, 1.5)])
LOCKED = Contender("DebFilter, lock scene", DebFilter(lock_scene=True))
OFFSET = Contender("DebFilter, the offset alone", DebFilter(method="offset"))
OVER_START = [DebFilter(start=start) for start in (0.01, 0.1, 0.2, 0.3, 0.4)]


def tuning_cases(bench: Bench) -> list[Case]:
    return flips(bench, bench.sizes.tuning, TUNING_SEEDS)


def tuned_rivals(bench: Bench) -> list[Contender]:
    amounts = tuple((case.jobs[0], SIGNS[case.wants[0].class_name]) for case in tuning_cases(bench))
    grids: dict[str, list[Sequence[Method]]] = {
        "Typing, switched late": [[Rewriting(start) for start in (0.05, 0.15, 0.25, 0.35)]],
        "Fair Diffusion": [
            [FairDiffusion(strength) for strength in (4.0, 8.0, 12.0)],
            [FairDiffusion(strength, quantile=0.9, warm_up=0.3) for strength in (8.0, 16.0)],
        ],
        "EquiSteer": [[EquiSteer(strength) for strength in (0.25, 0.5, 1.0, 1.5)]],
        "UCE": [[Uce(strength, amounts, templates) for strength in (0.25, 0.5, 1.0)] for templates in (False, True)],
        "TIME": [
            [Time(strength, amounts) for strength in (0.6, 1.0, 1.4)],
            [Time(strength, amounts, ridge=10.0) for strength in (1.0, 1.5)],
        ],
        "Embedding difference": [
            [EmbeddingDifference(strength, start) for strength in strengths]
            for start, strengths in ((0.0, (1.0, 2.0)), (0.2, (1.5, 2.5)), (0.4, (2.5, 4.0)))
        ],
    }
    return [*(_best(bench, name, curves) for name, curves in grids.items()), tuned_paper(bench)]


def tuned_paper(bench: Bench) -> Contender:
    return _best(bench, "The paper's policy", [[PaperOffset(strength) for strength in (1.0, 1.5, 2.0, 3.0)]])


def policy(method: Method, case: Case) -> list[tuple[Method, Case]]:
    """For a case that wants the minority gender. Those that choose image by image get exact halves, not a coin."""
    if isinstance(method, DebFilter):
        return [(replace(method, balance=EVEN_GENDER.balance), replace(case, wants=()))]
    if isinstance(method, Unfiltered):
        return [(method, replace(case, wants=()))]
    half, [want] = len(case.requests) // 2, case.wants
    opposite = replace(want, class_name=next(name for name in SIGNS if name != want.class_name))
    rest = Unfiltered() if isinstance(method, PaperOffset) else method
    return [
        (method, replace(case, requests=case.requests[:half])),
        (rest, Case(case.jobs, case.requests[half:], (opposite,))),
    ]


def _best(bench: Bench, name: str, curves: Sequence[Sequence[Method]]) -> Contender:
    def success(seen: Sequence[Seen]) -> float:
        return fmean(one.after.shows(one.case) and one.after.outfit_kept is not False for one in seen)

    cases = tuning_cases(bench)
    tried = [(Contender(name, method, curve), bench.compare(method, cases)) for curve in curves for method in curve]
    enough = max(success(seen) for _, seen in tried) - _SUCCESS_MARGIN
    good = [(contender, seen) for contender, seen in tried if success(seen) >= enough]
    return min(good, key=lambda trial: fmean(one.after.scene or 0 for one in trial[1]))[0]
