"""What a word or phrase is, out of context."""

import re
from dataclasses import dataclass
from enum import Enum, IntEnum, auto
from functools import cache, lru_cache

from .cues import FEMALE, MALE
from .lexicon import is_listed, phrase_starts, singulars, words

COUNT_TAG = re.compile(r"(?:\d\+?|multiple )(girl|boy|other|lady|guy|woman|women|man|men|male|female|person|people)s?")
_FEMALE_ENDINGS = ("woman", "girl", "maid", "lady", "wife", "mother", "daughter", "sister", "ess", "trix", "queen")
_MALE_ENDINGS = ("man", "boy", "father", "brother", "husband", "lord")
_ADJECTIVE_ENDINGS = ("core", "punk", "istic", "esque", "ful", "ous", "ish", "less", "ally", "ingly", "edly", "fully")
_SURE_ENDINGS = ("ologist", "iatrist", "ometrist", "ographer", "therapist", "mancer", "monger", "smith", "keeper")
_DISGUISED = re.compile(r"[a-z]\d[a-z]{1,9}\d|[a-z]{9}")  # triggers such as "4nn4b3l" write letters as digits
_SHORTEST_STEM = 3
_LONGEST_WORD = 24


class Kind(IntEnum):  # hashed for every word, which a plain Enum does slowly
    PERSON = auto()
    NAME = auto()
    ARTIST = auto()
    NOUN = auto()
    ADJECTIVE = auto()
    VERB = auto()
    ADVERB = auto()
    DETERMINER = auto()
    PREPOSITION = auto()
    CONJUNCTION = auto()
    PRONOUN = auto()


class Certainty(Enum):
    """What a person word needs around it to be taken for a person."""

    SURE = auto()
    NEEDS_ARTICLE = auto()
    NEEDS_ACTION = auto()
    NEEDS_HUMAN_SIGN = auto()


class Inflection(Enum):
    BASE = auto()
    S = auto()
    ING = auto()
    PAST = auto()


@dataclass(frozen=True, slots=True)
class Entry:
    kind: Kind
    lemma: str
    plural: bool = False
    certainty: Certainty = Certainty.SURE
    inflection: Inflection | None = None  # set when the word can be a verb
    mostly_verb: bool = False
    known: bool = True
    common: bool = True  # of a person word: one that people use for a person, and not only WordNet
    guessed: bool = False  # taken for a person word by its ending


_CLOSED_CLASSES = {
    "singular determiners": Kind.DETERMINER,
    "determiners": Kind.DETERMINER,
    "prepositions": Kind.PREPOSITION,
    "conjunctions": Kind.CONJUNCTION,
    "pronouns": Kind.PRONOUN,
    "linking verbs": Kind.VERB,
    "auxiliaries": Kind.VERB,
    "adverbs": Kind.ADVERB,
}
# The first list that has a word decides; None means that it is no person.
_PERSON_LISTS = {
    "people:adjective people": Certainty.NEEDS_ARTICLE,
    "people:doubtful": Certainty.NEEDS_ACTION,
    "people:not person words": None,
    **{f"people:{name}": Certainty.SURE for name in ("people", "generic", "female", "male", "child", "aged")},
    "people:historical": Certainty.SURE,
    "wordnet/people:people": Certainty.SURE,
    "wordnet/people:adjective people": Certainty.NEEDS_ARTICLE,
    "wordnet/people:rarely people": Certainty.NEEDS_HUMAN_SIGN,
}
_NAME_LISTS = {
    "makers:artists": Kind.ARTIST,
    "names:famous": Kind.NAME,
    "wordnet/names:artists": Kind.ARTIST,
}
_LOOKS = ("makers:labels", "makers:looks")
_THING_LISTS = ("people:not people", "wordnet/people:not people", "wordnet/names:places")


@cache
def starts() -> frozenset[str]:
    lists = (
        *_PERSON_LISTS,
        *_NAME_LISTS,
        *_THING_LISTS,
        *_LOOKS,
        "people:groups",
        "wordnet/names:famous",
        "names:series",
    )
    return phrase_starts(phrase for name in lists for phrase in words(name)) | {"multiple", *"123456789"}


@lru_cache(maxsize=8192)
def look_up(key: str) -> Entry | None:
    """The entry for a word, or for a phrase if it is a listed one."""
    is_phrase = " " in key
    for section, kind in _CLOSED_CLASSES.items():
        if key in words(f"grammar:{section}"):
            return Entry(kind, key)
    if tag := COUNT_TAG.fullmatch(key):
        return Entry(Kind.PERSON, key, plural=not key.startswith("1") and bool(tag[1]))
    if is_listed(key, words("people:not people")) or (is_phrase and key in words("names:series", *_LOOKS)):
        return Entry(Kind.NOUN, key)
    for name, kind in _NAME_LISTS.items():
        if key in words(name):
            return Entry(kind, key)
    if person := _listed_person(key):
        return person
    if not is_phrase:
        entry = _open_class_word(key)
        run_together = None if entry.known else _names_run_together().get(key)
        return Entry(run_together, key) if run_together else entry
    if key in words("wordnet/names:famous"):
        return Entry(Kind.NAME, key)
    return Entry(Kind.NOUN, key) if any(is_listed(key, words(name)) for name in _THING_LISTS) else None


@cache
def _names_run_together() -> dict[str, Kind]:
    """Triggers are often a name without its spaces."""
    return {name.replace(" ", ""): kind for title, kind in _NAME_LISTS.items() for name in words(title) if " " in name}


def _listed_person(key: str) -> Entry | None:
    if key in words("people:groups"):
        return Entry(Kind.PERSON, "person" if key == "people" else key, plural=True)
    for lemma in (key, *singulars(key)):
        for name, certainty in _PERSON_LISTS.items():
            if lemma in words(name):
                if certainty is None:
                    return None
                is_common = not name.startswith("wordnet") or lemma in words(
                    "wordnet/people:trades", "people:creatures"
                )
                return Entry(Kind.PERSON, lemma, lemma != key, certainty, *_verb_use(key), common=is_common)
    return None


def _open_class_word(word: str) -> Entry:
    inflection, mostly_verb = _verb_use(word)
    nouns = words("wordnet/grammar:nouns")
    if word in words("wordnet/grammar:adjectives") or (word[0].isdigit() and not _DISGUISED.search(word)):
        return Entry(Kind.ADJECTIVE, word, inflection=inflection)
    if word in words("wordnet/grammar:adverbs"):
        return Entry(Kind.ADVERB, word)
    singular = next((guess for guess in singulars(word) if guess in nouns), None)
    if word in nouns or singular or inflection:
        return Entry(Kind.NOUN, singular or word, bool(singular), Certainty.SURE, inflection, mostly_verb)
    return _person_by_suffix(word) or _unknown_word(word)


def _unknown_word(word: str) -> Entry:
    if word.endswith(_ADJECTIVE_ENDINGS):
        return Entry(Kind.ADJECTIVE, word, known=False)
    inflection = Inflection.ING if word.endswith("ing") else Inflection.PAST if word.endswith("ed") else None
    return Entry(Kind.NOUN, word, inflection=inflection, known=False)


def _person_by_suffix(word: str) -> Entry | None:
    for lemma in (word, *singulars(word)):
        if lemma in words("people:not roles by suffix", "people:not person words"):
            return None
        if any(
            lemma.endswith(end) and len(lemma) >= len(end) + _SHORTEST_STEM for end in words("people:person suffixes")
        ):
            is_sure = lemma.endswith(_SURE_ENDINGS)
            return Entry(Kind.PERSON, lemma, lemma != word, guessed=not is_sure)
        if _is_closed_compound(lemma):
            return Entry(Kind.PERSON, lemma, lemma != word, guessed=True)
        if lemma.endswith("er") and _verb_use(lemma[:-2] + "ing")[0]:
            return Entry(Kind.PERSON, lemma, lemma != word, Certainty.NEEDS_ACTION, guessed=True)
    return None


def _is_closed_compound(word: str) -> bool:
    """A noun and a job written as one word: "flightnurse"."""
    splits = range(_SHORTEST_STEM, min(len(word), _LONGEST_WORD) - _SHORTEST_STEM - 1)
    return any(word[:at] in words("wordnet/grammar:nouns") and word[at:] in words("people:people") for at in splits)


def _verb_use(word: str) -> tuple[Inflection | None, bool]:
    """The verb form the word could be, and whether it is a verb more often than not."""
    stems = [(word, Inflection.BASE), *((stem, Inflection.S) for stem in singulars(word))]
    for ending, inflection in (("ing", Inflection.ING), ("ed", Inflection.PAST)):
        if word.endswith(ending) and len(stem := word.removesuffix(ending)) > 1:
            undoubled = stem[:-1] if stem[-1] == stem[-2] else stem
            stems += [(guess, inflection) for guess in (stem + "e", stem, undoubled)]
    for stem, inflection in stems:
        if stem in words("wordnet/grammar:mostly verbs"):
            return inflection, True
        if stem in words("wordnet/grammar:sometimes verbs"):
            return inflection, False
    if word in words("wordnet/grammar:irregular verb forms"):
        return Inflection.ING if word.endswith("ing") else Inflection.PAST, True
    return None, False


def gender_of(lemma: str) -> str | None:
    """The gender a person word states by itself."""
    if tag := COUNT_TAG.fullmatch(lemma):
        return "other" if tag[1] == "other" else gender_of(tag[1].replace("men", "man"))
    head = lemma.rpartition(" ")[2]
    if head in words("people:neutral") or head.endswith("less"):
        return None
    for source in ("people", "wordnet/people"):
        for gender in (FEMALE, MALE):
            if lemma in words(f"{source}:{gender}") or head in words(f"people:{gender}"):
                return gender
    return FEMALE if head.endswith(_FEMALE_ENDINGS) else MALE if head.endswith(_MALE_ENDINGS) else None


def is_child(lemma: str) -> bool:
    return lemma in words("people:child", "wordnet/people:child") and lemma not in words("people:not children")


def is_animal(lemma: str) -> bool:
    return lemma in words("grammar:animals", "wordnet/grammar:animals") and lemma not in words("grammar:not animals")


def is_not_human(lemma: str) -> bool:
    return is_animal(lemma) or lemma in words("grammar:stand ins")
