"""Find the words that state an attribute. Whose attribute it is gets decided later."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache

from .lexicon import is_listed, phrase_starts, words
from .subject import AGE, GENDER, SKIN_TONE, Span
from .tokens import Gap, Token, matches_at, phrase_key

PERIOD = "\0period"  # binds like an attribute, and cannot clash with a user's
FEMALE, MALE, CHILD = "female", "male", "child"
CHILD_REASON = "a child's age is never changed"
ADULT_AGE = 18


class Form(Enum):
    ADJECTIVE = auto()  # counts when it describes a person
    ADJACENT = auto()  # counts only right before a person: "black", "little"
    FEATURE = auto()  # something a person has: "beard"
    PRONOUN = auto()


@dataclass(frozen=True, slots=True)
class Meaning:
    attribute: str
    form: Form
    value: str | None = None


@dataclass(frozen=True, slots=True)
class Cue:
    meaning: Meaning
    first: int  # token indices
    last: int
    text: str
    span: Span

    @property
    def reason(self) -> str:
        return CHILD_REASON if self.meaning.value == CHILD else f'stated by "{self.text}"'


class CueTable:
    def __init__(self, meanings: Mapping[str, Sequence[Meaning]]) -> None:
        self.meanings = meanings
        self.starts = phrase_starts(meanings)


_LISTS = {
    "female adjectives": Meaning(GENDER, Form.ADJECTIVE, FEMALE),
    "male adjectives": Meaning(GENDER, Form.ADJECTIVE, MALE),
    "other gender adjectives": Meaning(GENDER, Form.ADJECTIVE),
    "female features": Meaning(GENDER, Form.FEATURE, FEMALE),
    "male features": Meaning(GENDER, Form.FEATURE, MALE),
    "female pronouns": Meaning(GENDER, Form.PRONOUN, FEMALE),
    "male pronouns": Meaning(GENDER, Form.PRONOUN, MALE),
    "child adjectives": Meaning(AGE, Form.ADJECTIVE, CHILD),
    "age adjectives": Meaning(AGE, Form.ADJECTIVE),
    "age features": Meaning(AGE, Form.FEATURE),
    "tone colours": Meaning(SKIN_TONE, Form.ADJACENT),
    "tone adjectives": Meaning(SKIN_TONE, Form.ADJECTIVE),
    "peoples": Meaning(SKIN_TONE, Form.ADJECTIVE),
    "tone features": Meaning(SKIN_TONE, Form.FEATURE),
    "periods": Meaning(PERIOD, Form.ADJECTIVE),
}
_YEARS = frozenset({"year", "years", "yr", "yrs", "month", "months", "y"})
_STAGES = frozenset({"early", "mid", "late"})
_ROUGHLY = frozenset({"about", "around", "nearly", "almost", "over", "is", "turning", "at"})
_OWNERS = frozenset({"her", "his", "their"})
_AGE_IN_ONE_WORD = re.compile(r"(\d{1,3})(?:yo|yrs?|years?(?:old)?|ish)")
_DECADE_OF_LIFE = re.compile(r"[2-9]0s")
_PAST_DECADE = re.compile(r"1[0-8]\d0s|19[0-6]0s")
_PAST_YEAR = re.compile(r"1[0-8]\d\d|19[0-6]\d")
_PAST_CENTURY = re.compile(r"1?\d(?:st|nd|rd|th)|\w+teenth|twelfth|eleventh|tenth")


@cache
def _built_in_table() -> CueTable:
    meanings: dict[str, list[Meaning]] = {phrase: [] for phrase in words("cues:false cues")}
    for section, meaning in _LISTS.items():
        for phrase in words(f"cues:{section}"):
            meanings.setdefault(phrase, []).append(meaning)
    for people in words("wordnet/names:peoples") - words("names:given names", "cues:not peoples"):
        meanings.setdefault(people, [_LISTS["peoples"]])
    meanings["little"] = [Meaning(AGE, Form.ADJACENT, CHILD)]
    for shade in words("cues:skin shades"):
        for noun in words("cues:skin nouns"):
            meanings[f"{shade} {noun}"] = [Meaning(SKIN_TONE, Form.ADJECTIVE if noun.endswith("ed") else Form.FEATURE)]
    return CueTable(meanings)


def own_table(cues: Mapping[str, Collection[str]], kin: Collection[str]) -> CueTable:
    """`kin` are the attributes that a built-in one states, so that its finer rules decide about the words it knows."""
    meanings: dict[str, list[Meaning]] = {}
    for attribute, phrases in cues.items():
        for key in filter(None, map(phrase_key, phrases)):
            last = key.rpartition(" ")[2]
            if attribute in kin and (last in _built_in_table().meanings or key in words("cues:skin shades")):
                continue
            is_thing = is_listed(last, words("wordnet/grammar:nouns")) or last in words("cues:worn things")
            is_thing = is_thing and key not in words("cues:builds")
            meanings.setdefault(key, []).append(Meaning(attribute, Form.FEATURE if is_thing else Form.ADJECTIVE))
    return CueTable({**dict.fromkeys(words("cues:false own cues"), ()), **meanings} if meanings else {})


def find_cues(prompt: str, tokens: Sequence[Token], own: CueTable, is_tags: bool) -> list[Cue]:
    found = [*_numeric(tokens), *_listed(tokens, _built_in_table()), *_listed(tokens, own), *_skin_described(tokens)]
    cues = []
    for meaning, first, last in found:
        # Characters of any age have grey or white hair in the pictures that tags describe.
        is_hair_colour = is_tags and meaning.attribute == AGE and tokens[last].word in ("hair", "haired")
        if is_hair_colour or _is_stray(tokens, meaning, first, last):
            continue
        start, end = tokens[first].start, tokens[last].end
        cues.append(Cue(meaning, first, last, prompt[start:end], (start, end)))
    return cues


def _is_stray(tokens: Sequence[Token], meaning: Meaning, first: int, last: int) -> bool:
    """A cue that its neighbours give another sense: "full of color", "glasses of wine", "Japanese style"."""
    before = tokens[first - 1].word if first and tokens[first].gap <= Gap.BRACKET else ""
    word, after = _words_from(tokens, last, 2)
    if tokens[first].word == "of":
        return not is_listed(before, words("people:people", "people:generic", "people:groups", "wordnet/people:people"))
    if word == "polish":
        return before.endswith(("nail", "nails", "shoe"))
    if word == "glasses":
        return after == "of" or before in words("cues:before drinking glasses")
    return after in ("inspired", "style", "styled", "themed") and meaning.attribute == SKIN_TONE


def _listed(tokens: Sequence[Token], table: CueTable) -> Iterator[tuple[Meaning, int, int]]:
    index = 0
    while table.meanings and index < len(tokens):
        last = index
        for key, end in matches_at(tokens, index, table.starts):
            if key in table.meanings:
                last = end
                yield from ((meaning, index, last) for meaning in table.meanings[key])
                break
        index = last + 1


def _skin_described(tokens: Sequence[Token]) -> Iterator[tuple[Meaning, int, int]]:
    """A shade a few words from "skin": "dark glowing skin", "skin is fair"."""
    shades = words("cues:skin shades")
    for index, token in enumerate(tokens):
        if token.word in ("skin", "complexion"):
            before, after = _words_from(tokens, max(index - 2, 0), 3), _words_from(tokens, index, 3)
            is_before = (
                before[0] in shades and before[2] == token.word and before[1] in words("wordnet/grammar:adjectives")
            )
            if is_before or (after[1] in ("is", "like", "tone", "color", "colour") and after[2] in shades):
                yield Meaning(SKIN_TONE, Form.FEATURE), index - 2 * is_before, index + 2 * (not is_before)


def _words_from(tokens: Sequence[Token], index: int, count: int) -> list[str]:
    """The next words of the same clause, padded with empty strings."""
    found = [tokens[index].word]
    for token in tokens[index + 1 : index + count]:
        if token.gap >= Gap.COMMA:
            break
        found.append(token.word)
    return found + [""] * (count - len(found))


def _numeric(tokens: Sequence[Token]) -> Iterator[tuple[Meaning, int, int]]:
    spelt, decades = words("grammar:number words"), words("grammar:decades of life")
    for index, token in enumerate(tokens):
        word = token.word
        if word[0].isdigit() or word in spelt or word in decades or word.endswith("th"):
            found = _age_at(tokens, index) or _period_at(tokens, index)
            if found:
                yield found
        elif word == "age" and token.gap >= Gap.BRACKET and not _words_from(tokens, index, 2)[1]:
            yield Meaning(AGE, Form.FEATURE), index, index  # the number of "age: 44" reads as a weight


def _age_at(tokens: Sequence[Token], index: int) -> tuple[Meaning, int, int] | None:
    spelt = words("grammar:number words")
    word, second, third, fourth = _words_from(tokens, index, 4)
    before = tokens[index - 1].word if index else ""
    stands_alone = tokens[index].gap >= Gap.COMMA and not second
    decade = word + "s" * tokens[index].possessive
    if decade in words("grammar:decades of life") or _DECADE_OF_LIFE.fullmatch(decade):
        if before in _OWNERS or (before in _STAGES and not second) or (stands_alone and decade < "7"):
            return Meaning(AGE, Form.FEATURE, CHILD if word == "teens" else None), index - (before in _STAGES), index
        return (Meaning(AGE, Form.ADJECTIVE), index - 1, index) if before in _STAGES else None
    if joined := _AGE_IN_ONE_WORD.fullmatch(word):
        return _age(joined[1]), index, index + (second == "old")
    if not (word in spelt or (word.isdecimal() and len(word) <= 4)):
        return None
    first = index - (before in spelt and tokens[index].gap <= Gap.SPACE)
    age = _age(tokens[first].word, in_months=second.startswith("month"))
    if second in _YEARS and third in ("old", "olds", "o"):
        return age, first, index + 2
    if second in _YEARS and (third, fourth) == ("of", "age"):
        return age, first, index + 3
    if second in ("yo", "something", "ish") or (second in _YEARS and third not in ("of", "ago", "later")):
        return age, first, index + 1
    if before in ("age", "aged") or (before == "of" and index > 1 and tokens[index - 2].word == "age"):
        return Meaning(AGE, Form.FEATURE, age.value), index - 1, index
    is_plausible = word.endswith("ty") or (word.isdecimal() and len(word) == 2 and word != "16")  # as in 16:9
    return (age, index, index) if is_plausible and (stands_alone or (before in _ROUGHLY and not second)) else None


def _age(number: str, in_months: bool = False) -> Meaning:
    is_adult = (
        int(number) >= ADULT_AGE if number.isdecimal() else number.endswith(("ty", "red", "eighteen", "nineteen"))
    )
    return Meaning(AGE, Form.ADJECTIVE, None if is_adult and not in_months else CHILD)


def _period_at(tokens: Sequence[Token], index: int) -> tuple[Meaning, int, int] | None:
    word, second = _words_from(tokens, index, 2)
    period = Meaning(PERIOD, Form.ADJECTIVE)
    if (second == "century" and _PAST_CENTURY.fullmatch(word)) or (second in ("bc", "bce", "ad") and word.isdecimal()):
        return period, index, index + 1
    is_dated = index > 0 and tokens[index - 1].word in ("in", "circa", "from", "year", "of")
    is_year = _PAST_YEAR.fullmatch(word) and (is_dated or word >= "1600")  # lower numbers are mostly image sizes
    return (period, index, index) if is_year or _PAST_DECADE.fullmatch(word) else None
