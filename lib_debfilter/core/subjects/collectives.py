"""Words for many people in the singular, and the ties that a couple or a family has."""

from collections.abc import Sequence
from dataclasses import replace

from .lexicon import is_listed, singulars, words
from .mentions import Mention, opens_clause
from .phrases import Phrase
from .subject import Tie
from .terms import Term
from .vocabulary import Certainty, Kind, is_not_human

_NUMBERS = ("two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_TIES = {Tie.COUPLE: "people:couples", Tie.FAMILY: "people:families", Tie.SIBLINGS: "people:siblings"}


def settle_collectives(phrases: Sequence[Phrase]) -> None:
    """Make "a team" a person word, unless the prompt names its members. Then they stand for it."""
    people = [phrase.head for phrase in phrases if phrase.head and phrase.head.kind is Kind.PERSON]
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
