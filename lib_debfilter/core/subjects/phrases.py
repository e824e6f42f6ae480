"""Group terms into noun phrases.

Prompts are rarely grammatical, so this is no parser. It decides one thing well: where a run of nouns and adjectives
ends, since the last noun of a run is what the run is about ("nurse shark") and the adjectives describe it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from .lexicon import words
from .spelling import is_familiar
from .terms import CONTENT, NOMINAL, Term
from .tokens import Gap
from .vocabulary import COUNT_TAG, Certainty, Inflection, Kind, is_animal, is_not_human

_LOOKAHEAD = 5


@dataclass(eq=False, slots=True)
class Phrase:
    gap: Gap
    clause: int
    sentence: int
    section: int
    previous: "Phrase | None" = None  # within the clause
    following: "Phrase | None" = None
    lead: list[Term] = field(default_factory=list)  # the verbs and function words before it
    terms: list[Term] = field(default_factory=list)
    has_nominal: bool = False

    @property
    def head(self) -> Term | None:
        return self.terms[-1] if self.terms and self.terms[-1].kind in NOMINAL else None

    @property
    def noun(self) -> str:
        return self.head.lemma if self.head else ""

    @property
    def determiner(self) -> str:
        return self.lead[-1].key if self.lead and self.lead[-1].kind is Kind.DETERMINER else ""

    @property
    def link(self) -> tuple[str, ...]:
        """How it hangs on what came before: ("who", "works", "as")."""
        if not self.lead:
            return ()
        return tuple(term.key for term in self.lead[-_LOOKAHEAD - 1 :] if term.kind is not Kind.DETERMINER)

    @property
    def next_word(self) -> str:
        """The verb or function word right after it."""
        return self.following.lead[0].key if self.following and self.following.lead else ""

    @property
    def is_negated(self) -> bool:
        return any(term.key in ("no", "without", "not") for term in self.lead[-2:])


def read_phrases(terms: Sequence[Term]) -> list[Phrase]:
    phrases: list[Phrase] = []
    for index, term in enumerate(terms):
        ahead = _rest_of_clause(terms, index)
        if not phrases or (term.gap >= Gap.COMMA and not _continues_adjectives(phrases[-1], term)):
            phrases.append(_new_clause(phrases[-1] if phrases else None, term.gap))
        phrase = phrases[-1]
        if term.kind in CONTENT:
            if term.entry.inflection and _is_verb(phrase, term, ahead):
                term.kind = Kind.VERB
        elif _joins_adjectives(phrase, term, ahead) or _is_inside_modifier(phrase, term, ahead):
            term.kind = Kind.ADJECTIVE
        if phrase.terms and (term.kind not in CONTENT or _ends_before(phrase, term, ahead)):
            phrase.following = Phrase(term.gap, phrase.clause, phrase.sentence, phrase.section, previous=phrase)
            phrases.append(phrase := phrase.following)
        (phrase.terms if term.kind in CONTENT else phrase.lead).append(term)
        phrase.has_nominal |= term.kind in NOMINAL and not _is_adjective_person(term)
    for phrase in phrases:
        _settle_head(phrase)
    return phrases


def all_words(phrases: Sequence[Phrase]) -> set[str]:
    return {word for phrase in phrases for term in (*phrase.lead, *phrase.terms) for word in term.key.split()}


def _new_clause(last: Phrase | None, gap: Gap) -> Phrase:
    if last is None:
        return Phrase(Gap.SECTION, 0, 0, 0)
    return Phrase(gap, last.clause + 1, last.sentence + (gap >= Gap.SENTENCE), last.section + (gap is Gap.SECTION))


def _rest_of_clause(terms: Sequence[Term], index: int) -> list[Term]:
    ahead = []
    for term in terms[index + 1 : index + 1 + _LOOKAHEAD]:
        if term.gap >= Gap.COMMA:
            break
        ahead.append(term)
    return ahead


def _is_adjective_person(term: Term) -> bool:
    return term.kind is Kind.PERSON and term.entry.certainty is Certainty.NEEDS_ARTICLE and not term.entry.plural


def _is_surely_person(term: Term) -> bool:
    return term.kind is Kind.PERSON and term.entry.certainty is Certainty.SURE


def _is_being(term: Term) -> bool:
    return term.kind in (Kind.PERSON, Kind.NAME, Kind.ARTIST)


def _settle_head(phrase: Phrase) -> None:
    """Let context decide: "a professional" is a person and "professional" is not; any job worked is a person."""
    head = phrase.head
    if head is None or not (head.kind is Kind.PERSON or phrase.lead):
        return
    is_described = any(term.in_adjective_cue or term.key in words("grammar:of people") for term in phrase.terms[:-1])
    is_placed = head.key in ("human", "female", "male") and phrase.next_word in words("grammar:placing")
    is_noun = phrase.determiner or is_described or is_placed or phrase.link[-1:] == ("of",)
    if _is_adjective_person(head) and not is_noun:
        head.kind = Kind.ADJECTIVE
    elif head.kind in (Kind.NOUN, Kind.PERSON) and _is_somebodys_job(phrase):
        head.kind, head.entry = Kind.PERSON, replace(head.entry, kind=Kind.PERSON, certainty=Certainty.SURE)


def _is_somebodys_job(phrase: Phrase) -> bool:
    worker = phrase.previous.head if phrase.previous else None
    is_job = phrase.link[-2:] in (("works", "as"), ("working", "as"), ("employed", "as"))
    return is_job and worker is not None and _is_being(worker) and phrase.noun not in words("grammar:pictures")


def _continues_adjectives(phrase: Phrase, term: Term) -> bool:
    """The comma in "a young, tired doctor"."""
    is_introduced = phrase.determiner in ("a", "an", "the") or phrase.link[-1:] == ("of",)
    is_open = is_introduced and bool(phrase.terms) and not phrase.has_nominal
    if is_open and phrase.terms[-1].key in ("era", "times", "century"):
        return False
    return term.gap is Gap.COMMA and is_open and phrase.terms[-1].kind is Kind.ADJECTIVE and term.kind in CONTENT


def _joins_adjectives(phrase: Phrase, term: Term, ahead: Sequence[Term]) -> bool:
    """The conjunction in "young and tired doctor"."""
    if term.key not in ("and", "or", "but", "yet") or not phrase.terms or phrase.has_nominal or not ahead:
        return False
    return ahead[0].kind is Kind.ADJECTIVE or _is_adjective_person(ahead[0])


def _is_inside_modifier(phrase: Phrase, term: Term, ahead: Sequence[Term]) -> bool:
    """A function word in "stand-up comedian" or "young, very tired doctor"."""
    is_hyphenated = term.gap is Gap.HYPHEN or bool(ahead and ahead[0].gap is Gap.HYPHEN)
    if is_hyphenated and not term.cues:
        return True
    is_open = bool(phrase.determiner or phrase.terms) and not phrase.has_nominal
    return term.kind is Kind.ADVERB and is_open and bool(ahead) and ahead[0].kind in CONTENT


def _person_follows(ahead: Sequence[Term]) -> bool:
    """Whether the run goes on to one person, who would need an article to be a verb's object."""
    for term in ahead:
        if term.kind not in CONTENT:
            break
        if _is_surely_person(term):
            return not term.entry.plural
    return False


def _is_verb(phrase: Phrase, term: Term, ahead: Sequence[Term]) -> bool:
    inflection = term.entry.inflection
    is_hyphenated = term.gap is Gap.HYPHEN or bool(ahead and ahead[0].gap is Gap.HYPHEN)
    if term.in_adjective_cue or term.possessive or is_hyphenated or term.gap is Gap.OPTION:
        return False
    if term.key in words("grammar:likeness") or (phrase.determiner and not phrase.terms):
        return False
    last = phrase.terms[-1] if phrase.terms else None
    if last and last.possessive:
        return False
    if inflection in (Inflection.ING, Inflection.PAST):
        return _is_participle_verb(phrase, term, ahead)
    if last is None:
        after = phrase.lead[-1] if phrase.lead else None
        has_object = bool(ahead) and ahead[0].kind is Kind.DETERMINER and term.entry.mostly_verb
        return has_object or bool(
            after and (after.kind is Kind.PRONOUN or (after.key == "to" and term.entry.mostly_verb))
        )
    return last.kind in NOMINAL and _is_finite_verb(phrase, term, ahead)


def _is_participle_verb(phrase: Phrase, term: Term, ahead: Sequence[Term]) -> bool:
    last = phrase.terms[-1] if phrase.terms else None
    run_goes_on = bool(ahead) and ahead[0].kind in CONTENT
    if last and _is_being(last):
        if term.key in words("grammar:belongings"):
            return bool(ahead) and ahead[0].kind is not Kind.PREPOSITION and term.key != "clothing"
        # "a female coupling", "a professional painting of"
        is_noun = term.key in words("grammar:pictures") or (not ahead and term.key in words("wordnet/grammar:nouns"))
        return not (_is_adjective_person(last) and (is_noun or _person_follows(ahead)))
    is_past = term.entry.inflection is Inflection.PAST
    if last and last.kind is Kind.NOUN:
        if term.key in words("grammar:pictures", "grammar:styles") and not run_goes_on:
            return False
        return is_animal(last.lemma) or not (_person_follows(ahead) or (is_past and run_goes_on))
    if is_past:
        return not run_goes_on
    if phrase.determiner or term.key in words("grammar:pictures", "grammar:styles", "grammar:title gerunds"):
        return False
    describes = bool(last) or phrase.link[-1:] == ("of",) or term.key in words("grammar:objectless participles")
    return not (describes and any(following.kind is Kind.PERSON for following in ahead[:3]) and run_goes_on)


def _is_finite_verb(phrase: Phrase, term: Term, ahead: Sequence[Term]) -> bool:
    """Tells "a pirate ships rum" from "pirate ships", and "doctors walk" from "kids room"."""
    last = phrase.terms[-1]
    has_object = bool(ahead) and ahead[0].kind is Kind.DETERMINER
    if term.key in words("grammar:clothes") and not has_object:
        return False
    is_common_noun = term.key in words("grammar:pictures", "grammar:clothes")
    if term.entry.inflection is Inflection.S and not last.entry.plural:
        if phrase.determiner in words("grammar:singular determiners"):
            return _is_being(last) or not _person_follows(ahead)
        is_likely = term.entry.mostly_verb or (bool(ahead) and (phrase.determiner == "the" or last.kind is Kind.NAME))
        is_compound = _is_surely_person(term) and not (ahead and ahead[0].kind is Kind.NOUN)  # "student nurses"
        return has_object or (_is_being(last) and is_likely and not is_compound)
    if term.entry.inflection is Inflection.S or not _is_being(last) or _is_adjective_person(last):
        return False
    if term.key in words("grammar:belongings") and not has_object:
        return False
    is_several = last.entry.plural or phrase.link[-1:] == ("and",)
    if last.entry.plural and ahead and (not _is_surely_person(term) or has_object):
        return True
    if _is_surely_person(term) or is_common_noun:
        return is_several and has_object
    if is_several and has_object:
        return True
    return term.entry.mostly_verb and (is_several or not phrase.determiner)


def _is_run_on(phrase: Phrase, term: Term, ahead: Sequence[Term]) -> bool:
    """Keywords typed without a comma after somebody: "a young woman science lab", "a pilot character design"."""
    last = phrase.terms[-1]
    if not _is_surely_person(last) or last.entry.plural or _is_being(term):
        return False
    if term.key in ("character concept", "character design", "character sheet"):
        return True
    run = [term, *takewhile(lambda later: later.kind in CONTENT, ahead)]
    if any(is_not_human(later.lemma) or later.lemma in words("grammar:effigies") - {"outfit"} for later in run):
        return False
    is_introduced = phrase.determiner in ("a", "an") or phrase.link[-1:] == ("of",)
    if last.lemma in words("people:plainest"):
        is_described = any(before.kind is Kind.ADJECTIVE or before.key == "anime" for before in phrase.terms)
        is_compound = term.entry.known and not is_described and term.key not in words("grammar:body parts")
        is_thing = len(run) == 1 and (is_compound or term.key in words("grammar:belongings", "grammar:clothes"))
        return (is_introduced or is_described) and not is_thing
    return is_introduced and term.kind is Kind.NOUN and not term.entry.known and not is_familiar(term.key)


def _ends_before(phrase: Phrase, term: Term, ahead: Sequence[Term]) -> bool:
    """Whether a noun or adjective starts a new phrase rather than going on with this one."""
    last = phrase.terms[-1]
    if last.possessive and last.kind in NOMINAL:
        return True
    if term.gap is Gap.HYPHEN or last.kind not in NOMINAL or term.key in words("grammar:likeness"):
        return False
    if COUNT_TAG.fullmatch(last.key) and term.kind is not Kind.PERSON:
        return True
    if term.gap is Gap.OPTION:
        return not _is_adjective_person(last)
    if not _is_being(last):
        is_trailing = term.kind is Kind.ADJECTIVE and not (ahead and ahead[0].kind in CONTENT)
        is_described_afresh = bool(term.cues) and term.in_adjective_cue and not phrase.determiner
        return is_trailing or (is_described_afresh and last.key not in words("grammar:styles", "grammar:likeness"))
    if term.gap is Gap.BRACKET and term.lemma in words("people:generic") and _is_surely_person(last):
        return True  # "chef (woman)"
    if _is_run_on(phrase, term, ahead):
        return True
    if _is_surely_person(term) or (_is_adjective_person(term) and phrase.determiner):
        return False
    if last.entry.certainty is not Certainty.SURE and last.kind is Kind.PERSON and not last.entry.plural:
        if last.key in ("female", "male"):
            return term.key in ("portrait", "headshot", "face") and bool(phrase.determiner or phrase.link)
        return last.entry.certainty is not Certainty.NEEDS_ARTICLE and term.key in ("portrait", "headshot")
    if ahead and ahead[0].gap is Gap.HYPHEN and ahead[0].entry.inflection in (Inflection.ING, Inflection.PAST):
        return True  # "a hairdresser blow-drying"
    framing = words("grammar:pictures", "grammar:styles", "grammar:framing")
    is_framing = term.key in framing and (
        term.key not in words("grammar:pictures of things") or bool(ahead and ahead[0].key in framing)
    )
    if term.kind is Kind.ADJECTIVE or _is_adjective_person(term) or is_framing:
        return True
    return term.gap is Gap.BRACKET and term.key not in words("grammar:clothes") and not is_animal(term.lemma)
