"""The one settings object behind the panel, presets, the API, the command line and the infotext."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from typing import Any
from urllib.parse import unquote

from .errors import DebFilterError
from .fields import (
    as_document,
    as_flag,
    as_list,
    as_name,
    as_number,
    as_object,
    as_text,
    as_texts,
    as_weights,
    as_whole_number,
    parse_json,
)
from .infotext import UNCHANGED

MAX_EDITS = 32
MAX_BALANCED_FILTERS = 8
MAX_LISTED_WORDS = 2000
MAX_SEED = 2**64 - 1
MAX_STRENGTH = 5.0
MIN_TUNING = 0.01
AUTO, OFFSET = METHODS = ("auto", "offset")

_LONGEST_RECORD = 50_000
_RECORDED = re.compile(r"(.+): ([\w +-]+/[\w +-]+?)(?: x(-?[\d.]+(?:e-\d+)?))?")


@dataclass(frozen=True)
class Edit:
    """One class of a filter on one word. `filter` is "name/class", or "name" for a filter with one class."""

    word: str
    filter: str
    strength: float = 1.0
    share: float = 1.0

    @property
    def filter_name(self) -> str:
        return self.filter.partition("/")[0]

    @property
    def class_name(self) -> str:
        return self.filter.partition("/")[2]

    @classmethod
    def parse(cls, value: object, where: str) -> "Edit":
        given = as_object(value, where, [entry.name for entry in fields(cls)])
        parts = as_text(given.get("filter"), f"{where}.filter", 200).split("/", 1)
        return cls(
            word=as_text(given.get("word"), f"{where}.word"),
            filter="/".join(as_name(part, f"{where}.filter") for part in parts),
            strength=as_number(given.get("strength", cls.strength), f"{where}.strength", -MAX_STRENGTH, MAX_STRENGTH),
            share=as_number(given.get("share", cls.share), f"{where}.share", 0, 1),
        )


@dataclass(frozen=True)
class Settings:
    """What the user asked for. The defaults change nothing."""

    # Filter name to class weights. No weights means the recipe's own mix, or else an even one.
    balance: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # A word, then as in `balance`, over which it wins.
    people: Mapping[str, Mapping[str, Mapping[str, float]]] = field(default_factory=dict)
    edits: tuple[Edit, ...] = ()
    # Of balancing; each edit has its own.
    strength: float = 1.0
    method: str = AUTO
    # Of the offset: it shifts keys as well as values.
    keys: bool = False
    # Noise levels, from 0 (pure noise) to 1 (finished). Without a start, each filter uses its calibrated one.
    start: float | None = None
    end: float = 1.0
    lock_scene: bool = False
    # A seed. Every image gets the classes that this seed would get.
    pin: int | None = None
    # An image's record. Its people get those classes, whatever the seed and the mix.
    keep: str | None = None
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    # Filter name to the factor that takes the place of its stored tuning.
    tuning: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def parse(cls, value: object) -> "Settings":
        """Validate plain JSON values. `Library.settings` also resolves presets."""
        given = as_document(value, "the settings", [entry.name for entry in fields(cls)])
        edits = as_list(given.get("edits", []), "edits", MAX_EDITS)
        start, pin, keep = given.get("start"), given.get("pin"), given.get("keep")
        people = as_list(list(as_object(given.get("people", {}), "people").items()), "people", MAX_LISTED_WORDS)
        settings = cls(
            balance=_parse_balance(given.get("balance", {}), "balance"),
            people={
                as_text(word, "A word in people"): _parse_balance(mixes, f"people.{word}") for word, mixes in people
            },
            edits=tuple(Edit.parse(edit, f"edits[{index}]") for index, edit in enumerate(edits)),
            strength=as_number(given.get("strength", cls.strength), "strength", 0, MAX_STRENGTH),
            method=given.get("method", cls.method),
            keys=as_flag(given.get("keys", cls.keys), "keys"),
            start=None if start is None else as_number(start, "start", 0, 1),
            end=as_number(given.get("end", cls.end), "end", 0, 1),
            lock_scene=as_flag(given.get("lock_scene", cls.lock_scene), "lock_scene"),
            pin=None if pin is None else as_whole_number(pin, "pin", 0, MAX_SEED),
            keep=None if keep is None else as_text(keep, "keep", _LONGEST_RECORD),
            include=as_texts(given.get("include", []), "include", MAX_LISTED_WORDS),
            exclude=as_texts(given.get("exclude", []), "exclude", MAX_LISTED_WORDS),
            tuning={
                as_name(name, "A filter in tuning"): as_number(factor, f"tuning.{name}", MIN_TUNING, MAX_STRENGTH)
                for name, factor in as_object(given.get("tuning", {}), "tuning").items()
            },
        )
        if settings.method not in METHODS:
            raise DebFilterError(f"method must be one of: {', '.join(METHODS)}.")
        if settings.end <= (settings.start or 0):
            raise DebFilterError("end must come after start.")
        if len({word.casefold() for word in settings.people}) < len(people):
            raise DebFilterError("people has the same word twice.")
        _check_shares([*settings.edits, *settings.kept])
        return settings

    @cached_property
    def kept(self) -> tuple[Edit, ...]:
        """The entries of `keep`."""
        entries = [] if self.keep in (None, UNCHANGED) else [_RECORDED.fullmatch(e) for e in str(self.keep).split("; ")]
        if not all(entries):
            raise DebFilterError('keep must be an image\'s DebFilter result, such as "doctor: gender/female".')
        values = ({"word": unquote(e[1]), "filter": e[2], "strength": _number(e[3])} for e in filter(None, entries))
        return tuple(Edit.parse(value, "keep") for value in values)

    @property
    def mixes(self) -> list[Mapping[str, Mapping[str, float]]]:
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


def _parse_balance(value: object, key: str) -> dict[str, dict[str, float]]:
    balance = {}
    for name, given in as_list(list(as_object(value, key).items()), key, MAX_BALANCED_FILTERS):
        where = f"{key}.{as_name(name, f'A filter in {key}')}"
        balance[as_name(name, where)] = as_weights(given, where)
    return balance


def _check_shares(edits: Iterable[Edit]) -> None:
    """Partial edits of one word and filter divide the images between them."""
    totals: Counter[tuple[str, str]] = Counter()
    for edit in edits:
        if edit.share < 1:
            totals[edit.word.casefold(), edit.filter_name] += round(edit.share * 1000)
    for (word, name), thousandths in totals.items():
        if thousandths > 1000:
            raise DebFilterError(f"The shares of {name} on {word!r} add up to more than 1.")
