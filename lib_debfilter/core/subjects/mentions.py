"""Pick out the phrases that name a person, with what each says about them by itself."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from .cues import CHILD, CHILD_REASON, Cue, Form
from .lexicon import paired, words
from .phrases import Phrase, all_words
from .subject import AGE, GENDER, SKIN_TONE, Span
from .terms import Term
from .tokens import Gap
from .vocabulary import COUNT_TAG, Certainty, Inflection, Kind, gender_of, is_animal, is_child, is_not_human

NAMED = "a named person"
NOT_A_PERSON = "not a person here"
UNSURE = "unsure whether this is a person"
MOST_SPANS = 64  # for one attribute of one person, which keeps reading linear
_LONGEST_TITLE = 4
_LONGEST_ACRONYM = 3
_PICTURE_DEPTH = 3
_DEMONYM = re.compile(r"(?<=.{4})(?:ian|ean|an|ese)$")
_LIKENESSES = ("portrait", "headshot", "face")


@dataclass(eq=False, slots=True)
class Person:
    """What is known about somebody, shared by all their mentions."""

    stated: dict[str, str] = field(default_factory=dict)
    stated_at: dict[str, set[Span]] = field(default_factory=dict)
    gender: str | None = None
    child: bool = False
    skipped: str | None = None
    role: "Mention | None" = None  # the most specific word for them

    def state(self, attribute: str, reason: str, value: str | None = None, span: Span | None = None) -> None:
        if span and len(spans := self.stated_at.setdefault(attribute, set())) < MOST_SPANS:
            spans.add(span)
        if attribute == AGE and value == CHILD:
            self.child, self.stated[AGE] = True, CHILD_REASON
        self.stated.setdefault(attribute, reason)
        if attribute == GENDER:
            self.gender = self.gender or value

    def skip(self, reason: str) -> None:
        self.skipped = self.skipped or reason

    def take(self, cue: Cue) -> None:
        self.state(cue.meaning.attribute, cue.reason, cue.meaning.value, cue.span)

    def could_be(self, gender: str | None) -> bool:
        return gender is None or self.gender in (None, gender)


@dataclass(eq=False, slots=True)
class Mention:
    phrase: Phrase
    head: Term
    start: int
    text: str
    person: Person = field(default_factory=Person)
    ignored: str | None = None  # why the word stands for nobody in the picture
    is_alternative: bool = False

    @property
    def job(self) -> str:
        """The last word of the title, in the singular."""
        return self.head.lemma.rpartition(" ")[2]

    @property
    def is_name(self) -> bool:
        return self.head.kind is not Kind.PERSON

    @property
    def is_count_tag(self) -> bool:
        return bool(COUNT_TAG.fullmatch(self.head.lemma))

    @property
    def is_generic(self) -> bool:
        return self.is_count_tag or (self.head.lemma in words("people:generic") and self.start == self.head.start)

    @property
    def is_tag(self) -> bool:
        return not self.phrase.determiner and opens_clause(self.phrase)


def opens_clause(phrase: Phrase) -> bool:
    """Whether the phrase is what its clause is about, looking through "a photo of the face of"."""
    for _ in range(_PICTURE_DEPTH + 1):
        previous = phrase.previous
        if previous is None:
            return not phrase.link
        is_framing = not previous.head or previous.noun in words("grammar:pictures", "grammar:styles")
        if not is_framing or phrase.link not in ((), ("of",), ("up",), ("up", "of"), ("showing",), ("depicting",)):
            return False
        phrase = previous
    return False


def find_mentions(prompt: str, phrases: Sequence[Phrase]) -> list[Mention]:
    prompt_words = all_words(phrases)
    return [mention for phrase in phrases for mention in _mentions_in(prompt, phrase, prompt_words)]


def _mentions_in(prompt: str, phrase: Phrase, prompt_words: Collection[str]) -> Iterator[Mention]:
    head = phrase.head
    if head is None or head.kind is Kind.NOUN or not _is_person(phrase, head, prompt_words):
        for term in phrase.terms:
            if term.kind is Kind.PERSON and term.entry.certainty is Certainty.SURE:
                yield Mention(phrase, term, term.start, prompt[term.start : term.end], ignored=NOT_A_PERSON)
            elif term is head and term.entry.certainty is Certainty.NEEDS_ACTION and phrase.determiner:
                yield Mention(phrase, term, term.start, prompt[term.start : term.end], ignored=UNSURE)
        return
    start = _title_start(phrase) if head.kind is Kind.PERSON else head.start
    mention = Mention(phrase, head, start, prompt[start : head.end])
    mention.person.role = mention
    if mention.is_name:
        mention.person.skipped = NAMED
    _read_description(prompt, mention)
    yield mention


def _is_person(phrase: Phrase, head: Term, prompt_words: Collection[str]) -> bool:
    certainty = head.entry.certainty
    if head.kind is not Kind.PERSON or certainty in (Certainty.SURE, Certainty.NEEDS_ARTICLE):
        return True
    if head.key == "characters" and not phrase.determiner:
        return False
    if _shows_human_signs(phrase):
        return True
    if certainty is Certainty.NEEDS_HUMAN_SIGN:
        return False
    is_sitter = phrase.link == ("of",) and phrase.previous is not None and phrase.previous.noun in _LIKENESSES
    return (
        is_sitter
        or phrase.next_word in words("grammar:human actions")
        or any(context in prompt_words for context in paired("people:settling contexts").get(head.lemma, ()))
        or _is_usually_a_job(phrase)
    )


def _shows_human_signs(phrase: Phrase) -> bool:
    after = phrase.following
    is_dressed = after is not None and after.link == ("in",) and after.noun in words("grammar:clothes")
    nearby = {phrase.next_word, *(term.key for term in phrase.terms[-3:-1])}
    is_also_a_role = len(phrase.terms) > 1 and phrase.terms[-2].lemma in words("people:people", "people:plainest")
    if is_also_a_role and phrase.noun in ("angel", "cyborg", "fairy"):
        return True
    if is_dressed or not nearby.isdisjoint(words("grammar:human signs")):
        return True
    return not is_animal(phrase.noun) and any(
        cue.meaning.attribute == GENDER or (cue.meaning.attribute == AGE and term.key not in ("old", "little", "aged"))
        for term in phrase.terms
        for cue in term.cues
    )


def _is_usually_a_job(phrase: Phrase) -> bool:
    """Common doubtful words that their modifiers settle: "pizza maker", "a tall model"."""
    modifiers = phrase.terms[:-1]
    if phrase.noun == "maker":
        return bool(modifiers) and modifiers[-1].kind is Kind.NOUN
    if phrase.noun == "model" and modifiers and modifiers[-1].key in ("woman", "man", "girl", "lady"):
        return True
    if phrase.noun == "character":
        return _is_one_human_character(phrase)
    is_plain = all(term.kind is Kind.ADJECTIVE and term.key not in words("grammar:of models") for term in modifiers)
    return phrase.noun == "model" and bool(phrase.determiner) and phrase.next_word != "of" and is_plain


def _is_one_human_character(phrase: Phrase) -> bool:
    """True of "a cyberpunk character"; not of "a cartoon character", "a character from Dune" or "a character sheet"."""
    modifiers, after = phrase.terms[:-1], phrase.following
    if phrase.determiner not in ("a", "an") or phrase.next_word in ("from", "of") or (after and not after.lead):
        return False
    return all(
        (term.kind is not Kind.NOUN or term.key in words("grammar:styles", "cues:invented worlds"))
        and term.key not in words("grammar:of characters")
        and not is_not_human(term.lemma)
        for term in modifiers
    )


def _title_start(phrase: Phrase) -> int:
    """Where the job title begins: "wildlife photographer" in "a tired old wildlife photographer"."""
    head = first = phrase.terms[-1]
    for term in reversed(phrase.terms[-_LONGEST_TITLE:-1]):
        if first.gap > Gap.SPACE or term.cues or not (first.gap is Gap.HYPHEN or _belongs_to_title(term, head)):
            break
        if term.gap is Gap.HYPHEN and term.kind is not Kind.NOUN:
            break
        first = term
    is_half_a_compound = first.gap is Gap.HYPHEN and first is not head
    return head.start if is_half_a_compound else first.start


def _belongs_to_title(term: Term, head: Term) -> bool:
    if term.key in words("grammar:title adjectives", "grammar:title gerunds"):
        return head.lemma not in words("people:generic") or term.key == "cleaning"
    if term.key in words("grammar:pictures", "grammar:styles"):
        return head.lemma in words("people:art roles") and term.key in words("grammar:title pictures")
    if term.kind is Kind.PERSON:
        is_description = term.lemma in words("people:generic", "people:describing nouns", "people:adjective people")
        return not is_description or (is_child(term.lemma) and head.lemma in words("people:handlers"))
    is_participle = term.entry.inflection in (Inflection.ING, Inflection.PAST)
    if term.kind is not Kind.NOUN or is_participle or term.key in words("grammar:likeness", "grammar:descriptions"):
        return False
    if term.key in words("wordnet/names:places"):
        return False
    is_brand = term.capitalised and len(term.key) > _LONGEST_ACRONYM
    return term.entry.known or not (is_brand or head.lemma in words("people:generic") or is_not_human(term.key))


def _read_description(prompt: str, mention: Mention) -> None:
    person, terms = mention.person, mention.phrase.terms
    for index, term in enumerate(terms):
        following = terms[index + 1] if term is not mention.head else None
        is_in_compound = bool(following and following.gap is Gap.HYPHEN and following.kind is not Kind.PERSON)
        is_adjacent = not is_in_compound and not _takes_the_adjective(following, mention)
        is_rank = term.key == "senior" and mention.job in words("people:ranked")
        for cue in term.cues:
            if not is_rank and (is_adjacent or cue.meaning.form is not Form.ADJACENT):
                person.take(cue)
        if following is not None and _gives_an_origin(term, following):
            person.state(SKIN_TONE, f'stated by "{prompt[term.start : term.end]}"', span=(term.start, term.end))
        is_client = following is not None and is_child(term.lemma) and mention.head.lemma in words("people:handlers")
        if term.entry.kind is Kind.PERSON and not is_in_compound and not is_client:
            state_by_noun(person, term, prompt[term.start : term.end], is_head=following is None)


def _gives_an_origin(term: Term, following: Term) -> bool:
    """As in "japan girl", "delhi woman", "dark man", and "Crimean", which no list of peoples has."""
    if following.lemma in words("people:plainest") and term.kind is not Kind.PERSON:
        is_place = term.key in words("wordnet/names:places") and not term.entry.known
        if is_place or term.key == "dark":
            return True
    if term.key in words("cues:countries"):
        return following.kind is Kind.PERSON
    ending = _DEMONYM.search(term.key)
    if ending is None or term.kind is Kind.PERSON or is_animal(term.key):
        return False
    if term.key in words("cues:not peoples", "wordnet/names:places", "names:given names"):
        return False
    stem = term.key[: ending.start()]
    return any(stem + end in words("wordnet/names:places") for end in ("", "a", "e", "ea", "ia", "y", "ium"))


def _takes_the_adjective(following: Term | None, mention: Mention) -> bool:
    """Whether the next word keeps a colour for itself: "white coat doctor", "black haired nurse"."""
    if following is None or following.start >= mention.start:
        return False
    return following.kind is Kind.NOUN or following.key in words("grammar:coloured parts")


def state_by_noun(person: Person, term: Term, text: str, is_head: bool = True) -> None:
    reason, span = f'stated by "{text}"', (term.start, term.end)
    if gender := gender_of(term.lemma):
        person.state(GENDER, reason, gender, span)
    if term.lemma in words("people:of one people"):
        person.state(SKIN_TONE, reason, span=span)
    if is_child(term.lemma):
        person.state(AGE, reason, CHILD, span)
    elif term.lemma in words("people:aged") and (is_head or term.key != "senior"):
        person.state(AGE, reason, span=span)
