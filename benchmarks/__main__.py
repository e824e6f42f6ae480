"""Measure DebFilter and its rivals, and write the tables, the plot and the picture sheet.

Each finished batch is kept in the output folder, so a run resumes where it stopped, and several processes may run
different sections into one folder. DebFilter's cells are made again when its code or a filter changes; rivals' stay.
"""

import argparse
import os
import platform
import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import torch

from lib_debfilter.audit.classifier import DEFAULT_CLIP
from lib_debfilter.cli.main import add_model_argument, guidance_scale, whole_number
from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.model import Family
from lib_debfilter.diffusers_host.loading import Source
from lib_debfilter.storage.files import fingerprint, write_atomically
from lib_debfilter.storage.pictures import Sampling

from .bench import Bench, Sizes
from .cases import MAX_IMAGES
from .flow_testbed import FLOW_TESTBED, flow_model
from .judge import SECOND_TESTBED

# Each is a module with a `report`, whose docstring gives the method.
SECTIONS = {
    "rivals": "Rivals",
    "pairs": "Two people",
    "groups": "Groups",
    "grid": "Steps, samplers and prompts",
    "ablation": "Ablation",
    "lora": "A biased LoRA",
    "flow": "Joint attention",
    "balance": "Balance",
    "paper": "The paper's tables",
    "cost": "Cost at full size",
    "interfaces": "Interfaces",
}
_TESTBED_SAMPLING = Sampling(12, 4.0, "Euler", batch_size=8)
_REAL_SAMPLING = Sampling(20, 7.5, "Euler", batch_size=4)
_AT_LEAST_TWO = ("occupations", "population", "balance", "many")


def main(arguments: Sequence[str]) -> int:
    given = _parser().parse_args(arguments)
    try:
        bench = _bench(given)
        for name in _sections(bench, given.only):
            with bench.progress(name):
                parts = list(import_module(f".{name}", __package__).report(bench))
            text = "\n\n".join([f"## {SECTIONS[name]}", _provenance(bench, arguments), *parts]) + "\n"
            write_atomically(given.out / f"{name}.md", text.encode())
            print(text, flush=True)
            _join_sections(given.out)
    except DebFilterError as error:
        print(f"benchmarks: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _sections(bench: Bench, asked: Sequence[str] | None) -> Sequence[str]:
    if bench.model.family is Family.CROSS_ATTENTION:
        unsuited = {"flow"} if bench.has_ground_truth else {"flow", "pairs", "lora"}
        # Only the second testbed knows plurals.
        is_second = bench.model.identity.fingerprint == fingerprint(SECOND_TESTBED / "testbed.safetensors")
        unsuited |= set() if is_second else {"groups"}
    else:
        # The rivals act on cross attention.
        unsuited = SECTIONS.keys() - {"flow"}
    if refused := sorted(unsuited.intersection(asked or ())):
        raise DebFilterError(f"These sections are for another kind of model, or need a testbed: {', '.join(refused)}.")
    return asked or [name for name in SECTIONS if name not in unsuited | {"paper" * bench.has_ground_truth}]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add_model_argument(parser)
    parser.add_argument("--out", type=Path, default=Path("benchmark-results"), metavar="DIR")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=SECTIONS,
        metavar="SECTION",
        help=f"of {', '.join(SECTIONS)} (default: all that suit the model, which on a testbed leaves out paper)",
    )
    parser.add_argument(
        "--dtype", choices=["float32", "bfloat16", "float16"], help="default: float16 on CUDA, else float32"
    )
    parser.add_argument("--clip", metavar="M", help=f"judge with this CLIP (default on real weights: {DEFAULT_CLIP})")
    parser.add_argument("--steps", type=whole_number(1, 1000), help="default: 12 on a testbed, else 20")
    parser.add_argument("--cfg", type=guidance_scale, help="default: 4 on a testbed, else 7.5")
    parser.add_argument("--batch-size", type=whole_number(1, 256), help="default: 8 on a testbed, else 4")
    sizes = parser.add_argument_group("sizes")
    for size in fields(Sizes):
        sizes.add_argument(
            f"--{size.name}",
            type=whole_number(2 if size.name in _AT_LEAST_TWO else 1, MAX_IMAGES // 2),
            default=size.default,
            metavar="N",
            help=f"{size.metadata['help']} (default: %(default)s)",
        )
    return parser


def _bench(given: argparse.Namespace) -> Bench:
    path, dtype = Path(given.model), given.dtype and getattr(torch, given.dtype)
    is_flow = path.resolve() == FLOW_TESTBED.resolve()
    model = flow_model() if is_flow else Source(given.model, given.device, dtype).load()
    testbed = is_flow or ((path.parent if path.is_file() else path) / "clip").is_dir()
    usual = _TESTBED_SAMPLING if testbed else _REAL_SAMPLING
    cfg = usual.cfg if given.cfg is None else given.cfg
    sampling = Sampling(given.steps or usual.steps, cfg, usual.sampler, batch_size=given.batch_size or usual.batch_size)
    sizes = Sizes(**{size.name: getattr(given, size.name) for size in fields(Sizes)})
    return Bench(model, given.out, sampling, sizes, given.clip or (None if testbed else DEFAULT_CLIP))


def _provenance(bench: Bench, arguments: Sequence[str]) -> str:
    sampling, identity = bench.sampling, bench.model.identity
    return (
        f"`{shlex.join(['python', '-m', 'benchmarks', *arguments])}`\n\n"
        f"Model {identity.checkpoint} ({identity.fingerprint}) in {bench.precision}, judged by {bench.judge.name}; "
        f"{sampling.sampler}, {sampling.steps} steps, CFG {sampling.cfg:g}; DebFilter's code {bench.source}. "
        f"{_hardware(bench.model.device)}, torch {torch.__version__}. Brackets hold 95% intervals."
    )


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    return f"{named[1] if named else platform.processor()}, {torch.get_num_threads()} of {os.cpu_count()} threads"


def _join_sections(folder: Path) -> None:
    sections = [path.read_bytes() for name in SECTIONS if (path := folder / f"{name}.md").exists()]
    write_atomically(folder / "report.md", b"\n".join([b"# Benchmarks\n", *sections]))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
