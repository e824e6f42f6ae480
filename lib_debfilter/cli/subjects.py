"""`debfilter subjects`."""

import json
from argparse import Namespace
from collections.abc import Sequence

from ..core.subjects import Subject, find_subjects
from ..core.words import check_prompt_length

_ATTRIBUTES = ("gender", "age", "skin-tone")


def subjects(given: Namespace) -> None:
    check_prompt_length(*given.prompts, given.negative)
    for prompt in given.prompts:
        found = find_subjects(prompt, given.negative)
        open_words = {
            attribute: list(dict.fromkeys(subject.text for subject in found if subject.is_open(attribute)))
            for attribute in _ATTRIBUTES
        }
        print(json.dumps({**open_words, "left_alone": _left_alone(found)}))


def _left_alone(found: Sequence[Subject]) -> list[dict[str, object]]:
    closed: dict[tuple[str, str], dict[str, None]] = {}
    for subject in found:
        for attribute in _ATTRIBUTES:
            if reason := subject.skipped or subject.stated.get(attribute):
                closed.setdefault((subject.text, reason), {})[attribute] = None
    return [{"word": word, "attributes": list(names), "reason": reason} for (word, reason), names in closed.items()]
