"""Fetching the audit's models, and lending them the GPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch

# Other weights are pickles, which can run code.
WEIGHTS = "model.safetensors"


def download(name: str, revision: str | None = None) -> Path:
    """What it raises depends on the release of huggingface_hub and its HTTP library."""
    from huggingface_hub import snapshot_download

    return Path(snapshot_download(name, revision=revision, allow_patterns=["*.json", "merges.txt", WEIGHTS]))


@contextmanager
def at_work(model: torch.nn.Module, device: torch.device) -> Iterator[None]:
    """A model is on the GPU only while it works, so that it never takes memory from the diffusion model."""
    try:
        model.to(device)
        with torch.no_grad():
            yield
    finally:
        model.cpu()
        if device.type == "cuda":
            torch.cuda.empty_cache()
