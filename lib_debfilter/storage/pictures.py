"""Generated pictures, and what is asked for to get them."""

import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw, PngImagePlugin
from torch import Tensor

from ..core.errors import DebFilterError
from ..core.plan import Choice
from .files import write_atomically

_LABEL_HEIGHT = 16


@dataclass(frozen=True)
class Request:
    prompt: str
    seed: int


@dataclass(frozen=True)
class Picture:
    image: Image.Image
    request: Request
    # Those that acted on it.
    choices: tuple[Choice, ...]
    infotext: str
    # Those of its job, so far.
    notices: tuple[str, ...] = ()
    # If the job records them: how much each edited step changed each place of the latents.
    changes: tuple[Tensor, ...] = ()

    def save(self, path: str | Path) -> None:
        """As a PNG, with the infotext."""
        if Path(path).suffix.lower() != ".png":
            raise DebFilterError(f"{path} must end in .png. For another format, save the picture's image.")
        metadata, data = PngImagePlugin.PngInfo(), io.BytesIO()
        metadata.add_text("parameters", self.infotext)
        self.image.save(data, "PNG", pnginfo=metadata)
        write_atomically(Path(path), data.getvalue())


@dataclass(frozen=True)
class Sampling:
    """Without a sampler or a size, the host's default and the model's own size are used."""

    steps: int = 20
    cfg: float = 7.0
    sampler: str | None = None
    width: int | None = None
    height: int | None = None
    negative: str = ""
    batch_size: int = 1
    # The WebUI's schedule type. On the command line, each sampler has its own.
    scheduler: str | None = None
    # The forks' Distilled CFG Scale, which Neo also takes as a flow model's shift.
    distilled_cfg: float | None = None


def contact_sheet(rows: Sequence[tuple[str, Sequence[Image.Image]]]) -> Image.Image:
    """Rows of equally large images, each row under its label."""
    width, height = rows[0][1][0].size
    row_height = height + _LABEL_HEIGHT
    sheet = Image.new("RGB", (width * max(len(images) for _, images in rows), row_height * len(rows)), "white")
    for row, (label, images) in enumerate(rows):
        ImageDraw.Draw(sheet).text((4, row * row_height + 2), label.encode("latin-1", "replace"), "black")
        for column, image in enumerate(images):
            sheet.paste(image, (column * width, row * row_height + _LABEL_HEIGHT))
    return sheet
