"""Recognise person words that belong to the title of a film, a game, a book or a band."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from .lexicon import phrase_starts, words
from .mentions import Mention
from .phrases import Phrase
from .terms import Term
from .vocabulary import Kind

TITLE = "part of a title"
_RELEASE_YEAR = re.compile(r" ?\( ?(?:1 ?9|2 ?0) ?\d ?\d\b")
_LONGEST_CHAIN = 3  # of phrases in one title


def mark_titles(prompt: str, mentions: Sequence[Mention], topics: dict[int, int]) -> None:
    """`topics` gives, for each section, the clause that first says what is shown."""
    listed: dict[int, set[int]] = {}
    for mention in mentions:
        if mention.ignored or mention.is_name or mention.is_count_tag:
            continue
        phrase = mention.phrase
        if phrase.clause not in listed:
            is_keyword = phrase.clause > topics.get(phrase.section, phrase.clause)
            listed[phrase.clause] = set(_listed_titles(phrase, is_keyword))
        if mention.head.start in listed[phrase.clause] or _reads_like_a_title(prompt, mention):
            mention.ignored = TITLE


def _listed_titles(phrase: Phrase, is_keyword: bool) -> Iterator[int]:
    """Where the words of listed titles start, in the phrase's whole clause."""
    said = _clause_of(phrase)
    for first in range(len(said)):
        key = ""
        for last in range(first, len(said)):
            key = f"{key} {said[last].key}".lstrip() + "'s" * said[last].possessive
            if key in _titles() and _means_the_work(
                key, said[max(first - 3, 0) : first], said[last + 1 : last + 2], is_keyword
            ):
                yield from (term.start for term in said[first : last + 1])
            if key not in _title_starts():
                break


def _clause_of(phrase: Phrase) -> list[Term]:
    while phrase.previous:
        phrase = phrase.previous
    terms = [*phrase.lead, *phrase.terms]
    while phrase.following:
        phrase = phrase.following
        terms += (*phrase.lead, *phrase.terms)
    return terms


def _means_the_work(title: str, before: Sequence[Term], after: Sequence[Term], is_keyword: bool) -> bool:
    earlier = [term.key for term in before]
    if earlier[-1:] in (["a"], ["an"]):
        return False
    if title in words("works:titles"):
        return True
    has_article = earlier[-1:] == ["the"]
    link = earlier[: len(earlier) - has_article]
    is_source = link[-1:] in (["from"], ["in"]) or (link[-1:] == ["of"] and link[0] in words("grammar:shows"))
    is_labelled = any(word in words("works:media") for word in (*link[-1:], *(term.key for term in after)))
    is_alone = is_keyword and not link and not after and " " in title and title not in words("works:plain titles")
    return is_source or is_alone or (is_labelled and (has_article or " " in title))


def _reads_like_a_title(prompt: str, mention: Mention) -> bool:
    """As in "The Wizard of Oz", "a scene from the godfather" and "the baker (2007)"."""
    phrase, after = mention.phrase, mention.phrase.following
    if phrase.determiner not in ("", "the"):
        return False
    if _RELEASE_YEAR.match(prompt, mention.head.end) or _is_a_source(mention):
        return True
    if not mention.head.capitalised:
        return False
    is_show = phrase.link == ("of",) and phrase.previous is not None and phrase.previous.noun in words("grammar:shows")
    if is_show or phrase.link[-1:] in (("called",), ("titled",), ("says",)):
        return True
    if phrase.link[-1:] in (("from",), ("in",)) and phrase.previous:
        return True
    if after is None or not after.terms:
        return False
    runs_into_prompt = not after.link and after.determiner in ("a", "an")
    is_of_a_name = after.link == ("of",) and after.determiner in ("", "the") and after.terms[-1].capitalised
    return runs_into_prompt or is_of_a_name


def _is_a_source(mention: Mention) -> bool:
    """What something comes "from" is a work, to its last "of": "a ship from voyage of the pilgrim"."""
    phrase = mention.phrase
    for _ in range(_LONGEST_CHAIN):
        if phrase.determiner not in ("", "the") or phrase.previous is None:
            return False
        if phrase.link[-1:] == ("in",):
            return phrase.determiner == "the" and any(term.key in words("works:media") for term in phrase.terms[:-1])
        if phrase.link[-1:] == ("from",):
            if not mention.head.entry.common or phrase.previous.noun in words("grammar:pictures"):
                return True
            is_acted_on = any(term.kind is Kind.VERB for term in (*phrase.previous.lead, *phrase.lead))
            return not is_acted_on  # as in "taking advice from the nurse"
        if phrase.link != ("of",) or phrase.previous.noun in words("grammar:pictures"):
            return False
        phrase = phrase.previous
    return False


@cache
def _titles() -> frozenset[str]:
    return words("works:titles", "works:plain titles", "booru/names:series")


@cache
def _title_starts() -> frozenset[str]:
    return phrase_starts(_titles())
