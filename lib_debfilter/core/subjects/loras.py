"""Read the names of <lora:...> tags. Where a tag stands says nothing: the host strips them all."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .lexicon import words
from .mentions import Mention
from .subject import AGE, GENDER, SKIN_TONE
from .tokens import hidden_parts

_TAG = re.compile(r"<(?:lora|lyco|hypernet):([^:>]+)(?::\s*(-?\d*\.?\d+))?", re.IGNORECASE)
_PART = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_MOST_LORAS = 16  # which keeps reading linear


@dataclass(frozen=True, slots=True)
class Lora:
    name: str
    parts: tuple[str, ...]
    weight: float


def split_name(name: str) -> tuple[str, ...]:
    """The words of "LinaVossXL_v2", without those that only number a file."""
    parts = (part.lower() for part in _PART.findall(name))
    return tuple(part for part in parts if len(part) > 1 and part not in words("loras:file words"))


def find_loras(prompt: str) -> list[Lora]:
    tags = [tag for tag in map(_TAG.match, hidden_parts(prompt)) if tag][:_MOST_LORAS]
    loras = [Lora(tag[1].strip(), split_name(tag[1]), float(tag[2] or 1)) for tag in tags]
    return [lora for lora in loras if lora.weight]


def state_by_loras(loras: Sequence[Lora], mentions: Sequence[Mention]) -> None:
    """An age slider, or a LoRA for the faces of one people, has settled that attribute for everybody."""
    for lora in loras:
        for attribute in _attributes_set_by(set(lora.parts)):
            for mention in mentions:
                mention.person.state(attribute, f'stated by the LoRA "{lora.name}"')


def _attributes_set_by(parts: set[str]) -> Iterator[str]:
    if "slider" in parts:
        yield from (name for name in (GENDER, AGE, SKIN_TONE) if parts & words(f"loras:sliders for {name}"))
    is_about_looks = parts & words("loras:looks") and not parts & words("loras:clothes", "loras:styles")
    if is_about_looks and parts & words("cues:peoples", "cues:tone adjectives", "cues:countries"):
        yield SKIN_TONE
