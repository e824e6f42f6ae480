"""Carrying an image's people into a later pass, whose prompt may name them differently."""

from collections.abc import Sequence
from dataclasses import replace

from .plan import Choice, Plan
from .subjects import Subject
from .words import find_word


def follow(plan: Plan, first: Plan, seed: int, members: Sequence[Choice] | None = None) -> dict[Choice, Choice]:
    """The later pass's choices, each with the first pass's choice that it carries on.

    Whoever was chosen in the first pass stays that person. Someone new stands for themselves. `members` are those
    that the first pass found, if it has run.
    """
    earlier = first.choose(seed)
    if members is not None:
        earlier = [*(choice for choice in earlier if not choice.place), *members]
    if plan.prompt == first.prompt:
        return dict(zip(earlier, earlier, strict=True))
    pairs = _match_people(plan.people, first.people)
    known = {subject.start for mentions, _ in pairs for subject in mentions}
    edited_words = {edit.word.casefold() for edit in plan.settings.edits if find_word(edit.word, first.prompt)}
    # A face pass often has a prompt such as "detailed face", which can only mean the one person there is.
    faces = find_word("face", plan.prompt)[:1] if len(first.people) == 1 and not plan.subjects else []
    choices = {
        choice: choice
        for choice in plan.choose(seed)
        if choice.spans[0][0] not in known and choice.word.casefold() not in edited_words
    }
    for choice in earlier:
        attribute, found = plan.recipes[choice.filter_name].attribute, find_word(choice.word, plan.prompt)
        mentions = next((now for now, then in pairs if {one.span for one in then} & set(choice.spans)), None)
        if mentions is None:
            spans = found or faces
        else:
            retyped = [span for span in found if plan.states(span, mentions[0], attribute)]
            spans = retyped or [subject.span for subject in mentions if subject.is_open(attribute)]
        if spans:
            choices[replace(choice, spans=tuple(spans))] = choice
    return choices


def _match_people(
    now: Sequence[list[Subject]], then: Sequence[list[Subject]]
) -> list[tuple[list[Subject], list[Subject]]]:
    """Pair people by their word, and the rest by their order."""
    missing, renamed, pairs = list(then), [], []
    for mentions in now:
        word = mentions[0].text.casefold()
        if match := next((other for other in missing if any(s.text.casefold() == word for s in other)), None):
            missing.remove(match)
            pairs.append((mentions, match))
        else:
            renamed.append(mentions)
    return pairs + list(zip(renamed, missing, strict=False))
