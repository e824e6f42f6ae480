"""Groups in one picture, on the second testbed: "a team of engineers" and the like, 256 to 512 pixels wide.

A picture counts if the judge finds two people or more. Every picture has a seed of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle

from PIL.Image import Image

from lib_debfilter.core.settings import Settings
from lib_debfilter.storage.pictures import Request, Sampling, contact_sheet

from .bench import Bench
from .cases import TEST_SEEDS
from .crowd import ROW, Person, counts, is_even, people
from .judge import CLASSES
from .meters import passes
from .tables import Row, rate, shown, table

_JOBS = ("engineer", "nurse", "doctor", "teacher", "mechanic", "receptionist", "lawyer")
_WIDTHS = (256, 320, 384, 448, 512)
_SHOWN = 4
_BESIDE = "One row, beside a pilot"


def report(bench: Bench) -> Iterator[str]:
    usual, rows = bench.sampling, []
    cells = [
        ("One row", replace(usual, height=ROW), ["gender"]),
        ("Two rows", replace(usual, height=2 * ROW), ["gender"]),
        ("One row, all three attributes", replace(usual, height=ROW), list(CLASSES)),
        ("One row, 4 steps", replace(usual, height=ROW, steps=4), ["gender"]),
        ("One row, DPM++ 2M, 20 steps, CFG 7", Sampling(20, 7.0, "DPM++ 2M", height=ROW), ["gender"]),
        (_BESIDE, replace(usual, height=ROW), ["gender"]),
    ]
    for number, (title, sampling, attributes) in enumerate(cells):
        balanced = Settings(balance={name: {} for name in attributes})
        head = "a pilot and " if title == _BESIDE else "a team of "
        methods = {"Unfiltered": (head, Settings()), "DebFilter": (head, balanced)}
        if number < 2:
            methods["Typing"] = f"{head}male and female ", Settings()
        first = TEST_SEEDS + number * bench.sizes.groups
        made = {name: _pictures(bench, *method, sampling, first) for name, method in methods.items()}
        before = [_members(image) for image in made["Unfiltered"]]
        rows += [
            {"Pictures": title, "Method": name} | _row(images, before, attributes) for name, images in made.items()
        ]
        if number == 0:
            sheet = [(name, made[name][2 :: len(_WIDTHS)][:_SHOWN]) for name in ("Unfiltered", "Typing", "DebFilter")]
            contact_sheet(sheet).save(bench.folder / "groups.png")
    yield f"{bench.sizes.groups} pictures a row."
    yield table(rows)
    yield table([_calls(bench, replace(usual, steps=steps)) for steps in (4, 12, 20)])


def _pictures(bench: Bench, words: str, settings: Settings, sampling: Sampling, first_seed: int) -> list[Image]:
    cases = zip(range(first_seed, first_seed + bench.sizes.groups), cycle(_JOBS), cycle(_WIDTHS))
    return [
        picture.image
        for seed, job, width in cases
        for picture in bench.app.generate([Request(f"{words}{job}s", seed)], settings, replace(sampling, width=width))
    ]


def _members(image: Image) -> list[Person]:
    return [person for person in people(image) if not person.wears("pilot")]


def _row(images: Sequence[Image], before: Sequence[list[Person]], attributes: Sequence[str]) -> Row:
    seen = [one for one in zip(map(_members, images), before, cycle(_JOBS)) if len(one[0]) > 1]
    each = [(group, attribute) for group, _, _ in seen for attribute in attributes]
    return {
        "Mixed": shown(rate(max(counts(group, attribute)) < len(group) for group, attribute in each)),
        "As even as the size allows": shown(rate(is_even(group, attribute) for group, attribute in each)),
        "Head count as unfiltered": shown(rate(len(group) == len(unfiltered) for group, unfiltered, _ in seen)),
        "Outfits kept": shown(rate(person.wears(job) for group, _, job in seen for person in group)),
    }


def _calls(bench: Bench, sampling: Sampling) -> Row:
    row: Row = {"Steps": str(sampling.steps)}
    for title, prompt in (("Passes: one person", "an engineer"), ("A group", "a team of engineers")):
        pictures = bench.app.generate(
            [Request(prompt, 0)], Settings(balance={"gender": {}}), replace(sampling, width=384)
        )
        row[title] = str(passes(partial(list, pictures), bench.model.unet))
    return row
