"""What the model reads for one image, and when."""

from dataclasses import dataclass

from torch import Tensor

from .plan import Choice
from .schedule import Timing
from .words import Span

_GOLDEN_RATIO = 0.618034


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
class ImageEdit:
    """Reading 0 is the user's prompt, and reading 1 has every choice. Each further one drops the weakest choices."""

    readings: tuple[Reading, ...]
    # For each reading after the first, the strength of its weakest choices. They rise.
    strengths: tuple[float, ...] = ()
    timing: Timing = Timing()  # noqa: RUF009 (frozen)
    # How many are changed.
    people: int = 1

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
