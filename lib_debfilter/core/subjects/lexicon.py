"""The word lists, loaded on first use.

A list file holds `[sections]` of comma-separated, lower-case entries. A hyphen or underscore is written as a space.
"""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

FOLDER = Path(__file__).parent / "words"
_COMMENT = re.compile(r"^#.*", re.MULTILINE)
_HEADING = re.compile(r"^\[(.+)\]$", re.MULTILINE)


@cache
def _sections(file: str) -> dict[str, frozenset[str]]:
    parts = _HEADING.split(_COMMENT.sub("", (FOLDER / f"{file}.txt").read_text(encoding="utf-8")))
    return {
        title: frozenset(body.strip().replace("\n", " ").split(", "))
        for title, body in zip(parts[1::2], parts[2::2], strict=True)
    }


@cache
def words(*lists: str) -> frozenset[str]:
    """The entries of the given lists together, each named as "file:section"."""
    first, *others = (_sections(file)[section] for file, _, section in (name.partition(":") for name in lists))
    return first.union(*others) if others else first


def phrase_starts(phrases: Iterable[str]) -> frozenset[str]:
    """Every proper prefix of the phrases, so that matching can stop at the first word that leads nowhere."""
    starts = set()
    for phrase in phrases:
        while " " in phrase:
            phrase = phrase.rpartition(" ")[0]
            starts.add(phrase)
    return frozenset(starts)


@cache
def paired(name: str) -> dict[str, list[str]]:
    """A list of "key>value" entries, as the values of each key."""
    values: dict[str, list[str]] = {}
    for key, _, value in (entry.partition(">") for entry in sorted(words(name))):
        values.setdefault(key, []).append(value)
    return values


def singulars(phrase: str) -> list[str]:
    """What the phrase could be the plural of. Most guesses are not words; the caller looks them up."""
    if phrase.endswith("men"):
        return [phrase[:-3] + "man"]
    guesses = []
    if phrase.endswith("s") and not phrase.endswith("ss"):
        guesses.append(phrase[:-1])
        if phrase.endswith("ies"):
            guesses.append(phrase[:-3] + "y")
        elif phrase.endswith(("ches", "shes", "sses", "xes", "oes", "uses")):
            guesses.append(phrase[:-2])
    if phrase.endswith(("ves", "le", "ren", "i", "by")):
        for plural, (singular,) in paired("people:irregular plurals").items():
            if phrase.endswith(plural):
                guesses.append(phrase.removesuffix(plural) + singular)
    return guesses


def is_listed(word: str, entries: frozenset[str]) -> bool:
    """Whether the word is among the entries, or is the plural of one."""
    return word in entries or any(singular in entries for singular in singulars(word))
