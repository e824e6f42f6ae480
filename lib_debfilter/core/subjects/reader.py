"""Run the stages of reading a prompt: tokens, terms, phrases, mentions, people."""

from collections.abc import Collection, Mapping

from . import negative as negative_prompt
from .absent import CREDIT, mark_absent
from .binding import Binder
from .characters import mark_characters
from .collectives import settle_collectives, state_make_up, tie_of
from .cues import CueTable, find_cues, own_table
from .identity import join_same_people
from .kinship import find_kin, share_statements
from .language import mark_other_language
from .loras import find_loras, state_by_loras
from .mentions import Mention, find_mentions
from .numbering import number_people
from .phrases import Phrase, read_phrases
from .presence import mark_keywords, mark_unlikely
from .setting import about_the_picture, apply_setting
from .subject import Span, Subject
from .tags import is_tag_prompt
from .terms import OwnWords, read_terms
from .tokens import tokenize

EXCLUDED = "on your exclude list"
_LONGEST_EXCLUSION = 8


def find_subjects(
    prompt: str,
    negative: str = "",
    *,
    include: Collection[str] = (),
    exclude: Collection[str] = (),
    cues: Mapping[str, Collection[str]] | None = None,
) -> list[Subject]:
    """The person-like words of a raw WebUI prompt, in order, one for each mention.

    `include` and `exclude` are the user's own person words and exclusions. `cues` gives, for attributes beyond gender,
    age and skin tone, the words that state them.
    """
    own_cues = cues or {}
    kin = find_kin(own_cues)
    included, excluded, table = OwnWords(include), OwnWords(exclude), own_table(own_cues, kin)
    is_tags = is_tag_prompt(prompt)
    phrases, mentions = _read(prompt, included, table, is_tags)
    mark_unlikely(prompt, phrases, [mention for mention in mentions if not included.lemma_of(mention.head.key)])
    present = [mention for mention in mentions if not mention.ignored]
    join_same_people(phrases, present)
    mark_keywords(phrases, present)
    Binder(present, about_the_picture(phrases, present)).bind(phrases, own_cues)
    state_make_up(prompt, present)
    apply_setting(phrases, present)
    loras = find_loras(prompt)
    state_by_loras(loras, present)
    mark_characters(prompt, phrases, present, loras, is_tags)
    mark_other_language(prompt, phrases, mentions)
    if present and negative:
        ruled_out = negative_prompt.ruled_out(*_read(negative, included, table, is_tags, is_negative=True), own_cues)
        negative_prompt.apply(ruled_out, present)
    share_statements({mention.person for mention in present}, kin)
    shown = [mention for mention in mentions if not (mention.is_name and mention.ignored == CREDIT)]
    numbers = number_people(prompt, shown)
    return [_report(mention, number, excluded) for mention, number in zip(shown, numbers, strict=True)]


def _read(
    prompt: str, included: OwnWords, table: CueTable, is_tags: bool, is_negative: bool = False
) -> tuple[list[Phrase], list[Mention]]:
    tokens = tokenize(prompt)
    terms = read_terms(tokens, find_cues(prompt, tokens, table, is_tags), included)
    phrases = read_phrases(negative_prompt.telling_clauses(terms) if is_negative else terms)
    if not is_negative:
        settle_collectives(phrases)
    mentions = find_mentions(prompt, phrases)
    mark_absent(prompt, phrases, mentions)
    return phrases, mentions


def _report(mention: Mention, number: int, excluded: OwnWords) -> Subject:
    person, role = mention.person, mention.person.role
    skipped, same_as = mention.ignored or person.skipped, None
    if not skipped and role and not mention.is_alternative and role.head.lemma != mention.head.lemma:
        skipped, same_as = f'the same person as "{role.text}"', role.start
    if not skipped and excluded.keys and _is_excluded(mention, excluded):
        skipped = EXCLUDED
    stated = {} if mention.ignored else dict(person.stated)
    return Subject(
        text=mention.text,
        start=mention.start,
        end=mention.head.end,
        plural=mention.head.entry.plural,
        skipped=skipped,
        stated=stated,
        child=person.child,
        same_as=same_as,
        person=number,
        stated_at={attribute: _outermost(person.stated_at.get(attribute, ())) for attribute in stated},
        tie=tie_of(mention),
    )


def _outermost(spans: Collection[Span]) -> tuple[Span, ...]:
    """In order and without overlaps: "45 years old" covers its "old"."""
    kept: list[Span] = []
    for start, end in sorted(spans):
        if kept and start < kept[-1][1]:
            kept[-1] = kept[-1][0], max(end, kept[-1][1])
        else:
            kept.append((start, end))
    return tuple(kept)


def _is_excluded(mention: Mention, excluded: OwnWords) -> bool:
    """Whether any ending of the phrase is listed: "officer" excludes "police officer" too."""
    said = " ".join(term.key for term in mention.phrase.terms[-_LONGEST_EXCLUSION:]).split()
    return any(excluded.lemma_of(" ".join(said[index:])) for index in range(len(said)))
