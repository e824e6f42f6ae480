"""Keeping the models in the user's cache folder."""

import hashlib
import os
import tempfile
from collections.abc import Callable
from functools import wraps
from pathlib import Path


def cache_folder() -> Path:
    """Named after this package's contents, so that a changed recipe is never served a stale model."""
    recipes = sorted(Path(__file__).parent.glob("*.py"))
    recipe_hash = hashlib.sha256(b"".join(map(Path.read_bytes, recipes))).hexdigest()[:12]
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "debfilter" / "test-models" / recipe_hash


def cached(file_name: str) -> Callable[[Callable[[Path], None]], Callable[[], Path]]:
    """Turn `write(path)` into a function without arguments that returns the path of the finished file."""

    def decorate(write: Callable[[Path], None]) -> Callable[[], Path]:
        @wraps(write, assigned=("__name__", "__doc__"))
        def cached_path() -> Path:
            folder = cache_folder() / Path(file_name).stem
            if not folder.is_dir():
                folder.parent.mkdir(parents=True, exist_ok=True)
                # Renamed into place when complete: an interrupted or parallel run never sees half a model.
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    unfinished = Path(scratch) / folder.name
                    unfinished.mkdir()
                    write(unfinished / file_name)
                    try:
                        unfinished.rename(folder)
                    except OSError:
                        if not folder.is_dir():
                            raise
            return folder / file_name

        return cached_path

    return decorate
