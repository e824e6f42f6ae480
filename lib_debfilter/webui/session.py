"""Using the host's folder, queue and model for our own work, and leaving them as they were."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from modules import call_queue, devices, extra_networks, processing, progress, shared
from torch import nn

from ..core.errors import Interrupted
from ..core.model import Progress
from ..families.cross_attention.attention import full_precision
from ..storage.library import Library
from .hosts import host_class, loaded_model


def library() -> Library:
    return Library(Path(shared.cmd_opts.embeddings_dir) / "debfilter")


@contextmanager
def exclusive(task_id: str | None = None) -> Iterator[None]:
    """Wait for the host's queue and load the selected checkpoint. A task id such as "task(x)" gets a progress bar."""
    if task_id:
        progress.add_task_to_queue(task_id)
    with call_queue.queue_lock:
        shared.state.begin(job="DebFilter")
        progress.start_task(task_id)
        try:
            host_class().load_selected_checkpoint()
            yield
        finally:
            progress.finish_task(task_id)
            shared.state.end()
            shared.state.interrupted = shared.state.stopping_generation = False


def check_interrupt() -> None:
    if shared.state.interrupted or shared.state.stopping_generation:
        raise Interrupted


@contextmanager
def same_random_state() -> Iterator[None]:
    with torch.random.fork_rng([devices.device] if devices.device.type == "cuda" else []):
        yield


@contextmanager
def building(name: str) -> Iterator[Progress]:
    """For a build, under the queue's lock and before a job has switched on its own LoRAs."""

    def show(done: int, total: int) -> None:
        check_interrupt()
        shared.state.textinfo = f"DebFilter: building {name} ({done} of at most {total} passes)"
        shared.state.sampling_step, shared.state.sampling_steps = done, total

    model = loaded_model()
    # The last job's LoRAs and hypernetworks stay on until a job names others.
    blank_job = processing.StableDiffusionProcessingTxt2Img()
    blank_job.all_prompts = [""]
    try:
        with same_random_state(), _own_forwards(model.unet), full_precision(torch.empty(0, device=devices.device)):
            extra_networks.activate(blank_job, {})
            yield show
    finally:
        shared.state.textinfo, shared.state.sampling_step = None, 0
        devices.torch_gc()


@contextmanager
def _own_forwards(unet: nn.Module) -> Iterator[None]:
    """ControlNet and Regional Prompter have patched the U-Net by now. A stored filter must not depend on that."""
    patched = {module: vars(module).pop("forward") for module in unet.modules() if "forward" in vars(module)}
    try:
        yield
    finally:
        for module, forward in patched.items():
            vars(module)["forward"] = forward
