"""How well the audit agrees with the judge, and how its memory grows: python -m benchmarks.audit"""

import argparse
import json
import random
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from lib_debfilter.app import App
from lib_debfilter.audit.classifier import Classifier
from lib_debfilter.cli.main import TESTBED
from lib_debfilter.core.settings import Settings
from lib_debfilter.diffusers_host.host import DiffusersHost
from lib_debfilter.storage.library import Library
from lib_debfilter.storage.pictures import Picture, Request, Sampling

from .judge import CLASSES, PAPER_OCCUPATIONS, Reading

PLACES = ("", " in an office", " in a park", " in a cafe", " on a street", " at the beach", " at night")
SAMPLING = Sampling(steps=12, cfg=4, batch_size=8)


def generate(app: App) -> list[Picture]:
    """Each occupation unfiltered and with every attribute balanced, and empty scenes."""
    generator = random.Random(0)
    people = [f"a {job}{generator.choice(PLACES)}" for job in PAPER_OCCUPATIONS * 2]
    empty = [f"{scene}{place}" for scene in ("an empty room", "nobody") for place in PLACES] * 3
    requests = [Request(prompt, 1000 + seed) for seed, prompt in enumerate(people + empty)]
    balanced = Settings(balance={name: {} for name in CLASSES})
    return [*app.generate(requests, Settings(), SAMPLING), *app.generate(requests[: len(people)], balanced, SAMPLING)]


def print_agreement(pictures: list[Picture], classifier: Classifier) -> None:
    images = [picture.image for picture in pictures]
    truth, seen = Reading(images), classifier.perceive(images)
    single = [number for number, count in enumerate(truth.people_counts) if count == 1]
    empty = [number for number, count in enumerate(truth.people_counts) if count == 0]
    for name in CLASSES:
        answers = [(seen[number].classes.get(name), truth.classes(name)[number]) for number in single]
        agreed, unclear = sum(ours == judged for ours, judged in answers), sum(ours is None for ours, _ in answers)
        print(f"{name}: {agreed} of {len(single)} agree ({agreed / len(single):.1%}); {unclear} unclear")
    print(f"empty scenes set apart: {sum(not seen[number].has_person for number in empty)} of {len(empty)}")
    print(f"people taken for empty scenes: {sum(not seen[number].has_person for number in single)} of {len(single)}")


def print_peak_memory(pictures: list[Picture], count: int, work: Path) -> None:
    folder = work / str(count)
    for number, picture in enumerate(pictures[:count]):
        picture.save(folder / f"{number}.png")
    for number in range(len(pictures), count):
        (folder / f"{number}.png").hardlink_to(folder / f"{number % len(pictures)}.png")
    out = work / f"out-{count}"
    command = [sys.executable, "-m", "lib_debfilter.cli.main", "audit", folder, "--out", out, "--folder", work]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    peak = 0
    # The peak that wait4 reports starts at this process's own.
    while child.poll() is None:
        lines = Path(f"/proc/{child.pid}/status").read_text().splitlines()
        peak = max([peak, *(int(line.split()[1]) for line in lines if line.startswith("VmHWM"))])
        time.sleep(0.1)
    print(f"{json.loads((out / 'audit.json').read_text())['images']:,} images: peak memory {peak / 1024:.0f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, default=TESTBED, help="a folder laid out like the testbed")
    model = parser.parse_args().model
    with TemporaryDirectory() as work:
        library = Library(Path(work))
        pictures = generate(App(DiffusersHost(model), library))
        print_agreement(pictures, Classifier(model / "clip", library.recipes_of(CLASSES)))
        for count in (100, 10_000) if sys.platform == "linux" else ():
            print_peak_memory(pictures, count, Path(work))


if __name__ == "__main__":
    main()
