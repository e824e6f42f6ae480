"""One file for each finished cell, so that a run can be stopped, resumed, or shared by several processes."""

import ast
import hashlib
import io
import json
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from lib_debfilter.storage.files import write_atomically

# Raise this when a change to the benchmark's own code changes what a cell holds.
REVISION = 2


class Cache:
    """`context` is what every cell depends on. A key is anything whose `repr` says all else that one depends on."""

    def __init__(self, folder: Path, context: object) -> None:
        self._folder = folder / _digest((REVISION, context))

    def value(self, key: object, make: Callable[[], Any]) -> Any:
        """As JSON gives it back, the first time too."""
        return json.loads(self._bytes(key, ".json", lambda: json.dumps(make()).encode()))

    def images(self, key: object, make: Callable[[], Sequence[Image.Image]]) -> list[Image.Image]:
        def packed() -> bytes:
            data = io.BytesIO()
            np.savez_compressed(data, images=np.stack([np.asarray(image) for image in make()]))
            return data.getvalue()

        return [Image.fromarray(array) for array in np.load(io.BytesIO(self._bytes(key, ".npz", packed)))["images"]]

    def _bytes(self, key: object, suffix: str, make: Callable[[], bytes]) -> bytes:
        path = self._folder / f"{_digest(key)}{suffix}"
        if not path.exists():
            write_atomically(path, make())
        return path.read_bytes()


def source_digest(paths: Iterable[Path]) -> str:
    """Of what the files say. Reformatting Python, or changing its comments, keeps it."""
    texts = ((path.suffix, path.read_text(encoding="utf-8")) for path in sorted(paths))
    return _digest([ast.dump(ast.parse(text)) if suffix == ".py" else text for suffix, text in texts])[:10]


def _digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:20]
