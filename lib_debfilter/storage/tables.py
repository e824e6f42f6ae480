"""Lists and tables as spreadsheets save them: CSV with any separator, and Excel's text exports."""

import csv
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..core.errors import DebFilterError
from .files import decode_text

MAX_TABLE_BYTES = 1_000_000
DELIMITERS = ",;\t"


class Row(NamedTuple):
    # Where it ends in the file, counted from 1.
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        """Spreadsheets may leave out a row's last cells if they are empty."""
        return "".join(self.cells[column : column + 1]).strip()


def read_lines(path: Path) -> list[str]:
    with path.open("rb") as file:
        data = file.read(MAX_TABLE_BYTES + 1)
    if len(data) > MAX_TABLE_BYTES:
        raise DebFilterError(f"it is larger than the limit of {MAX_TABLE_BYTES:,} bytes.")
    # Lists are often pasted from a chat with their code fences.
    return io.StringIO(re.sub(r"(?m)^```.*", "", decode_text(data))).readlines()


def read_rows(lines: list[str], delimiter: str, after_line: int = 0, strict: bool = True) -> Iterator[Row]:
    """A search for the header is not `strict`, because it also tries the wrong delimiters."""
    reader = csv.reader(lines[after_line:], delimiter=delimiter, skipinitialspace=True, strict=strict)
    try:
        for cells in reader:
            yield Row(after_line + reader.line_num, cells)
    except csv.Error as error:
        raise DebFilterError(f"it is not valid CSV ({error}). Check its quotation marks.") from error
