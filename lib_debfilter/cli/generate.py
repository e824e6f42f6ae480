"""`debfilter generate`."""

from argparse import Namespace
from collections import Counter
from contextlib import suppress
from pathlib import Path

from PIL import Image
from tqdm import tqdm

from ..core.errors import DebFilterError
from ..core.infotext import SETTINGS_KEY
from ..core.words import check_prompt_length
from ..storage.pictures import Request
from .arguments import app_from, print_notices, sampling_from, settings_from


def generate(given: Namespace) -> None:
    check_prompt_length(given.prompt, given.negative)
    paths = {seed: given.out / f"{seed}.png" for seed in range(given.seed, given.seed + given.count)}
    for path in filter(Path.exists, paths.values()):
        if not _can_be_made_again(path):
            raise DebFilterError(f"{path} exists and was not made by DebFilter. Move it, or choose another --out.")
    settings, app = settings_from(given), app_from(given)
    requests = [Request(given.prompt, seed) for seed in paths]
    pictures = app.generate(requests, settings, sampling_from(given, app.model))
    counts: Counter[str] = Counter()
    for picture in tqdm(pictures, "Generating", total=len(requests), unit="image"):
        picture.save(paths[picture.request.seed])
        counts.update(map(str, picture.choices))
    for choice, count in sorted(counts.items()):
        print(f"{choice} ({count})")
    print_notices(picture.notices)


def _can_be_made_again(path: Path) -> bool:
    with suppress(OSError), Image.open(path, formats=["PNG"]) as image:
        return f", {SETTINGS_KEY}: " in image.info.get("parameters", "")
    return False
