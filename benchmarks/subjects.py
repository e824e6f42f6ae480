"""Accuracy and speed of the person finder.

    python -m benchmarks.subjects [--misses] [FILE.jsonl ...]

A prompt is exact when the open words for gender and for age equal its labels. It oversteps when a word is left open
that the labels do not allow, which means a stated attribute or a non-person would be changed.
"""

import argparse
import json
import statistics
import time
from pathlib import Path

from lib_debfilter.core.subjects import find_subjects

ROOT = Path(__file__).resolve().parents[1]
ATTRIBUTES = ("gender", "age")
USUAL = (
    "(masterpiece, best quality:1.2), RAW photo of a tired paramedic talking with an elderly woman on the back step of "
    "an ambulance, holding her paper cup of coffee, blue lights reflecting in the puddles, reflective jacket, natural "
    "skin texture, muted palette, 85mm, film grain, <lora:add_detail:0.6>, by Steve McCurry, "
)
NEGATIVE = "(worst quality:1.4), lowres, child, deformed, old photo, extra limbs, bad anatomy, watermark, text, blurry"
HOSTILE = (
    "(",
    "[a|",
    "<lora:",
    "__a",
    "doctor ",
    "old ",
    "her nurse, ",
    "a man and ",
    "1girl, ",
    "x",
    "9",
    "a-",
    "A. ",
    "1girl, zrvk, ",
    "[nurse|",
    "zrvk nurse ",
    "a doctor. Japanese style. ",
    "1 ",
    "kaka",
    "a\\(b ",
    "1girl, zrvk <lora:zrvk:1>, ",
    "a nurse, Ada Zrvk, ",
    "by zrvk, baker, ",
    "king of the ",
    "zrvk-baker-",
)


def score(path: Path, show_misses: bool) -> None:
    cases = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    exact = overstepped = 0
    for case in cases:
        subjects = find_subjects(case["prompt"], case.get("negative", ""))
        found = {name: [subject.text for subject in subjects if subject.is_open(name)] for name in ATTRIBUTES}
        is_exact = all(found[name] == case[name] for name in ATTRIBUTES)
        oversteps = any(
            not any(label.endswith(text) or text.endswith(label) for label in case[name])
            for name in ATTRIBUTES
            for text in found[name]
        )
        exact += is_exact
        overstepped += oversteps
        if show_misses and not is_exact:
            print(f"  {'OVER' if oversteps else 'miss'} {case['prompt']!r}: {found['gender']} {found['age']}")
    print(f"{path.name}: {exact}/{len(cases)} exact ({exact / len(cases):.1%}), {overstepped} overstepped")


def milliseconds(prompt: str, negative: str = "", repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        find_subjects(prompt, negative)
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def report_speed() -> None:
    print(f"first call, with loading: {milliseconds(USUAL, NEGATIVE):.0f} ms")
    for factor in (1, 10, 100):
        elapsed = milliseconds(USUAL * factor, NEGATIVE * factor, repeats=200 // factor + 1)
        print(f"{len(USUAL) * factor} characters and a negative prompt: {elapsed:.2f} ms")
    growth = {unit: milliseconds(unit * 5000, repeats=3) / milliseconds(unit * 500, repeats=3) for unit in HOSTILE}
    worst = max(growth, key=growth.__getitem__)
    print(f"hostile input ten times as long: at worst {growth[worst]:.1f} times the time, for {worst!r} repeated")


def main() -> None:
    parser = argparse.ArgumentParser(description="Accuracy and speed of the person finder.")
    parser.add_argument("files", nargs="*", type=Path, help="labelled prompts; without any, all sets and the timings")
    parser.add_argument("--misses", action="store_true", help="list the prompts that are not exact")
    arguments = parser.parse_args()
    if not arguments.files:
        report_speed()
    for path in arguments.files or sorted((ROOT / "tests/data").glob("prompts*.jsonl")):
        score(path, arguments.misses)


if __name__ == "__main__":
    main()
