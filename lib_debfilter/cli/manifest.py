"""manifest.csv: a row for each image, person and attribute in a folder that `generate` writes to."""

import csv
import io
from collections.abc import Iterable, Mapping
from pathlib import Path

from ..audit.export import as_cells
from ..audit.images import MANIFEST
from ..core.errors import DebFilterError
from ..core.recipe import Recipe
from ..storage.files import decode_text, explaining, write_atomically
from ..storage.pictures import Picture

COLUMNS = ("file", "seed", "prompt", "person", "attribute", "class", "request")


class Manifest:
    """Rows are appended, so each image costs the same. Columns that the user has added are kept."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / MANIFEST
        self._columns, self._rows = list(COLUMNS), list[list[str]]()
        if self._path.exists():
            with explaining(f"add to {self._path}"):
                self._read()
        # By file, the hash of the request that it was last made from.
        self._requests = {self._cell(row, "file"): self._cell(row, "request") for row in self._rows}
        self._can_append = False

    def lists(self, file: str, request: str) -> bool:
        return self._requests.get(file) == request

    def add(self, file: str, request: str, picture: Picture, recipes: Mapping[str, Recipe]) -> None:
        """An image on which nothing acted gets one row without a person."""
        if not self._can_append:
            self._rewrite()
        if self.lists(file, request):
            return
        people = [(one.person, recipes[one.filter_name].attribute, one.class_name) for one in picture.choices]
        rows = []
        for person in people or [("", "", "")]:
            cells = as_cells([file, picture.request.seed, picture.request.prompt, *person, request])
            named = dict(zip(COLUMNS, cells, strict=True))
            rows.append([str(named.get(column, "")) for column in self._columns])
        with explaining(f"write {self._path}"), self._path.open("ab") as table:
            table.write(_as_csv(rows, "utf-8"))
        self._rows += rows
        self._requests[file] = request

    def drop_replaced(self) -> None:
        current = [row for row in self._rows if self.lists(self._cell(row, "file"), self._cell(row, "request"))]
        if len(current) < len(self._rows):
            self._rows = current
            self._rewrite()

    def _cell(self, row: list[str], column: str) -> str:
        return "".join(row[self._columns.index(column) :][:1])

    def _read(self) -> None:
        text = decode_text(self._path.read_bytes())
        try:
            # A spreadsheet may have saved it with its own delimiter.
            for delimiter in ",;\t":
                rows = csv.reader(io.StringIO(text), delimiter=delimiter)
                if set(COLUMNS) <= set(header := next(rows, list(COLUMNS))):
                    self._columns, self._rows = header, [row for row in rows if any(row)]
                    return
        except csv.Error as error:
            raise DebFilterError(f"it is not valid CSV ({error}). Move it, or choose another --out.") from error
        raise DebFilterError(f"it lacks the columns {', '.join(COLUMNS)}. Move it, or choose another --out.")

    def _rewrite(self) -> None:
        # With a byte order mark, by which Excel knows UTF-8.
        write_atomically(self._path, _as_csv([self._columns, *self._rows], "utf-8-sig"))
        self._can_append = True


def _as_csv(rows: Iterable[list[str]], encoding: str) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode(encoding, errors="backslashreplace")
