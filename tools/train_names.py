"""Fit the weights by which the reader decides that a prompt is about somebody in particular.

    python -m tools.train_names prompts.jsonl

The prompts come from tools/collect_prompts.py. Its guesses are noisy, so tools/name_labels.txt corrects many, and the
project's own cases count extra. A prompt names somebody if any one of its clues does, which is fitted as a noisy OR.
"""

import argparse
import hashlib
import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import numpy as np

from lib_debfilter.core.subjects import find_subjects, is_tag_prompt, reader
from lib_debfilter.core.subjects.characters import WEIGHTS
from lib_debfilter.core.subjects.name_clues import Clue, find_clues
from tools.grafted_names import Grafter

ROOT = Path(__file__).resolve().parents[1]
HEADER = "# Log odds that a clue names somebody, by its signs. Written by tools/train_names.py.\n"
RAREST_SIGN = 8
STEPS, RATE, SHRINKAGE = 400, 0.05, 2.0
GUESSED_WRONGLY = 0.06
LABELLED_WRONGLY, OWN_WEIGHT = 0.01, 12.0
GRAFTED_KEYS, GRAFTED_WEIGHT = "01234567", 0.2  # half of the prompts


@dataclass
class Example:
    prompt: str
    clues: list[Clue]
    named: bool
    is_guess: bool = False
    weight: float = 1.0


def fingerprint(prompt: str) -> str:
    return hashlib.sha1(prompt.encode()).hexdigest()[:8]


def clues_of(prompt: str) -> list[Clue]:
    """The clues as the reader meets them; none if it leaves everybody alone anyway."""
    with patch.object(reader, "mark_characters") as stage:
        is_open = any(subject.skipped is None for subject in find_subjects(prompt))
    _, phrases, mentions, loras, is_tags = stage.call_args.args
    has_series = any(term.has_series for phrase in phrases for term in phrase.terms)
    people = [mention for mention in mentions if not mention.is_name]
    return find_clues(prompt, phrases, people, loras, is_tags) if is_open and not has_series else []


def read_examples(published: Path) -> Iterator[Example]:
    rows = (line.split() for line in (ROOT / "tools/name_labels.txt").read_text(encoding="utf-8").splitlines())
    labels = {key: row[0] == "named" for row in rows if row[0] != "#" for key in row[1:]}
    grafter = Grafter()
    for case in map(json.loads, published.read_text(encoding="utf-8").splitlines()):
        prompt, key = case["prompt"], fingerprint(case["prompt"])
        example = Example(prompt, clues_of(prompt), labels.get(key, case["named"]), key not in labels)
        yield example
        if not example.named and not is_tag_prompt(prompt) and key[0] in GRAFTED_KEYS:
            for person in [subject for subject in find_subjects(prompt)[:1] if not (subject.skipped or subject.plural)]:
                grafted = grafter.graft(prompt, person)
                yield Example(grafted, clues_of(grafted), named=True, weight=GRAFTED_WEIGHT)
    for path in sorted(ROOT.glob("tests/data/prompts_*.jsonl")):
        for case in map(json.loads, path.read_text(encoding="utf-8").splitlines()):
            if case["gender"] or case["age"] or case.get("kind") == "named":
                yield Example(case["prompt"], clues_of(case["prompt"]), case.get("kind") == "named", weight=OWN_WEIGHT)


def fit(examples: list[Example]) -> dict[str, float]:
    clues = [(number, clue) for number, example in enumerate(examples) for clue in example.clues]
    counts = Counter(sign for _, clue in clues for sign in clue.signs)
    column = {sign: at for at, sign in enumerate(sorted(s for s, count in counts.items() if count >= RAREST_SIGN))}
    cells = [(row, column[sign]) for row, (_, clue) in enumerate(clues) for sign in clue.signs if sign in column]
    rows, columns = np.array(cells).T
    owners = np.array([number for number, _ in clues])
    named = np.array([example.named for example in examples])
    importance = np.array([example.weight for example in examples])
    noise = np.where([example.is_guess for example in examples], GUESSED_WRONGLY, LABELLED_WRONGLY)
    weights, mean, spread = np.zeros((3, len(column)))
    for _ in range(STEPS):
        odds = np.bincount(rows, weights[columns], len(clues))
        nobody = np.exp(-np.bincount(owners, np.logaddexp(0, odds), len(examples)))
        believed = noise + (1 - 2 * noise) * (1 - nobody)
        pull = importance * (1 - 2 * noise) * nobody * np.where(named, -1 / believed, 1 / (1 - believed))
        by_clue = pull[owners] / (1 + np.exp(-odds))
        gradient = np.bincount(columns, by_clue[rows], len(column)) + SHRINKAGE * weights
        mean, spread = 0.9 * mean + 0.1 * gradient, 0.99 * spread + 0.01 * gradient**2  # Adam
        weights = weights - RATE * mean / (np.sqrt(spread) + 1e-8)
    return {sign: float(weights[at]) for sign, at in column.items()}


def write_weights(weights: dict[str, float]) -> None:
    lines = [f"{weight:+.2f}\t{sign}\n" for sign, weight in weights.items() if abs(weight) >= 0.02]
    WEIGHTS.write_text(HEADER + "".join(lines), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description="Fit the weights of the signs that a prompt names somebody.")
    parser.add_argument("prompts", type=Path)
    examples = [example for example in read_examples(parser.parse_args().prompts) if example.clues]
    write_weights(fit(examples))
    print(f"{len(examples)} prompts with clues, {sum(example.named for example in examples)} of them named")


if __name__ == "__main__":
    main()
