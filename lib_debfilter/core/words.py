"""Finding a typed word in a prompt, and changing the prompt around it."""

import re
from collections.abc import Iterable
from itertools import groupby
from typing import NamedTuple

from .errors import DebFilterError

Span = tuple[int, int]

MAX_PROMPT_LENGTH = 20_000

_TAG = re.compile(r"<\w+:[^<>]*>")
_EDGE_PUNCTUATION = re.compile(r"^[\W_]+|[\W_]+$")
_ARTICLE = re.compile(r"\b(an?)([\s(\[]+)$", re.IGNORECASE)
_ARTICLE_REACH = 16
_VOWEL_SOUND = re.compile(r"(?!eu|uni|use|one\b)[aeiou]|hon|hour|heir", re.IGNORECASE)


def check_prompt_length(*prompts: str) -> None:
    if (length := max(map(len, prompts))) > MAX_PROMPT_LENGTH:
        raise DebFilterError(f"The prompt has {length:,} characters; the limit is {MAX_PROMPT_LENGTH:,}.")


def find_word(word: str, prompt: str) -> list[Span]:
    """Every whole-word occurrence outside <lora:...> tags. Case is ignored, and an underscore is a space."""
    # Punctuation at either end would merge with its neighbours into tokens that are not the word's.
    word = _EDGE_PUNCTUATION.sub("", word) or word
    pattern = r"[\s_]+".join(re.escape(part) for part in re.split(r"[\s_]+", word))
    visible = _TAG.sub(lambda tag: "\0" * len(tag[0]), prompt)
    return [match.span() for match in re.finditer(rf"(?<![^\W_]){pattern}(?![^\W_])", visible, re.IGNORECASE)]


def network_tags(prompt: str) -> str:
    return " ".join(_TAG.findall(prompt))


def overlap(one: Span, other: Span) -> bool:
    return one[0] < other[1] and other[0] < one[1]


class Change(NamedTuple):
    """`text` takes the place of `span`. An empty span inserts it."""

    span: Span
    text: str


class Rewrite:
    """A text with changes made to it, and "a" or "an" made to fit them."""

    def __init__(self, original: str, changes: Iterable[Change]) -> None:
        ordered = sorted((_with_its_space(original, change) for change in changes), key=lambda change: change.span)
        self._changes: list[Change] = []
        for start, group in groupby(ordered, lambda change: change.span[0]):
            here = list(group)
            earlier = self._changes[-1].span[1] if self._changes else 0
            if start < earlier:
                continue
            following = "".join(change.text for change in here) + original[here[-1].span[1] :][:_ARTICLE_REACH]
            article = _ARTICLE.search(original, max(earlier, start - _ARTICLE_REACH), start)
            if article and any(change.text or change.span[1] > start for change in here):
                self._changes.append(Change(article.span(1), article[1][0] + "n" * bool(_VOWEL_SOUND.match(following))))
            self._changes += here
        ends = [0, *(change.span[1] for change in self._changes)]
        parts = (original[end : change.span[0]] + change.text for end, change in zip(ends, self._changes, strict=False))
        self.text = "".join(parts) + original[ends[-1] :]

    def moved(self, span: Span) -> Span:
        """Where a word of the original now stands, without what was put around it."""
        growth = [(at, len(text) - (at[1] - at[0])) for at, text in self._changes]
        start = span[0] + sum(grown for at, grown in growth if at[1] <= span[0])
        return start, span[1] + sum(grown for at, grown in growth if at[0] < span[1])


def _with_its_space(original: str, change: Change) -> Change:
    start, end = change.span
    is_deleted = start < end and not change.text
    return Change((start, end + 1), "") if is_deleted and original[end : end + 1] == " " else change
