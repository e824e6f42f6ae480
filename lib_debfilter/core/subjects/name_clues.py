"""Gather the words and LoRAs that may name somebody in the picture, each with the signs for and against."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from .lexicon import words
from .loras import Lora, split_name
from .mentions import Mention, opens_clause
from .name_spelling import LONGEST_NAME, NAME_SIGNS, listed_signs, spelling_signs
from .phrases import Phrase
from .spelling import is_familiar, is_word
from .terms import Term
from .tokens import Gap
from .vocabulary import Kind

ROLE = "a role"
_LOOKS_LIKE = frozenset({"like", "resembling", "resembles", "resemblance"})
_PLACING = frozenset({"in", "on", "at", "near", "wearing", "holding", "with"})
_SIDES = frozenset({"front", "top", "middle", "center", "centre", "edge", "street"})
_VERSION = re.compile(r"v?\d+|ti")  # what follows a trigger: its version, or its training steps
_FILE_ENDING = re.compile(r"v\d{1,2}|sd15")
_ENOUGH_BESIDE_A_ROLE = NAME_SIGNS | {"part of a character's name", "a well-known series", "strange word in the prompt"}
_FEW_CAPITALS = 0.15
_LONGEST_TEXT = 60
_SHORTEST_ECHO = 4
_DISTANCES = ((0, "in the person's clause"), (1, "next clause"), (2, "two clauses on"), (5, "a few clauses on"))


@dataclass(frozen=True, slots=True)
class Clue:
    text: str
    signs: frozenset[str]
    owner: Mention | None = None  # where grammar says whose name it would be
    is_lora: bool = False


def find_clues(
    prompt: str, phrases: Sequence[Phrase], people: Sequence[Mention], loras: Sequence[Lora], is_tags: bool
) -> list[Clue]:
    by_phrase = {mention.phrase: mention for mention in people}
    said = Counter(term.key for phrase in phrases for term in phrase.terms)
    scene = {*_scene_signs(phrases, loras), "tags" if is_tags else "prose"}
    opening = next((phrase.clause for phrase in phrases if any(map(_is_content, phrase.terms))), 0)
    capitals = [term.capitalised for phrase in phrases for term in phrase.terms]
    is_lower_case = sum(capitals) < _FEW_CAPITALS * len(capitals)
    artists = {phrase.clause for phrase in phrases if any(term.kind is Kind.ARTIST for term in phrase.terms)}
    clues = []
    for phrase, credit in _with_credits(phrases, is_tags):
        own = by_phrase.get(phrase)
        if credit == "credited":
            continue
        terms = _around_strange(phrase.terms[:-1] if own else phrase.terms)
        strange = [term for term in terms if _is_strange(term)]
        if not (strange or _is_listed_in_plain_words(phrase)):
            continue
        terms = terms or phrase.terms[-LONGEST_NAME:]
        text = prompt[terms[0].start : terms[-1].end][:_LONGEST_TEXT]
        owner = own or _role_played_by(phrase, by_phrase)
        if "a booru artist" in spelling_signs(text) and NAME_SIGNS.isdisjoint(spelling_signs(text)):
            continue
        if not owner and (_is_somebody_else(phrase, people[0]) or _is_scenery(phrase, people[0])):
            continue
        signs = {*scene, *spelling_signs(text), *_person_signs(owner or people[0]), *_echoes_in_loras(strange, loras)}
        signs.update(_grammar_signs(phrase, strange, owner), _place_signs(phrase, (owner or people[0]).phrase))
        signs.update(filter(None, (credit, "repeated" if any(said[term.key] > 1 for term in strange) else "")))
        if not artists.isdisjoint((phrase.clause - 1, phrase.clause, phrase.clause + 1)):
            signs.add("beside an artist")
        if terms[0].capitalised and is_lower_case:
            signs.add("capitalised, unlike the rest")
        if phrase.clause <= opening:
            signs.add("first thing named")
        shown = prompt[strange[0].start : strange[-1].end] if strange else text
        clues.append(Clue(shown, _with_kind("tag" if is_tags else "word", signs), owner))
    for lora in loras:
        signs = {*scene, *spelling_signs(lora.name), *_person_signs(people[0]), *_echoes_in_prompt(lora, phrases)}
        signs.add("weak" if lora.weight < 0.45 else "half strength" if lora.weight < 0.65 else "strong")
        # Most LoRAs beside a role are styles, under names that say nothing.
        if lora.weight > 0 and (ROLE not in signs or signs & _ENOUGH_BESIDE_A_ROLE):
            clues.append(Clue(lora.name, _with_kind("lora", signs), is_lora=True))
    return clues


def _with_kind(kind: str, signs: Collection[str]) -> frozenset[str]:
    """Each sign counts by itself, and again for the kind of clue that shows it."""
    return frozenset({kind, *signs, *(f"{kind}: {sign}" for sign in signs)})


def _around_strange(terms: Sequence[Term]) -> Sequence[Term]:
    """The first strange words of a phrase, with a neighbour on each side that may say what they stand for."""
    first = next((at for at, term in enumerate(terms) if _is_strange(term)), None)
    if first is None:
        return ()
    last = max(at for at, term in enumerate(terms[first : first + LONGEST_NAME], first) if _is_strange(term))
    return terms[max(first - 1, 0) : last + 2]


def _is_strange(term: Term) -> bool:
    if term.kind is Kind.NAME or (term.gap is Gap.HYPHEN and _FILE_ENDING.fullmatch(term.key)):
        return True
    if (term.entry.known and not term.coined) or term.cues or term.kind is Kind.ARTIST or is_word(term.key):
        return False
    if term.coined:
        return True
    return not is_familiar(term.key) or not NAME_SIGNS.isdisjoint(spelling_signs(term.key))


def _is_content(term: Term) -> bool:
    """Whether it says what is shown, unlike "masterpiece", "score_9" and "1girl"."""
    framing = words("grammar:styles", "grammar:pictures", "jargon:terms", "jargon:picture qualities")
    return _is_strange(term) or (term.kind is Kind.NOUN and term.entry.known and term.lemma not in framing)


def _is_listed_in_plain_words(phrase: Phrase) -> bool:
    said = [word for term in phrase.terms[-LONGEST_NAME:] for word in term.key.split()]
    is_full_name = len(said) == 2 and said[0] in words("names:given names") and phrase.terms[0].kind is not Kind.PERSON
    is_one_word = len(said) == 1 and not (phrase.previous or phrase.following) and _may_be_a_character(phrase.terms[0])
    return is_full_name or is_one_word or (not phrase.link and any(listed_signs(said)))


def _may_be_a_character(term: Term) -> bool:
    return term.kind is Kind.NOUN and term.key in words("booru/names:characters") and _is_content(term)


def _with_credits(phrases: Sequence[Phrase], is_tags: bool) -> Iterator[tuple[Phrase, str]]:
    """Each phrase, and whether it credits a maker ("by somebody", "somebody style") or comes after a credit."""
    since_credit: int | None = None
    for before, phrase in zip([None, *phrases], phrases, strict=False):
        if before and before.noun == "artist" and len(before.terms) == 1 and not (before.lead or phrase.lead):
            yield phrase, "credited"  # "artist:somebody"
            continue
        is_by = phrase.link[-1:] == ("by",)
        is_model = phrase.link == ("of",) and phrase.previous is not None and _is_about_style(phrase.previous.terms[-1])
        is_maker = is_by or (is_model and phrase.previous is not None and phrase.previous.link[-1:] == ("in",))
        if is_maker or (phrase.terms and _is_about_style(phrase.terms[-1])):
            yield phrase, "credited"
            # Tags name a style and then the character, so there only a maker starts a list.
            since_credit = 0 if is_maker or not is_tags else since_credit
        elif is_model or any(map(_is_about_style, phrase.terms)):
            yield phrase, "beside a style"
        elif since_credit is None:
            yield phrase, ""
        else:
            since_credit = 0 if any(map(_is_strange, phrase.terms)) and not since_credit else since_credit + 1
            yield phrase, "after a credit" if since_credit else "in a list of credits"


def _is_about_style(term: Term) -> bool:
    return term.key in words("jargon:credits") or term.kind is Kind.ARTIST


def _role_played_by(phrase: Phrase, people: dict[Phrase, Mention]) -> Mention | None:
    """As in "takeshi kaneshiro as a warrior" and "elsa from frozen as a pirate"."""
    role = phrase.following
    if role and role.link[-1:] in (("from",), ("in",)) and role.following:
        role = role.following
    is_role = role and (role.link[-1:] in (("as",), ("like",), ("is",)) or role.link[-1:] == ("of",))
    return people.get(role) if role and is_role else None


def _is_somebody_else(name: Phrase, person: Mention) -> bool:
    """As in "Batman and a waiter" and "Napoleon talking to a barista"."""
    after = name.following
    if not (after and after.lead and (person.phrase.determiner or person.head.entry.plural)):
        return False
    is_busy = after.lead[0].kind is Kind.VERB and name.next_word not in ("wearing", "dressed", "is")
    is_known = name.head is not None and name.head.kind is Kind.NAME and not _LOOKS_LIKE.intersection(name.link)
    return is_known and (is_busy or (after is person.phrase and name.next_word in ("and", "with")))


def _is_scenery(name: Phrase, person: Mention) -> bool:
    """A place, or what a style puts around a role: "Aladdin a doctor . Disney, Jasmine, desert"."""
    is_beside = name.link == ("of",) and name.previous is not None and name.previous.noun in _SIDES
    own = person.phrase
    is_title = name.following is own and bool(own.determiner) and not own.link
    is_added = (is_title or name.sentence > own.sentence) and ROLE in _person_signs(person)
    return is_added or is_beside or (bool(name.previous) and name.link[-1:] in (("at",), ("near",), ("inside",)))


def _scene_signs(phrases: Sequence[Phrase], loras: Sequence[Lora]) -> Iterator[str]:
    nouns = {phrase.noun for phrase in phrases}
    if "hair" in nouns and not nouns.isdisjoint(("eye", "eyes")):
        yield "hair and eyes described"
    if not nouns.isdisjoint(("photo", "photograph", "photography")):
        yield "a photo"
    if any(term.kind is Kind.ARTIST or term.key == "artstation" for phrase in phrases for term in phrase.terms):
        yield "an artwork"
    yield ("no LoRA", "one LoRA", "several LoRAs")[min(len(loras), 2)]
    if sum(any(map(_is_strange, phrase.terms)) for phrase in phrases) > 3:
        yield "many strange phrases"


def _person_signs(person: Mention) -> Iterator[str]:
    is_anybody = any(term.lemma in words("people:generic") for term in person.phrase.terms[-2:])
    yield "a count tag" if person.is_count_tag else "anybody" if is_anybody else ROLE
    if person.head.entry.plural:
        yield "several people"
    if person.phrase.determiner in ("a", "an"):
        yield "person with an article"
    if person.phrase.link and not opens_clause(person.phrase) and person.phrase.link[-1] not in ("as", "is"):
        yield "person is an object"


def _grammar_signs(phrase: Phrase, strange: Sequence[Term], owner: Mention | None) -> Iterator[str]:
    if owner:
        yield "in the person's phrase" if owner.phrase is phrase else "plays the role"
        if owner.is_generic and strange and strange[-1] in owner.phrase.terms[-2:]:
            yield "right before a word for anybody"
    if phrase.determiner:
        yield "has an article"
    if not (phrase.previous or phrase.following or phrase.lead):
        yield "a whole clause"
    if phrase.link == ("of",) and phrase.previous and phrase.previous.noun in words("grammar:likenesses"):
        yield "sits for the picture"
    elif not _LOOKS_LIKE.isdisjoint(phrase.link):
        yield "is resembled"
    elif phrase.link and phrase.link[-1] in _PLACING:
        yield "a place or prop"
    elif phrase.link == ("of",):
        yield "belongs to a thing"
    if phrase.following and phrase.following.lead and phrase.following.lead[0].kind is Kind.VERB and not owner:
        yield "wears something" if phrase.next_word in ("wearing", "dressed") else "does something"
    if phrase.next_word == "from":
        yield "comes from somewhere"
    if phrase.noun in words("grammar:clothes", "grammar:body parts"):
        yield "describes clothes or a body"
    if any(term.kind is Kind.NAME for term in strange):
        yield "a guessed name" if any(term.guessed_name for term in strange) else "a listed name"
    if phrase.terms and _VERSION.fullmatch(phrase.terms[-1].key):
        yield "has a version"


def _place_signs(phrase: Phrase, person: Phrase) -> Iterator[str]:
    distance = phrase.clause - person.clause
    if phrase.clause == 0:
        yield "opens the prompt"
    if distance < 0:
        yield "clause before the person" if distance == -1 else "well before the person"
    else:
        yield next((sign for most, sign in _DISTANCES if distance <= most), "far after the person")
    if phrase.previous is person and not phrase.lead:
        yield "right after the person"


def _echoes_in_loras(strange: Sequence[Term], loras: Sequence[Lora]) -> Iterator[str]:
    keys = [part for term in strange for part in split_name(term.key) if len(part) >= _SHORTEST_ECHO - 1]
    for lora in loras:
        if any(key in "".join(lora.parts) for key in keys):
            yield "in a LoRA's name"
            yield from (f"its LoRA has {sign}" for sign in spelling_signs(lora.name) if sign.startswith("a word for"))


def _echoes_in_prompt(lora: Lora, phrases: Sequence[Phrase]) -> Iterator[str]:
    name = "".join(lora.parts)
    if any(part in words("booru/names:series", "names:series") for part in (name, " ".join(lora.parts))):
        yield "only a series"
    for phrase in phrases:
        shared = [term for term in phrase.terms if len(term.key) >= _SHORTEST_ECHO and term.key in name]
        if any(map(_is_strange, shared)):
            yield "strange word in the prompt"
        elif any(term.key in lora.parts or not term.entry.known for term in shared):
            yield "plain word in the prompt"
            if len(shared) > 1:
                yield "plain phrase in the prompt"
        if len(phrase.terms) > 1 and name == "".join(term.key for term in phrase.terms if term.entry.known):
            yield "spelt out in plain words"
        if any(term.capitalised for term in shared):
            yield "capitalised in the prompt"
        if shared and len(shared) == len(phrase.terms) and not phrase.lead:
            yield "a tag of its own"
        if shared and any(map(_is_about_style, phrase.terms)):
            yield "called a style in the prompt"
        if shared and ("wearing" in phrase.link or phrase.noun in words("grammar:clothes")):
            yield "worn in the prompt"
