"""A preset on its way to another user. The user's own filters and recipes travel with it, in a ZIP file."""

import io
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..core.errors import DebFilterError
from ..core.fields import MAX_NAME_LENGTH, as_name
from ..core.filter import Filter
from ..core.recipe import Recipe
from ..core.settings import Settings
from .files import explaining
from .filter_file import MAX_FILE_BYTES
from .library import Library
from .renames import renamed

MAX_BUNDLE_BYTES = 2 * MAX_FILE_BYTES

_MOST_MEMBERS = 200


class Imported(NamedTuple):
    name: str
    notes: list[str]


def export_preset(library: Library, name: str) -> tuple[str, bytes]:
    """A file name and its content. The ZIP file is laid out like the library's folder."""
    settings = library.presets.load(name)
    own, data = [], library.presets.to_bytes(settings)
    with explaining(f"export the preset {name}"):
        for needed in library.recipes_of(settings.filter_names):
            path = library.filters.paths().get(needed) or library.recipes.path(needed)
            own += [path] if path.is_relative_to(library.folder) else []
        if not own:
            return name + library.presets.suffix, data
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(f"{library.presets.folder.name}/{name}{library.presets.suffix}", data)
            for path in own:
                archive.writestr(path.relative_to(library.folder).as_posix(), path.read_bytes())
    return f"{name}.zip", packed.getvalue()


def import_preset(library: Library, path: Path, name: str, overwrite: bool = False) -> Imported:
    """A filter of the user's is never replaced: one that comes with the same name and other content gets a number."""
    if not zipfile.is_zipfile(path):
        name = library.presets.import_file(path, name, overwrite)
        return Imported(name, _missing(library, library.presets.load(name)))
    with explaining(f"import {name}"):
        settings, items = _unpack(path)
    library.presets.check_free(name, overwrite)
    names, notes = {}, []
    for old, item in items.items():
        names[old], is_new = _place_for(library, old, item)
        if is_new:
            if isinstance(item, Filter):
                library.filters.save(names[old], item)
            else:
                library.recipes.save(names[old], item)
            clash = "" if names[old] == old else f", because {old} is another filter here"
            notes.append(f"Added the filter {names[old]}{clash}.")
    settings = renamed(settings, names)
    return Imported(library.presets.save(name, settings, overwrite), notes + _missing(library, settings))


def _unpack(path: Path) -> tuple[Settings, dict[str, Filter | Recipe]]:
    """Everything is read and checked before anything is stored."""
    with tempfile.TemporaryDirectory() as folder:
        packed = Library(Path(folder))
        try:
            _extract(path, packed)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError) as error:
            raise DebFilterError(f"the ZIP file is damaged or locked ({error}).") from error
        presets = packed.presets.own_names()
        if len(presets) != 1:
            raise DebFilterError(f"the ZIP file has {len(presets)} presets, where an exported one has 1.")
        items: dict[str, Filter | Recipe] = {name: packed.recipes.load(name) for name in packed.recipes.own_names()}
        items |= {name: packed.filters.load(name) for name in packed.filters.own_names()}
        settings = packed.presets.load(presets[0])
        return settings, {name: item for name, item in items.items() if name in settings.filter_names}


def _extract(path: Path, into: Library) -> None:
    """By each file's last folder alone, since users unpack a bundle and pack its folder again."""
    with zipfile.ZipFile(path) as archive:
        members = archive.infolist()
        if len(members) > _MOST_MEMBERS or sum(member.file_size for member in members) > MAX_BUNDLE_BYTES:
            raise DebFilterError(
                f"it holds more than the limit of {_MOST_MEMBERS} files or {MAX_BUNDLE_BYTES:,} bytes."
            )
        for member in members:
            inside = PurePosixPath(member.filename.replace("\\", "/"))
            for store in (into.filters, into.recipes, into.presets):
                is_placed = store is into.filters or inside.parent.name == store.folder.name
                if is_placed and inside.suffix.lower() == store.suffix and not inside.name.startswith("."):
                    store.folder.mkdir(exist_ok=True)
                    target = store.folder / (as_name(inside.stem, "A name in it") + store.suffix)
                    with archive.open(member) as file:
                        target.write_bytes(file.read(member.file_size))


def _place_for(library: Library, name: str, item: Filter | Recipe) -> tuple[str, bool]:
    """The name under which the library has this item or can take it, and whether it must still be saved."""
    taken = {known.casefold(): known for known in (*library.recipes.paths(), *library.filters.paths())}
    for candidate in _numbered(name):
        if (known := taken.get(candidate.casefold())) is None:
            return candidate, True
        with suppress(DebFilterError):
            own = library.filters.load(known) if known in library.filters.paths() else library.recipes.load(known)
            if own == item or (isinstance(own, Filter) and isinstance(item, Filter) and own.hash == item.hash):
                return known, False
    raise AssertionError


def _numbered(name: str) -> Iterator[str]:
    yield name
    for number in count(2):
        yield f"{name[: MAX_NAME_LENGTH - 1 - len(str(number))].rstrip()} {number}"


def _missing(library: Library, settings: Settings) -> list[str]:
    known = library.recipes.paths() | library.filters.paths()
    return [
        f"It needs the filter {name}, which is not installed." for name in settings.filter_names if name not in known
    ]
