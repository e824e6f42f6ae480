"""The processes of `accelerate launch`, which share a list of prompts."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from accelerate import PartialState
from accelerate.utils import gather_object

from ..audit.run import Team
from .arguments import print_notices


@contextmanager
def launched_team(work: str) -> Iterator[Team]:
    """Enter it before a model is loaded: it gives each process its GPU."""
    state = PartialState(cpu=not torch.cuda.is_available())
    if state.num_processes > 1 and state.is_main_process:
        print_notices([f"Sharing {work} between {state.num_processes} processes."])
    yield Team(state.process_index, state.num_processes, gather_object)
    state.destroy_process_group()


@contextmanager
def leader_first() -> Iterator[None]:
    """So that one process downloads a model or builds a filter, and the others find it."""
    with PartialState().local_main_process_first():
        yield
