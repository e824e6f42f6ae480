"""Recognise people whom a prompt speaks of without showing them."""

from .lexicon import words
from .mentions import Mention
from .phrases import Phrase
from .vocabulary import Kind

_QUOTING = frozenset({"says", "saying", "reads", "reading", "labeled", "labelled"})
_MODALS = frozenset({"can", "could", "would", "will", "should", "must", "might", "may"})
_OPENS_A_REMARK = frozenset({"where", "if", "because", "that", "so", "when", "until"})


def is_only_spoken_of(mention: Mention) -> bool:
    phrase = mention.phrase
    is_remark = phrase.next_word in _MODALS and not _OPENS_A_REMARK.isdisjoint(phrase.link)  # "a land where pilots can"
    is_unseen = phrase.is_negated or _is_only_an_owner(mention) or _is_an_unseen_object(mention)
    return is_remark or is_unseen or _is_written(phrase) or _is_a_pose(mention)


def _is_only_an_owner(mention: Mention) -> bool:
    if not mention.head.possessive:
        return False
    owned = mention.phrase.following
    if owned and owned.lead and owned.lead[0].kind is Kind.VERB:
        return False
    return not (owned and owned.head and owned.head.key in words("grammar:body parts"))


def _is_an_unseen_object(mention: Mention) -> bool:
    """As in "a logo for a plumber", "the greed of kings" and "a coat worn by sailors"."""
    phrase, link = mention.phrase, mention.phrase.link
    before = phrase.previous.noun if phrase.previous else ""
    if " ".join(link[-2:]) in words("grammar:of the absent"):
        return True
    if link in (("for",), ("about",)):
        return before in words("grammar:products")
    if link == ("of",):
        return before in words("grammar:servings", "grammar:possessions", "grammar:abstractions")
    # "Trees like giants" compares, while "looks like a doctor" gives a role.
    is_simile = link == ("like",) and mention.head.entry.plural and phrase.previous is not None
    return is_simile or (link[-1:] == ("than",))


def _is_written(phrase: Phrase) -> bool:
    """As in "a sign that says doctor"."""
    is_writing = phrase.previous is not None and phrase.previous.noun in words("grammar:writing")
    is_quoted = is_writing and not phrase.determiner and not _QUOTING.isdisjoint(phrase.link)
    return is_quoted or (len(phrase.terms) > 1 and phrase.terms[-2].key in ("word", "text"))


def _is_a_pose(mention: Mention) -> bool:
    """As in "striking a superhero pose"."""
    phrase, after = mention.phrase, mention.phrase.following
    is_pose = after is not None and not after.lead and after.terms[0].key in ("pose", "stance")
    return is_pose and not mention.is_generic and bool(phrase.clause or phrase.previous)
