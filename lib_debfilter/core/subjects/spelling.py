"""Tell words that mean something, however they are spelt, from those that may be a name or a LoRA's trigger."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from string import ascii_lowercase, digits

from .lexicon import is_listed, words
from .vocabulary import Kind, look_up

_DERIVED = re.compile(
    r".{3,}(?:style|core|punk|wave|esque|ism|istic|tion|ness|ment|ity|ally|ing|ized|ful|less|ous|ical|onic|ive|ely|ite)s?"
)
_MODEL_NUMBER = re.compile(r"(?:[a-z]|sd|xt|ue|ps|ww|gta|iso|rtx)\d+[a-z]?\d*|\d[\d.]*[a-z]{0,8}\d*")
_SHORTEST_PART = 4
_SHORTEST_TYPO = 4
_SHORTEST_RARE_TYPO = 8  # a shorter name is too often one letter away from some word
_LONGEST_WORD = 30


@lru_cache(maxsize=8192)
def is_familiar(word: str) -> bool:
    if len(word) < 3 or len(word) > _LONGEST_WORD or is_word(word) or _MODEL_NUMBER.fullmatch(word):
        return True
    if word in words("names:given names", "names:famous"):
        return False
    if word.rstrip(digits) in _prompt_words():
        return True
    is_derived = bool(_DERIVED.fullmatch(word)) or any(part in word for part in words("jargon:parts of triggers"))
    return is_derived or (word.isalpha() and (_is_compound(word) or _is_typo(word)))


@lru_cache(maxsize=8192)
def is_word(word: str) -> bool:
    entry = look_up(word)
    is_in_dictionary = entry is not None and entry.known and entry.kind not in (Kind.NAME, Kind.ARTIST)
    return is_in_dictionary or is_listed(word, _prompt_words()) or word in words("wordnet/names:places")


@cache
def _prompt_words() -> frozenset[str]:
    lists = ("jargon:terms", "jargon:often misspelt", "grammar:styles", "grammar:pictures", "grammar:stand ins")
    return frozenset(word for phrase in words(*lists, "cues:periods", "people:creatures") for word in phrase.split())


@cache
def _dictionary() -> frozenset[str]:
    return _prompt_words() | words("wordnet/grammar:nouns", "wordnet/grammar:adjectives", "wordnet/grammar:adverbs")


def _is_compound(word: str, most_parts: int = 3) -> bool:
    """Words run together: "bestquality", "depthoffield"."""
    for at in range(2, len(word) - 1):
        first, rest = word[:at], word[at:]
        if first in words("jargon:prefixes") or (at >= _SHORTEST_PART and first in _dictionary()):
            is_ending = at >= _SHORTEST_PART and rest in words("jargon:endings")
            is_last = is_ending or (len(rest) >= _SHORTEST_PART and is_word(rest))
            if is_last or (most_parts > 2 and at >= _SHORTEST_PART and _is_compound(rest, most_parts - 1)):
                return True
    return False


def _is_typo(word: str) -> bool:
    if len(word) < _SHORTEST_TYPO:
        return False
    if len(word) == _SHORTEST_TYPO:
        return any(sorted(word) == sorted(meant) and word[0] == meant[0] for meant in words("jargon:often misspelt"))
    meant = _dictionary() if len(word) >= _SHORTEST_RARE_TYPO else words("jargon:often misspelt")
    return not meant.isdisjoint(_one_edit_from(word))


def is_near_a_word(word: str) -> bool:
    """A slip, or a name that happens to look like one."""
    return _SHORTEST_TYPO < len(word) <= _LONGEST_WORD and not _dictionary().isdisjoint(_one_edit_from(word))


def _one_edit_from(word: str) -> Iterator[str]:
    for at in range(1, len(word) + 1):
        start, rest = word[:at], word[at:]
        yield start + rest[1:]
        yield start + rest[1:2] + rest[:1] + rest[2:]
        for letter in ascii_lowercase:
            yield start + letter + rest
            yield start + letter + rest[1:]
