"""The floor: the user's own prompt with its people's classes stated, as the user would have typed them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from .plan import Choice, Plan
from .recipe import ANY_GENDER, Recipe
from .subjects import Subject, is_tag_prompt, retype
from .words import Change, Rewrite, Span, overlap

_GENDERS = ("female", "male")
# English puts them in this order, with any other attribute in the gap: "an elderly dark-skinned female nurse".
_RANKS = {"age": 0, "skin-tone": 2, "gender": 3}
_OTHER_RANK = 1
_SKIN_TONE = "skin-tone"
_PROBES = ("light-skinned ", "dark-skinned ")
_BETWEEN_PROBES = "brown-skinned "
_END_OF_TAG = re.compile(r"\s*(?:[,:|\]}\n]|(?<!\\)\)|\bBREAK\b|\bAND|$)")
_JOINED_BEFORE = re.compile(r"[\w-]*$")
_JOINED_AFTER = re.compile(r"[\w'’-]*")
_LONGEST_JOINED = 100


def stating(plan: Plan, choices: Sequence[Choice]) -> list[Change]:
    """The changes to the prompt that state these choices. Each recipe must have words for its classes."""
    # A tag belongs to no one in particular, so of several people each gets words.
    in_tags = len(plan.people) == 1 and is_tag_prompt(plan.prompt)
    retyped: dict[Span, str] = {}
    before: dict[int, list[str]] = defaultdict(list)
    after: dict[int, list[str]] = defaultdict(list)
    tags: dict[int, list[str]] = defaultdict(list)
    for choice in sorted(choices, key=lambda choice: _rank(plan.recipes[choice.filter_name].attribute)):
        recipe = plan.recipes[choice.filter_name]
        for span in choice.spans:
            subject = plan.subject_at(span)
            if subject and plan.states(span, subject, recipe.attribute):
                retyped |= _retyped(plan.prompt, span, subject, recipe.attribute, choice.class_name)
                if retyped.get(next(own for own in subject.stated_at[recipe.attribute] if overlap(own, span))):
                    continue
            is_one_adult = subject is not None and not (subject.child or subject.plural)
            if subject and in_tags and is_one_adult and choice.class_name in recipe.tags:
                tags[_end_of_tag(plan.prompt, subject.end)] += _tags(plan, choices, subject, recipe, choice.class_name)
                continue
            start, end = _place(plan, subject, recipe.attribute) if subject else _whole_word(plan.prompt, span)
            phrase = recipe.phrase_of(choice.class_name)
            before[start] += filter(None, [_listed(choices, choice, recipe) if choice.is_among else phrase.before])
            after[_whole_word(plan.prompt, (end, end))[1]] += filter(None, [phrase.after])
    return [
        *(Change(span, text) for span, text in retyped.items()),
        *(Change((at, at), "".join(f"{words} " for words in dict.fromkeys(added))) for at, added in before.items()),
        *(Change((at, at), "".join(f" {words}" for words in dict.fromkeys(added))) for at, added in after.items()),
        *(Change((at, at), "".join(f", {tag}" for tag in dict.fromkeys(added))) for at, added in tags.items()),
    ]


def probing(plan: Plan, spans: Iterable[Span]) -> list[str]:
    """The prompt with light and with dark skin for these words. Their predictions differ where the faces are."""
    subjects = {span: plan.subject_at(span) for span in spans}
    stated = {own for one in subjects.values() if one for own in one.stated_at.get(_SKIN_TONE, ())}
    removed = [Change(own, "") for own in stated if not any(overlap(own, span) for span in subjects)]
    starts = {_whole_word(plan.prompt, span)[0] for span in subjects}
    # Anyone else gets one tone in both, or they would follow the group's and be taken for members.
    others = (first for first, *rest in plan.people if not {first, *rest} & set(subjects.values()))
    apart = {_whole_word(plan.prompt, one.span)[0] for one in others if _SKIN_TONE not in one.stated}
    same = [*removed, *(Change((at, at), _BETWEEN_PROBES) for at in apart)]
    return [Rewrite(plan.prompt, [*same, *(Change((at, at), words) for at in starts)]).text for words in _PROBES]


def _listed(choices: Sequence[Choice], choice: Choice, recipe: Recipe) -> str:
    alike = (one for one in choices if (one.spans, one.filter_name) == (choice.spans, choice.filter_name))
    return " and ".join(recipe.phrase_of(one.class_name).before for one in alike)


def _rank(attribute: str) -> int:
    return _RANKS.get(attribute, _OTHER_RANK)


def _retyped(prompt: str, word: Span, subject: Subject, attribute: str, class_name: str) -> Iterator[tuple[Span, str]]:
    """Pronouns and the like go along. The edit's own word goes if it has no counterpart, unless it is the noun."""
    for span in subject.stated_at[attribute]:
        if (other := retype(prompt[slice(*span)], attribute, class_name)) is not None:
            yield span, other
        elif overlap(span, word) and not overlap(span, (subject.start, subject.end)):
            yield span, ""


def _place(plan: Plan, subject: Subject, attribute: str) -> Span:
    """What the words go around: the "person" who works as a nurse, with the adjectives that belong after them."""
    head = next((other for other in plan.subjects if other.same_as == subject.start > other.start), subject)
    if re.search("[,.\n]", plan.prompt[head.end : subject.start]):
        head = subject
    start = head.start
    later = [span for other, spans in head.stated_at.items() if _rank(other) > _rank(attribute) for span in spans]
    for span in sorted(later, reverse=True):
        if plan.prompt[span[1] : start] == " ":
            start = span[0]
    return _whole_word(plan.prompt, (start, head.end))


def _whole_word(prompt: str, span: Span) -> Span:
    """Words put inside "witch-doctor" or an embedding's name would break it."""
    head = _JOINED_BEFORE.search(prompt, max(0, span[0] - _LONGEST_JOINED), span[0])
    tail = _JOINED_AFTER.match(prompt, span[1])
    return head.start() if head else span[0], tail.end() if tail else span[1]


def _end_of_tag(prompt: str, place: int) -> int:
    found = _END_OF_TAG.search(prompt, place)
    return found.start() if found else len(prompt)


def _tags(plan: Plan, choices: Sequence[Choice], subject: Subject, recipe: Recipe, class_name: str) -> list[str]:
    """Some tags depend on the gender: "old woman"."""
    chosen = [choice.class_name for choice in choices if plan.recipes[choice.filter_name].attribute == "gender"]
    words = [plan.prompt[slice(*span)] for span in subject.stated_at.get("gender", ())]
    stated = [gender for word in words for gender in _GENDERS if retype(word, "gender", gender) == word]
    by_gender = recipe.tags[class_name]
    tags = next(by_gender[gender] for gender in (*chosen, *stated, ANY_GENDER) if gender in by_gender)
    return [tag.strip() for tag in tags.split(",")]
