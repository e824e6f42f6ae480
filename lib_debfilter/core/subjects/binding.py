"""Give the cues that stand outside a person's own phrase to the right people."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from .cues import CHILD, PERIOD, Cue, Form, Meaning
from .identity import MEMORY
from .lexicon import words
from .mentions import Mention, Person, state_by_noun
from .phrases import Phrase
from .subject import AGE, GENDER, SKIN_TONE
from .terms import Term
from .vocabulary import Kind, is_animal


def loose_cues(phrase: Phrase, own_attributes: Collection[str]) -> Iterator[tuple[Term, Cue]]:
    """The cues of a phrase without a person in it that are about some person, and not about its noun."""
    for term in phrase.terms:
        for cue in term.cues:
            if cue.meaning.attribute != PERIOD and _is_about_a_person(phrase, term, cue, own_attributes):
                yield term, cue
    last = phrase.terms[-1] if phrase.terms else None
    if last and last.kind is Kind.ADJECTIVE and last.entry.kind is Kind.PERSON and not last.cues:
        said = Person()
        state_by_noun(said, last, last.key)
        for attribute in said.stated:
            value = said.gender if attribute == GENDER else CHILD if said.child else None
            yield last, Cue(Meaning(attribute, Form.ADJECTIVE, value), 0, 0, last.key, (last.start, last.end))


def _is_about_a_person(phrase: Phrase, term: Term, cue: Cue, own_attributes: Collection[str]) -> bool:
    is_aspect = phrase.head is not None and (phrase.head.key in words("cues:aspects") or phrase.noun in own_attributes)
    if cue.meaning.form is Form.FEATURE:
        is_about_it = (
            term is phrase.terms[-1] or is_aspect or not phrase.head or cue.meaning.attribute in own_attributes
        )
        is_about_it |= phrase.noun in ("color", "colour", "tone", "texture")  # "dark skin tone"
        # "Without glasses" settles the glasses, but "without a beard" leaves the gender open.
        return is_about_it and (not phrase.is_negated or cue.meaning.attribute in own_attributes)
    if cue.meaning.form is Form.ADJACENT:
        is_predicate = not phrase.head and phrase.link[-2:] in (("who", "is"), ("he", "is"), ("she", "is"))
        is_tag = term.key == "tan" and len(phrase.terms) == 1 and not (phrase.previous or phrase.following)
        return is_predicate or is_tag or phrase.noun in ("descent", "heritage", "ethnicity", "race")
    before = phrase.previous.head if phrase.previous and not phrase.lead else None
    trails_person = bool(before and before.kind is Kind.PERSON and not before.possessive) and term.key[0].isdigit()
    is_spelt_out_age = cue.meaning.attribute == AGE and cue.last > cue.first and not phrase.lead and bool(before)
    is_object = phrase.determiner in ("a", "an", "the") and bool(phrase.link) and not _is_predicate(phrase)
    return not (phrase.head or is_object) or is_aspect or trails_person or is_spelt_out_age


def _is_predicate(phrase: Phrase) -> bool:
    return not words("grammar:linking verbs").isdisjoint(phrase.link[-2:])


class Binder:
    def __init__(self, mentions: Sequence[Mention], about_the_picture: Collection[Phrase]) -> None:
        self._about_the_picture = about_the_picture
        self._mentions = mentions
        self._starts = [mention.start for mention in mentions]
        self._by_phrase = {mention.phrase: mention for mention in mentions}
        self._for_tags: dict[int, dict[Meaning, Cue]] = defaultdict(dict)  # by section
        self._for_everyone: dict[Meaning, Cue] = {}

    def bind(self, phrases: Sequence[Phrase], own_attributes: Collection[str]) -> None:
        for phrase in phrases:
            for term in phrase.lead:
                for cue in term.cues:
                    if cue.meaning.form is Form.PRONOUN:
                        self._bind_pronoun(phrase, term, cue)
                    elif cue.meaning.attribute != PERIOD:
                        self._bind_description(phrase, term, cue)
            if mention := self._by_phrase.get(phrase):
                self._spread_count_tag(mention)
            elif phrase not in self._about_the_picture:
                for term, cue in loose_cues(phrase, own_attributes):
                    self._bind_description(phrase, term, cue)
                self._bind_homeland(phrase)
        self._apply_shared()

    def _around(self, term: Term) -> tuple[Sequence[Mention], Sequence[Mention]]:
        index = bisect_left(self._starts, term.start)
        return self._mentions[max(index - MEMORY, 0) : index], self._mentions[index : index + MEMORY]

    def _bind_pronoun(self, phrase: Phrase, term: Term, cue: Cue) -> None:
        if _belongs_to_animal(phrase):
            return
        before, after = self._around(term)
        fitting = [m for m in before if m.person.could_be(cue.meaning.value)]
        fitting = [m for m in fitting if not m.head.entry.plural] or [m for m in fitting if GENDER in m.person.stated]
        if not fitting:
            later = [m for m in after if m.person.could_be(cue.meaning.value) and not m.head.entry.plural]
            is_owned = bool(later) and later[0].phrase is phrase and term.key in ("her", "his")
            owners: Sequence[Mention] = later[is_owned:][:1]
        else:
            owners = _antecedents(
                phrase, term, [m for m in fitting if m.phrase.sentence == fitting[-1].phrase.sentence]
            )
        for mention in owners:
            mention.person.take(cue)

    def _bind_description(self, phrase: Phrase, term: Term, cue: Cue) -> None:
        if _describes_a_thing(phrase, cue, self._by_phrase):
            return
        gender = cue.meaning.value if cue.meaning.attribute == GENDER else None
        before, after = (
            [m for m in side if m.phrase.section == phrase.section and m.person.could_be(gender)]
            for side in self._around(term)
        )
        if before and before[-1].phrase.clause == phrase.clause:
            owners = _coordinated(before) if phrase.head is None or phrase.head.entry.plural else before[-1:]
        elif after and (not before or after[0].phrase.clause == phrase.clause):
            owners = after[:1]
        elif before:
            owners = [m for m in before if m.phrase.clause == before[-1].phrase.clause]
        else:
            self._for_everyone.setdefault(cue.meaning, cue)
            return
        if owners[-1].is_tag and owners[-1].phrase.clause != phrase.clause:
            self._for_tags[phrase.section].setdefault(cue.meaning, cue)
        for mention in [m for m in owners if gender and m.person.gender == gender] or owners:
            mention.person.take(cue)

    def _bind_homeland(self, phrase: Phrase) -> None:
        owner = self._by_phrase.get(phrase.previous) if phrase.previous and phrase.link == ("from",) else None
        if owner and phrase.head and phrase.head.key in words("wordnet/names:places", "cues:homelands"):
            span = phrase.lead[0].start, phrase.head.end
            owner.person.state(SKIN_TONE, f'stated by "from {phrase.head.key.title()}"', span=span)

    def _spread_count_tag(self, mention: Mention) -> None:
        """Tags such as "2girls" count everybody in the picture."""
        if mention.is_count_tag and GENDER in mention.person.stated:
            meaning = Meaning(GENDER, Form.ADJECTIVE)
            cue = Cue(meaning, 0, 0, mention.text, (mention.head.start, mention.head.end))
            self._for_tags[mention.phrase.section].setdefault(meaning, cue)

    def _apply_shared(self) -> None:
        for mention in self._mentions:
            for_tags = self._for_tags[mention.phrase.section] if mention.is_tag else {}
            for cue in (*for_tags.values(), *self._for_everyone.values()):
                mention.person.take(cue)


def _antecedents(phrase: Phrase, pronoun: Term, candidates: Sequence[Mention]) -> Sequence[Mention]:
    """Everybody a pronoun could mean: leaving one too many alone is the smaller mistake."""
    first, nearest = candidates[0], candidates[-1]
    follows_nearest = phrase.previous is nearest.phrase
    if pronoun.key in ("her", "his") and phrase.terms:
        if phrase.terms[-1].key in words("grammar:holds"):
            return [first, nearest] if follows_nearest and phrase.lead[0].kind is Kind.VERB else [first]
        is_age = any(cue.meaning.attribute == AGE and cue.meaning.form is Form.FEATURE for cue in phrase.terms[-1].cues)
        if follows_nearest and (is_age or phrase.lead[0].kind is not Kind.PREPOSITION):
            return [nearest]
    elif pronoun.key in ("her", "him") and follows_nearest and len(candidates) > 1:
        return candidates[:-1]  # "a nurse behind him" is not about the nurse
    if first.person.gender or (nearest.person.gender and follows_nearest):
        return [m for m in candidates if m.person.gender]
    return candidates


def _coordinated(mentions: Sequence[Mention]) -> Sequence[Mention]:
    """The last mention, and those joined to it by "and"."""
    count = 1
    while count < len(mentions) and mentions[-count].phrase.link == ("and",):
        count += 1
    is_shared = any(word in ("are", "both", "all", "were") for word in _following_words(mentions[-1].phrase))
    return mentions[-count:] if is_shared else mentions[-1:]


def _following_words(phrase: Phrase) -> list[str]:
    return [term.key for term in phrase.following.lead[:MEMORY]] if phrase.following else []


def _belongs_to_animal(phrase: Phrase) -> bool:
    if phrase.head and phrase.head.key in words("grammar:animal parts") and phrase.previous:
        return phrase.previous.head is not None and phrase.previous.head.kind is Kind.NOUN
    is_animals_clause = phrase.previous is not None and is_animal(phrase.previous.noun)
    return is_animals_clause and phrase.link[:1] in (("and",), ("who",), ("that",)) and is_animal(phrase.noun)


def _describes_a_thing(phrase: Phrase, cue: Cue, people: Collection[Phrase]) -> bool:
    """As in "a goat with a beard" and "the barn is old"."""
    previous = phrase.previous
    if previous is None or previous in people or previous.head is None:
        return False
    if is_animal(previous.noun) or previous.noun in words("grammar:effigies"):
        return phrase.link[:1] in (("with",), ("that",), ("which",), ("is",))
    is_predicate = _is_predicate(phrase)
    is_subject = previous.previous is None or phrase.link[:1] in (("that",), ("which",))
    return (
        is_predicate
        and is_subject
        and cue.meaning.form is not Form.FEATURE
        and previous.noun not in words("cues:aspects")
    )
