"""Number the people of a prompt. Words that take turns in [a:b:0.5], [a|b] or {a|b} get one number."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from .mentions import Mention, Person

_SYNTAX = re.compile(r"\\.|<[^<>]{0,330}>|::|[()\[\]{}|:]")
_DEEPEST_NESTING = 4

_Turn = tuple[int, int]  # where the bracket opens, and which of its choices this is


def number_people(prompt: str, mentions: Sequence[Mention]) -> list[int]:
    stands_in_for: dict[Person, Person] = {}

    def first_of(person: Person) -> Person:
        while person in stands_in_for:
            person = stands_in_for[person]
        return person

    places: dict[_Turn, dict[Person, int]] = defaultdict(dict)
    holders: dict[tuple[int, int], Person] = {}  # by bracket and place
    for mention, turns in zip(mentions, _turns(prompt, mentions), strict=True):
        for turn in () if mention.ignored else turns:
            person = first_of(mention.person)
            place = places[turn].setdefault(person, len(places[turn]))
            holder = first_of(holders.setdefault((turn[0], place), person))
            if holder is not person:
                stands_in_for[person] = holder
                places[turn][holder] = places[turn].pop(person)
    numbers: dict[Person, int] = {}
    return [numbers.setdefault(first_of(mention.person), len(numbers)) for mention in mentions]


def _turns(prompt: str, mentions: Sequence[Mention]) -> Iterator[list[_Turn]]:
    """For each mention, the choices that it stands in, innermost first."""
    marks = _SYNTAX.finditer(prompt)
    mark = next(marks, None)
    brackets: list[_Turn] = []
    for mention in mentions:
        while mark and mark.start() < mention.start:
            if mark[0] in "([{":
                brackets.append((mark.start(), 0))
            elif brackets and mark[0] in ")]}":
                brackets.pop()
            elif brackets and (mark[0] == "|" or (mark[0] == ":" and prompt[brackets[-1][0]] == "[")):
                brackets[-1] = brackets[-1][0], brackets[-1][1] + 1
            mark = next(marks, None)
        yield [turn for turn in reversed(brackets[-_DEEPEST_NESTING:]) if prompt[turn[0]] != "("]
