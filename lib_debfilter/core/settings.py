"""The one settings object behind the panel, presets, the API, the command line and the infotext."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Annotated, Any
from urllib.parse import unquote

from .errors import DebFilterError, FieldError
from .fields import MAX_NAMES, NAME, WEIGHTS, WORD, document_of, parse_json, texts
from .infotext import UNCHANGED
from .rules import FLAG, instance_of, list_of, mapping_of, number, one_of, text, whole_number

MAX_EDITS = 32
MAX_BALANCED_FILTERS = 8
MAX_LISTED_WORDS = 2000
MAX_SEED = 2**64 - 1
MAX_STRENGTH = 5.0
MIN_TUNING = 0.01
AUTO, OFFSET = METHODS = ("auto", "offset")
TUNING = number(MIN_TUNING, MAX_STRENGTH)

_LONGEST_RECORD = 50_000
_RECORDED = re.compile(r"(.+): ([\w +-]+/[\w +-]+?)(?: x(-?[\d.]+(?:e-\d+)?))?")
_MIXES = mapping_of(NAME, WEIGHTS, MAX_BALANCED_FILTERS)
_FILTER_AND_CLASS = text(200).then(lambda choice: "/".join(map(NAME.check, choice.split("/", 1))))

Mixes = Mapping[str, Mapping[str, float]]


@dataclass(frozen=True)
class Edit:
    """One class of a filter on one word. `filter` is "name/class", or "name" for a filter with one class."""

    word: Annotated[str, WORD]
    filter: Annotated[str, _FILTER_AND_CLASS]
    strength: Annotated[float, number(-MAX_STRENGTH, MAX_STRENGTH)] = 1.0
    share: Annotated[float, number(0, 1)] = 1.0

    @property
    def filter_name(self) -> str:
        return self.filter.partition("/")[0]

    @property
    def class_name(self) -> str:
        return self.filter.partition("/")[2]


_EDIT = instance_of(Edit)


@dataclass(frozen=True)
class Settings:
    """What the user asked for. The defaults change nothing."""

    # Filter name to class weights. No weights means the recipe's own mix, or else an even one.
    balance: Annotated[Mixes, _MIXES] = field(default_factory=dict)
    # A word, then as in `balance`, over which it wins.
    people: Annotated[Mapping[str, Mixes], mapping_of(WORD, _MIXES, MAX_LISTED_WORDS)] = field(default_factory=dict)
    edits: Annotated[tuple[Edit, ...], list_of(_EDIT, MAX_EDITS)] = ()
    # Of balancing; each edit has its own.
    strength: Annotated[float, number(0, MAX_STRENGTH)] = 1.0
    method: Annotated[str, one_of(*METHODS)] = AUTO
    # Of the offset: it shifts keys as well as values.
    keys: Annotated[bool, FLAG] = False
    # Noise levels, from 0 (pure noise) to 1 (finished). Without a start, each filter uses its calibrated one.
    start: Annotated[float | None, number(0, 1)] = None
    end: Annotated[float, number(0, 1)] = 1.0
    lock_scene: Annotated[bool, FLAG] = False
    # A seed. Every image gets the classes that this seed would get.
    pin: Annotated[int | None, whole_number(0, MAX_SEED)] = None
    # An image's record. Its people get those classes, whatever the seed and the mix.
    keep: Annotated[str | None, text(_LONGEST_RECORD)] = None
    include: Annotated[tuple[str, ...], texts(MAX_LISTED_WORDS)] = ()
    exclude: Annotated[tuple[str, ...], texts(MAX_LISTED_WORDS)] = ()
    # Filter name to the factor that takes the place of its stored tuning.
    tuning: Annotated[Mapping[str, float], mapping_of(NAME, TUNING, MAX_NAMES)] = field(default_factory=dict)

    @classmethod
    def parse(cls, value: object) -> "Settings":
        """Validate plain JSON values. `Library.settings` also resolves presets."""
        return SETTINGS.check(value, "the settings")

    @cached_property
    def kept(self) -> tuple[Edit, ...]:
        """The entries of `keep`."""
        entries = [] if self.keep in (None, UNCHANGED) else [_RECORDED.fullmatch(e) for e in str(self.keep).split("; ")]
        values = ({"word": unquote(e[1]), "filter": e[2], "strength": _number(e[3])} for e in filter(None, entries))
        with suppress(DebFilterError):
            if all(entries):
                return tuple(map(_EDIT.check, values))
        raise FieldError(("keep",), 'must be an image\'s DebFilter result, such as "doctor: gender/female".')

    @property
    def mixes(self) -> list[Mixes]:
        return [self.balance, *self.people.values()]

    @property
    def follows_seed(self) -> bool:
        return any(self.mixes) and self.pin is None and self.keep is None

    @property
    def filter_names(self) -> list[str]:
        edited = (edit.filter_name for edit in (*self.edits, *self.kept))
        return list(dict.fromkeys([*(name for mix in self.mixes for name in mix), *edited]))

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON values without the defaults. `parse` gives this object back."""
        defaults = asdict(Settings())
        changed = {key: value for key, value in asdict(self).items() if value != defaults[key]}
        return {key: list(value) if isinstance(value, tuple) else value for key, value in changed.items()}

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), ensure_ascii=False, separators=(",", ":"))


EVEN_GENDER = Settings(balance={"gender": {"female": 1.0, "male": 1.0}})


def _number(text: str | None) -> object:
    return parse_json(text or "1", "A strength in keep")


def _consistent(settings: Settings) -> Settings:
    if settings.end <= (settings.start or 0):
        raise FieldError(("end",), "must come after start.")
    if len({word.casefold() for word in settings.people}) < len(settings.people):
        raise FieldError(("people",), "has the same word twice.")
    _check_shares([*settings.edits, *settings.kept])
    return settings


def _check_shares(edits: Iterable[Edit]) -> None:
    """Partial edits of one word and filter divide the images between them."""
    totals: Counter[tuple[str, str]] = Counter()
    for edit in edits:
        if edit.share < 1:
            totals[edit.word.casefold(), edit.filter_name] += round(edit.share * 1000)
    for (word, name), thousandths in totals.items():
        if thousandths > 1000:
            raise FieldError(("edits",), f"has shares of {name} on {word!r} that add up to more than 1.")


SETTINGS = document_of(Settings).then(_consistent)
