"""What the model reads for one image, and when."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from torch import Tensor

from .members import Place, View
from .plan import Choice
from .schedule import Timing
from .words import Span

_GOLDEN_RATIO = 0.618034


class Denoiser(Protocol):
    def __call__(
        self, latents: Tensor, readings: Sequence[int], /, guided: bool = True, sigma: float | None = None
    ) -> Tensor:
        """The batch's predicted clean latents, with the given reading of each image's prompt.

        Without a `sigma` the latents are at this step's noise level. Called again on the same tensor, or without
        guidance, it need not predict for the negative prompt.
        """


@dataclass(frozen=True, eq=False)
class Offset:
    """A vector to add to the rows of some words."""

    spans: tuple[Span, ...]
    vector: Tensor
    # The rows after a word carry its lean too. They get the vector as well, unless they also serve someone else.
    reaches_on: bool = True


@dataclass(frozen=True)
class Reading:
    """A prompt for the host to encode, and the choices that it carries."""

    text: str
    choices: tuple[Choice, ...] = ()
    offsets: tuple[Offset, ...] = ()


@dataclass(frozen=True)
class Member:
    # The one that has their choices and everyone else's.
    reading: int
    choices: tuple[Choice, ...]
    place: Place | None = None


@dataclass(frozen=True)
class Group:
    """Members with places are those of a record or an earlier pass. Otherwise the first so many go to the faces."""

    members: tuple[Member, ...]
    # The two readings that find the faces. Without them, the members' places hold.
    probes: tuple[int, ...]
    seed: int
    strength: float
    is_flow: bool
    # Noise levels: the step that looks for faces, its probes, and the steps that draw the heads again.
    found_at: float
    probed_at: float
    redrawn_at: tuple[float, ...]
    view: View | None = None

    def with_levels(self, moved: Callable[[float], float]) -> "Group":
        redrawn_at = tuple(map(moved, self.redrawn_at))
        return replace(self, found_at=moved(self.found_at), probed_at=moved(self.probed_at), redrawn_at=redrawn_at)

    def at(self, record: Iterable[Choice]) -> "Group":
        """With the members that a record has. Each reads as one who has their classes, or as many as are open."""
        classes: dict[Place, set[tuple[str, str]]] = defaultdict(set)
        for choice in record:
            if choice.place:
                classes[choice.place].add((choice.filter_name, choice.class_name))
        fullest_first = sorted(self.members, key=lambda member: -len(member.choices))
        alike = {
            place: [one for one in fullest_first if own >= {(c.filter_name, c.class_name) for c in one.choices}]
            for place, own in classes.items()
        }
        return replace(self, members=tuple(replace(some[0], place=place) for place, some in alike.items() if some))


@dataclass(frozen=True)
class ImageEdit:
    """Reading 0 is the user's prompt, and reading 1 has every choice that is not a member's.

    Each further strength has a reading that drops the weakest choices. A group's readings come last.
    """

    readings: tuple[Reading, ...]
    # From reading 1 on, the strength of its weakest choices. They rise.
    strengths: tuple[float, ...] = ()
    timing: Timing = Timing()  # noqa: RUF009 (frozen)
    # How many are changed.
    people: int = 1
    group: Group | None = None

    @property
    def is_scaled(self) -> bool:
        return self.strengths not in ((), (1.0,))

    def weight(self, reading: int) -> float:
        """The weights of the readings that carry a choice add up to its strength."""
        lower, upper = (0.0, *self.strengths)[reading - 1 : reading + 1]
        return upper - lower

    def reading_at(self, step: int) -> int:
        """For a step with one prediction. A strength below 1 is its choice's share of such steps, evenly spread."""
        threshold = (0.5 + step * _GOLDEN_RATIO) % 1
        return next((index for index, strength in enumerate(self.strengths, 1) if strength > threshold), 0)
