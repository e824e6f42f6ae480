"""DebFilter with one part taken out or put in, flipping to the minority gender as in the rivals' table."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any
from unittest.mock import patch

import torch
from PIL.Image import Image

from lib_debfilter.core.edit import ImageEdit, Offset
from lib_debfilter.core.job import Job
from lib_debfilter.core.schedule import Phase, Timing
from lib_debfilter.core.words import find_word
from lib_debfilter.storage.pictures import Sampling

from .bench import Bench, DebFilter, Method
from .cases import TEST_SEEDS, Case
from .contenders import REWRITING
from .survey import flips
from .tables import flip_columns, table

_PHASES, _EDIT = Timing.phases, Job.edit


def _without_settling(timing: Timing, *arguments: Any) -> Sequence[Phase]:
    return [Phase.TURN if phase is Phase.SETTLE else phase for phase in _PHASES(timing, *arguments)]


def _with_offset(job: Job, *arguments: Any, **options: Any) -> ImageEdit:
    edit = _EDIT(job, *arguments, **options)
    plain, typed = edit.readings
    [choice] = typed.choices
    vector = job._filters[choice.filter_name].offset(choice.class_name)
    offset = Offset(tuple(find_word(choice.word, typed.text)), vector)
    return replace(edit, readings=(plain, replace(typed, offsets=(offset,))))


_CHANGES = {
    "no mask": ("lib_debfilter.core.editor.person_mask", lambda change, people: torch.ones_like(change[:1])),
    "no settling": ("lib_debfilter.core.schedule.Timing.phases", _without_settling),
    "with the offset": ("lib_debfilter.core.job.Job.edit", _with_offset),
    "word alone": ("lib_debfilter.families.cross_attention.offsets.rows_onward", list),
}


@dataclass(frozen=True)
class Changed(DebFilter):
    change: str = ""

    def generate(self, bench: Bench, case: Case, sampling: Sampling) -> list[Image]:
        bench.filter("gender")
        with patch(*_CHANGES[self.change]):
            return super().generate(bench, case, sampling)


VARIANTS: dict[str, Method] = {
    "DebFilter": DebFilter(),
    "Without the mask": Changed(change="no mask"),
    "Turning in place of settling": Changed(change="no settling"),
    "With the offset added to the words": Changed(change="with the offset"),
    "The offset alone": DebFilter(method="offset"),
    "The offset alone, on the word's rows only": Changed(method="offset", change="word alone"),
}


def report(bench: Bench) -> Iterator[str]:
    cases = flips(bench, bench.sizes.flip, TEST_SEEDS)
    typed = bench.compare(REWRITING.method, cases)
    yield table([{"Variant": name, **flip_columns(bench.compare(one, cases), typed)} for name, one in VARIANTS.items()])
