"""Find the user's attributes that are a built-in one under another name. Whatever states one of them states both."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from .lexicon import is_listed, words
from .mentions import Person
from .subject import AGE, GENDER, SKIN_TONE
from .tokens import phrase_key
from .vocabulary import gender_of

_BUILT_IN = (GENDER, AGE, SKIN_TONE)
_ENOUGH_CUES = 1 / 3


def find_kin(cues: Mapping[str, Collection[str]]) -> dict[str, str]:
    """The built-in attribute of each own attribute that has one."""
    found = {name: _by_name(name) or _by_cues(phrases) for name, phrases in cues.items() if name not in _BUILT_IN}
    return {name: built_in for name, built_in in found.items() if built_in}


def share_statements(people: Iterable[Person], kin: Mapping[str, str]) -> None:
    for person in people:
        for own, built_in in kin.items():
            _copy(person, own, built_in)
        for own, built_in in kin.items():
            _copy(person, built_in, own)


def _copy(person: Person, source: str, target: str) -> None:
    if source in person.stated:
        person.state(target, person.stated[source])
        person.stated_at.setdefault(target, set()).update(person.stated_at.get(source, ()))


def _by_name(attribute: str) -> str | None:
    said = phrase_key(attribute)
    for built_in in _BUILT_IN:
        if any(is_listed(part, words(f"cues:names for {built_in}")) for part in (said, *said.split())):
            return built_in
    return None


def _by_cues(phrases: Collection[str]) -> str | None:
    # A colour says nothing either way: it may be of hair or of clothes.
    keys = {phrase_key(phrase) for phrase in phrases} - words("cues:skin shades") - {""}
    votes = Counter(filter(None, map(_attribute_of, keys)))
    return next((name for name, count in votes.most_common(1) if count >= _ENOUGH_CUES * len(keys)), None)


def _attribute_of(key: str) -> str | None:
    said = key.split()
    parts = {key, *said}
    if said[-1] in words("grammar:coloured parts", "cues:of looks"):
        return None
    if parts & words("cues:peoples", "wordnet/names:peoples", "cues:tone adjectives"):
        return SKIN_TONE
    if said[-1] in words("cues:skin nouns") and said[0] in words("cues:skin shades"):
        return SKIN_TONE
    if parts & words("cues:age adjectives", "cues:child adjectives", "people:aged", "cues:stages of life"):
        return AGE
    is_gendered = parts & words("cues:other gender adjectives") or parts & {"feminine", "masculine", "women", "men"}
    return GENDER if is_gendered or (said[-1] in words("people:generic") and gender_of(said[-1])) else None
