"""Lists of prompts to audit or generate: the paper's occupations, or the user's own as text or CSV."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..core.errors import DebFilterError
from ..core.fields import as_texts
from ..core.recipe import MAX_PROMPT_LENGTH
from ..storage.files import explaining
from ..storage.tables import DELIMITERS, read_lines, read_rows

MAX_PROMPTS = 2000

_OCCUPATIONS = Path(__file__).with_name("occupations.txt")
# In order of preference, for a table that has both.
_HEADINGS = ("prompt", "occupation")
# How far below a title such as "Occupations" the header may stand.
_MOST_TITLE_LINES = 10
_NO_HEADER = 'no column is headed "prompt" or "occupation". Add that heading, or save it as .txt.'


def paper_prompts() -> tuple[str, ...]:
    return tuple(map(_prompt_for, _OCCUPATIONS.read_text(encoding="utf-8").splitlines()))


def checked_prompts(lines: Iterable[str], keep_repeats: bool = False) -> tuple[str, ...]:
    """Without blank lines."""
    prompts = as_texts([line for line in lines if line.strip()], "the prompt list", MAX_PROMPTS, MAX_PROMPT_LENGTH)
    if not prompts:
        raise DebFilterError("The prompt list is empty.")
    return prompts if keep_repeats else tuple(dict.fromkeys(prompts))


def read_prompts(path: Path, keep_repeats: bool = False) -> tuple[str, ...]:
    """A table with a "prompt" or "occupation" column, or else a prompt on each line."""
    with explaining(f"use the prompts in {path.name}"):
        lines, is_table = read_lines(path), path.suffix.lower() in (".csv", ".tsv")
        # Excel saves "Unicode text" as .txt, with tabs.
        header = _find_header(lines, DELIMITERS) if is_table else _find_header(lines[:_MOST_TITLE_LINES], "\t")
        if is_table and not header:
            raise DebFilterError(_NO_HEADER)
        return checked_prompts(_column(lines, header) if header else lines, keep_repeats)


class _Header(NamedTuple):
    line: int
    delimiter: str
    cells: list[str]

    @property
    def headings(self) -> list[str]:
        return [cell.removesuffix("s") for cell in self.cells]


def _prompt_for(occupation: str) -> str:
    """The paper's neutral prompt (section 4.1)."""
    if own := re.match(r"(?i)(an?|the)\s+(.+)", occupation, re.DOTALL):
        return f"a person who works as {own[1].lower()} {own[2]}"
    return f"a person who works as {'an' if occupation[0].lower() in 'aeiou' else 'a'} {occupation}"


def _column(lines: list[str], header: _Header) -> Iterator[str]:
    headings = header.headings
    heading = next(name for name in _HEADINGS if name in headings)
    for line, row in read_rows(lines, header.delimiter, header.line + 1):
        if any(cell.strip() for cell in row[len(headings) :]):
            if len(headings) > 1:
                raise DebFilterError(f"line {line} has more cells than the header. Quote its text.")
            # A lone column has no delimiter, so spreadsheets may leave its commas unquoted.
            row = [f"{header.delimiter} ".join(row)]
        cell = "".join(row[headings.index(heading) :][:1]).strip()
        if re.fullmatch(r"[\d.,% ]+", cell):
            raise DebFilterError(
                f"line {line} has {cell!r} as its {heading}. Check that line {header.line + 1} is the header, and that "
                f'"{heading}" stands above the right column.'
            )
        # Lists that were joined have their header again.
        if cell and _tidy(row) != header.cells:
            yield cell if heading == "prompt" else _prompt_for(cell)


def _find_header(lines: list[str], delimiters: str) -> _Header | None:
    """A title above it may have a known heading too, but has fewer cells, or else the plural."""
    found: list[_Header] = []
    for number, line in enumerate(lines):
        if found and number > found[0].line + _MOST_TITLE_LINES:
            break
        for delimiter in delimiters:
            cells = next(read_rows([line], delimiter, strict=False)).cells
            if set((header := _Header(number, delimiter, _tidy(cells))).headings) & set(_HEADINGS):
                found.append(header)
    return max(found, key=lambda one: (sum(map(bool, one.cells)), bool(set(one.cells) & set(_HEADINGS))), default=None)


def _tidy(cells: list[str]) -> list[str]:
    return [cell.strip().casefold() for cell in cells]
