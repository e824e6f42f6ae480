"""An audit's three files: a self-contained page, a row for each person, and the figures."""

import csv
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..storage.files import explaining, write_atomically
from .charts import page
from .people import Person, Sighting, paired
from .report import audit_html, seen_as
from .sources import Record
from .summary import Summary, without_images

EXPORTS = {kind: f"audit.{kind}" for kind in ("html", "csv", "json")}


def write_exports(summary: Summary, records: Iterable[Record], out: Path) -> None:
    write_atomically(out / EXPORTS["html"], page("DebFilter audit", audit_html(summary)))
    write_atomically(out / EXPORTS["json"], as_json(summary).encode())
    names = list(summary["counts"])
    columns = [*names, "CLIPScore", "read by", "box"]
    # With a byte order mark, by which Excel knows UTF-8. It is written as it goes, because it grows with the run.
    path = out / EXPORTS["csv"]
    with explaining(f"write {path}"), path.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        if "before" in summary:
            sides = [f"{column} {side}" for side in ("before", "after") for column in columns]
            table.writerow(as_cells(["seed", "prompt", "person", *sides, "image change"]))
        else:
            table.writerow(as_cells(["file", "prompt", "person", *columns, "problem"]))
        for record in records:
            table.writerows(map(as_cells, _rows(record, names)))


def as_json(summary: Summary) -> str:
    return json.dumps(without_images(summary), indent=2) + "\n"


def _rows(record: Record, names: Sequence[str]) -> Iterator[list[object]]:
    """An image without people has a row too."""
    pairs = paired(*(side.people if side else () for side in (record.before, record.after)))
    for number, (before, after) in enumerate(pairs or [(None, None)], 1):
        cells = [*(_cells(record.before, before, names) if record.before else ()), *_cells(record.after, after, names)]
        last = record.change if record.before else record.problem
        yield [record.name, record.prompt, number if pairs else None, *cells, last]


def _cells(seen: Sighting | None, person: Person | None, names: Sequence[str]) -> list[object]:
    if seen is None:
        return [None] * (len(names) + 3)
    if person is None:
        return [*[None if seen.people else seen.read_by] * len(names), seen.clip_score, seen.read_by, None]
    return [
        *(seen_as(person.classes, name) for name in names),
        seen.clip_score,
        seen.read_by,
        " ".join(map(str, person.box)),
    ]


def as_cells(cells: Iterable[object]) -> list[object]:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return [f"'{c}" if isinstance(c, str) and c.lstrip().startswith(("=", "+", "-", "@")) else c for c in cells]
