"""Running an audit. Each finished batch goes to disk, so memory stays flat and a stopped run can go on."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from ..core.model import Progress
from ..storage.files import digest, explaining, write_atomically
from ..storage.library import Library
from .export import write_exports
from .people import Census
from .sources import Record, Source, with_pools
from .summary import Summary, summarise


@dataclass(frozen=True)
class Team:
    """The processes that share a run. `gather` joins their lists, in order of rank, for each of them."""

    rank: int = 0
    size: int = 1
    gather: Callable[[list[Any]], list[Any]] = list


ALONE = Team()


def run_audit(
    source: Source,
    census: Census,
    library: Library,
    progress: Progress,
    out: Path | None = None,
    team: Team = ALONE,
) -> Summary:
    """Only the first process touches the disk and gets a summary. The exports go to `out`."""
    key = [source.about, source.state, source.settings.to_dict(), census.about, census.classifier.questions]
    folder = library.folder / "unfinished-audits" / digest(key)

    def file_of(batch: int) -> Path:
        return folder / f"{batch}.json"

    def records() -> Iterator[Record]:
        for batch in range(source.batches):
            with explaining(f"read {file_of(batch)}"):
                yield from map(Record.from_dict, json.loads(file_of(batch).read_bytes()))

    leads = team.rank == 0
    pending = team.gather([batch for batch in range(source.batches) if leads and not file_of(batch).exists()])
    for start in range(0, len(pending), team.size):
        progress(source.images * (source.batches - len(pending) + start) // source.batches, source.images)
        # Whole batches are handed out, so that every image is computed exactly as one process would compute it.
        mine = pending[start + team.rank :][:1]
        for batch, measured in team.gather([(batch, source.measure(census, batch)) for batch in mine]):
            if leads:
                write_atomically(file_of(batch), json.dumps(list(map(asdict, measured))).encode())
    if not leads:
        return {}
    progress(source.images, source.images)
    summary = summarise(source, census, with_pools(records))
    if out:
        write_exports(summary, records(), out)
    shutil.rmtree(folder, ignore_errors=True)
    return summary
