"""Decide which mentions are the same person."""

from collections import deque
from collections.abc import Sequence

from .creatures import NOT_HUMAN
from .lexicon import words
from .mentions import NAMED, UNSURE, Mention, Person, opens_clause
from .phrases import Phrase
from .subject import AGE, GENDER
from .terms import could_be_name
from .tokens import Gap
from .vocabulary import Inflection, Kind, is_not_human

MEMORY = 8  # how far back a rule looks, which keeps reading linear
_SMALL_CHILDREN = frozenset({"child", "kid", "baby", "toddler", "infant", "newborn"})
_OF_ONE_FACE = frozenset({"portrait", "headshot", "eye"})
_MOST_EPITHETS = 5  # more words for people than this are a list
_ELSEWHERE = frozenset({"background", "distance", "foreground", "left", "right"})


class _Identities:
    """Disjoint sets of people; the first of a set holds what is known of them all."""

    def __init__(self) -> None:
        self._merged_into: dict[Person, Person] = {}

    def of(self, mention: Mention) -> Person:
        path = []
        while mention.person in self._merged_into:
            path.append(mention.person)
            mention.person = self._merged_into[mention.person]
        self._merged_into.update(dict.fromkeys(path, mention.person))
        return mention.person

    def merge(self, earlier: Mention, later: Mention, later_names_role: bool = False) -> None:
        kept, other = self.of(earlier), self.of(later)
        if kept is other:
            return
        self._merged_into[other] = kept
        kept.stated = {**other.stated, **kept.stated, **({AGE: other.stated[AGE]} if other.child else {})}
        for attribute, spans in other.stated_at.items():
            for span in sorted(spans):
                kept.state(attribute, kept.stated[attribute], span=span)
        kept.gender, kept.child = kept.gender or other.gender, kept.child or other.child
        kept.skipped = kept.skipped or other.skipped
        if kept.role and other.role and _specificity(other.role) + later_names_role > _specificity(kept.role):
            kept.role = other.role


def _specificity(mention: Mention) -> int:
    if not mention.is_generic:
        return 6
    return 0 if mention.is_count_tag else 2 if mention.head.lemma in ("person", "someone", "human") else 4


def join_same_people(phrases: Sequence[Phrase], mentions: Sequence[Mention]) -> None:
    """Leave the mentions of one person sharing one `Person`."""
    identities = _Identities()
    by_phrase = {mention.phrase: mention for mention in mentions}
    is_solo = _shows_one_person(phrases, mentions)
    topics: deque[Phrase] = deque(maxlen=MEMORY)  # the beings that opened a clause
    by_word: dict[str, Mention] = {}
    for phrase in phrases:
        if mention := by_phrase.get(phrase):
            if not _join_by_grammar(mention, topics, by_phrase, identities) and opens_clause(phrase):
                _join_by_apposition(mention, topics, by_phrase, identities, is_solo)
            earlier = by_word.get(mention.head.lemma) or _role_in_title(mention, by_word)
            if earlier and _is_repeat(earlier, mention, identities):
                identities.merge(earlier, mention)
            by_word[mention.head.lemma] = mention
        if (mention or _is_other_being(phrase)) and opens_clause(phrase):
            topics.append(phrase)
    for mention in mentions:
        identities.of(mention)


def _role_in_title(mention: Mention, by_word: dict[str, Mention]) -> Mention | None:
    """The first word of "astronaut, an astronaut boy"."""
    terms = mention.phrase.terms
    earlier = by_word.get(terms[-2].lemma) if len(terms) > 1 and mention.job in words("people:plainest") else None
    return earlier if earlier and earlier.is_tag else None


def _shows_one_person(phrases: Sequence[Phrase], mentions: Sequence[Mention]) -> bool:
    counts = [mention for mention in mentions if mention.is_count_tag]
    is_one_face = not counts and any(phrase.noun in _OF_ONE_FACE and opens_clause(phrase) for phrase in phrases)
    is_few = len(mentions) <= _MOST_EPITHETS and not any(mention.phrase.link[-1:] == ("and",) for mention in mentions)
    return is_tagged_solo(phrases) or (is_one_face and is_few) or (len(counts) == 1 and not counts[0].head.entry.plural)


def is_tagged_solo(phrases: Sequence[Phrase]) -> bool:
    return any(len(phrase.terms) == 1 and phrase.terms[0].key == "solo" for phrase in phrases)


def _is_other_being(phrase: Phrase) -> bool:
    head = phrase.head
    return head is not None and (is_not_human(phrase.noun) or could_be_name(head) or _looks_like_full_name(phrase))


def _looks_like_full_name(phrase: Phrase) -> bool:
    terms = phrase.terms
    if phrase.determiner or len(terms) not in (2, 3) or not all(term.capitalised for term in terms):
        return False
    is_sitter = phrase.previous is not None and phrase.previous.terms[-1].key in ("portrait", "headshot")
    is_style = any(term.key in words("grammar:styles", "grammar:pictures", "wordnet/names:places") for term in terms)
    return not is_style and (is_sitter or could_be_name(terms[-1]))


def _gives_a_role(phrase: Phrase) -> bool:
    """True of "works as a nurse" and "who is a nurse", not of "smiles as a nurse walks by" or "there is a nurse"."""
    link = phrase.link
    if link[-1:] in (("as",), ("like",)):
        if len(link) > 1:
            return link[-2] in words("grammar:role verbs") or link[-2:] == ("looks", "like")
        verb = phrase.following.lead[0] if phrase.following and phrase.following.lead else None
        starts_a_clause = verb and verb.kind is Kind.VERB and verb.entry.inflection in (Inflection.S, None)
        return link == ("as",) and not starts_a_clause
    if link == ("of",) and phrase.previous and phrase.previous.noun == "role":
        return True
    link = tuple(word for word in link if word not in ("also", "now", "actually"))
    return bool(link) and link[-1] in words("grammar:linking verbs") and "there" not in link and "here" not in link


def _join_by_grammar(
    mention: Mention, topics: Sequence[Phrase], by_phrase: dict[Phrase, Mention], identities: _Identities
) -> bool:
    phrase = mention.phrase
    previous = phrase.previous
    neighbour = by_phrase.get(previous) if previous else None
    if neighbour and not phrase.link and not neighbour.head.possessive:
        mention.is_alternative = phrase.gap is Gap.OPTION
        if mention.is_alternative and phrase.determiner and neighbour.phrase.link == ("and",):
            return True  # "[a doctor and a chef:a nurse and a pilot:0.5]" pairs people by their order
        if mention.is_alternative or not phrase.determiner or (neighbour.is_name and phrase.determiner == "the"):
            identities.merge(neighbour, mention)
            return True
    if previous and previous.head and could_be_name(previous.head) and not phrase.link and phrase.determiner == "the":
        mention.person.skipped = NAMED
    if not _gives_a_role(phrase):
        return False
    is_near = previous and (neighbour or _is_other_being(previous))
    holder = previous if is_near else topics[-1] if topics else None
    if holder in by_phrase:
        identities.merge(by_phrase[holder], mention, later_names_role=True)
    elif holder:
        mention.person.skipped = NOT_HUMAN if is_not_human(holder.noun) else NAMED
    elif previous and previous.head and previous.noun not in words("grammar:occupation nouns", "grammar:pictures"):
        mention.person.skipped = UNSURE
    return True


def _join_by_apposition(
    mention: Mention, topics: Sequence[Phrase], by_phrase: dict[Phrase, Mention], identities: _Identities, is_solo: bool
) -> None:
    for topic in reversed(topics):
        earlier = by_phrase.get(topic)
        if earlier is None:
            if topic is topics[0] and (reason := _describes_other_being(topic, mention)):
                mention.person.skip(reason)
        elif _is_apposition(earlier, mention, identities, is_solo):
            identities.merge(earlier, mention)
            return


def _describes_other_being(topic: Phrase, mention: Mention) -> str | None:
    """Why to skip the role in "a corgi, astronaut"."""
    phrase = mention.phrase
    if phrase.clause - topic.clause > 2 or phrase.sentence != topic.sentence or phrase.previous:
        return None
    if not is_not_human(topic.noun):
        return None  # an unknown name is weighed with the other clues
    works_with_it = mention.job in words("people:handlers", "grammar:makers")
    is_epithet = phrase.clause == topic.clause + 1 and (phrase.determiner == "the" or phrase.next_word == "of")
    is_bare = not phrase.determiner and not phrase.following
    return UNSURE if not mention.is_generic and (is_epithet or (is_bare and not works_with_it)) else None


def _is_apposition(earlier: Mention, later: Mention, identities: _Identities, is_solo: bool) -> bool:
    known, new = identities.of(earlier), identities.of(later)
    if known.role is None or not known.could_be(new.gender) or _is_set_apart(earlier, later):
        return False
    if later.is_name or earlier.is_name:
        return _name_fits(earlier, later)
    has_count_tag = earlier.is_count_tag or later.is_count_tag
    if earlier.head.entry.plural != later.head.entry.plural and not (
        earlier.is_count_tag and earlier.head.entry.plural
    ):
        return False
    if is_solo and (has_count_tag or later.is_tag):
        return True
    if earlier.phrase.section != later.phrase.section and not has_count_tag:
        return later.is_tag and later.is_generic != known.role.is_generic
    if later.is_generic:
        is_shown_again = later.phrase.previous is not None  # "a girl, photo of a woman"
        differs_in_age = known.role.is_generic and known.child != new.child and not is_shown_again
        is_someone_else = later.head.lemma in _SMALL_CHILDREN or differs_in_age
        return has_count_tag or not is_someone_else
    return known.role.is_generic or (later.is_tag and known.role.job in words("people:plainest"))


def _name_fits(earlier: Mention, later: Mention) -> bool:
    if earlier.is_name and later.is_name:
        return False
    name, other = (earlier, later) if earlier.is_name else (later, earlier)
    distance = later.phrase.clause - earlier.phrase.clause
    is_weak = name.head.kind is Kind.ARTIST or (name.head.guessed_name and " " not in name.head.key)
    is_placed = _acts(other.phrase) or (other.phrase.following is not None and not other.is_generic)
    is_someone_else = name is later and _acts(name.phrase) and is_placed
    is_someone_else |= name is later and later.phrase.sentence > earlier.phrase.sentence and not other.is_generic
    if other.head.entry.plural or is_someone_else or (name is later and is_weak):
        return False
    if name is later and name.head.guessed_name and not other.is_count_tag:
        return distance <= 1 and not _acts(other.phrase)  # elsewhere it may be an artist's
    return other.is_generic or distance <= 1 or (other.is_tag and name is earlier) or not name.head.guessed_name


def _is_set_apart(earlier: Mention, later: Mention) -> bool:
    """Signs of a second person: "another man", "a man, a nurse and a cook", or each doing something of their own."""
    phrase, after = later.phrase, later.phrase.following
    if phrase.determiner == "another" or (after and after.noun in _ELSEWHERE and not later.is_count_tag):
        return True
    if phrase.determiner not in ("a", "an") or not earlier.phrase.determiner:
        return False
    listed_next = after.head if after and after.link == ("and",) else None
    if listed_next and listed_next.kind in (Kind.PERSON, Kind.NAME):
        return True
    return _acts(phrase) and not phrase.previous and (_acts(earlier.phrase) or phrase.gap >= Gap.SENTENCE)


def _acts(phrase: Phrase) -> bool:
    lead = phrase.following.lead if phrase.following else []
    return bool(lead) and lead[0].kind is Kind.VERB and lead[0].key not in ("wearing", "dressed")


def _is_repeat(earlier: Mention, later: Mention, identities: _Identities) -> bool:
    known, new = identities.of(earlier), identities.of(later)
    phrase = later.phrase
    if earlier.head.entry.plural != later.head.entry.plural or not known.could_be(new.gender):
        return False
    if (
        later.start < later.head.start
        and earlier.start < earlier.head.start
        and later.text.lower() != earlier.text.lower()
    ):
        return False
    if phrase.determiner == "another" or any(term.key in ("second", "other") for term in phrase.terms):
        return False
    if all(AGE in person.stated for person in (known, new)) and known.stated[AGE] != new.stated[AGE]:
        return False
    is_introduced = phrase.determiner in ("a", "an", "one") or (not phrase.determiner and GENDER in new.stated)
    return opens_clause(phrase) or not (is_introduced or phrase.link == ("and",))
