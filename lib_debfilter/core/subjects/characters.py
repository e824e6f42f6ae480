"""Leave alone whoever may be a particular character or a real person.

No list has every name, so each clue is weighed by a logistic model that tools/train_names.py fits.
"""

from collections.abc import Sequence
from functools import cache

from .lexicon import FOLDER
from .loras import Lora
from .mentions import NAMED, Mention
from .name_clues import Clue, find_clues
from .phrases import Phrase

WEIGHTS = FOLDER / "name_weights.tsv"
# In log odds. Changing a character is worse than missing an open person, so less than even odds are enough.
ENOUGH = -0.8


def mark_characters(
    prompt: str, phrases: Sequence[Phrase], mentions: Sequence[Mention], loras: Sequence[Lora], is_tags: bool
) -> None:
    people = [mention for mention in mentions if not mention.is_name]
    if not people:
        return
    # Tags describe one picture together, while a sentence can put others beside the character.
    main = [mention for mention in people if is_tags or mention is people[0] or mention.is_tag]
    if any(term.has_series for phrase in phrases for term in phrase.terms):
        for mention in main:
            mention.person.skip(NAMED)
    likely = [clue for clue in find_clues(prompt, phrases, people, loras, is_tags) if log_odds(clue) >= ENOUGH]
    likely.sort(key=log_odds, reverse=True)
    for clue in likely:
        if clue.owner:
            clue.owner.person.skip(_reason(clue))
    if general := next((clue for clue in likely if is_tags or not clue.owner), None):
        for mention in main:
            mention.person.skip(_reason(general))


def log_odds(clue: Clue) -> float:
    weights = _weights()
    return sum(weights.get(sign, 0.0) for sign in clue.signs)


def _reason(clue: Clue) -> str:
    return f'the LoRA "{clue.text}" may be a character' if clue.is_lora else f'"{clue.text}" may be a name'


@cache
def _weights() -> dict[str, float]:
    rows = (line.split("\t") for line in WEIGHTS.read_text(encoding="utf-8").splitlines() if not line.startswith("#"))
    return {sign: float(weight) for weight, sign in rows}
