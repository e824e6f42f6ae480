"""A folder of named files that the user manages: the rules that filters and presets share."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Generic, TypeVar

from ..core.errors import DebFilterError
from ..core.fields import as_name
from .files import explaining, write_atomically

Item = TypeVar("Item")

# What browsers and file managers add to the name of a second copy.
_COPY_MARK = re.compile(r"(?:\s*\(\d+\)|\s+-\s+Copy|\s+\(copy\))+$")


class NameTaken(DebFilterError):
    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


@dataclass(frozen=True)
class Store(Generic[Item]):
    kind: str
    folder: Path
    suffix: str
    read: Callable[[Path, str], Item]
    to_bytes: Callable[[Item], bytes]
    # Read-only items that come with DebFilter. One of the user's with the same name hides it.
    shipped_folder: Path | None = None

    def paths(self) -> dict[str, Path]:
        folders = [folder for folder in (self.shipped_folder, self.folder) if folder]
        listed = (path for folder in folders for path in sorted(folder.glob("*"), key=attrgetter("stem", "suffix")))
        files = (path for path in listed if path.suffix.lower() == self.suffix)
        # macOS may store an accent as a separate character.
        return {unicodedata.normalize("NFC", path.stem): path for path in files}

    def own_names(self) -> list[str]:
        return [name for name, path in self.paths().items() if path.parent == self.folder]

    def path(self, name: str) -> Path:
        paths = self.paths()
        if name not in paths:
            raise DebFilterError(f"There is no {self.kind} named {name!r}. Known: {', '.join(paths) or 'none'}.")
        return paths[name]

    def load(self, name: str) -> Item:
        return self._read(self.path(name), name)

    def load_all(self) -> tuple[dict[str, Item], list[str]]:
        """The items that open, and a message for each file that does not. Those files stay as they are."""
        items, problems = {}, []
        for name, path in self.paths().items():
            try:
                items[name] = self._read(path, name)
            except DebFilterError as error:
                problems.append(str(error))
        return items, problems

    def check_free(self, name: str, overwrite: bool = False) -> Path:
        """The path for a new item. Case is ignored, as it is by Windows and macOS."""
        name = as_name(name, f"The {self.kind}'s name")
        same = _same_name(name, self.paths())
        if same and not overwrite:
            raise NameTaken(f"A {self.kind} named {same!r} exists. Choose another name, or allow overwriting.", name)
        return self.folder / (self.path(same).name if same else f"{name}{self.suffix}")

    def save(self, name: str, item: Item, overwrite: bool = False) -> str:
        path = self.check_free(name, overwrite)
        write_atomically(path, self.to_bytes(item))
        return path.stem

    def import_file(self, path: Path, name: str | None = None, overwrite: bool = False) -> str:
        name = name or name_of_file(path.name)
        return self.save(name, self._read(path, name), overwrite)

    def rename(self, name: str, new_name: str) -> str:
        path = self._own_path(name)
        new_name = as_name(new_name, f"The {self.kind}'s name")
        if new_name.casefold() != name.casefold():
            self.check_free(new_name)
        with explaining(f"rename the {self.kind} {name}"):
            path.rename(path.with_stem(new_name))
        return new_name

    def delete(self, name: str) -> None:
        path = self._own_path(name)
        with explaining(f"delete the {self.kind} {name}"):
            path.unlink()

    def _own_path(self, name: str) -> Path:
        path = self.path(name)
        if path.parent != self.folder:
            raise DebFilterError(f"The {self.kind} {name!r} comes with DebFilter and cannot be changed.")
        return path

    def _read(self, path: Path, name: str) -> Item:
        with explaining(f"use the {self.kind} {path.name}"):
            return self.read(path, as_name(name, "its name"))


def name_of_file(file_name: str) -> str:
    """The file "look (1).debfilter" still holds the filter that presets know as look."""
    stem = _COPY_MARK.sub("", unicodedata.normalize("NFC", file_name).rpartition(".")[0] or file_name)
    return " ".join(re.findall(r"\w[\w+-]*", stem)) or "imported"


def _same_name(name: str, names: Iterable[str]) -> str | None:
    return next((other for other in names if other.casefold() == name.casefold()), None)
