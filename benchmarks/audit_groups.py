"""How well the audit agrees with the crowd judge on groups: python -m benchmarks.audit_groups"""

from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image

from lib_debfilter.app import App
from lib_debfilter.audit.people import Census, Clues, Sighting
from lib_debfilter.core.settings import EVEN_GENDER, Settings
from lib_debfilter.diffusers_host.host import DiffusersHost
from lib_debfilter.storage.library import Library
from lib_debfilter.storage.pictures import Request, Sampling

from . import crowd
from .judge import CLASSES

MODEL = Path(__file__).with_name("testbeds") / "second"
PROMPTS = ("a team of engineers", "a team of nurses in a park")
SIZES = ((256, 128), (384, 128), (512, 128), (256, 256), (384, 256))


def agreement(image: Image.Image, seen: Sighting) -> Counter[str]:
    """Each of the judge's people is compared with the one whose box is centred nearest, in the same row."""
    truth, tally = crowd.people(image), Counter({"counted": len(seen.people), "pictures": 1})
    tally["judged"] = len(truth)
    is_mixed = len(seen.count("gender").keys() - {None}) > 1
    tally["pictures that agree on being mixed"] = int(is_mixed == all(crowd.counts(truth, "gender")))
    for judged in truth:
        x, y = judged.x / image.width, (judged.row + 0.45) * crowd.ROW / image.height
        around = [
            one for one in seen.people if one.box.left <= x <= one.box.right and one.box.top <= y <= one.box.bottom
        ]
        for person in sorted(around, key=lambda one: abs(one.box.left + one.box.right - 2 * x))[:1]:
            tally.update(["found", *(name for name in CLASSES if person.classes[name] == judged.classes[name])])
    return tally


def main() -> None:
    with TemporaryDirectory() as work:
        app = App(DiffusersHost(MODEL), Library(Path(work)))
        census = Census(app.classifier(EVEN_GENDER, checkpoint="testbed"))
        totals: dict[str, Counter[str]] = {"before": Counter(), "after": Counter()}
        for number, (width, height) in enumerate(SIZES):
            requests = [Request(prompt, 100 + 10 * number + seed) for seed, prompt in enumerate(PROMPTS)]
            sampling = Sampling(steps=12, cfg=4, width=width, height=height)
            sides = (app.generate(requests, settings, sampling) for settings in (Settings(), EVEN_GENDER))
            for before, after in zip(*map(list, sides), strict=True):
                clues = Clues(named=1, has_group=True, places=tuple(one.place for one in after.choices if one.place))
                images = [before.image, after.image]
                for total, image, seen in zip(totals.values(), images, census.take(images, [clues] * 2), strict=True):
                    total.update(agreement(image, seen))
        for side, total in totals.items():
            print(side, dict(total))


if __name__ == "__main__":
    main()
