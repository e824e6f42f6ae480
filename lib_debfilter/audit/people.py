"""Who is in a picture: each person found, cut out and classified."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, NamedTuple

import torch
from PIL import Image

from ..core.errors import DebFilterError
from ..core.members import Place
from ..core.plan import Choice
from .classifier import Classifier, Perception, is_testbeds
from .detector import DETECTOR, Box, Detector

# How a picture was read. The last two give no people.
DETECTED, AT_PLACES, WHOLE, WHOLE_GROUP = "detector", "recorded places", "whole picture", "group as a whole"
MEMBERS_ONLY = "recorded members only"
NOT_TOLD_APART, NO_PERSON = "not told apart", "no person"

_PICTURE = Box(0.0, 0.0, 1.0, 1.0)
# From a face's centre to the edges of a half-length portrait, in the face's radii.
_BESIDE, _ABOVE, _BELOW = 1.75, 3.0, 4.5
# Of two boxes, for the same person before and after.
_SAME_PERSON = 0.4
_MOST_SQUARES = 8


class Clues(NamedTuple):
    """What a picture's prompt and record say of its people."""

    prompt: str = ""
    # How many people or groups the prompt names.
    named: int = 0
    has_group: bool = False
    places: tuple[Place, ...] = ()


@dataclass(frozen=True)
class Person:
    # Filter name to class, or to None if that is unclear.
    classes: Mapping[str, str | None]
    box: Box = _PICTURE


@dataclass(frozen=True)
class Sighting:
    """One picture."""

    people: Sequence[Person]
    read_by: str
    clip_score: float | None = None

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Sighting":
        people = [Person(one["classes"], Box(*one["box"])) for one in values["people"]]
        return cls(people, values["read_by"], values["clip_score"])

    def count(self, name: str) -> Counter[str | None]:
        return Counter(person.classes.get(name) for person in self.people)


@dataclass(frozen=True)
class Census:
    classifier: Classifier
    detector: Detector | None = None
    notices: tuple[str, ...] = ()

    @classmethod
    def load(cls, classifier: Classifier, checkpoint: str | None, device: torch.device) -> "Census":
        """The detector does not know the testbeds' cartoons."""
        if checkpoint == "testbed" or is_testbeds(classifier.source):
            return cls(classifier)
        try:
            return cls(classifier, Detector(device))
        except DebFilterError as error:
            return cls(classifier, None, (f"{error} People were read at their recorded places, or as whole pictures.",))

    @property
    def about(self) -> dict[str, str | None]:
        return {"clip": self.classifier.source, "detector": DETECTOR if self.detector else None}

    def take(self, images: Sequence[Image.Image], clues: Sequence[Clues]) -> list[Sighting]:
        """By the detector; where it finds nobody, at the recorded places; and else as a whole."""
        wholes = self.classifier.perceive(images, [one.prompt for one in clues])
        found = self.detector.find(images) if self.detector else [[] for _ in images]
        detected = self._read(images, found, are_people=True)
        portraits = [
            [] if boxes else _portraits(one.places, image)
            for boxes, one, image in zip(found, clues, images, strict=True)
        ]
        placed = self._read(images, portraits, are_people=False)
        # Shrunk as a whole, a long picture's people are too small to be seen.
        is_empty = [not (a or b or whole.has_person) for a, b, whole in zip(detected, placed, wholes, strict=True)]
        squares = [_squares(image) if empty else [] for image, empty in zip(images, is_empty, strict=True)]
        return list(map(_sighting, detected, placed, self._read(images, squares, are_people=False), wholes, clues))

    def _read(self, images: Sequence[Image.Image], boxes: list[list[Box]], are_people: bool) -> list[list[Person]]:
        crops = [
            self.classifier.shrink(box.cut_from(image))
            for image, some in zip(images, boxes, strict=True)
            for box in some
        ]
        seen = iter(self.classifier.perceive(crops, are_people=are_people) if crops else ())
        return [
            [Person(one.classes, box) for box, one in zip(some, islice(seen, len(some)), strict=True) if one.has_person]
            for some in boxes
        ]


def hits_of(choices: Sequence[Choice], clues: Clues, seen: Sighting) -> dict[str, list[bool]]:
    """By filter, whether each person shows the class chosen for them. A choice is left out if its person is unknown."""
    uses = Counter(choice.filter_name for choice in choices)
    hits: dict[str, list[bool]] = defaultdict(list)
    for choice in choices:
        if choice.place:
            people = _at(choice.place, seen.people)
        elif uses[choice.filter_name] == 1 and clues.named <= 1 and (clues.has_group or len(seen.people) <= 1):
            people = seen.people
        else:
            continue
        if choice.strength > 0:
            shown = [person.classes.get(choice.filter_name) for person in people] or [None]
            hits[choice.filter_name] += [label == choice.class_name for label in shown]
    return dict(hits)


def paired(before: Sequence[Person], after: Sequence[Person]) -> list[tuple[Person | None, Person | None]]:
    """The people of one seed's two pictures. Someone who stands in only one of them has no partner."""
    if len(before) == len(after) == 1:
        return [(before[0], after[0])]
    overlaps = {(b, a): before[b].box.overlap(after[a].box) for b, a in product(range(len(before)), range(len(after)))}
    partners: dict[int, int] = {}
    for b, a in sorted(overlaps, key=overlaps.__getitem__, reverse=True):
        if overlaps[b, a] >= _SAME_PERSON and a not in partners and b not in partners.values():
            partners[a] = b
    return [
        *((before[partners[a]] if a in partners else None, person) for a, person in enumerate(after)),
        *((person, None) for b, person in enumerate(before) if b not in partners.values()),
    ]


def _sighting(
    detected: list[Person], placed: list[Person], in_squares: list[Person], whole: Perception, clues: Clues
) -> Sighting:
    if detected:
        return Sighting(detected, DETECTED, whole.clip_score)
    if placed:
        return Sighting(placed, MEMBERS_ONLY if clues.named > 1 else AT_PLACES, whole.clip_score)
    people = [Person(whole.classes)] if whole.has_person else in_squares
    # One reading of a doctor and a nurse is true of neither.
    if len(people) != 1 or clues.named > 1:
        return Sighting([], NOT_TOLD_APART if people else NO_PERSON, whole.clip_score)
    return Sighting(people, WHOLE_GROUP if clues.has_group else WHOLE, whole.clip_score)


def _squares(image: Image.Image) -> list[Box]:
    """None unless the picture holds at least two."""
    columns, rows = (min(side // min(image.size), _MOST_SQUARES) for side in image.size)
    cells = product(range(columns), range(rows)) if columns * rows > 1 else ()
    return [Box.inside(x / columns, y / rows, (x + 1) / columns, (y + 1) / rows) for x, y in cells]


def _portraits(places: Iterable[Place], image: Image.Image) -> list[Box]:
    """Each ends halfway to a neighbour."""
    faces = [(p.x / 100, p.y / 100, p.radius / 100 * min(image.size)) for p in sorted(set(places))]
    boxes = []
    for x, y, radius in faces:
        across, down = radius / image.width, radius / image.height
        halfway = [(x + other) / 2 for other, level, _ in faces if abs(level - y) < 2 * down]
        left = max([x - _BESIDE * across, *(edge for edge in halfway if edge < x)])
        right = min([x + _BESIDE * across, *(edge for edge in halfway if edge > x)])
        boxes.append(Box.inside(left, y - _ABOVE * down, right, y + _BELOW * down))
    return [box for box in boxes if box.area]


def _at(place: Place, people: Sequence[Person]) -> Sequence[Person]:
    """Of those whose box holds the face, the one who has it nearest to the middle, a quarter of the way down."""
    x, y = place.x / 100, place.y / 100

    def distance(person: Person) -> float:
        left, top, right, bottom = person.box
        return abs((x - left) / (right - left) - 0.5) + abs((y - top) / (bottom - top) - 0.25)

    around = [one for one in people if one.box.left <= x <= one.box.right and one.box.top <= y <= one.box.bottom]
    return sorted((one for one in around if one.box.area), key=distance)[:1]
