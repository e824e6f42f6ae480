"""What the reader reports about one person-like word."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum

GENDER, AGE, SKIN_TONE = "gender", "age", "skin-tone"
Span = tuple[int, int]


class Tie(Enum):
    """What binds a group: its name, the attributes that are left as they come, and those that its members share.

    An even mix would make every couple a man and a woman, and give a family one member of each age and skin tone.
    """

    COUPLE = "a couple", (GENDER,), (AGE,)
    FAMILY = "a family", (GENDER, AGE), (SKIN_TONE,)
    SIBLINGS = "siblings", (), (AGE, SKIN_TONE)

    def __init__(self, label: str, left: tuple[str, ...], shared: tuple[str, ...]) -> None:
        self.label, self.left, self.shared = label, left, shared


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
    tie: Tie | None = None

    @property
    def span(self) -> Span:
        return self.start, self.end

    def is_open(self, attribute: str) -> bool:
        return self.skipped is None and attribute not in self.stated and not (self.tie and attribute in self.tie.left)
