"""Leave alone whoever may be a particular character or a real person.

No list has every name, so each clue is weighed by a logistic model that tools/train_names.py fits.
"""

import math
from collections.abc import Sequence
from functools import cache
from heapq import nlargest

from .lexicon import FOLDER
from .loras import Lora
from .mentions import NAMED, Mention
from .name_clues import ROLE, Clue, find_clues
from .name_spelling import NAME_SIGNS
from .phrases import Phrase

WEIGHTS = FOLDER / "name_weights.tsv"
# In log odds. Changing a character is worse than missing an open person, so less than even odds are enough.
ENOUGH = -1.1
# Beside a role, which is what this extension is for, a strange word is more often a style than in published prompts.
ROLE_DISCOUNT = 1.3
_OF_SOMEBODY = NAME_SIGNS | {"two capitalised words apart", "plays the role", "sits for the picture"}
_MOST_CLUES = 3


def mark_characters(
    prompt: str, phrases: Sequence[Phrase], mentions: Sequence[Mention], loras: Sequence[Lora], is_tags: bool
) -> None:
    people = [mention for mention in mentions if not mention.is_name]
    if all(mention.person.skipped for mention in people):
        return
    # Tags describe one picture together, while a sentence can put others beside the character.
    main = [mention for mention in people if is_tags or mention is people[0] or mention.is_tag]
    if any(term.has_series for phrase in phrases for term in phrase.terms):
        for mention in main:
            mention.person.skip(NAMED)
    about_main = []
    for clue in find_clues(prompt, phrases, people, loras, is_tags):
        if clue.owner and log_odds(clue) >= ENOUGH:
            clue.owner.person.skip(_reason(clue))
        if is_tags or clue.owner in (None, people[0]):
            about_main.append(clue)
    if _odds_of_any(about_main) >= math.exp(ENOUGH):
        reason = _reason(max(about_main, key=log_odds))
        for mention in main:
            mention.person.skip(reason)


def _odds_of_any(clues: Sequence[Clue]) -> float:
    """Weak clues add up, as a trigger and its LoRA do. Only the best few count, or a long prompt would be enough."""
    return math.prod(1 + math.exp(odds) for odds in nlargest(_MOST_CLUES, map(log_odds, clues))) - 1


def log_odds(clue: Clue) -> float:
    weights = _weights()
    is_discounted = ROLE in clue.signs and clue.signs.isdisjoint(_OF_SOMEBODY)
    return sum(weights.get(sign, 0.0) for sign in clue.signs) - ROLE_DISCOUNT * is_discounted


def _reason(clue: Clue) -> str:
    return f'the LoRA "{clue.text}" may be a character' if clue.is_lora else f'"{clue.text}" may be a name'


@cache
def _weights() -> dict[str, float]:
    rows = (line.split("\t") for line in WEIGHTS.read_text(encoding="utf-8").splitlines() if not line.startswith("#"))
    return {sign: float(weight) for weight, sign in rows}
