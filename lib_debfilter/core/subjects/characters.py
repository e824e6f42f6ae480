"""Leave alone whoever may be a particular character: no list has every name, so an unknown word is taken for one."""

import re
from collections.abc import Iterator, Sequence

from .lexicon import words
from .mentions import NAMED, Mention, opens_clause
from .phrases import Phrase
from .spelling import is_familiar, looks_japanese
from .terms import Term
from .tokens import Gap
from .vocabulary import Kind

_LOOKS_LIKE = (("look", "like"), ("looks", "like"), ("looking", "like"), ("looking", "as"))
_VERSION = re.compile(r"v?\d+|ti")  # what follows a trigger: its version, or its training steps
_LONGEST_NAME = 4
_NEAR_IN_TAGS = 4  # tags after the person; further on, a lone unknown word is mostly a style or an embedding


def mark_characters(prompt: str, phrases: Sequence[Phrase], mentions: Sequence[Mention], is_tags: bool) -> None:
    people = [mention for mention in mentions if not mention.is_name]
    if not people:
        return
    for mention in people:
        if name := _name_in_title(mention) or _name_in_role(mention.phrase):
            mention.person.skip(_may_be_a_name(prompt, name))
    first = people[0]
    own_phrases = {mention.phrase for mention in people}
    for phrase in _uncredited(phrases, is_tags):
        if _names_a_character(phrase) and (is_tags or _has_series_in_brackets(phrase)):
            reason = NAMED
        elif phrase not in own_phrases and (name := _name_of(first, phrase, is_tags)):
            reason = _may_be_a_name(prompt, name)
        else:
            continue
        for mention in people if is_tags else [first]:
            mention.person.skip(reason)
        return


def _may_be_a_name(prompt: str, name: Sequence[Term]) -> str:
    return f'"{prompt[name[0].start : name[-1].end]}" may be a name'


def _is_strange(term: Term) -> bool:
    if term.kind is Kind.NAME:
        return True
    return not (term.cues or term.entry.known or is_familiar(term.key))


def _name_in_title(mention: Mention) -> list[Term]:
    """As in "sks woman" and "nicki minaj president", but not "an NHS nurse"."""
    terms = mention.phrase.terms[-_LONGEST_NAME - 1 : -1]
    if any(_is_about_style(term) for term in terms[1:]):
        return []
    is_surname = mention.head.capitalised and mention.job in words("names:surnames")
    strange = [term for term in terms if _is_strange(term) or (is_surname and len(term.key) == 1)]
    is_trigger = any(term.coined for term in strange)
    return strange if is_trigger or mention.is_generic or not mention.phrase.determiner else []


def _name_in_role(phrase: Phrase) -> list[Term]:
    """As in "takeshi kaneshiro as a warrior"."""
    before = phrase.previous
    if before is None or phrase.link[-1:] not in (("as",), ("like",)) or any(map(_is_about_style, before.terms)):
        return []
    return [term for term in before.terms[-_LONGEST_NAME:] if _is_strange(term)]


def _is_about_style(term: Term) -> bool:
    return term.key in words("jargon:credits") or term.kind is Kind.ARTIST


def _uncredited(phrases: Sequence[Phrase], is_tags: bool) -> Iterator[Phrase]:
    """All but "by somebody", "somebody style" and the names listed after those."""
    in_credits = False
    for phrase in phrases:
        is_credit = phrase.link[-1:] == ("by",) or any(map(_is_about_style, phrase.terms))
        goes_on = in_credits and not _is_sitter(phrase) and (phrase.previous is not None or _is_full_name(phrase))
        # Tags name a style and then the character, so there only "by" starts a list.
        in_credits = goes_on or (is_credit and (not is_tags or "by" in phrase.link))
        if not (is_credit or goes_on):
            yield phrase


def _is_full_name(phrase: Phrase) -> bool:
    return sum(len(term.key.split()) for term in phrase.terms) > 1 and any(map(_is_strange, phrase.terms))


def _names_a_character(phrase: Phrase) -> bool:
    """A series among tags is where the character comes from."""
    if any(term.has_series for term in phrase.terms):
        return True
    said = [word for term in phrase.terms[-_LONGEST_NAME:] for word in term.key.split()]
    return any(" ".join(said[index:]) in words("names:series") for index in range(len(said)))


def _has_series_in_brackets(phrase: Phrase) -> bool:
    return phrase.terms[-1].has_series or (len(phrase.terms) > 1 and phrase.terms[-1].gap is Gap.BRACKET)


def _name_of(person: Mention, phrase: Phrase, is_tags: bool) -> list[Term]:
    """The words of a phrase that may name the person."""
    terms = [term for term in phrase.terms if not _VERSION.fullmatch(term.key)]
    strange = [term for term in terms if _is_strange(term)]
    if not strange or terms[0].key in words("foreign:grammar"):
        return []
    distance = phrase.clause - person.phrase.clause
    is_name = len(strange) > 1 or strange[0].kind is Kind.NAME
    is_trigger = strange[0].coined or not strange[0].key.isalpha() or terms[-1] is not phrase.terms[-1]
    is_thing = phrase.noun in words("grammar:clothes", "grammar:body parts") or _is_a_place_or_prop(phrase)
    if _is_the_likeness(phrase) and (distance == 0 or is_name or _is_anybody(person)):
        return strange
    if phrase.next_word == "from" and phrase.following and _names_a_character(phrase.following):
        return strange
    if is_thing:
        return []
    if is_trigger and (is_tags or (_is_anybody(person) and distance <= _NEAR_IN_TAGS)):
        return strange
    if is_tags and (is_name or looks_japanese(strange[0].key)):
        return strange
    if not opens_clause(phrase) and not (phrase.previous is person.phrase and not phrase.lead):
        return []
    if not is_name and strange[-1] is not terms[-1]:
        # The unknown word only describes a known one, as in "remilia scarlet".
        is_near = distance <= 2 if is_tags else distance < 0 and person.is_generic
        return strange if is_near and len(terms) <= 3 else []
    is_near = distance <= _NEAR_IN_TAGS if is_tags else _is_beside(person, phrase, distance)
    return strange if is_near else []


def _is_a_place_or_prop(phrase: Phrase) -> bool:
    if phrase.link == ("of",):
        return phrase.previous is not None and not opens_clause(phrase)
    return phrase.link[-1:] in (("in",), ("on",), ("at",), ("near",), ("wearing",), ("holding",))


def _is_the_likeness(name: Phrase) -> bool:
    """As in "pirate portrait of emma stone" and "people who look like Ariana Grande"."""
    is_model = (
        name.link == ("like",) or name.link[-1:] in (("resembling",), ("resembles",)) or name.link[-2:] in _LOOKS_LIKE
    )
    return not name.determiner and (_is_sitter(name) or is_model)


def _is_sitter(phrase: Phrase) -> bool:
    return (
        phrase.link == ("of",) and phrase.previous is not None and phrase.previous.noun in words("grammar:likenesses")
    )


def _is_anybody(person: Mention) -> bool:
    """Triggers come with words such as "woman", which fit anybody."""
    return person.is_generic or any(term.lemma in words("people:generic") for term in person.phrase.terms[-2:])


def _is_beside(person: Mention, name: Phrase, distance: int) -> bool:
    """Whether a name in a sentence is where the person's own would be. Names further on are artists."""
    own = person.phrase
    if distance > 0:
        if person.is_generic and distance <= 2 and len(name.terms) == 1 and not (name.lead or name.following):
            return True
        is_apposition = distance == 1 and not (name.determiner or name.following or own.following)
        return is_apposition and (person.is_generic or _is_full_name(name)) and name.terms[0].key.isascii()
    if name.previous is own and not name.lead:
        return _is_full_name(name)
    if distance == 0 and (name.terms[0].start > person.start or own.link):
        return name.terms[0].start < person.start and own.link[-1] in ("as", "is")
    return _is_anybody(person) or (person.is_tag and not (distance and name.following))
