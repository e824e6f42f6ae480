"""Join tokens into terms: single words, listed phrases and names."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from . import vocabulary
from .cues import Cue, Form
from .lexicon import phrase_starts, singulars, words
from .spelling import is_familiar
from .tokens import Gap, Token, matches_at, phrase_key
from .vocabulary import Entry, Inflection, Kind

NOMINAL = frozenset({Kind.PERSON, Kind.NAME, Kind.ARTIST, Kind.NOUN})
CONTENT = NOMINAL | {Kind.ADJECTIVE}


@dataclass(slots=True)
class Term:
    key: str
    entry: Entry
    kind: Kind  # the entry's, until context says otherwise
    start: int
    end: int
    gap: Gap
    capitalised: bool
    possessive: bool
    cues: list[Cue] = field(default_factory=list)
    in_adjective_cue: bool = False
    guessed_name: bool = False
    coined: bool = False
    has_series: bool = False  # as a booru tag: name \(series\)

    @property
    def lemma(self) -> str:
        return self.entry.lemma


class OwnWords:
    """A user's words and phrases, matched in the singular and the plural."""

    def __init__(self, phrases: Collection[str]) -> None:
        self.keys = frozenset(filter(None, map(phrase_key, phrases)))
        self.starts = phrase_starts(self.keys)

    def lemma_of(self, key: str) -> str | None:
        return next((lemma for lemma in (key, *singulars(key)) if lemma in self.keys), None) if self.keys else None


def read_terms(tokens: Sequence[Token], cues: Sequence[Cue], included: OwnWords) -> list[Term]:
    terms: list[Term] = []
    term_of_token: list[Term] = []
    while (index := len(term_of_token)) < len(tokens):
        key, last, entry = _longest_entry(tokens, index, included)
        first = tokens[index]
        term = Term(key, entry, entry.kind, first.start, tokens[last].end, first.gap, first.capitalised, False)
        term.possessive, term.coined = tokens[last].possessive, first.coined
        term_of_token += [term] * (last + 1 - index)
        if not first.qualifier or (_describes(entry) and not term.possessive):
            terms.append(term)
        elif terms and first.gap >= Gap.COMMA and _names_a_series(tokens, term, last):
            named = terms[-1]
            is_artist = f"{named.key} {key}" in words("booru/names:artists")
            named.kind = Kind.ARTIST if is_artist else Kind.NAME
            named.entry, named.has_series = Entry(named.kind, named.key), not is_artist
    for cue in cues:
        _attach(cue, term_of_token[cue.first : cue.last + 1])
    return _join_names(terms)


def _describes(qualifier: Entry) -> bool:
    """Whether a booru qualifier describes its tag, as "(female)" does, instead of naming a series."""
    return qualifier.lemma in words("grammar:describing qualifiers") or qualifier.lemma[0].isdigit()


def _names_a_series(tokens: Sequence[Token], opening: Term, last: int) -> bool:
    """False where one plain word picks a sense of its tag, as "(medical)" and "(season)" do."""
    if opening.key in words("grammar:tag qualifiers"):
        return False
    is_longer = " " in opening.key or any(
        token.qualifier and token.gap < Gap.COMMA for token in tokens[last + 1 : last + 2]
    )
    is_plain = opening.entry.known and opening.kind not in (Kind.NAME, Kind.ARTIST)
    return is_longer or not is_plain or opening.key in words("names:series", "names:series that are words")


def _longest_entry(tokens: Sequence[Token], index: int, included: OwnWords) -> tuple[str, int, Entry]:
    candidates = matches_at(tokens, index, vocabulary.starts())
    if included.keys:
        candidates = max(candidates, matches_at(tokens, index, included.starts), key=len)
    for key, last in candidates:
        if included.keys and (lemma := included.lemma_of(key)):
            return key, last, Entry(Kind.PERSON, lemma, plural=lemma != key)
        entry = vocabulary.look_up(key)
        if entry and not (entry.kind is Kind.NAME and last > index and _is_plain_english(tokens, index, last)):
            return key, last, entry
    raise AssertionError("every single word has an entry")


def _is_plain_english(tokens: Sequence[Token], first: int, last: int) -> bool:
    """Words that only happen to spell a name: "a doctor who smiles"."""
    if tokens[first].word not in words("names:ranks"):
        is_anybody = first > 0 and tokens[first - 1].word in ("a", "an") and tokens[last].word in ("man", "woman")
        return is_anybody and tokens[first].word in words("grammar:of people")
    if first and tokens[first].gap <= Gap.BRACKET and tokens[first - 1].word in ("a", "an"):
        return tokens[last].word == "who" or not tokens[last].capitalised
    goes_on = last + 1 < len(tokens) and tokens[last + 1].gap <= Gap.BRACKET
    return (
        tokens[last].word == "who" and goes_on and not tokens[last].capitalised and _opens_a_predicate(tokens[last + 1])
    )


def _opens_a_predicate(token: Token) -> bool:
    entry = vocabulary.look_up(token.word)
    return entry is not None and (entry.kind in (Kind.VERB, Kind.ADVERB) or entry.inflection is not None)


def _attach(cue: Cue, covered: Sequence[Term]) -> None:
    covered[-1].cues.append(cue)
    if cue.meaning.form in (Form.ADJECTIVE, Form.ADJACENT):
        for term in covered:
            if term.kind not in (Kind.PERSON, Kind.NAME):
                term.kind, term.in_adjective_cue = Kind.ADJECTIVE, True


def _join_names(terms: Sequence[Term]) -> list[Term]:
    joined: list[Term] = []
    for term in terms:
        has_article = len(joined) > 1 and joined[-2].key in ("a", "an") and joined[-1].gap <= Gap.SPACE
        is_next = bool(joined) and term.gap <= Gap.SPACE and not has_article
        if is_next and term.kind is Kind.ARTIST and f"{joined[-1].key} {term.key}" in words("booru/names:characters"):
            term.kind = Kind.NAME  # a character who shares a painter's surname
        if is_next and _make_a_name(joined[-1], term):
            first = joined.pop()
            key = f"{first.key} {term.key}"
            kind = Kind.ARTIST if term.kind is Kind.ARTIST else Kind.NAME
            term = replace(first, key=key, entry=Entry(kind, key), kind=kind, end=term.end, possessive=term.possessive)
            term.guessed_name, term.cues = True, []
        elif _is_given_name(term) and (not term.entry.known or (term.capitalised and term.gap < Gap.SENTENCE)):
            term.kind, term.guessed_name = Kind.NAME, True
        joined.append(term)
    return joined


def _is_given_name(term: Term) -> bool:
    return term.key in words("names:given names") and term.kind is not Kind.PERSON


def _make_a_name(first: Term, second: Term) -> bool:
    if not (first.capitalised or first.key in words("names:titles", "names:given names", "names:ranks")):
        return False
    if first.possessive or second.kind not in CONTENT | {Kind.ADVERB} or " " in first.key:
        return False
    is_unusual = not second.entry.known or second.kind in (Kind.NAME, Kind.ARTIST)
    is_other_word = second.key in words("grammar:pictures", "grammar:styles", "grammar:likeness")
    if is_other_word or (second.entry.inflection is Inflection.ING and not is_unusual):
        return False
    both_capitalised = first.capitalised and second.capitalised
    if first.key in words("names:titles"):
        return is_unusual or both_capitalised or first.key in ("dr", "mr", "mrs")
    if _is_given_name(first):
        is_surname = second.kind is Kind.PERSON and second.key not in words("people:generic")
        return is_unusual or is_surname or both_capitalised or not first.entry.known or first.kind is Kind.NAME
    if first.key in words("names:ranks"):
        is_surname = both_capitalised and second.kind is not Kind.PERSON and second.entry.inflection is not Inflection.S
        return is_surname or (is_unusual and (second.capitalised or second.key in words("wordnet/names:famous")))
    is_obscure_role = (
        second.kind is Kind.PERSON
        and second.key in words("wordnet/people:people")
        and (second.key not in words("people:people", "people:generic"))
    )
    is_surname = second.key in words("names:surnames") or (
        is_obscure_role and not second.key.endswith(("ist", "ian", "or"))
    )
    return both_capitalised and is_surname and (first.kind is Kind.NAME or could_be_name(first))


def could_be_name(term: Term) -> bool:
    """An unlisted word that is capitalised, or somebody's surname."""
    if term.kind is not Kind.NOUN or term.entry.known or term.key in words("wordnet/names:places", "grammar:styles"):
        return False
    return (term.capitalised and not is_familiar(term.key)) or term.key in words("wordnet/names:famous")
