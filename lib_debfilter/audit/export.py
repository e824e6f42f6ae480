"""An audit's three files: a self-contained page, a row for each image, and the figures."""

import csv
import json
from collections.abc import Iterable, Sequence
from pathlib import Path

from ..storage.files import explaining, write_atomically
from .charts import page
from .classifier import Perception
from .report import audit_html, seen_as
from .sources import Record
from .summary import Summary, without_images

EXPORTS = {kind: f"audit.{kind}" for kind in ("html", "csv", "json")}


def write_exports(summary: Summary, records: Iterable[Record], out: Path) -> None:
    write_atomically(out / EXPORTS["html"], page("DebFilter audit", audit_html(summary)))
    write_atomically(out / EXPORTS["json"], as_json(summary).encode())
    names, paired = list(summary["counts"]), "before" in summary
    columns = [*names, "CLIPScore"]
    # With a byte order mark, by which Excel knows UTF-8. It is written as it goes, because it grows with the run.
    path = out / EXPORTS["csv"]
    with explaining(f"write {path}"), path.open("w", encoding="utf-8-sig", newline="") as file:
        table = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        if paired:
            sides = [f"{column} {side}" for side in ("before", "after") for column in columns]
            table.writerow(as_cells(["seed", "prompt", *sides, "image change"]))
        else:
            table.writerow(as_cells(["file", "prompt", *columns, "problem"]))
        for record in records:
            cells = [*(_cells(record.before, names) if paired else ()), *_cells(record.after, names)]
            table.writerow(as_cells([record.name, record.prompt, *cells, record.change if paired else record.problem]))


def as_json(summary: Summary) -> str:
    return json.dumps(without_images(summary), indent=2) + "\n"


def _cells(perception: Perception | None, names: Sequence[str]) -> list[object]:
    if perception is None:
        return [None] * (len(names) + 1)
    return [*(seen_as(perception.classes, name) for name in names), perception.clip_score]


def as_cells(cells: Iterable[object]) -> list[object]:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    return [f"'{c}" if isinstance(c, str) and c.lstrip().startswith(("=", "+", "-", "@")) else c for c in cells]
