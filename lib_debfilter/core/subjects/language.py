"""Notice a prompt that is not all in English. Its other words may state anything about its people."""

import re
from collections.abc import Sequence

from .absent import CREDIT
from .lexicon import words
from .mentions import Mention
from .phrases import Phrase, all_words
from .tokens import without_hidden

NOT_ENGLISH = "the prompt is not all in English"
# Cyrillic, Japanese, Chinese and Korean, whose words for people are listed.
_LISTED_SCRIPT = re.compile(r"[\u0400-\u04ff\u3041-\u30fa\u4e00-\u9fff\uac00-\ud7a3]")
# Fewer letters are more likely an emoticon.
_UNLISTED_SCRIPT = re.compile(r"[\u0386-\u03ce\u0531-\u06d3\u0900-\u0e4e]{3}")


def mark_other_language(prompt: str, phrases: Sequence[Phrase], mentions: Sequence[Mention]) -> None:
    may_describe = not all_words(phrases).isdisjoint(words("foreign:people")) or _other_script_may_describe(prompt)
    for mention in mentions:
        if mention.ignored == CREDIT or mention.is_name:
            continue
        if may_describe or _has_foreign_grammar(mention.phrase) or _touches_other_script(prompt, mention):
            mention.person.skipped = NOT_ENGLISH
            mention.ignored = mention.ignored and NOT_ENGLISH


def _other_script_may_describe(prompt: str) -> bool:
    if prompt.isascii():
        return False
    text = without_hidden(prompt).lower()
    return bool(_UNLISTED_SCRIPT.search(text)) or any(stem in text for stem in words("foreign:stems"))


def _touches_other_script(prompt: str, mention: Mention) -> bool:
    before, after = prompt[max(mention.start - 2, 0) : mention.start], prompt[mention.head.end : mention.head.end + 2]
    return bool(_LISTED_SCRIPT.search(before.rstrip()[-1:] + after.lstrip()[:1]))


def _has_foreign_grammar(phrase: Phrase) -> bool:
    """Only beside the person: elsewhere such words are parts of names, as in "Rio de Janeiro"."""
    after = phrase.following.terms[:1] if phrase.following and not phrase.following.lead else []
    return any(term.key in words("foreign:grammar") for term in (*phrase.terms, *after))
