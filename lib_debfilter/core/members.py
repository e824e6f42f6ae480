"""Where a member of a group stands, and how a record says so."""

import re
from typing import NamedTuple

_MEMBER = re.compile(r"(.+) at x(\d{1,3}) y(\d{1,3}) r([1-9]\d?)")


class Place(NamedTuple):
    """A face, in whole percent: its centre of the picture's width and height, and its radius of the shorter side."""

    x: int
    y: int
    radius: int

    def __str__(self) -> str:
        return f"x{self.x} y{self.y} r{self.radius}"


def split_member(word: str) -> tuple[str, Place | None]:
    """A record's "engineers at x12 y40 r15" is a word and a place."""
    found = _MEMBER.fullmatch(word)
    return (found[1], Place(*map(int, found.groups()[1:]))) if found else (word, None)
