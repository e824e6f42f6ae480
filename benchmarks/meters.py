"""Time, U-Net passes and memory of a piece of work."""

import time
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import torch
from torch import nn


def clock_name(device: torch.device) -> str:
    return "wall time" if device.type == "cuda" else "the process's CPU time"


def seconds(work: Callable[[], object], device: torch.device) -> float:
    """On a CPU this is the process's own time, which other load on the machine disturbs least."""

    def now() -> float:
        if device.type != "cuda":
            return time.process_time()
        torch.cuda.synchronize()
        return time.perf_counter()

    start = now()
    work()
    return now() - start


def passes(work: Callable[[], object], unet: nn.Module) -> int:
    """One pass is one latent through the network."""
    sizes: list[int] = []

    def count(_: nn.Module, args: tuple[Any, ...], inputs: dict[str, Any]) -> None:
        sizes.append(len(args[0] if args else inputs["hidden_states"]))

    with unet.register_forward_pre_hook(count, with_kwargs=True):
        work()
    return sum(sizes)


def peak_megabytes(work: Callable[[], object], device: torch.device) -> float:
    """The most that torch held at once, above what it held before: so without the weights."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        work()
        return (torch.cuda.max_memory_allocated() - before) / 1e6
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        work()
    assert profile.kineto_results is not None
    events = [event for event in profile.kineto_results.events() if event.name() == "[memory]"]
    changes = (event.nbytes() for event in sorted(events, key=lambda event: event.start_ns()))
    return float(max(accumulate(changes, initial=0))) / 1e6
