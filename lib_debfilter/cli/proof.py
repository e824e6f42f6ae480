"""`debfilter proof`."""

from argparse import Namespace
from itertools import count

import diffusers

from ..audit.prompts import read_prompts
from ..audit.proof_report import proof_sheet, proof_text
from ..audit.setup import Setup
from ..diffusers_host.host import progress_bar
from ..storage.files import explaining, write_atomically
from .arguments import app_from, model_of, sampling_from, settings_from


def proof(given: Namespace) -> None:
    with explaining(f"write to {given.out}"):
        given.out.mkdir(parents=True, exist_ok=True)
    prompts, app = read_prompts(given.prompts) if given.prompts else (), app_from(given)
    setup = Setup(app, settings_from(given), sampling_from(given, app), given.seed)
    with progress_bar("Proving") as progress:
        result = app.proof(setup, progress, given.filter, prompts, given.count)
    model = model_of(app)
    pipe, loras = model.pipe, len(given.lora or ())
    host = f"diffusers {diffusers.__version__}, {type(pipe).__name__} in {pipe.dtype} on {model.device.type}"
    text = proof_text(result, host + f" with {loras} LoRA{'s' * (loras > 1)}" * bool(loras))
    print(text)
    # An earlier proof is what the next one is compared with.
    stems = (given.out / f"debfilter-proof-{number}".removesuffix("-1") for number in count(1))
    pairs = ((stem.with_suffix(".md"), stem.with_suffix(".png")) for stem in stems)
    report, sheet = next(pair for pair in pairs if not any(path.exists() for path in pair))
    write_atomically(sheet, proof_sheet(result))
    write_atomically(report, text.encode(errors="backslashreplace"))
    print(f"Wrote {report} and {sheet}")
