"""What the scene as a whole says about its people: a historical period, a school, or only a style."""

from collections.abc import Sequence

from .cues import CHILD, PERIOD
from .lexicon import words
from .mentions import Mention
from .phrases import Phrase
from .subject import AGE, GENDER, SKIN_TONE
from .terms import Term

HISTORICAL = "historical setting"


def apply_setting(phrases: Sequence[Phrase], mentions: Sequence[Mention]) -> None:
    runs = [[word for term in phrase.terms for word in term.key.split()] for phrase in phrases]
    said = {" ".join(run[index : index + count]) for run in runs for index in range(len(run)) for count in (1, 2)}
    is_invented = not said.isdisjoint(words("cues:invented worlds"))
    is_period = any(_sets_period(phrase) for phrase in phrases)
    is_school = not said.isdisjoint(words("cues:schools"))
    for mention in mentions:
        person, role = mention.person, mention.job
        is_modern = role in words("cues:present day roles")
        is_dated = person.stated.pop(PERIOD, None) is not None or mention.head.lemma in words("people:historical")
        if (is_dated or is_period) and not is_invented and not is_modern:
            person.skipped = person.skipped or HISTORICAL
        if is_school and (role in words("cues:pupils") or mention.is_count_tag):
            person.state(AGE, "", CHILD)


def about_the_picture(phrases: Sequence[Phrase], mentions: Sequence[Mention]) -> set[Phrase]:
    """The nationalities in a style's own sentence: "ukiyo-e style a doctor. Japanese, woodblock print"."""
    of_people = {mention.phrase.sentence for mention in mentions}
    of_people |= {phrase.sentence for phrase in phrases if any(map(_is_personal, (*phrase.lead, *phrase.terms)))}
    of_art = {phrase.sentence for phrase in phrases if any(term.lemma in words("cues:arts") for term in phrase.terms)}
    return {
        phrase
        for phrase in phrases
        if phrase.sentence not in of_people
        and not of_art.isdisjoint((phrase.sentence, phrase.sentence - 1))
        and not phrase.lead
        and any(cue.meaning.attribute == SKIN_TONE for term in phrase.terms for cue in term.cues)
    }


def _is_personal(term: Term) -> bool:
    is_other_cue = any(cue.meaning.attribute in (GENDER, AGE) for cue in term.cues)
    is_tone = term.key in words("cues:skin nouns") or (term.key in ("pale", "tanned") and bool(term.cues))
    return is_other_cue or is_tone or term.key in words("cues:of looks")


def _sets_period(phrase: Phrase) -> bool:
    cues = [cue for term in phrase.terms for cue in term.cues if cue.meaning.attribute == PERIOD]
    if not any(cue.text.lower() != "ancient" for cue in cues):
        return False
    if phrase.link[-1:] in (("about",), ("studying",), ("teaching",), ("reading",), ("explaining",)):
        return False
    return (
        phrase.head is None
        or phrase.head.key in words("cues:settings", "wordnet/names:places")
        or phrase.link[-1:] == ("during",)
    )
