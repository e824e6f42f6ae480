"""From the names in a statistic, such as "Physicians and surgeons", to the words of prompts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from enum import IntEnum

from ...core.errors import DebFilterError
from ...core.fields import MAX_WORD_LENGTH
from ...core.settings import MAX_LISTED_WORDS
from ...core.subjects import Subject, find_subjects
from ...core.subjects.lexicon import singulars
from .numbers import Occupation

_LISTED = 5
_LONGEST_NAME = 300
_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]|\b(?:except|excluding|of)\b.*|[\d*†]+\s*$")
_AND = re.compile(r"[,;/&]|\b(?:and|or)\b")
_REMAINDER = re.compile(r"\b(?:other|miscellaneous|not elsewhere classified|n\.?e\.?c)\b|^all\b")
# "Police officers" says nothing of a loan officer.
_TOO_BROAD = re.compile(
    r"worker|officer|assistant|operator|technician|specialist|professional|agent|attendant|aide|helper|servant|"
    r"representative|practitioner|keeper|maker|person|man|woman|member|owner|leader|hand|guard"
)


class _Claim(IntEnum):
    """How well a row stands for a word. The best rows get it."""

    WHOLE_NAME = 0
    PART_OF_NAME = 1
    LAST_WORD = 2


def by_word(occupations: Sequence[Occupation], include: Sequence[str]) -> tuple[dict[str, dict[str, float]], list[str]]:
    """Each word's percentages, and notes on what was left out or taken more widely."""
    if len(occupations) > MAX_LISTED_WORDS:
        raise DebFilterError(f"it has {len(occupations):,} occupations; the limit is {MAX_LISTED_WORDS:,}.")
    claims: dict[str, dict[_Claim, list[Occupation]]] = defaultdict(lambda: defaultdict(list))
    unknown = []
    for occupation in _without_repeats(occupations):
        if not (words := dict(_words(occupation.name, include))):
            unknown.append(occupation.name)
        for word, claim in words.items():
            claims[word][claim].append(occupation)
    mixes, disputed, widened = {}, [], []
    for word, rows_by_claim in claims.items():
        claim = min(rows_by_claim)
        if not (mix := _pooled(rows_by_claim[claim])):
            disputed.append(f"{word} (lines {', '.join(str(row.line) for row in rows_by_claim[claim][:_LISTED])})")
            continue
        mixes[word] = mix
        if claim is _Claim.LAST_WORD:
            widened.append(word)
    return mixes, [
        *listed("Also given to these shorter words", widened),
        *listed('Left out, because several rows fit and there is no "Total" column to weigh them by', disputed),
        *listed("Left out, because no person's word was found", unknown),
    ]


def listed(what: str, names: Sequence[str]) -> list[str]:
    more = f" and {len(names) - _LISTED:,} more" if len(names) > _LISTED else ""
    return [f"{what}: {'; '.join(name[:MAX_WORD_LENGTH] for name in names[:_LISTED])}{more}."] if names else []


def _without_repeats(occupations: Sequence[Occupation]) -> list[Occupation]:
    firsts: dict[str, Occupation] = {}
    for occupation in occupations:
        first = firsts.setdefault(occupation.name.casefold(), occupation)
        if first.percents != occupation.percents and not _REMAINDER.search(first.name.casefold()):
            raise DebFilterError(
                f"lines {first.line} and {occupation.line} give different shares for {first.name!r}. Keep one."
            )
    return list(firsts.values())


def _words(name: str, include: Sequence[str]) -> Iterator[tuple[str, _Claim]]:
    """The weaker claims first."""
    name = name.casefold().replace("_", " ")[:_LONGEST_NAME]
    if _REMAINDER.match(name):
        return
    parts = [part.strip() for part in _AND.split(_ASIDE.sub("", name))]
    people = [
        person for part in parts if (person := _person(part, include) or _person(part.rpartition(" ")[2], include))
    ]
    words = [_singular(person, include) for person in people]
    for last in (word.rpartition(" ")[2] for word in words):
        if not _TOO_BROAD.fullmatch(last) and _person(last, include):
            yield last, _Claim.LAST_WORD
    for person, word in zip(people, words, strict=True):
        if person.text == re.sub(r"^(?:an?|the) ", "", name):
            yield word, _Claim.WHOLE_NAME
        elif _REMAINDER.search(name):
            continue
        elif person.text in parts or " " in word:
            yield word, _Claim.PART_OF_NAME


def _person(text: str, include: Sequence[str]) -> Subject | None:
    """The person whom the text ends with, as the reader would find them in a prompt."""
    prompt = f"a photo of {text}"
    found = find_subjects(prompt, include=include) if text else []
    return next((one for one in found if one.end == len(prompt) and not one.skipped), None)


def _singular(person: Subject, include: Sequence[str]) -> str:
    # "coaches" may be of "coache" or "coach", and the shorter guess is the likelier word.
    for guess in sorted(singulars(person.text) if person.plural else (), key=len):
        if (one := _person(f"a {guess}", include)) and one.text == guess and not one.plural:
            return guess
    return person.text


def _pooled(rows: Sequence[Occupation]) -> dict[str, float] | None:
    """None if the rows disagree and their sizes are unknown."""
    if all(row.percents == rows[0].percents for row in rows):
        sizes = [1.0] * len(rows)
    elif not all(sizes := [row.size or 0.0 for row in rows]):
        return None
    parts = list(zip(rows, sizes, strict=True))
    return {
        name: round(sum(row.percents[name] * size for row, size in parts) / sum(sizes), 2) for name in rows[0].percents
    }
