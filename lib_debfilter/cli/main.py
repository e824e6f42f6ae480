"""The `debfilter` command's arguments. Commands are imported late, because torch takes seconds to load."""

import argparse
import io
import re
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path

from ..core.errors import DebFilterError
from ..core.settings import MAX_SEED
from ..storage.places import default_folder

TESTBED = Path(__file__).parents[1] / "testbed"
MAX_IMAGES = 1_000_000
RANDOM_SEED = -1


def main(arguments: Sequence[str] | None = None) -> int:
    given = _parser().parse_args(arguments)
    # A console may not have every letter of a prompt.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    module, _, function = given.run.partition(":")
    try:
        getattr(import_module(f".{module}", __package__), function)(given)
    except DebFilterError as error:
        print(f"debfilter: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        print(f'debfilter: {error.name} is missing. Install the command with its extra: ".[cli]".', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="debfilter", description="Choose the mix of people that a model draws.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(name: str, run: str, summary: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(run=run)
        subparser.add_argument(
            "--folder",
            type=Path,
            default=default_folder(),
            help="where filters and presets are kept (default: $DEBFILTER_FOLDER or ~/.debfilter)",
        )
        return subparser

    demo = command("demo", "demo:demo", "make a before-and-after sheet with the embedded testbed")
    demo.set_defaults(model=TESTBED)

    generate = command("generate", "generate:generate", "write DIR/<seed>.png with infotext, and DIR/manifest.csv")
    asked = generate.add_mutually_exclusive_group(required=True)
    asked.add_argument("prompt", nargs="?")
    asked.add_argument("--prompts", type=Path, metavar="FILE", help="a list (text or CSV); repeated lines count")
    generate.add_argument("--out", type=Path, default=Path(), metavar="DIR")
    generate.add_argument("--count", type=whole_number(1, MAX_IMAGES), default=1, help="images for each prompt")
    generate.add_argument("--overwrite", action="store_true", help="replace the pictures that are in the way")
    add_settings_arguments(generate)
    add_sampling_arguments(generate, random_seed=True)

    build = command("build", "filters:build", "build a filter, and show how well it works")
    build.add_argument("name", help="a recipe that is already known, such as gender, or the name of the new filter")
    build.add_argument("--recipe", type=Path, metavar="FILE")
    build.add_argument("--source", action="append", metavar="PROMPT", help="may be repeated, and may hold {word}")
    build.add_argument("--target", action="append", metavar="PROMPT", help="one for each --source")
    build.add_argument("--word", action="append", help="the person's word; may be repeated")
    build.add_argument("--overwrite", action="store_true")
    add_model_argument(build)

    listing = command("list", "filters:list_all", "list recipes, filters and presets, or inspect one")
    listing.add_argument("name", nargs="?")

    subjects = command("subjects", "subjects:subjects", "print each prompt's open subjects as a line of JSON")
    subjects.add_argument("prompts", nargs="+", metavar="PROMPT")
    subjects.add_argument("--negative", default="", metavar="PROMPT")

    audit = command("audit", "audit:audit", "count perceived attributes in a folder, or before and after the settings")
    source = audit.add_mutually_exclusive_group(required=True)
    source.add_argument("images", nargs="?", type=Path, metavar="DIR", help="a folder of images, with its subfolders")
    source.add_argument("--prompts", type=Path, metavar="FILE", help="generate these prompts (text or CSV)")
    source.add_argument("--occupations", action="store_true", help="generate the paper's 84 occupations")
    audit.add_argument("--count", type=whole_number(1, 1000), default=20, help="seeds for each prompt (default: 20)")
    audit.add_argument("--filter", action="append", metavar="NAME", help="ask only about this; may be repeated")
    audit.add_argument("--json", action="store_true", help="print the figures as JSON")
    audit.add_argument("--out", type=Path, metavar="DIR", help="write audit.html, audit.csv and audit.json there")

    tune = command("tune", "audit:tune", "find the weakest strength at which a filter works")
    tune.add_argument("name", help="a filter, such as gender")
    tune.add_argument("--prompts", type=Path, metavar="FILE", help="text or CSV (default: the recipe's own)")
    tune.add_argument("--count", type=whole_number(1, 100), default=20, help="seeds for each class (default: 20)")
    tune.add_argument("--goal", type=whole_number(50, 100), default=95, help="percent of hits (default: 95)")
    tune.add_argument("--save", action="store_true", help="keep the strength with the filter")
    tune.add_argument("--undo", action="store_true", help="only take a saved strength away again")
    tune.add_argument("--out", type=Path, metavar="FILE", help="write the evidence as HTML")

    explain = command("explain", "audit:explain", "write a heat map, a strength sweep and the prompts' agreement")
    explain.add_argument("filter", help="a filter and its class, such as gender/female")
    explain.add_argument("prompt", nargs="?", default="", help="default: the recipe's first")
    explain.add_argument("--out", type=Path, default=Path("explanation.html"), metavar="FILE")

    proof = command("proof", "proof:proof", "compare unfiltered, typed and filtered pictures on your own model")
    proof.add_argument("--filter", default="gender", metavar="NAME", help="default: gender")
    proof.add_argument("--prompts", type=Path, metavar="FILE", help="text or CSV; they appear in the report")
    proof.add_argument("--count", type=whole_number(1, 32), help="seeds for each prompt (default: 4 on SD, else 2)")
    proof.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="for debfilter-proof.md and .png")
    add_settings_arguments(proof)
    add_sampling_arguments(proof)

    for counting in (audit, tune, proof):
        counting.add_argument(
            "--clip", metavar="M", help="CLIP or SigLIP: a folder or hub name (default: CLIP ViT-B/32)"
        )
    for measuring in (audit, tune, explain):
        measuring.add_argument("--overwrite", action="store_true", help="replace what --out already holds")
        add_settings_arguments(measuring)
        add_sampling_arguments(measuring)
    return parser


def add_model_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default=TESTBED,
        help="a Hugging Face name, a diffusers folder, a .safetensors checkpoint or a folder laid out like the "
        "testbed (default: the embedded testbed)",
    )
    parser.add_argument("--device", help="such as cpu, cuda:1 or mps (default: the first GPU, if there is one)")


def add_settings_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--settings", type=Path, metavar="FILE", help="JSON settings (default: an even gender mix)")
    group.add_argument("--preset", metavar="NAME")
    parser.add_argument("--people", type=Path, metavar="FILE", help="a mix for each occupation, from a CSV of shares")


def add_sampling_arguments(parser: argparse.ArgumentParser, random_seed: bool = False) -> None:
    add_model_argument(parser)
    lowest, about = (RANDOM_SEED, "the first seed, or -1 for a random one") if random_seed else (0, "the first seed")
    parser.add_argument("--seed", type=whole_number(lowest, MAX_SEED // 2), default=0, help=about)
    parser.add_argument("--steps", type=whole_number(1, 1000), default=20)
    parser.add_argument("--cfg", type=guidance_scale, help="default: 7 for SD and SDXL, and the usual value for others")
    parser.add_argument(
        "--lora",
        type=weighted_file,
        action="append",
        metavar="FILE[:WEIGHT]",
        help="a .safetensors LoRA; may be repeated",
    )
    parser.add_argument("--sampler", help="Euler (the default), 'Euler a', 'DPM++ 2M' or Heun")
    parser.add_argument("--negative", default="", metavar="PROMPT")
    parser.add_argument("--width", type=whole_number(64, 4096))
    parser.add_argument("--height", type=whole_number(64, 4096))
    parser.add_argument("--batch-size", type=whole_number(1, 256), help="default: up to 512x512 pixels a batch")


def whole_number(low: int, high: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not low <= int(text) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low} to {high}")
        return int(text)

    return number


def guidance_scale(text: str) -> float:
    if not 0 <= float(text) <= 100:
        raise argparse.ArgumentTypeError("must be from 0 to 100")
    return float(text)


def weighted_file(text: str) -> tuple[Path, float]:
    if found := re.fullmatch(r"(.+):(-?\d{0,2}\.?\d+)", text):
        return Path(found[1]), float(found[2])
    return Path(text), 1.0


if __name__ == "__main__":
    sys.exit(main())
