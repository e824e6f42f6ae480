"""Finding the table in a file, and what each of its columns holds."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, islice
from typing import NamedTuple

from ...core.errors import DebFilterError
from ...core.recipe import Recipe
from ..tables import DELIMITERS, Row, read_rows

# Titles and notes may stand above the header.
_SEARCHED_ROWS = 40
_MOST_HEADER_ROWS = 3
_NAME = re.compile(r"\b(?:occupation(?:al)?|job|profession|role|word|title|name)s?\b", re.IGNORECASE)
_PERCENT = re.compile(r"%|\bper ?cent|\bpct", re.IGNORECASE)
_SHARE = re.compile(r"share|proportion|fraction", re.IGNORECASE)
_TOTAL = re.compile(r"total|both sexes|^\W*(?:all|employed|employment)\W*$", re.IGNORECASE)
# With any other word, as in "Women's median pay", a column is about something else.
_UNIT_WORDS = re.compile(
    r"\b(?:percent(?:age)?|per cent|pct|share|proportion|fraction|weight|count|number|no|n|(?:obs )?value|thousands?|"
    r"total|all|both sexes|employed|employment|employees|workers|workforce|people|persons|sex|gender|age|race|"
    r"of|in|as|a|the|by|who|are|s)\b"
)
_OTHER_NAMES = {
    "women": "female",
    "woman": "female",
    "females": "female",
    "men": "male",
    "man": "male",
    "males": "male",
}
_HOW = 'Head a column with a class, such as "% women", beside one headed "occupation".'


class Column(NamedTuple):
    place: int
    heading: str
    # For a table with a row for each class: the column that names the class.
    class_column: int | None = None

    @property
    def is_percent(self) -> bool:
        return bool(_PERCENT.search(self.heading))

    @property
    def is_share(self) -> bool:
        return self.is_percent or bool(_SHARE.search(self.heading))


@dataclass(frozen=True)
class Table:
    delimiter: str
    rows: list[Row]
    names: int
    # By filter name and class.
    columns: dict[str, dict[str, Column]]
    total: Column | None
    notes: list[str]


def class_in(text: str, classes: Sequence[str]) -> str | None:
    """The class that a heading or a cell names, with nothing but a unit beside it."""
    words = f" {' '.join(_OTHER_NAMES.get(word, word) for word in _words(text))} "
    for name in classes:
        own = f" {' '.join(_OTHER_NAMES.get(word, word) for word in _words(name))} "
        if own.strip() and own in words and _is_unit(words.replace(own, " ", 1)):
            return name
    return None


def find_table(lines: list[str], recipes: Mapping[str, Recipe]) -> Table:
    lines = [unicodedata.normalize("NFKC", line) for line in lines]
    recipes = {name: recipe for name, recipe in recipes.items() if len(recipe.classes) > 1}
    tops = {delimiter: _top_rows(lines, delimiter) for delimiter in DELIMITERS}
    headers = [(delimiter, header) for delimiter, top in tops.items() for header in _headers(top, recipes)]
    if not headers:
        raise DebFilterError(f"no header was found. {_HOW}")
    # A title can look like a header, but has fewer cells.
    delimiter, header = max(headers, key=lambda found: sum(map(bool, _headings(found[1]))))
    headings = _headings(header)
    rows = [row for row in read_rows(lines, delimiter, header[-1].line) if row.cells != header[-1].cells]
    for row in rows:
        if any(cell.strip() for cell in row.cells[len(headings) :]):
            raise DebFilterError(f"line {row.line} has more cells than the header. Quote each cell that has a comma.")
    names = _name_column(headings, rows)
    others = [Column(place, heading) for place, heading in enumerate(headings) if heading and place != names]
    totals = [one for one in others if _is_unit(one.heading) and _TOTAL.search(one.heading) and not one.is_share]
    columns, notes = _by_filter(others, rows, recipes)
    if not columns:
        found = ", ".join(f'"{heading}"' for heading in headings if heading)
        raise DebFilterError(f"none of the columns {found} says which share a class has. {_HOW}")
    is_long = any(column.class_column is not None for found in columns.values() for column in found.values())
    return Table(delimiter, rows, names, columns, totals[0] if len(totals) == 1 and not is_long else None, notes)


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.casefold())


def _is_unit(text: str) -> bool:
    return not re.search(r"[^\W\d]", _UNIT_WORDS.sub("", " ".join(_words(text))))


def _top_rows(lines: list[str], delimiter: str) -> list[Row]:
    # With the wrong delimiter, a quotation mark can open a cell that never ends.
    with suppress(DebFilterError):
        rows = read_rows(lines, delimiter, strict=False)
        return list(islice((row for row in rows if "".join(row.cells).strip()), _SEARCHED_ROWS))
    return []


def _headers(top: list[Row], recipes: Mapping[str, Recipe]) -> Iterator[list[Row]]:
    """Each row that may be a header, with the rows below it that go on with its headings."""
    classes = [name for recipe in recipes.values() for name in recipe.classes]
    for number, row in enumerate(top):
        named = [place for place, cell in enumerate(row.cells) if _NAME.search(cell)]
        header = [row]
        for below in top[number + 1 : number + _MOST_HEADER_ROWS] if named else ():
            if any(map(below.cell, named)):
                break
            header.append(below)
        has_class = any(class_in(cell, classes) for cell in row.cells[1:])
        if (named and sum(map(bool, _headings(header))) > 1) or (has_class and not any(map(_is_figure, row.cells))):
            yield header


def _is_figure(cell: str) -> bool:
    return bool(re.fullmatch(r"[\d\s.,%]*\d[\s%]*", cell))


def _headings(header: list[Row]) -> list[str]:
    """A merged cell is saved in its first column alone, and also heads those that the last row fills."""
    width = max(len(row.cells) for row in header)
    *upper, last = ([row.cell(place) for place in range(width)] for row in header)
    spread = [list(accumulate(cells, _or_left)) for cells in upper]
    stacks = ([cells[place] for cells in (*(spread if last[place] else upper), last)] for place in range(width))
    return [" ".join(" ".join(stack).split()) for stack in stacks]


def _or_left(left: str, cell: str) -> str:
    return cell or left


def _name_column(headings: list[str], rows: list[Row]) -> int:
    """Of "Occupation code" and "Occupation", the one with words in it."""

    def worded(place: int) -> int:
        return len({row.cell(place) for row in rows if re.search(r"[^\W\d]{3}", row.cell(place))})

    named = [place for place, heading in enumerate(headings) if _NAME.search(heading)]
    return max(named or range(len(headings)), key=worded)


def _by_filter(
    others: list[Column], rows: list[Row], recipes: Mapping[str, Recipe]
) -> tuple[dict[str, dict[str, Column]], list[str]]:
    found: dict[str, dict[str, Column]] = {}
    partial: dict[str, str] = {}
    for name, recipe in recipes.items():
        used = {column for columns in found.values() for column in columns.values()}
        columns = _wide(others, recipe.classes) or _long(others, rows, recipe.classes)
        if not columns or used & {*columns.values()} or recipe.attribute in (recipes[n].attribute for n in found):
            continue
        # One class can be given the rest.
        if len(missing := [label for label in recipe.classes if label not in columns]) > 1:
            partial[name] = f"{name} has no column for {', '.join(missing)}. Add them, with 0 to leave a class out."
        else:
            found[name] = columns
    if partial and not found:
        raise DebFilterError(" ".join(partial.values()))
    return found, [f"Left out: {note}" for note in partial.values()]


def _wide(others: list[Column], classes: Sequence[str]) -> dict[str, Column]:
    """A column for each class. Where there are both head counts and shares, the shares."""
    columns = defaultdict(list)
    for column in others:
        if name := class_in(column.heading, classes):
            columns[name].append(column)
    shares = {name: [column for column in some if column.is_share] for name, some in columns.items()}
    chosen = shares if any(shares.values()) else columns
    return {name: _only(some, f"the share of {name}") for name, some in chosen.items() if some}


def _long(others: list[Column], rows: list[Row], classes: Sequence[str]) -> dict[str, Column]:
    """A column that names each row's class, and one with its figure."""
    for column in others:
        if any(class_in(cell, classes) for cell in {row.cell(column.place) for row in rows[:_SEARCHED_ROWS]}):
            figures = [other for other in others if other != column and _is_unit(other.heading)]
            figures = [one for one in figures if any(_is_figure(row.cell(one.place)) for row in rows)]
            if figures := [one for one in figures if one.is_share] or figures:
                return dict.fromkeys(classes, _only(figures, "the shares")._replace(class_column=column.place))
    return {}


def _only(columns: list[Column], what: str) -> Column:
    if len(columns) > 1:
        raise DebFilterError(f'"{columns[0].heading}" and "{columns[1].heading}" could both be {what}. Delete one.')
    return columns[0]
