"""Reading and writing files so that a failure is clear and loses nothing."""

import hashlib
import io
import json
import os
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from ..core.errors import DebFilterError
from ..core.fields import MAX_JSON_BYTES, parse_json

_FINGERPRINT_SAMPLES = 64
_SAMPLE_BYTES = 16_384
# What editors and Excel save. With more to choose from, "piñata" is read as "pińata".
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# Prompts have more punctuation than the prose that the default of 0.2 is made for.
_MOST_MESS = 0.5
_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")
# A younger partial file may be another process's save.
_ABANDONED_AFTER_SECONDS = 600
_FILES_SWEPT_PER_SAVE = 100

# A large folder is swept only now and then, so that a save costs the same in any folder.
_saves_until_sweep: dict[Path, int] = {}


@contextmanager
def explaining(action: str) -> Iterator[None]:
    """Put what was being done in front of a file system error or one of ours."""
    try:
        yield
    except OSError as error:
        raise DebFilterError(f"Cannot {action}: {error.strerror or error}.") from error
    except DebFilterError as error:
        raise DebFilterError(f"Cannot {action}: {error}") from error


def read_json(path: Path) -> Any:
    with path.open("rb") as file:
        return parse_json(file.read(MAX_JSON_BYTES + 1), "the file")


def decode_text(data: bytes) -> str:
    """With "\\n" for every kind of line end."""
    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=_MOST_MESS, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise DebFilterError("it is not plain text. Save it as text or CSV in the UTF-8 encoding.")
    return io.StringIO(str(match), newline=None).read()


def write_atomically(path: Path, data: bytes) -> None:
    """Whatever happens, the path holds all of its old content or all of the new."""
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    with explaining(f"write {path}"):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            with partial.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        finally:
            with suppress(OSError):
                partial.unlink()
    if waiting := _saves_until_sweep.pop(path.parent, 0) or _sweep(path.parent) // _FILES_SWEPT_PER_SAVE:
        _saves_until_sweep[path.parent] = waiting - 1


@cache
def remove_abandoned_saves(tree: Path) -> None:
    """Once in a process, for the folders that no later save may visit."""
    for folder, _, _ in os.walk(tree):
        _sweep(Path(folder))


def _sweep(folder: Path) -> int:
    """Deletes what killed saves left behind, and returns the number of files that it looked at."""
    paths = list(folder.glob("*"))
    for path in paths:
        with suppress(OSError):
            if _PARTIAL.fullmatch(path.name) and time.time() - path.stat().st_mtime > _ABANDONED_AFTER_SECONDS:
                path.unlink()
    return len(paths)


def stamp(path: Path) -> tuple[int, int] | None:
    """Changes when the file does."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:16]


def fingerprint(path: Path) -> str:
    """Tells checkpoints apart in milliseconds, by samples from all over the file. Renaming does not change it."""
    size = path.stat().st_size
    hasher = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for sample in range(_FINGERPRINT_SAMPLES):
            file.seek(size * sample // _FINGERPRINT_SAMPLES)
            hasher.update(file.read(_SAMPLE_BYTES))
    return hasher.hexdigest()[:12]
