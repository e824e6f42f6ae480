"""From a table's cells to each occupation's percentages. What can be read in two ways is refused."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ...core.errors import DebFilterError
from ..tables import Row
from .header import Column, Table, class_in

# Statistics offices mark a figure that they withhold with dots, a dash, a star or a note such as "n/a".
_NO_FIGURE = re.compile(r"[\W_]*(?:n/?a|n\.a|nan|null|[a-z])?[\W_]*", re.IGNORECASE)
_NO_OCCUPATION = re.compile(r"(?:grand |sub-?)?total\b|(?:notes?|sources?)\s*:", re.IGNORECASE)
_SPACES = re.compile(r"[\s'’%]")
# By decimal mark.
_NUMBER = {
    ".": re.compile(r"(?:[1-9]\d{0,2}(?:,\d{3})+|\d{0,12})(?:\.\d*)?(?:[eE][+-]?\d\d?)?"),
    ",": re.compile(r"(?:[1-9]\d{0,2}(?:\.\d{3})+|\d{0,12})(?:,\d*)?(?:[eE][+-]?\d\d?)?"),
}
# Published shares are rounded.
_MOST_PERCENT, _LEAST_PERCENT = 102, 98


class Occupation(NamedTuple):
    line: int
    name: str
    percents: dict[str, float]
    # How many people it has, if the table says.
    size: float | None


class _Cell(NamedTuple):
    line: int
    text: str

    def __str__(self) -> str:
        return f"line {self.line} has {self.text[:40]!r}"


class _Entry(NamedTuple):
    line: int
    name: str
    cells: dict[str, _Cell]
    total: _Cell | None


def read_occupations(
    table: Table, columns: Mapping[str, Column], classes: Sequence[str]
) -> tuple[list[Occupation], list[str]]:
    """The occupations with figures, and the names of those without."""
    entries = _entries(table, columns)
    usable = [entry for entry in entries if len(entry.cells) >= len(classes) - 1]
    cells = [cell for entry in usable for cell in entry.cells.values()]
    column = next(iter(columns.values()))
    is_share = column.is_share or any("%" in cell.text for cell in cells)
    totals = [entry.total for entry in usable if entry.total]
    values = _numbers(cells, totals, table.delimiter, is_share or (len(columns) < len(classes) and not totals))
    _check_signs(cells, values)
    occupations, missing = [], [entry.name for entry in entries if len(entry.cells) < len(classes) - 1]
    partial = any(len(entry.cells) < len(classes) for entry in usable)
    whole = _whole(usable, values, column, is_share, len(columns) == len(classes)) if partial else None
    for entry in usable:
        given = {name: values[cell] for name, cell in entry.cells.items()}
        size, known = values[entry.total] if entry.total else None, sum(given.values())
        if len(given) == len(classes):
            base = min(known, 100) if is_share and known > _MOST_PERCENT else known
            size = size if is_share or _is_whole(known) else known
        else:
            base = whole or size or 0
        if not base:
            missing.append(entry.name)
            continue
        if known > base * (1 if len(given) == 1 else _MOST_PERCENT / 100):
            raise DebFilterError(f"{next(iter(entry.cells.values()))}, which makes more than 100%.")
        percents = {name: 100 * given.get(name, max(0, base - known)) / base for name in classes}
        occupations.append(Occupation(entry.line, entry.name, percents, size))
    return occupations, missing


def _entries(table: Table, columns: Mapping[str, Column]) -> list[_Entry]:
    def figure(row: Row, column: Column | None) -> _Cell | None:
        text = row.cell(column.place) if column else ""
        return None if _NO_FIGURE.fullmatch(text) else _Cell(row.line, text)

    entries: dict[object, _Entry] = {}
    class_column = next(iter(columns.values())).class_column
    for row in table.rows:
        name = " ".join(row.cell(table.names).split())
        if not name or _NO_OCCUPATION.match(name):
            continue
        key = row.line if class_column is None else name.casefold()
        entry = entries.setdefault(key, _Entry(row.line, name, {}, figure(row, table.total)))
        own = None if class_column is None else class_in(row.cell(class_column), list(columns))
        for label, column in columns.items():
            cell = figure(row, column) if class_column is None or label == own else None
            if cell and (earlier := entry.cells.setdefault(label, cell)).text != cell.text:
                raise DebFilterError(f"lines {earlier.line} and {row.line} both give {label} for {name!r}. Keep one.")
    return list(entries.values())


def _numbers(cells: list[_Cell], totals: list[_Cell], delimiter: str, is_share: bool) -> dict[_Cell, float]:
    """One decimal mark for the whole table, told from the cells that leave no doubt."""

    def read(cell: _Cell, mark: str) -> float | None:
        text = _SPACES.sub("", cell.text)
        if not (re.match(r"[.,]?\d", text) and _NUMBER[mark].fullmatch(text)):
            return None
        return float(text.replace("," if mark == "." else ".", "").replace(mark, "."))

    readings = {cell: {mark: read(cell, mark) for mark in _NUMBER} for cell in (*cells, *totals)}
    proofs: dict[str, _Cell] = {}
    for cell, values in readings.items():
        marks = [mark for mark, value in values.items() if value is not None]
        if not marks:
            raise DebFilterError(f"{cell} where a number of 0 or more should be.")
        if len(marks) == 1:
            proofs.setdefault(marks[0], cell)
    if len(proofs) > 1:
        raise DebFilterError(f"{proofs['.']}, but {proofs[',']}. Use one decimal mark throughout.")
    doubtful = [cell for cell, values in readings.items() if values["."] != values[","]]
    if proofs or not doubtful:
        mark = next(iter(proofs), ".")
    elif is_share and doubtful[0] in cells:
        # A share has no thousands.
        mark = "," if "," in doubtful[0].text else "."
    elif delimiter == ",":
        mark = "."
    else:
        raise DebFilterError(
            f"{doubtful[0]}, which may have decimals or thousands. Save the numbers without a thousands separator, or "
            "with two decimals."
        )
    return {cell: values[mark] or 0.0 for cell, values in readings.items()}


def _check_signs(cells: list[_Cell], values: Mapping[_Cell, float]) -> None:
    if signed := next((cell for cell in cells if "%" in cell.text), None):
        for cell in cells:
            if "%" not in cell.text and 0 < values[cell] <= 1:
                raise DebFilterError(f"{signed}, but {cell}, which may be a percentage or a fraction. Add its % sign.")


def _is_whole(total: float) -> bool:
    return any(_LEAST_PERCENT <= total * scale <= _MOST_PERCENT for scale in (1, 100))


def _whole(
    entries: list[_Entry], values: Mapping[_Cell, float], column: Column, is_share: bool, has_every_class: bool
) -> float | None:
    """What the last class's figure would add up to: 100, 1, or None for the row's own total."""
    cells = [cell for entry in entries for cell in entry.cells.values()]
    largest = max(cells, key=values.__getitem__)
    if any("%" in cell.text for cell in cells):
        return 100
    if values[largest] <= 1:
        if column.is_percent and values[largest]:
            raise DebFilterError(
                f'"{column.heading}" goes up to only {largest.text}, so it may hold percentages or fractions. Put a % '
                'sign in its cells, or head it with "share" in place of the percent.'
            )
        return 1
    if is_share:
        return 100
    totals = [(sum(map(values.__getitem__, e.cells.values())), values[e.total]) for e in entries if e.total]
    if values[largest] > 100:
        if totals or has_every_class:
            return None
        raise DebFilterError(f'{largest}, which is no percentage. For head counts, add a "Total" column.')
    if has_every_class or (totals and all(part <= total for part, total in totals)):
        raise DebFilterError(
            f'"{column.heading}" may hold percentages or head counts. Add a % to its heading, or give every class a '
            "figure in every row."
        )
    return 100
