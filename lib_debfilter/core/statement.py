"""Choices as a model can be given them: in words, or as offsets."""

from dataclasses import dataclass, field, replace

from .edit import Offset, Reading
from .plan import Choice, Plan
from .wording import stating
from .words import Rewrite


@dataclass
class Statement:
    # Each with the choice that the words state, which a reversed strength changes, and its strength.
    in_words: dict[Choice, tuple[Choice, float]] = field(default_factory=dict)
    by_offset: dict[Choice, Offset] = field(default_factory=dict)

    def __or__(self, other: "Statement") -> "Statement":
        return Statement(self.in_words | other.in_words, self.by_offset | other.by_offset)

    @property
    def choices(self) -> list[Choice]:
        return [*self.in_words, *self.by_offset]

    @property
    def strengths(self) -> tuple[float, ...]:
        """Rising. An offset has its strength in its size."""
        return tuple(sorted({strength for _, strength in self.in_words.values()} | {1.0 for _ in self.by_offset}))

    def reading(self, plan: Plan, least: float = 0.0) -> Reading:
        """With the choices of at least that strength."""
        stated = {choice: resolved for choice, (resolved, strength) in self.in_words.items() if strength >= least}
        rewrite = Rewrite(plan.prompt, stating(plan, list(stated.values())))
        shifted = self.by_offset if least <= 1 else {}
        offsets = (replace(one, spans=tuple(map(rewrite.moved, one.spans))) for one in shifted.values())
        return Reading(rewrite.text, (*stated, *shifted), tuple(offsets))
