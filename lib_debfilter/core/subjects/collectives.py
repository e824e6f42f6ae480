"""Words for many people in the singular, and the ties that a couple or a family has."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

from .lexicon import is_listed, singulars, words
from .mentions import Mention, opens_clause, state_by_noun
from .phrases import Phrase
from .subject import GENDER, Tie
from .terms import Term
from .vocabulary import Certainty, Kind, is_not_human

_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_MAKE_UP = re.compile(
    r"\b(?:of them|of whom|mostly|mainly|all|half) (?:are )?(?:(?:wo)?men|(?:fe)?males?)\b", re.IGNORECASE
)
_TIES = {Tie.COUPLE: "people:couples", Tie.FAMILY: "people:families", Tie.SIBLINGS: "people:siblings"}


def settle_collectives(phrases: Sequence[Phrase]) -> None:
    """Make "a team" a person word, unless the prompt names its members. Then they stand for it."""
    heads = filter(None, (phrase.head for phrase in phrases))
    people = [head for head in heads if head.kind is Kind.PERSON and not head.possessive]
    if any(head.entry.plural for head in people):
        return
    for phrase in phrases:
        has_occasion = len(phrase.terms) > 1 and phrase.noun in words("people:occasions")
        terms = phrase.terms[:-1] if has_occasion else phrase.terms
        # Beside someone else it must be someone else: "a doctor with a team", and not "a doctor, team".
        stands_apart = not people or bool(phrase.determiner and phrase.previous)
        if terms and stands_apart and _is_collective(phrase, terms, has_occasion):
            phrase.terms, head = terms, terms[-1]
            head.kind = Kind.PERSON
            head.entry = replace(head.entry, kind=Kind.PERSON, plural=True, certainty=Certainty.SURE, common=False)


def state_make_up(prompt: str, mentions: Sequence[Mention]) -> None:
    """Of "nurses, two of them men" and "a women's team", the user has chosen the genders."""
    groups = [mention for mention in mentions if mention.head.entry.plural]
    ends = [group.head.end for group in groups]
    for found in _MAKE_UP.finditer(prompt) if groups else ():
        if index := bisect_right(ends, found.start()):
            groups[index - 1].person.state(GENDER, f'stated by "{found[0]}"')
    for group in groups:
        owner = group.phrase.previous.head if group.phrase.previous and not group.phrase.lead else None
        if owner and owner.possessive and owner.entry.plural and group.head.lemma in words("people:collectives"):
            state_by_noun(group.person, owner, prompt[owner.start : owner.end])


def tie_of(mention: Mention) -> Tie | None:
    if not mention.head.entry.plural:
        return None
    phrase = mention.phrase
    said = [term.key for term in phrase.terms]
    # "A couple of doctors" only counts them.
    if phrase.previous and phrase.link == ("of",) and phrase.previous.noun == "family":
        said.append("family")
    return next((tie for word in reversed(said) for tie, name in _TIES.items() if is_listed(word, words(name))), None)


def _is_collective(phrase: Phrase, terms: Sequence[Term], has_occasion: bool) -> bool:
    *modifiers, head = terms
    if head.kind not in (Kind.NOUN, Kind.PERSON) or head.possessive or _has_other_members(phrase):
        return False
    if any(is_not_human(term.lemma) or term.lemma in words("people:groups of things") for term in modifiers):
        return False
    forms = {head.key, *singulars(head.key)}
    if forms & words("people:collectives") or any(
        f"{term.key} {form}" in words("people:collectives") for term in modifiers[-1:] for form in forms
    ):
        return True
    if head.key not in words("people:doubtful collectives") or not all(term.cues for term in modifiers):
        return False
    acts = phrase.next_word in words("grammar:human actions", "grammar:human signs")
    return has_occasion or acts or (bool(phrase.determiner) and opens_clause(phrase) and head.key != "staff")


def _has_other_members(phrase: Phrase) -> bool:
    """True of "a team of horses", and not of "a team of five"."""
    after = phrase.following
    if after is None or phrase.next_word != "of":
        return False
    last = (after.terms or after.lead)[-1].key
    return not (last.isdecimal() or last in _NUMBERS)
