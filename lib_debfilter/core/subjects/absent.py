"""Recognise person words that put nobody in the picture: credits, owners, effigies and machines."""

from collections.abc import Collection, Sequence
from itertools import pairwise

from .lexicon import paired, words
from .mentions import NAMED, NOT_A_PERSON, Mention
from .phrases import Phrase, all_words
from .spelling import is_familiar
from .tokens import Gap
from .vocabulary import Kind, is_animal, is_not_human

CREDIT = "an artist credit"
NOT_HUMAN = "not a human here"
_LONGEST_CREDITS = 6  # clauses from one credited name to the next


def mark_absent(prompt: str, phrases: Sequence[Phrase], mentions: Sequence[Mention]) -> None:
    prompt_words = all_words(phrases)
    last_words = {phrase.terms[-1].key for phrase in phrases if phrase.terms}  # not "a hybrid car"
    is_crossed = not last_words.isdisjoint(words("grammar:crossings")) and any(map(is_animal, prompt_words))
    has_no_humans = is_crossed or any(_rules_out_humans(phrase) for phrase in phrases)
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
        elif has_no_humans or _is_played_by_non_human(mention):
            mention.person.skipped = NOT_HUMAN
        elif _is_given_a_name(mention) or _ends_a_trigger(prompt, mention):
            mention.person.skipped = NAMED
        last = mention


def _rules_out_humans(phrase: Phrase) -> bool:
    if phrase.terms and phrase.terms[0].key in ("anthro", "fursona") and not phrase.lead:
        return True
    if phrase.previous or phrase.following or len(phrase.terms) > 2:
        return False
    return " ".join(term.key for term in (*phrase.lead, *phrase.terms)) in words("grammar:no people tags")


def _is_credit(prompt: str, mention: Mention) -> bool:
    phrase, link = mention.phrase, mention.phrase.link
    before = phrase.previous.terms[-1].key if phrase.previous else None
    if link[-1:] == ("by",):
        cause = link[-2] if len(link) > 1 else before
        is_maker = not phrase.determiner and mention.job in words("people:credited roles", "names:surnames")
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
    is_unseen = phrase.is_negated or _is_only_an_owner(mention) or _is_only_spoken_of(phrase)
    return is_thing or is_unseen or _is_a_pose(mention)


def _is_only_an_owner(mention: Mention) -> bool:
    if not mention.head.possessive:
        return False
    owned = mention.phrase.following
    if owned and owned.lead and owned.lead[0].kind is Kind.VERB:
        return False
    return not (owned and owned.head and owned.head.key in words("grammar:body parts"))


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


def _is_only_spoken_of(phrase: Phrase) -> bool:
    """Named without being shown: "a logo for a plumber", "a sign that says doctor"."""
    before = phrase.previous.noun if phrase.previous else ""
    if phrase.link in (("for",), ("about",)):
        return before in words("grammar:products")
    if phrase.link[-2:] == ("running", "for"):
        return True
    if phrase.link == ("of",):
        return before in words("grammar:servings", "grammar:possessions")
    is_writing = before in words("grammar:writing") and not phrase.determiner
    is_quoted = is_writing and not {"says", "saying", "reads", "reading", "labeled", "labelled"}.isdisjoint(phrase.link)
    return is_quoted or (len(phrase.terms) > 1 and phrase.terms[-2].key in ("word", "text"))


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


def _is_a_pose(mention: Mention) -> bool:
    """As in "striking a superhero pose"."""
    phrase, after = mention.phrase, mention.phrase.following
    is_pose = after is not None and not after.lead and after.terms[0].key in ("pose", "stance")
    return is_pose and not mention.is_generic and bool(phrase.clause or phrase.previous)


def _is_played_by_non_human(mention: Mention) -> bool:
    """True of "a cat astronaut", but not of "a cat groomer" or "a toy maker"."""
    role = mention.job
    if role in ("demon", "devil") or any(term.lemma in words("people:creatures") for term in mention.phrase.terms):
        return True
    if role in words("people:handlers"):
        return any(term.key in ("anthro", "anthropomorphic", "lego", "robotic") for term in mention.phrase.terms)
    for term, following in pairwise(mention.phrase.terms):
        is_spoken_for = following.key in words("grammar:workplaces", "grammar:coloured parts")
        if term.kind is Kind.PERSON or is_spoken_for or not is_not_human(term.lemma):
            continue
        has_only_the_ears = mention.is_generic or role in ("girl", "boy", "goddess")
        return not has_only_the_ears if is_animal(term.lemma) else role not in words("grammar:makers")
    return False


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
    resembles = after.link[-1:] in (("like",), ("resembling",)) and after.head and after.head.kind is Kind.NAME
    return opening in (["named"], ["called"]) or bool(resembles)


def _ends_a_trigger(prompt: str, mention: Mention) -> bool:
    """As in "zrvk_ada_forger" and "K3V1N0 man"."""
    if len(mention.phrase.terms) < 2:
        return False
    before = mention.phrase.terms[-2]
    if mention.job in words("people:plainest") or mention.job == "person":
        return before.coined and not before.key.isalpha() and not is_familiar(before.key)
    return prompt[before.end : mention.head.start] == "_" and not (before.entry.known or is_familiar(before.key))


def _is_a_work(phrase: Phrase) -> bool:
    said = [" ".join(term.key for term in phrase.terms[:count]) for count in (1, 2, 3)]
    return phrase.link == ("from",) and not words("names:series", "booru/names:series", "grammar:works").isdisjoint(
        said
    )


def _is_a_country(phrase: Phrase) -> bool:
    return phrase.head is not None and phrase.head.key in words("wordnet/names:places", "cues:homelands")
