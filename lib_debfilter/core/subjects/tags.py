"""Tell a prompt of booru tags, as Pony and Illustrious checkpoints learned them, from plain English."""

import re

from .lexicon import words
from .tokens import without_hidden

_SEPARATOR = re.compile(r"[,\n|()\[\]{}:]|\bBREAK\b|\bAND\b")
_PONY_TAG = re.compile(r"\b(?:score_\d|source_(?:anime|cartoon|furry|pony)|rating_(?:safe|questionable|explicit))")
_JOINED_COUNT = re.compile(r"\b\d\+?(?:girl|boy|other|man|woman|lady|male|female)s?\b")
_SPACED_COUNT = re.compile(r"1 (?:girl|boy)|multiple (?:girls|boys|others)")
_SERIES = re.compile(r"\w[ _]\\\(\w")
_ARTICLE = re.compile(r"\b(?:an?|the) ")
_ENOUGH_LIKELY_TAGS = 2


def is_tag_prompt(prompt: str) -> bool:
    text = without_hidden(prompt)
    if _PONY_TAG.search(text) or _JOINED_COUNT.search(text.lower()):
        return True
    tags = {tag.strip().lower() for tag in _SEPARATOR.split(text)}
    spaced = {tag.replace("_", " ").replace("-", " ") for tag in tags}
    if spaced & words("tags:sure") or any(map(_SPACED_COUNT.fullmatch, spaced)):
        return True
    if any(_ARTICLE.search(tag) for tag in tags):
        return False
    underscored = sum("_" in tag and " " not in tag for tag in tags)
    return underscored + len(tags & words("tags:likely")) + bool(_SERIES.search(text)) >= _ENOUGH_LIKELY_TAGS
