"""Where a member of a group stands, and how a record says so."""

import re
from collections.abc import Sequence
from itertools import product
from math import dist
from random import Random
from typing import NamedTuple, TypeVar

# A whole number of rounds of the 18 shipped combinations. Further faces in a crowd are left as they are.
MAX_MEMBERS = 36

# Left, top, width and height.
Box = tuple[int, int, int, int]

# In a record, before a word whose group was only told which classes it has.
AMONG = "among "

_Item = TypeVar("_Item")
_MEMBER = re.compile(r"(.+) at x(\d{1,3}) y(\d{1,3}) r([1-9]\d?)")


class Place(NamedTuple):
    """A face, in whole percent: its centre of the picture's width and height, and its radius of the shorter side."""

    x: int
    y: int
    radius: int

    @classmethod
    def at(cls, x: float, y: float, radius: float) -> "Place":
        """From parts of 1."""
        return cls(round(100 * x), round(100 * y), max(1, round(100 * radius)))

    def moved(self, source: Box, target: Box) -> "Place":
        """Its place in `target`, if it now is that in `source`. The two are parts of one picture."""
        x, y = (
            (source[axis] + self[axis] / 100 * source[axis + 2] - target[axis]) / target[axis + 2] for axis in (0, 1)
        )
        return self.at(x, y, self.radius / 100 * min(source[2:]) / min(target[2:]))

    def __str__(self) -> str:
        return f"x{self.x} y{self.y} r{self.radius}"


class View(NamedTuple):
    """A picture, and the part of it that a pass works on."""

    picture: Box
    crop: Box


def split_member(word: str) -> tuple[str, Place | None]:
    """A record's "engineers at x12 y40 r15" is a word and a place."""
    found = _MEMBER.fullmatch(word)
    return (found[1], Place(*map(int, found.groups()[1:]))) if found else (word, None)


def dealt(members: Sequence[_Item], faces: int, seed: int) -> list[_Item]:
    """The first so many, for faces from left to right. In order, the first class would always stand on the left."""
    return Random(seed).sample(members[:faces], min(faces, len(members)))


def paired(found: Sequence[Place], recorded: Sequence[Place]) -> dict[int, int]:
    """For as many of `found` as can have one, the index of a recorded place of its own. The nearest pair up first."""
    pairs: dict[int, int] = {}
    everyone = product(range(len(found)), range(len(recorded)))
    for new, old in sorted(everyone, key=lambda pair: dist(found[pair[0]][:2], recorded[pair[1]][:2])):
        if new not in pairs and old not in pairs.values():
            pairs[new] = old
    return pairs
