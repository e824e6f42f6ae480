"""Attributes that the negative prompt states by ruling a class out."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from .binding import loose_cues
from .cues import CHILD, PERIOD, Form
from .lexicon import words
from .mentions import Mention
from .phrases import Phrase
from .subject import AGE, GENDER
from .terms import Term
from .tokens import Gap, phrase_key
from .vocabulary import Kind

REASON = "stated by the negative prompt"


def telling_clauses(terms: Sequence[Term]) -> list[Term]:
    """Negative prompts are long lists of flaws. Only the clauses that could rule a class out are worth parsing."""
    clauses: list[list[Term]] = []
    for term in terms:
        if not clauses or term.gap >= Gap.COMMA:
            clauses.append([])
        clauses[-1].append(term)
    return [term for clause in clauses if any(map(_could_tell, clause)) for term in clause]


def _could_tell(term: Term) -> bool:
    return bool(term.cues) or term.entry.kind is Kind.PERSON or term.key in words("cues:artwork dates")


def ruled_out(
    phrases: Sequence[Phrase], mentions: Sequence[Mention], own_attributes: Collection[str]
) -> Iterator[tuple[str | None, str]]:
    """Each attribute the negative prompt decides, with the role it is limited to ("male nurse"), if any."""
    people = {mention.phrase: mention for mention in mentions if not mention.ignored and not mention.is_name}
    dates_the_artwork = any(_tag(phrase) in words("cues:artwork dates") for phrase in phrases)
    # "non-Japanese" in a negative prompt asks for a Japanese look of the whole picture.
    denied = {phrase.clause for phrase in phrases if phrase.terms and phrase.terms[0].key == "non"}
    denied -= {phrase.clause for phrase in phrases if any(term.key == "binary" for term in phrase.terms)}
    for phrase in phrases:
        if (dates_the_artwork and _tag(phrase) in ("old", "oldest")) or phrase.clause in denied:
            continue
        if any(term.cues and after.key == "less" for term, after in pairwise(phrase.terms)):
            # Embeddings such as "Asian-Less" take a look away.
            yield from ((None, cue.meaning.attribute) for term in phrase.terms for cue in term.cues)
        if mention := people.get(phrase):
            yield from _by_mention(mention)
            continue
        for _, cue in loose_cues(phrase, own_attributes):
            meaning = cue.meaning
            # Anatomy is listed to keep it out of the picture or well drawn, whoever is in it.
            is_anatomy = meaning.attribute == GENDER and meaning.form is Form.FEATURE and "focus" not in cue.text
            is_flaw = phrase_key(cue.text) in words("cues:negative boilerplate") or cue.text.isdecimal()
            if not (is_anatomy or is_flaw) and meaning.value != CHILD:
                yield None, meaning.attribute


def _tag(phrase: Phrase) -> str:
    return "" if phrase.previous or phrase.following else " ".join(term.key for term in (*phrase.lead, *phrase.terms))


def apply(decided: Iterable[tuple[str | None, str]], mentions: Sequence[Mention]) -> None:
    by_role: dict[str | None, dict[str, str]] = {}
    for role, attribute in decided:
        by_role.setdefault(role, {})[attribute] = REASON
    for mention in mentions:
        for role in (None, mention.head.lemma):
            for attribute, reason in by_role.get(role, {}).items():
                mention.person.state(attribute, reason)


def _by_mention(mention: Mention) -> Iterator[tuple[str | None, str]]:
    person, lemma = mention.person, mention.head.lemma
    if lemma in words("cues:negative boilerplate") or any(
        term.key in ("extra", "duplicate") for term in mention.phrase.terms
    ):
        return
    is_about_count = mention.is_count_tag and mention.head.entry.plural
    is_limited = not mention.is_generic and (len(mention.phrase.terms) > 1 or lemma in words("people:costumes"))
    for attribute in person.stated:
        keeps_children_out = person.child and (
            attribute == AGE or lemma not in ("girl", "boy") or len(mention.phrase.terms) > 1
        )
        if attribute != PERIOD and not keeps_children_out and not is_about_count:
            yield (lemma if is_limited else None), attribute
