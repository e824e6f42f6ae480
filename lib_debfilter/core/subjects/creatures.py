"""Recognise roles that an animal, a machine or a monster fills."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from .lexicon import words
from .mentions import Mention, opens_clause
from .phrases import Phrase
from .vocabulary import Kind, is_animal, is_not_human

NOT_HUMAN = "not a human here"


def shows_no_humans(phrases: Sequence[Phrase], prompt_words: Collection[str]) -> bool:
    last_words = {phrase.terms[-1].key for phrase in phrases if phrase.terms}  # not "a hybrid car"
    is_crossed = not last_words.isdisjoint(words("grammar:crossings")) and any(map(is_animal, prompt_words))
    return is_crossed or any(map(_rules_out_humans, phrases))


def _rules_out_humans(phrase: Phrase) -> bool:
    if phrase.terms and phrase.terms[0].key in ("anthro", "fursona") and not phrase.lead:
        return True
    if phrase.previous or phrase.following or len(phrase.terms) > 2:
        return False
    return " ".join(term.key for term in (*phrase.lead, *phrase.terms)) in words("grammar:no people tags")


def first_species_tag(phrases: Sequence[Phrase]) -> int | None:
    """The clause of a tag that says, before any person word, what is shown: "portrait, goblin, red hair, thief"."""
    species = words("people:creatures", "people:species")
    for phrase in phrases:
        if phrase.head is None:
            continue
        if phrase.noun in species and not (phrase.head.entry.plural or phrase.determiner) and opens_clause(phrase):
            return phrase.clause
        if phrase.head.kind is Kind.PERSON:
            break
    return None


def is_played_by_non_human(mention: Mention, species_clause: int | None) -> bool:
    """True of "a cat astronaut", but not of "a cat groomer" or "a toy maker"."""
    role, phrase = mention.job, mention.phrase
    if role in words("people:fiends", "people:creatures"):
        return True
    if role in words("people:handlers"):
        return any(term.key in ("anthro", "anthropomorphic", "lego", "robotic") for term in phrase.terms)
    if any(term.lemma in words("people:creatures") for term in phrase.terms):
        return True
    is_later_tag = species_clause is not None and species_clause < phrase.clause and mention.is_tag
    if is_later_tag and not (mention.is_generic or mention.head.entry.plural or phrase.following):
        return True
    for term, following in pairwise(phrase.terms):
        if following.key in words("grammar:workplaces", "grammar:coloured parts"):
            continue
        has_only_the_look = mention.is_generic or role in ("girl", "boy", "goddess")
        if term.lemma in words("people:fiends", "people:looks of a kind"):
            return not has_only_the_look and role != "pilot"
        if term.kind is not Kind.PERSON and is_not_human(term.lemma):
            return not has_only_the_look if is_animal(term.lemma) else role not in words("grammar:makers")
    return False
