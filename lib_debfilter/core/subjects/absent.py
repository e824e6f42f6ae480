"""Recognise person words that put nobody in the picture: credits, owners, effigies and machines."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from .creatures import NOT_HUMAN, first_species_tag, is_played_by_non_human, shows_no_humans
from .lexicon import paired, words
from .mentions import NAMED, NOT_A_PERSON, Mention
from .phrases import Phrase, all_words
from .spelling import is_familiar, is_word
from .spoken_of import is_only_spoken_of
from .tokens import Gap
from .vocabulary import Kind

CREDIT = "an artist credit"
_LONGEST_CREDITS = 6  # clauses from one credited name to the next


def mark_absent(prompt: str, phrases: Sequence[Phrase], mentions: Sequence[Mention]) -> None:
    prompt_words = all_words(phrases)
    has_no_humans, species_clause = shows_no_humans(phrases, prompt_words), first_species_tag(phrases)
    last: Mention | None = None
    for mention in mentions:
        if mention.ignored:
            continue
        phrase = mention.phrase
        if _is_credit(prompt, mention) or (last and last.ignored == CREDIT and _goes_on_listing(last, mention)):
            mention.ignored = CREDIT
        elif _is_no_person(mention, prompt_words):
            mention.ignored = NOT_A_PERSON
        elif last and last.ignored and phrase.previous is last.phrase and phrase.link in (("and",), ("or",)):
            mention.ignored = last.ignored if _is_effigy(last.phrase) or last.phrase.is_negated else None
        elif _is_the_effigy_again(mention, mentions[0]):
            mention.ignored = NOT_A_PERSON
        elif has_no_humans or is_played_by_non_human(mention, species_clause):
            mention.person.skipped = NOT_HUMAN
        elif _is_given_a_name(mention) or _ends_a_trigger(prompt, mention):
            mention.person.skipped = NAMED
        last = mention


def _is_credit(prompt: str, mention: Mention) -> bool:
    phrase, link = mention.phrase, mention.phrase.link
    before = phrase.previous.terms[-1].key if phrase.previous else None
    if link[-1:] == ("by",):
        cause = link[-2] if len(link) > 1 else before
        # Somebody who stands by would have an article.
        is_maker = not phrase.determiner and (
            not mention.head.entry.plural or mention.job in words("people:credited roles", "names:surnames")
        )
        return (
            cause is None
            or (is_maker and len(link) == 1)
            or cause in words("grammar:made by")
            or (mention.is_name and len(link) == 1)
        )
    if link == ("of",) and before in ("style", "manner", "styles", "works", "aesthetic"):
        # "documentary style of a doctor" shows the doctor.
        is_model = phrase.previous is not None and (phrase.previous.determiner or phrase.previous.link[-1:] == ("in",))
        return bool(is_model) or mention.is_name or mention.head.entry.plural or phrase.determiner not in ("a", "an")
    if mention.head.kind is Kind.ARTIST:
        is_sitter = phrase.clause == 0 and (phrase.previous is not None or mention.head.capitalised)
        return not is_sitter and not (phrase.following and phrase.following.lead and phrase.following.terms)
    if mention.head.lemma not in words("people:credited roles") or not mention.is_tag:
        return False
    after = prompt[mention.head.end : mention.head.end + 3]
    is_praised = any(term.key in words("people:praise") for term in phrase.terms)
    is_label = after.startswith(":") and after[1:].strip()[:1].isalpha()
    return is_label or (is_praised and phrase.clause > 0 and not phrase.following and not phrase.previous)


def _goes_on_listing(last: Mention, mention: Mention) -> bool:
    is_next = mention.phrase.previous is last.phrase and mention.phrase.link == ("and",)
    # A prompt that opens with its credit has yet to say what it shows: "by Ansel Adams, baker".
    is_mid_list = mention.phrase.clause == last.phrase.clause + 1 and bool(last.phrase.clause or last.phrase.previous)
    is_name = mention.head.guessed_name or (is_mid_list and mention.is_tag and mention.job in words("names:surnames"))
    return is_next or (is_name and mention.phrase.clause - last.phrase.clause <= _LONGEST_CREDITS)


def _is_no_person(mention: Mention, prompt_words: Collection[str]) -> bool:
    phrase = mention.phrase
    is_thing = _is_appliance(mention) or _has_other_sense(mention, prompt_words) or _is_effigy(phrase)
    return is_thing or is_only_spoken_of(mention)


def _is_appliance(mention: Mention) -> bool:
    terms = mention.phrase.terms
    if len(terms) > 1 and terms[-2].key == "style" and mention.head.gap is Gap.HYPHEN:
        return True  # embeddings are named "Style-Princess"
    is_branded = len(terms) > 1 and terms[-2].key in words("people:brands")
    if is_branded and mention.job not in words("people:handlers", "grammar:makers", "people:staff"):
        return True
    is_tool_word = mention.head.lemma in words("people:appliance heads")
    return is_tool_word and len(terms) > 1 and terms[-2].key in words("people:appliance objects")


def _has_other_sense(mention: Mention, prompt_words: Collection[str]) -> bool:
    """The knight of a chess set, the boxer on a leash."""
    acts_human = mention.phrase.next_word in words("grammar:human signs")
    contexts = paired("people:spoiling contexts").get(mention.head.lemma, ())
    return not acts_human and any(context in prompt_words for context in contexts)


def _is_effigy(phrase: Phrase) -> bool:
    is_likeness = phrase.link in (("of",), ("depicting",), ("called",))
    if phrase.previous and is_likeness and phrase.previous.terms[-1].lemma in words("grammar:effigies"):
        return True
    after = phrase.following
    if after is None or not after.terms:
        return False
    if after.link == ("as",):
        return any(term.lemma in words("grammar:toys") for term in after.terms[:2])
    if after.link[:1] in (("made",), ("carved",), ("sculpted",), ("cast",), ("built",)):
        return after.link[-1] in ("of", "from", "in")
    return not after.lead and after.noun in words("grammar:effigies") and after.gap <= Gap.SPACE


def _is_the_effigy_again(mention: Mention, first: Mention) -> bool:
    """As in "a plush of a witch, anime girl" and "a statue of a man. The man is old"."""
    is_repeat = mention.phrase.determiner == "the" and mention.head.lemma == first.head.lemma
    is_same = is_repeat or (mention.is_tag and not mention.is_count_tag)
    return is_same and first.ignored == NOT_A_PERSON and _is_effigy(first.phrase)


def _is_given_a_name(mention: Mention) -> bool:
    if any(term.kind is Kind.NAME and not term.guessed_name for term in mention.phrase.terms[:-1]):
        return mention.head.lemma not in ("fan", "cosplayer", "supporter", "scholar")
    before, after = mention.phrase.previous, mention.phrase.following
    is_epithet = mention.head.capitalised and mention.phrase.determiner == "the" and not mention.phrase.link
    if is_epithet and before and before.terms[-1].capitalised and before.noun not in words("grammar:pictures"):
        return True  # "Ivan the Gardener"
    if mention.head.lemma in words("people:offices") and mention.phrase.determiner == "the":
        return mention.phrase.next_word == "of" and after is not None and _is_a_country(after)
    is_numbered = after is not None and not after.lead and after.terms[-1].key.isdecimal()  # "soldier 76"
    source = after.following if after and is_numbered else after
    if (is_numbered or mention.phrase.determiner == "the") and source and _is_a_work(source):
        return True
    if mention.head.key == "pope" and mention.phrase.determiner != "a":
        return True
    if mention.head.key == "god" and not mention.phrase.determiner and len(mention.phrase.terms) == 1:
        return True
    if after is None:
        return False
    opening = [term.key for term in (*after.lead, *after.terms)[:1]]
    return opening in (["named"], ["called"]) or (
        after.link[-1:] in (("like",), ("resembling",)) and _is_somebody(after)
    )


def _is_somebody(phrase: Phrase) -> bool:
    head = phrase.head
    if head is None:
        return False
    return head.kind is Kind.NAME or not (phrase.determiner or head.entry.known or is_word(head.key))


def _ends_a_trigger(prompt: str, mention: Mention) -> bool:
    """As in "zrvk_ada_forger" and "K3V1N0 man"."""
    if len(mention.phrase.terms) < 2:
        return False
    before = mention.phrase.terms[-2]
    if mention.job in words("people:plainest") or mention.job == "person":
        return before.coined and not before.key.isalpha() and not is_familiar(before.key)
    for term, following in reversed(list(pairwise(mention.phrase.terms))):
        if prompt[term.end : following.start] not in ("_", "-"):
            break
        is_one_hyphen = term is before and following.gap is Gap.HYPHEN and term.gap is not Gap.HYPHEN
        if not (term.entry.known or is_familiar(term.key) or is_one_hyphen):
            return True
    return False


def _is_a_work(phrase: Phrase) -> bool:
    """Whatever has no article after "from", and is no place, is a title."""
    if phrase.link != ("from",) or not phrase.terms:
        return False
    if not phrase.determiner:
        return not _is_a_country(phrase) and phrase.terms[0].key not in words("grammar:viewpoints")
    said = [" ".join(term.key for term in phrase.terms[:count]) for count in (1, 2, 3)]
    return not words("names:series", "booru/names:series", "grammar:works").isdisjoint(said)


def _is_a_country(phrase: Phrase) -> bool:
    return phrase.head is not None and phrase.head.key in words("wordnet/names:places", "cues:homelands")
