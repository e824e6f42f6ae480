"""Files on their way between the page and a store, as Base64."""

import base64
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.fields import as_name


def download(file_name: str, data: bytes) -> dict[str, str]:
    return {"fileName": file_name, "content": base64.b64encode(data).decode()}


@contextmanager
def uploaded(name: str, suffix: str, content: str) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / (as_name(name, "The name") + suffix)
        path.write_bytes(base64.b64decode(content))
        yield path
