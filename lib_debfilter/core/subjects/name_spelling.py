"""What the spelling of a trigger or of a LoRA's name suggests, as signs for `name_weights` to weigh."""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import pairwise

from .lexicon import is_listed, words
from .loras import split_name
from .spelling import is_familiar, is_near_a_word, is_word

_ROMAJI = re.compile(r"(?:(?:[bdfghjkmnprstwz]y?|sh|ch|ts|kk|ss|tt|y|n[bdghjkmnprstz])?[aeiou]){2,8}n?")
_PINYIN = re.compile(r"(?:(?:[zcs]h|[bcdfghj-npq-tw-z])[iu]?(?:[aeo]ng|[ae]n|a[io]|ei|ou|ing?|un|[aeiou])){2,3}")
_DISGUISED = re.compile(r"[a-z][0134578][a-z]+[0134578]|[a-z]{2}[01345][a-z]{2}|\b[0134][a-z]{2}", re.IGNORECASE)
_SHAPES = {
    "digits for letters": _DISGUISED,
    "capitals inside": re.compile(r"[a-z][A-Z]"),
    "two capitalised words joined": re.compile(r"[A-Z][a-z]{2,}_?[A-Z][a-z]{2}"),
    "two capitalised words apart": re.compile(r"[A-Z][a-z]{2,} [A-Z][a-z]{2}"),
    "ends in a number": re.compile(r"\d$"),
    "ends in training steps": re.compile(r"[-_]\d{3,4}$"),
    "ends in AI": re.compile(r"[a-z]A[Ii]"),
    "other script": re.compile(r"[\u3041-\ud7a3]"),
}
_UNSPEAKABLE = re.compile(r"[^aeiouy]{4}|^[^aeiouy]+$")
_TOPICS = ("styles", "clothes", "scenes", "repairs", "somebody", "looks")
_SHORTEST_NAME = 4
_SHORTEST_STEM = 5  # a shorter word is inside too many names
_LONGEST_PART = 12
LONGEST_NAME = 4
NAME_SIGNS = frozenset(
    {"a character's full name", "a character's name", "a first name", "a famous name", "names run together"}
)


@lru_cache(maxsize=2048)
def spelling_signs(text: str) -> frozenset[str]:
    parts = split_name(text)[: 2 * LONGEST_NAME]
    unlisted = [part for part in parts if not is_word(part) or part in words("names:given names")]
    strange = [part for part in unlisted if not is_familiar(part) or _is_part_of_a_name(part) or _run_together(part)]
    signs = {sign for sign, shape in _SHAPES.items() if shape.search(text)}
    signs.add(("no strange word", "one strange word", "two strange words", "many strange words")[min(len(strange), 3)])
    if strange:
        signs.add("only strange words" if len(strange) == len(parts) else "some plain words")
    if parts and parts[-1] not in strange:
        signs.add("ends in a plain word")
    for part in strange:
        signs.update(_signs_of_word(part))
    if len(unlisted) > len(strange):
        signs.add("plain words in disguise")
    if sum(map(_is_part_of_a_name, strange)) > 1:
        signs.add("two parts of names")
    if any(part in words("census:first names") or part in words("booru/names:characters") for part in parts):
        signs.add("could be a name")
    for first, last in pairwise(parts):
        if first in _first_names() and (first in strange or (last in strange and last in words("census:surnames"))):
            signs.add("a first name and a surname" if last in words("census:surnames") else "a first name and more")
    return frozenset({*signs, *listed_signs(parts), *_topics(parts, unlisted)})


def listed_signs(parts: Sequence[str]) -> Iterator[str]:
    """Names that a list has in full. Those in plain English must be all there is."""
    for size in range(1, min(len(parts), LONGEST_NAME) + 1):
        for at in range(len(parts) - size + 1):
            run = parts[at : at + size]
            name, turned = " ".join(run), " ".join(reversed(run))
            characters = words("booru/names:characters")
            is_character = name in characters or (size == 2 and turned in characters)
            is_series = name in words("booru/names:series")
            if name in words("names:series"):
                yield "a well-known series"
            elif (is_character or is_series) and all(map(is_word, run)):
                if size == len(parts) and size > 1:
                    yield "a character in plain words" if is_character else "a series in plain words"
            elif is_character:
                yield "a character's full name" if size > 1 else "a character's name"
            elif is_series:
                yield "a series"
            elif size == len(parts) and name in words("booru/names:artists") and not all(map(is_word, run)):
                yield "a booru artist"
            if name in words("names:famous"):
                yield "a famous name"


def _signs_of_word(word: str) -> Iterator[str]:
    if word in _first_names():
        yield "a first name"
    elif word in _name_parts():
        yield "part of a character's name"
    elif word in words("census:surnames"):
        yield "a surname"
    elif sign := _run_together(word):
        yield sign
    elif _ROMAJI.fullmatch(word):
        yield "sounds Japanese"
    elif _PINYIN.fullmatch(word):
        yield "sounds Chinese"
    elif _UNSPEAKABLE.search(word):
        yield "cannot be spoken"
    if is_near_a_word(word):
        yield "one letter from a word"
    if word in _artist_parts():
        yield "part of an artist's name"
    elif word in words("wordnet/names:famous"):
        yield "a historical name"
    if len(word) < _SHORTEST_NAME:
        yield "a short word"


def _is_part_of_a_name(word: str) -> bool:
    return word in _first_names() or word in _name_parts()


def _run_together(word: str) -> str | None:
    """As in "linavoss" and "ayanedef"."""
    splits = [(word[:at], word[at:]) for at in range(_SHORTEST_NAME - 1, min(len(word) - 1, _LONGEST_PART))]
    splits = [(first, rest) for first, rest in splits if _is_part_of_a_name(first)]
    for first, rest in splits:
        is_full = len(rest) >= _SHORTEST_NAME and (rest in words("census:surnames") or _is_part_of_a_name(rest))
        if is_full and not (is_word(first) and is_word(rest)):
            return "names run together"
    is_opened = any(len(first) >= _SHORTEST_STEM and not is_word(first) for first, _ in splits)
    return "starts with a name" if is_opened else None


def _topics(parts: Sequence[str], strange: Sequence[str]) -> Iterator[str]:
    for topic in _TOPICS:
        listed = words(f"loras:{topic}")
        is_inside = any(stem in part for part in strange for stem in _stems(topic))
        if is_inside or any(is_listed(part, listed) for part in parts):
            yield f"a word for {topic}"


@cache
def _stems(topic: str) -> list[str]:
    return [word for word in words(f"loras:{topic}") if len(word) >= _SHORTEST_STEM]


@cache
def _first_names() -> frozenset[str]:
    return words("names:given names", "census:first names")


@cache
def _name_parts() -> frozenset[str]:
    return frozenset(part for part in " ".join(words("booru/names:characters")).split() if len(part) > 2)


@cache
def _artist_parts() -> frozenset[str]:
    parts = " ".join(words("makers:artists", "wordnet/names:artists")).split()
    return frozenset(parts) - words("names:given names")
