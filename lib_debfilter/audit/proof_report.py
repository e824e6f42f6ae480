"""A proof as a picture sheet, and as a few lines of Markdown for a bug report. Neither has a path in it."""

import io
import platform
import re
from collections.abc import Iterator
from pathlib import PurePath
from statistics import fmean, median

import torch

from ..core.metrics import proportion
from ..storage.pictures import contact_sheet
from .classifier import DEFAULT_CLIP, TESTBED_CLIP
from .proof import FILTERED, PROMPTS, TYPED, WAYS, Proof

TITLE = "DebFilter proof"

_COLUMNS = 8
# A path may have spaces, so all that follows its start goes too.
_FROM_A_PATH_ON = re.compile(r"\S*[/\\].*", re.DOTALL)
# Those that decide how a filter acts. The others name words and people.
_TIMING_SETTINGS = ("method", "lock_scene", "keys", "start", "end")
_CLIPS = {DEFAULT_CLIP: DEFAULT_CLIP, str(TESTBED_CLIP): "the testbed's CLIP"}


def proof_sheet(proof: Proof) -> bytes:
    """A PNG without metadata. Each column is one seed."""
    rows = [
        (way, [shot.thumbnail for shot in proof.shots[way][start : start + _COLUMNS]])
        for start in range(0, len(proof.shots[FILTERED]), _COLUMNS)
        for way in WAYS
    ]
    data = io.BytesIO()
    contact_sheet(rows).save(data, "PNG")
    return data.getvalue()


def proof_table(proof: Proof) -> list[list[str]]:
    """The first row has the headings."""
    rows = [["", "Shows the class asked for", "Scene change (0-255)", "Seconds an image"]]
    for way, shots in proof.shots.items():
        hits = sum(shot.is_hit for shot in shots)
        rate = proportion(hits, len(shots))
        assert rate
        counted = f"{hits} of {len(shots)} ({rate.low:.0%} to {rate.high:.0%})"
        rows.append([way, counted, f"{_change(proof, way):.1f}", f"{median(shot.seconds for shot in shots):.2f}"])
    return rows


def proof_verdict(proof: Proof) -> str:
    typed, filtered = (sum(shot.is_hit for shot in proof.shots[way]) for way in (TYPED, FILTERED))
    if 2 * typed < len(proof.shots[TYPED]):
        return "Even typing the class missed most pictures, so this says little. Look at the sheet, and the sampling."
    part = _change(proof, FILTERED) / max(_change(proof, TYPED), 1e-6)
    scene = f"It changed the scene {part:.2f} times as much."
    if filtered < typed:
        return f"DebFilter missed {typed - filtered} more than typing. If the sheet agrees, please report it. {scene}"
    return f"DebFilter hit at least as often as typing. {scene}"


def proof_text(proof: Proof, host: str) -> str:
    """`host` names the program that sampled, and its version."""
    headings, *rows = proof_table(proof)
    table = [f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows)]
    facts = [f"- {fact}" for fact in _facts(proof, host)]
    return "\n".join([f"### {TITLE}", "", proof_verdict(proof), "", *table, "", *facts, ""])


def _change(proof: Proof, way: str) -> float:
    return fmean(shot.scene_change for shot in proof.shots[way])


def _facts(proof: Proof, host: str) -> Iterator[str]:
    model, sampling, filter = proof.model, proof.sampling, proof.filter
    yield f"Model: {_code(model.checkpoint)} ({model.fingerprint}), {proof.family.value}, {model.encoder}"
    device = torch.cuda.get_device_name() if torch.cuda.is_initialized() else "no CUDA"
    yield f"Host: {host}, torch {torch.__version__}, {platform.system()}, {device}"
    size = f"{sampling.width or 'default'}x{sampling.height or 'default'}" if sampling.width or sampling.height else ""
    how = [sampling.sampler, sampling.scheduler, f"{sampling.steps} steps", f"CFG {sampling.cfg:g}", size]
    how.append(None if sampling.distilled_cfg is None else f"distilled CFG or shift {sampling.distilled_cfg:g}")
    yield f"Sampling: {', '.join(part for part in [*how, sampling.negative and 'a negative prompt'] if part)}"
    start = f"waits until noise level {filter.start:.3g}" if filter and filter.start else "gives the typed prompt"
    built = f"hash {filter.hash}" if filter else "not built"
    yield f"Filter: {_code(proof.filter_name)}, {built}, {start}, ready in {proof.preparing_seconds:.0f} s"
    if settings := [f"{key} {value}" for key, value in proof.settings.to_dict().items() if key in _TIMING_SETTINGS]:
        yield f"Settings: {', '.join(settings)}"
    prompts = "the default ones" if proof.prompts == PROMPTS else ", ".join(map(_code, proof.prompts))
    yield f"Prompts: {prompts}; seeds from {proof.first_seed}"
    judge = _CLIPS.get(proof.clip) or _code(PurePath(proof.clip).name)
    yield f"Classes are as perceived by {judge}, with 95% intervals. Scene change is the median pixel's."
    for notice in proof.notices:
        yield f"Notice: {_code(_FROM_A_PATH_ON.sub('...', notice))}"


def _code(text: str) -> str:
    """So that a name stays text in Markdown."""
    return "`{}`".format(" ".join(text.replace("`", "'").split()))
