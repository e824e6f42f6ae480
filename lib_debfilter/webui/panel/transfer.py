"""Files on their way between the page and a store, as Base64."""

import base64
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ...core.fields import MAX_NAME_LENGTH, as_name
from ...storage.store import name_of_file


def download(file_name: str, data: bytes) -> dict[str, str]:
    return {"fileName": file_name, "content": base64.b64encode(data).decode()}


@contextmanager
def uploaded(file_name: str, content: str) -> Iterator[Path]:
    """The path's stem is a valid name."""
    suffix = "".join(re.findall(r"\.[A-Za-z]{1,12}$", file_name))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / (as_name(name_of_file(file_name)[:MAX_NAME_LENGTH], "The file's name") + suffix)
        path.write_bytes(base64.b64decode(content))
        yield path
