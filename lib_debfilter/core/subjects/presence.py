"""Ask for evidence that a person word is someone in the picture, and not a keyword, a genre or part of a title."""

from collections.abc import Sequence

from .absent import CREDIT
from .identity import is_tagged_solo
from .lexicon import words
from .mentions import UNSURE, Mention, Person
from .phrases import Phrase
from .titles import mark_titles
from .vocabulary import Kind

_NAMES = (Kind.NAME, Kind.ARTIST)
KEYWORD = "a keyword, not another person"


def mark_unlikely(prompt: str, phrases: Sequence[Phrase], mentions: Sequence[Mention]) -> None:
    """Before mentions are joined, so that "loafers" cannot become the word for "1girl"."""
    topics = {phrase.section: phrase.clause for phrase in reversed(phrases) if _has_content(phrase)}
    mark_titles(prompt, mentions, topics)
    listed = {mention.phrase.clause for mention in mentions if mention.is_tag and not mention.is_generic}
    credits = [phrase.clause for phrase in phrases if phrase.link[-1:] == ("by",) and _is_a_name(phrase)]
    for mention in mentions:
        if mention.ignored or mention.is_name:
            continue
        clause = mention.phrase.clause
        is_in_a_list = clause - 1 in listed and (clause + 1 in listed or clause - 2 in listed)
        is_topic = clause <= topics.get(mention.phrase.section, clause)
        if credits and credits[0] <= clause and not is_topic and _could_be_an_artist(mention):
            mention.ignored = CREDIT
        elif mention.head.entry.guessed:
            mention.ignored = None if _is_pointed_out(mention) else UNSURE
        elif not _is_introduced(mention) and not _can_stand_alone(mention, is_topic or is_in_a_list):
            mention.ignored = UNSURE


def mark_keywords(phrases: Sequence[Phrase], mentions: Sequence[Mention]) -> None:
    """After they are joined: a bare word further down the prompt adds nobody, unless it goes on a list of people."""
    shown: set[Person] = {mention.person for mention in mentions if _is_introduced(mention)}
    counted = any(mention.is_count_tag and not mention.head.entry.plural for mention in mentions)
    if counted and is_tagged_solo(phrases):
        shown = {mention.person for mention in mentions if mention.is_count_tag or not mention.is_tag}
    described = {mention.person for mention in mentions if mention.is_generic}  # "a woman, chef, bartender"
    last: Mention | None = None
    for mention in mentions:
        goes_on = last is None or (not counted and _follows(last, mention, last.person in described))
        if mention.person in shown or mention.is_name or goes_on:
            shown.add(mention.person)
            last = mention
        else:
            mention.person.skip(KEYWORD)


def _has_content(phrase: Phrase) -> bool:
    framing = words("grammar:styles", "grammar:pictures", "jargon:terms", "jargon:picture qualities")
    is_shown = phrase.head is not None and phrase.link[-1:] != ("by",)
    return is_shown and phrase.noun not in framing and phrase.terms[-1].key not in framing


def _is_a_name(phrase: Phrase) -> bool:
    return not phrase.determiner and any(term.kind in _NAMES or not term.entry.known for term in phrase.terms)


def _could_be_an_artist(mention: Mention) -> bool:
    """Among the credits, "guy denning" and "Windsor-Smith" are names."""
    terms = mention.phrase.terms
    is_surname = mention.job in words("names:surnames") and len(terms) > 1 and not terms[-2].entry.known
    is_first_name = mention.job == "guy" and len(terms) == 1 and mention.phrase.following is not None
    return (is_surname or is_first_name) and not mention.phrase.determiner


def _is_introduced(mention: Mention) -> bool:
    """Whether the prompt counts, portrays or describes the person, or has them do something."""
    phrase, after = mention.phrase, mention.phrase.following
    if mention.is_count_tag or phrase.determiner or any(term.cues for term in phrase.terms):
        return True
    if phrase.previous and phrase.link[-1:] == ("of",) and phrase.previous.noun in words("grammar:pictures"):
        return True
    if phrase.link[-1:] == ("as",) or phrase.terms[0].key.isdecimal():
        return True
    if after is None or not after.terms + after.lead:
        return False
    if not after.lead:
        return after.terms[0].key in ("portrait", "headshot")
    return after.lead[0].kind in (Kind.VERB, Kind.PRONOUN) or after.lead[0].key in ("in", "with", "at")


def _is_pointed_out(mention: Mention) -> bool:
    """The stronger evidence that a word needs when only its ending suggests a person."""
    phrase = mention.phrase
    is_described = any(term.cues for term in phrase.terms)
    acts = phrase.next_word in words("grammar:human signs", "grammar:human actions")
    return not mention.head.coined and (bool(phrase.determiner) or is_described or acts)


def _can_stand_alone(mention: Mention, is_topic: bool) -> bool:
    lemma, phrase = mention.head.lemma, mention.phrase
    if phrase.link[-1:] in (("in",), ("wearing",)) and not mention.head.entry.plural:
        return False
    after = phrase.following
    gives_a_manner = after is not None and not after.lead and after.noun in ("illustration", "sketch", "drawing")
    if lemma in words("people:credited roles", "people:topics") or (gives_a_manner and not mention.is_generic):
        return is_topic
    return is_topic or mention.head.entry.common


def _follows(last: Mention, mention: Mention, is_described: bool) -> bool:
    before, phrase = last.phrase, mention.phrase
    if phrase.section != before.section or phrase.clause == before.clause:
        return True
    is_listed_next = phrase.clause - before.clause <= 1 + (last.is_tag and not before.following and not is_described)
    is_joined = phrase.next_word == "and" or phrase.link == ("and",)
    return is_listed_next and phrase.sentence == before.sentence and (last.is_tag or is_joined or not before.following)
