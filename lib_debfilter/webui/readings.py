"""Carrying every reading of a prompt in the host's own conditioning, and picking one for each model call.

Each AND part has the typed prompt's schedule, so whatever bypasses us gets the floor. The other readings follow as
entries that no step selects. Extensions that rework every entry, as ControlNet does, then rework them too.
"""

import re
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from math import lcm
from typing import Any

import torch
from modules import prompt_parser, shared
from torch import Tensor

from ..core.edit import ImageEdit, Reading
from ..core.errors import DebFilterError
from ..core.model import Family, Model
from ..core.words import Span
from ..families.cross_attention import CHUNK_ROWS
from ..families.offsets import Offsets
from .hosts.base import context_of, with_context

# The steps of a pass and of its hires pass, as the host's prompt schedules take them.
Steps = tuple[int, int | None]
# The host's conditioning of one prompt for each image.
Encode = Callable[[Sequence[str]], Any]

_NEVER = -1
_PLACES = "debfilter_readings"
# Private-use characters follow the ends of each span through the host's own parser.
_FIRST_TRACER = 0xF0000
_TRACER = re.compile("[\U000f0000-\U000ffffd]")
# Neutral Prompt adds AND_PERP and others.
_AND = re.compile(r"\bAND(?:_[A-Z]+)?\b")


def with_readings(
    plain: Any, edits: Sequence[ImageEdit], encode: Encode, steps: Steps, model: Model, offsets: Offsets
) -> Any:
    """New objects. `plain` is the host's conditioning of the user's prompts, and may be in its cache."""
    by_reading = [plain.batch]
    for index in range(1, max(len(edit.readings) for edit in edits)):
        readings = [edit.readings[index if index < len(edit.readings) else 0] for edit in edits]
        encoded = encode([reading.text for reading in readings]).batch
        by_reading.append([_shifted(*pair, steps, model, offsets) for pair in zip(encoded, readings, strict=True)])
    if model.family is Family.CROSS_ATTENTION and len({_length(parts) for parts in plain.batch}) == 1:
        by_reading = _equally_long(by_reading)
    carrier = copy(plain)
    carrier.batch = [list(map(_joined, *readings)) for readings in zip(*by_reading, strict=True)]
    return carrier


def picked(carrier: Any, readings: Sequence[int]) -> Any:
    """The conditioning with one reading for each image."""

    def pick(part: Any, reading: int) -> Any:
        places = getattr(part, _PLACES)[reading]
        return _with_schedule(part, [part.schedules[index]._replace(end_at_step=end) for index, end in places])

    conds = copy(carrier)
    conds.batch = [[pick(part, one) for part in parts] for parts, one in zip(carrier.batch, readings, strict=True)]
    return conds


def rows_at(part: Any, step: int) -> Tensor:
    """The text's rows that the host takes from an AND part at this step."""
    return context_of(next((entry for entry in part.schedules if step <= entry.end_at_step), part.schedules[0]).cond)


def lengths_at(carrier: Any, readings: Sequence[int], step: int) -> list[list[int]]:
    """The rows that each AND part of each image would have without the other images' edits."""

    def longest(chosen: Sequence[int]) -> list[int]:
        return [max(len(rows_at(part, step)) for part in parts) for parts in picked(carrier, chosen).batch]

    plain = longest([0] * len(readings))
    # The user's own prompts are padded to the longest of them, with DebFilter or without.
    least = max(plain) if len(set(plain)) > 1 else 0
    return [[max(own, least)] * len(parts) for own, parts in zip(longest(readings), carrier.batch, strict=True)]


def scheduled_spans(prompt: str, spans: Sequence[Span], steps: Steps) -> list[tuple[int, str, dict[Span, Span]]]:
    """For each entry of the prompt's schedule: its last step, its text, and where the spans that it has are now."""
    # Neo has neither the option nor the argument.
    old_timing = [True] if getattr(shared.opts, "use_old_scheduling", False) else []
    traced = _with_tracers(prompt, spans)
    [entries] = prompt_parser.get_learned_conditioning_prompt_schedules([traced], *steps, *old_timing)
    return [(end, *_without_tracers(text, spans)) for end, text in entries]


def _joined(*readings: Any) -> Any:
    """Of one AND part."""
    plain, typed, *weaker = readings
    schedule, places = list(typed.schedules), [[(n, entry.end_at_step) for n, entry in enumerate(typed.schedules)]]
    for part in (plain, *weaker):
        places.append([(n, entry.end_at_step) for n, entry in enumerate(part.schedules, len(schedule))])
        schedule += [entry._replace(end_at_step=_NEVER) for entry in part.schedules]
    joined = _with_schedule(typed, schedule)
    setattr(joined, _PLACES, [places[1], places[0], *places[2:]])
    return joined


def _shifted(parts: list[Any], reading: Reading, steps: Steps, model: Model, offsets: Offsets) -> list[Any]:
    if not reading.offsets:
        return parts
    spans = sorted({span for offset in reading.offsets for span in offset.spans})
    edges = [0, *(edge for word in _AND.finditer(reading.text) for edge in word.span()), len(reading.text)]
    schedules = [
        scheduled_spans(_blanked(reading.text, keep), [span for span in spans if keep[0] <= span[0] < keep[1]], steps)
        for keep in zip(edges[::2], edges[1::2], strict=True)
    ]
    if [len(entries) for entries in schedules] != [len(part.schedules) for part in parts]:
        raise DebFilterError("Another extension has changed how this prompt is split, so its words cannot be found.")

    def shift(cond: Any, text: str, places: dict[Span, Span]) -> Any:
        placed = [replace(one, spans=tuple(places[s] for s in one.spans if s in places)) for one in reading.offsets]
        if model.family is not Family.CROSS_ATTENTION:
            return with_context(cond, offsets.add(model, text, context_of(cond), placed))
        extra, rows = split_extra(context_of(cond))
        return with_context(cond, torch.cat([extra, offsets.add(model, text, rows, placed)]))

    shifted = []
    for part, entries in zip(parts, schedules, strict=True):
        pairs = list(zip(part.schedules, entries, strict=True))
        # [a|b] repeats two texts for every step.
        distinct = {text: (entry.cond, text, places) for entry, (_, text, places) in pairs}
        conds = {text: shift(*arguments) for text, arguments in distinct.items()}
        shifted.append(_with_schedule(part, [entry._replace(cond=conds[text]) for entry, (_, text, _) in pairs]))
    return shifted


def _equally_long(by_reading: list[list[list[Any]]]) -> list[list[list[Any]]]:
    """A class's words can take one image of a batch past 75 tokens, and the host would then pad the others.

    Padding changes a picture. Repeating all of its rows does not.
    """
    lengths = {_length(parts) for batch in by_reading[1:] for parts in batch}
    if len(lengths) == 1:
        return by_reading

    def repeated(entry: Any, times: int) -> Any:
        extra, rows = split_extra(context_of(entry.cond))
        return entry._replace(cond=with_context(entry.cond, torch.cat([extra, rows.repeat(times, 1)])))

    def lengthened(parts: list[Any]) -> list[Any]:
        times = lcm(*lengths) // _length(parts)
        return [_with_schedule(part, [repeated(entry, times) for entry in part.schedules]) for part in parts]

    return [by_reading[0], *([lengthened(parts) for parts in batch] for batch in by_reading[1:])]


def _length(parts: list[Any]) -> int:
    return max(len(context_of(part.schedules[0].cond)) // CHUNK_ROWS for part in parts)


def split_extra(context: Tensor) -> Sequence[Tensor]:
    """ControlNet puts a row of its own in front of encodings that the host has cached."""
    return context.tensor_split([len(context) % CHUNK_ROWS])


def _with_schedule(part: Any, schedule: list[Any]) -> Any:
    changed = copy(part)
    changed.schedules = schedule
    return changed


def _blanked(text: str, keep: Span) -> str:
    """One AND part, where it stands. Its weight, if it has one, comes after every word."""
    return " " * keep[0] + text[slice(*keep)]


def _with_tracers(prompt: str, spans: Sequence[Span]) -> str:
    prompt = _TRACER.sub("\ue000", prompt)
    edges = [edge for span in spans for edge in span]
    for number, edge in sorted(enumerate(edges), key=lambda numbered: -numbered[1]):
        prompt = prompt[:edge] + chr(_FIRST_TRACER + number) + prompt[edge:]
    return prompt


def _without_tracers(traced: str, spans: Sequence[Span]) -> tuple[str, dict[Span, Span]]:
    """The plain text, and where each span that survived is now."""
    edges = {ord(hit[0]) - _FIRST_TRACER: hit.start() - count for count, hit in enumerate(_TRACER.finditer(traced))}
    places = {
        span: (edges[2 * number], edges[2 * number + 1])
        for number, span in enumerate(spans)
        if 2 * number in edges and 2 * number + 1 in edges
    }
    return _TRACER.sub("", traced), places
