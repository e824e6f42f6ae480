"""Split raw WebUI prompt syntax into words, noting what separates each from the one before."""

import re
from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from .lexicon import words


class Gap(IntEnum):
    """What lies before a word, weakest first."""

    HYPHEN = 0
    SPACE = 1
    BRACKET = 2  # emphasis opens or closes
    OPTION = 3  # the next choice of [a|b], [a:b:0.5] or {a|b}
    COMMA = 4
    SENTENCE = 5
    SECTION = 6  # BREAK, AND, or the start of the prompt


@dataclass(slots=True)
class Token:
    word: str  # lower case, without a possessive ending
    start: int
    end: int
    gap: Gap
    capitalised: bool = False
    possessive: bool = False
    coined: bool = False  # written as no English word is: AsukaMS, m4ry
    qualifier: bool = False  # inside the escaped brackets of a booru tag: name \(series\)


_LETTER = r"[0-9A-Za-z\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u024f]"
# Repeats that can fail are bounded, which keeps scanning linear on unbalanced input.
_HIDDEN = r"\#[^\n]*|<[^<>\n:]{1,30}:[^<>\n]{0,300}>|__[^\s_,][^\s,]{0,120}?__"
_PIECE = re.compile(
    rf"""
      (?P<hidden>{_HIDDEN}
        | (?<=\{{)[\d~@!-]{{1,8}}\$\$(?:[^$|{{}}]{{0,12}}\$\$)? | (?<=[{{|])[\d.]{{1,8}}::)
    | (?P<weight>::?[ ]{{0,3}}[-+]?(?:\d{{1,6}}(?:\.\d{{0,20}})?|\.\d{{1,20}})(?=[ ]{{0,3}}(?:[)\],|\n]|AND\b|$))
        | :\d\.\d{{1,3}}(?=[ ]))
    | (?P<section>\b(?:BREAK|AND(?:_[A-Z]{{1,8}})?|ADD(?:COL|ROW|BASE|COMM))\b)
    | (?P<word>\d{{1,6}}\.\d{{1,6}}{_LETTER}* | [yY][./][oO]\b\.? | \d\+(?:girls|boys|others)
        | (?<![0-9A-Za-z])1(?=(?:japanese|chinese|korean|asian|black|white|old|young|mature|cute|beautiful)\b)
        | \d(?:[ ]\d\b){{1,3}}(?:[ ](?:s|th)\b)? | [dD][ ]?&[ ]?[dD]\b
        | {_LETTER}+(?:['\u2019](?![sS]\b){_LETTER}+)?)
      (?P<possessive>['\u2019][sS]\b | (?<=[sS])['\u2019](?=[ ]))?
    | (?P<escape>\\[()])
    | (?P<mark>\S|\n)
    """,
    re.VERBOSE,
)
_SPACED_HYPHEN = re.compile(r" - ([a-z]{1,20})")
_COINED = re.compile(r"[a-z]{2}[A-Z]|[A-Za-z]\d+[A-Za-z]+\d|[a-z]{2}\d+[a-z]")
_ABBREVIATIONS = frozenset({"dr", "mr", "mrs", "ms", "prof", "st", "sgt", "capt", "lt", "vs", "approx"})
_CONTRACTED = frozenset({"he", "she", "it", "who", "that", "there"})
_MARKS = {
    **dict.fromkeys("_\\'\"*+\u201c\u201d\u2018\u2019", Gap.SPACE),
    **dict.fromkeys("()[]{}", Gap.BRACKET),
    **dict.fromkeys("|/", Gap.OPTION),
    **dict.fromkeys(".!?\u3002", Gap.SENTENCE),
}


def tokenize(prompt: str) -> list[Token]:
    tokens: list[Token] = []
    gap, in_qualifier, brackets = Gap.SECTION, False, []
    for piece in _PIECE.finditer(prompt):
        text = piece[0]
        if piece["word"]:
            tokens += _word_tokens(piece, gap, in_qualifier)
            gap = Gap.SPACE
        elif piece["section"]:
            gap = Gap.SECTION
        elif piece["escape"]:
            in_qualifier = text == "\\("
            gap = max(gap, Gap.COMMA)
        elif not piece["mark"]:
            gap = max(gap, Gap.BRACKET)
        elif text in "-\u2010\u2011" and _joins_words(prompt, piece.start(), tokens):
            gap = Gap.HYPHEN
        elif text == "&":
            tokens.append(Token("and", piece.start(), piece.end(), gap))
            gap = Gap.SPACE
        elif not (text == "." and tokens and _is_abbreviation(tokens[-1], piece.start())):
            if text in "([{":
                brackets.append(text)
            elif text in ")]}" and brackets:
                brackets.pop()
            gap = max(gap, _gap_of(text, brackets))
            in_qualifier = in_qualifier and gap < Gap.COMMA
    return tokens


def _word_tokens(piece: re.Match[str], gap: Gap, in_qualifier: bool) -> list[Token]:
    text, (start, end) = piece["word"], piece.span("word")
    if text.isalpha() and text.islower() and not piece["possessive"]:  # most words, so worth a short cut
        return [Token(text, start, end, gap, qualifier=in_qualifier)]
    word = text.lower().replace("\u2019", "'").replace(" ", "").replace("&", "n")  # "2 5" and "D & D"
    if word.startswith(("y.", "y/")):
        word = "yo"
    token = Token(word, start, end, gap, text[0].isupper(), bool(piece["possessive"]))
    token.coined, token.qualifier = bool(_COINED.search(text)), in_qualifier
    if token.possessive and word in _CONTRACTED:
        token.possessive = False
        return [token, Token("is", end, piece.end(), Gap.SPACE)]
    return [token]


def _gap_of(mark: str, brackets: list[str]) -> Gap:
    if mark == ":" and brackets[-1:] == ["["]:
        return Gap.OPTION
    if mark == "|" and not brackets:
        return Gap.COMMA
    return _MARKS.get(mark, Gap.COMMA)


def _joins_words(prompt: str, position: int, tokens: list[Token]) -> bool:
    if not tokens:
        return False
    if tokens[-1].end == position:
        return prompt[position + 1 : position + 2].isalnum()
    # Prompts that went through a tokenizer come back as "dark - skinned".
    spaced = _SPACED_HYPHEN.match(prompt, tokens[-1].end)
    return spaced is not None and (
        spaced[1] in words("grammar:after a hyphen") or tokens[-1].word in words("grammar:before a hyphen")
    )


def _is_abbreviation(token: Token, dot: int) -> bool:
    return token.end == dot and (token.word in _ABBREVIATIONS or (len(token.word) == 1 and token.capitalised))


def without_hidden(prompt: str) -> str:
    """With a comma for each comment, <lora:...> tag and wildcard."""
    return re.sub(_HIDDEN, ",", prompt)


def hidden_parts(prompt: str) -> list[str]:
    return re.findall(_HIDDEN, prompt)


@lru_cache(maxsize=4096)
def phrase_key(text: str) -> str:
    """A user's word or phrase in the form the lists use."""
    return " ".join(token.word + "'s" * token.possessive for token in tokenize(text.lower()))


def matches_at(tokens: Sequence[Token], index: int, starts: Container[str]) -> list[tuple[str, int]]:
    """The phrases worth looking up that begin at a token, longest first, each with the index of its last token."""
    key = tokens[index].word
    found = [(key, index)]
    if key not in starts and not tokens[index].possessive:
        return found
    while index + 1 < len(tokens) and tokens[index + 1].gap <= Gap.BRACKET:
        key += "'s" * tokens[index].possessive
        if key not in starts:
            break
        index += 1
        key = f"{key} {tokens[index].word}"
        found.append((key, index))
    return found[::-1]
