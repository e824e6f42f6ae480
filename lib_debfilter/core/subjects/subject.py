"""What the reader reports about one person-like word."""

from collections.abc import Mapping
from dataclasses import dataclass, field

GENDER, AGE, SKIN_TONE = "gender", "age", "skin-tone"
Span = tuple[int, int]


@dataclass(frozen=True)
class Subject:
    """One mention of a person: `text` is `prompt[start:end]`.

    `skipped` says why the word is left alone altogether, and `stated` why single attributes are.
    """

    text: str
    start: int
    end: int
    plural: bool
    skipped: str | None
    stated: Mapping[str, str] = field(hash=False)
    child: bool = False
    # For a second word for someone ("a person who works as a nurse"), where the word that stands for them starts.
    same_as: int | None = None
    # Shared by the mentions of one person, and counted from 0 in the order of first mention.
    person: int = 0
    # Where the words that state each attribute stand. There are none if only the negative prompt states it.
    stated_at: Mapping[str, tuple[Span, ...]] = field(default_factory=dict, hash=False)

    def is_open(self, attribute: str) -> bool:
        return self.skipped is None and attribute not in self.stated
