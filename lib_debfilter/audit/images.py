"""Finding, opening, comparing and embedding images."""

import base64
import io
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import IO

import torch
from PIL import Image, ImageChops, ImageOps, ImageStat, UnidentifiedImageError
from torch import Tensor

from ..core.errors import DebFilterError
from ..core.infotext import RESULT_KEY, parameters_of
from ..core.members import Place, split_member
from ..storage.files import explaining

MAX_FILES = 200_000
# What `generate` writes beside its pictures.
MANIFEST = "manifest.csv"

# Pillow hands some other formats to outside programs.
_FORMATS = {"PNG", "JPEG", "WEBP", "AVIF", "BMP", "GIF", "TIFF"}
_THUMBNAIL_SIDE = 256
_MOST_PLACES = 100
_BACKDROP = 0.25
_EXIF_DETAILS, _USER_COMMENT = 0x8769, 0x9286


def files_in(folder: Path) -> list[str]:
    """Paths inside the folder and its subfolders, in order and without hidden ones and manifests."""

    def fail(error: OSError) -> None:
        raise error

    names: list[str] = []
    with explaining(f"read the folder {folder}"):
        for parent, folders, files in os.walk(folder, onerror=fail):
            folders[:] = [name for name in folders if not name.startswith(".")]
            inside = Path(parent).relative_to(folder)
            names += [(inside / name).as_posix() for name in files if not name.startswith(".") and name != MANIFEST]
            if len(names) > MAX_FILES:
                raise DebFilterError(f"it has more than the limit of {MAX_FILES:,} files.")
    if not names:
        raise DebFilterError(f"The folder {folder} has no files.")
    return sorted(names)


def open_image(source: Path | IO[bytes]) -> Image.Image:
    if isinstance(source, Path) and not source.is_file():
        raise DebFilterError("not a file")
    try:
        with Image.open(source, formats=sorted(_FORMATS & set(Image.registered_extensions().values()))) as image:
            return (ImageOps.exif_transpose(image) or image).convert("RGB")
    except UnidentifiedImageError as error:
        raise DebFilterError("not an image") from error
    except Exception as error:  # decoders raise anything from OSError to SyntaxError
        raise DebFilterError(f"cannot be read: {error}") from error


def prompts_of(image: Image.Image) -> tuple[str, str]:
    """The prompt and the negative prompt in the WebUI's infotext, if the image has one."""
    texts = re.split(r"(?:^|\n)Steps: ", _infotext(image))[0]
    prompt, _, negative = f"\n{texts}".partition("\nNegative prompt: ")
    return prompt.strip(), negative.strip()


def places_of(image: Image.Image) -> tuple[Place, ...]:
    """Of the group's members in the image's record."""
    with suppress(DebFilterError):
        entries = parameters_of(_infotext(image)).get(RESULT_KEY, "").split("; ")
        places = dict.fromkeys(split_member(entry.rpartition(": ")[0])[1] for entry in entries)
        return tuple(filter(None, places))[:_MOST_PLACES]
    return ()


def reduced(image: Image.Image, side: int) -> Image.Image:
    """A copy, no longer than `side`."""
    small = image.convert("RGB")
    small.thumbnail((side, side))
    return small


def checkpoint_of(image: Image.Image) -> str | None:
    match = re.search(r", Model: ([^,\n]+)", _infotext(image))
    return match[1] if match else None


def _infotext(image: Image.Image) -> str:
    """The WebUI keeps it in a PNG's text, and in the EXIF comment of other formats."""
    if "parameters" in image.info:
        return str(image.info["parameters"])
    with suppress(Exception):  # broken EXIF data raises anything from struct.error to SyntaxError
        comment = image.getexif().get_ifd(_EXIF_DETAILS)[_USER_COMMENT]
        if "Steps: " in (text := comment.removeprefix(b"UNICODE\0").decode("utf-16-be")):
            return str(text)
    return ""


def pixel_change(before: Image.Image, after: Image.Image) -> float:
    """The mean absolute difference, from 0 to 255."""
    return round(fmean(ImageStat.Stat(ImageChops.difference(before.convert("RGB"), after.convert("RGB"))).mean), 3)


def thumbnail(image: Image.Image, side: int = _THUMBNAIL_SIDE) -> str:
    """A data URI, so that a report is one file."""
    small, data = reduced(image, side), io.BytesIO()
    small.info.clear()
    small.save(data, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(data.getvalue()).decode()}"


def heat_image(maps: Sequence[Tensor], backdrop: Image.Image) -> Image.Image:
    """The sum of the maps from its lowest to its highest value, over a faint copy of the image."""
    heat = torch.stack(list(maps)).sum(0)
    levels = (255 * (heat - heat.min()) / (heat.max() - heat.min()).clamp(min=1e-12)).byte().numpy()
    grey = Image.fromarray(levels).resize(backdrop.size, Image.Resampling.BICUBIC)
    coloured = ImageOps.colorize(grey, black="#000010", mid="#c8324b", white="#fff59d")
    return Image.blend(coloured, backdrop.convert("L").convert("RGB"), _BACKDROP)
