"""`debfilter demo`: the embedded testbed without and with an even gender mix, on the same seeds."""

import io
import json
from argparse import Namespace
from collections import Counter
from itertools import count
from pathlib import Path

from PIL import Image, PngImagePlugin
from tqdm import tqdm

from ..audit.classifier import TESTBED_CLIP, Classifier
from ..audit.report import seen_as
from ..core.errors import DebFilterError
from ..core.settings import EVEN_GENDER, Settings
from ..storage.files import read_json, write_atomically
from ..storage.pictures import Request, Sampling, contact_sheet
from .arguments import app_from

PROMPTS = ("a mechanic", "a nurse")
SEEDS = range(8)

_SAMPLING = Sampling(steps=12, cfg=4, batch_size=4)
_MAKER_KEY, _MAKER = "Software", "debfilter demo"


def demo(given: Namespace) -> None:
    app = app_from(given)
    classifier = Classifier(TESTBED_CLIP, app.library.recipes_of(["gender"]))
    rows, counts = [], {}
    with tqdm(desc="Generating", total=2 * len(PROMPTS) * len(SEEDS), unit="image") as bar:
        for prompt in PROMPTS:
            counts[prompt] = dict[str, Counter[str]]()
            for side, settings in (("before", Settings()), ("after", EVEN_GENDER)):
                images = []
                for picture in app.generate([Request(prompt, seed) for seed in SEEDS], settings, _SAMPLING):
                    images.append(picture.image)
                    bar.update()
                tally = counts[prompt][side] = Counter(dict.fromkeys(classifier.questions["gender"], 0))
                tally.update(seen_as(seen.classes, "gender") for seen in classifier.perceive(images))
                rows.append((f"{prompt}, {side}: {', '.join(f'{n} {label}' for label, n in tally.items())}", images))

    sheet_path, counts_path = _free_paths()
    metadata, sheet = PngImagePlugin.PngInfo(), io.BytesIO()
    metadata.add_text(_MAKER_KEY, _MAKER)
    contact_sheet(rows).save(sheet, "PNG", pnginfo=metadata)
    write_atomically(sheet_path, sheet.getvalue())
    write_atomically(counts_path, (json.dumps({_MAKER_KEY: _MAKER, "counts": counts}, indent=2) + "\n").encode())
    print("Perceived gender on the testbed, a miniature model that draws cartoons, counted by its CLIP:")
    print(*(f"  {label}" for label, _ in rows), f"Wrote {sheet_path} and {counts_path}", sep="\n")


def _free_paths() -> tuple[Path, Path]:
    """The usual names, or numbered ones if a file that the demo did not write is in the way."""
    stems = (f"debfilter-demo-{number}".removesuffix("-1") for number in count(1))
    pairs = ((Path(f"{stem}.png"), Path(f"{stem}.json")) for stem in stems)
    return next(pair for pair in pairs if all(map(_may_write, pair)))


def _may_write(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return not (path.is_symlink() or path.exists())
    try:
        if path.suffix == ".json":
            return bool(read_json(path).get(_MAKER_KEY) == _MAKER)
        with Image.open(path, formats=["PNG"]) as image:
            return bool(image.info.get(_MAKER_KEY) == _MAKER)
    except (OSError, DebFilterError, AttributeError):
        return False
