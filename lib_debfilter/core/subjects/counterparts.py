"""What a user would type in place of a word that states a class, to get another class."""

import re
from functools import cache

from .cues import ADULT_AGE, FEMALE, MALE
from .lexicon import paired, singulars, words
from .reader import find_subjects
from .subject import AGE, GENDER, SKIN_TONE
from .tokens import phrase_key
from .vocabulary import gender_of

_LETTERS = re.compile(r"[^\W\d_]+")
_AGE_WORDS = {"young": "young adult", "middle-aged": "middle-aged", "old": "elderly"}
_YEARS = {"young": range(ADULT_AGE, 36), "middle-aged": range(36, 61), "old": range(61, 130)}
_SHADES = {"light": "light", "medium": "brown", "dark": "dark"}


def retype(word: str, attribute: str, class_name: str) -> str | None:
    """The word for a built-in class: `word` itself if it says so already, and None if it has no counterpart."""
    if attribute == GENDER and class_name in (FEMALE, MALE):
        return _with_gender(word, class_name)
    if attribute == AGE and class_name in _AGE_WORDS:
        return _with_age(word, class_name)
    if attribute == SKIN_TONE and class_name in _SHADES:
        return _with_tone(word, class_name)
    return None


def _with_gender(word: str, gender: str) -> str | None:
    key = phrase_key(word)
    said = words(f"cues:{gender} adjectives", f"cues:{gender} features", f"cues:{gender} pronouns")
    if key in said or any(gender_of(lemma) == gender for lemma in (key, *singulars(key))):
        return word
    retyped = _LETTERS.sub(lambda part: _cased_like(part[0], _counterpart(part[0].lower(), gender)), word)
    if retyped != word:
        return retyped if _names_a_child(retyped) == _names_a_child(word) else None
    is_counterpart = any(lemma in _counterparts(gender).values() for lemma in (key, *singulars(key)))
    return word if is_counterpart else None


def _names_a_child(word: str) -> bool:
    return any(subject.child for subject in find_subjects(word))


@cache
def _counterparts(gender: str) -> dict[str, str]:
    to_male = {female: male for female, (male,) in paired("counterparts:female to male").items()}
    if gender == MALE:
        return to_male
    one_way = {male: female for male, (female,) in paired("counterparts:male to female").items()}
    return {male: female for female, male in to_male.items()} | one_way


def _counterpart(word: str, gender: str) -> str:
    for lemma in (word, *singulars(word)):
        other = _counterparts(gender).get(lemma) or _compound_counterpart(lemma, gender)
        if other:
            return other if lemma == word else _plural(other)
    return word


def _compound_counterpart(lemma: str, gender: str) -> str | None:
    if lemma.endswith("woman"):
        return lemma.removesuffix("woman") + "man" if gender == MALE else None
    is_male = lemma.endswith("man") and gender_of(lemma) == MALE
    return lemma.removesuffix("man") + "woman" if is_male and gender == FEMALE else None


def _plural(noun: str) -> str:
    for ending, plural in (("man", "men"), ("wife", "wives"), ("hero", "heroes")):
        if noun.endswith(ending):
            return noun.removesuffix(ending) + plural
    if noun.endswith("y") and noun[-2] not in "aeou":
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "tch")) else "s")


def _with_age(word: str, age: str) -> str | None:
    key = phrase_key(word)
    if years := re.search(r"\d{1,3}", key):
        return word if int(years[0]) in _YEARS[age] and "month" not in key else None
    if any(lemma in words(f"counterparts:{age}") for lemma in (key, *singulars(key))):
        return word
    is_plain_age = any(key in words(f"counterparts:{other}") for other in _AGE_WORDS)
    return _cased_like(word, _AGE_WORDS[age]) if is_plain_age and key in words("cues:age adjectives") else None


def _with_tone(word: str, tone: str) -> str | None:
    shade, *rest = phrase_key(word).split() or [""]
    if shade in words(f"counterparts:{tone}"):
        return word
    if not any(shade in words(f"counterparts:{other}") for other in _SHADES):
        return None
    if not rest:
        return _cased_like(word, f"{_SHADES[tone]}-skinned")
    return _LETTERS.sub(lambda part: _cased_like(part[0], _SHADES[tone]), word, count=1)


def _cased_like(model: str, word: str) -> str:
    if word == model.lower():
        return model
    if len(model) > 1 and model.isupper():
        return word.upper()
    return word.capitalize() if model[0].isupper() else word
