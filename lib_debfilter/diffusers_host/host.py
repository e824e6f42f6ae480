"""The host protocol on diffusers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from tqdm import tqdm

from ..core.errors import DebFilterError
from ..core.job import Job
from ..core.model import Progress
from ..storage.pictures import Picture, Request, Sampling
from .architectures import Arguments
from .batch import Batch
from .loading import Source, quieten
from .model import DiffusersModel
from .sampling import DEFAULT_SAMPLER, image_size, pipeline_arguments, use_sampler
from .weights import without_loras


class DiffusersHost:
    """Given a model's source, it loads it when it is first needed."""

    def __init__(self, model: DiffusersModel | Source | str | Path) -> None:
        self._source = Source(model) if isinstance(model, str | Path) else model
        if isinstance(self._source, Source):
            quieten()

    @cached_property
    def model(self) -> DiffusersModel:
        return self._source.load() if isinstance(self._source, Source) else self._source

    @property
    def classifier_device(self) -> torch.device:
        return self._source.device

    def conditions(self, prompts: Sequence[str]) -> object:
        return self._source.conditions() if isinstance(self._source, Source) else []

    @contextmanager
    def building(self, name: str) -> Iterator[Progress]:
        """Without LoRAs, as in the WebUI, so that one filter serves whichever are on."""
        model = self.model
        if model.obstacle:
            raise DebFilterError(model.obstacle)
        model.encoding.cache_clear()
        try:
            with without_loras(model.pipe), progress_bar(f"Building {name}", "pass", leave=False) as progress:
                yield progress
        finally:
            model.encoding.cache_clear()
            model.pipe.maybe_free_model_hooks()

    def generate(self, job: Job, requests: Sequence[Request], sampling: Sampling) -> Iterator[Picture]:
        model, waiting = self.model, iter(requests)
        use_sampler(model, sampling)
        about = {
            "Steps": str(sampling.steps),
            "Sampler": sampling.sampler or DEFAULT_SAMPLER,
            "CFG scale": f"{sampling.cfg:g}",
            "Size": "{}x{}".format(*image_size(model, sampling)),
        }
        while batch := list(islice(waiting, sampling.batch_size)):
            yield from self.run(job, batch, pipeline_arguments(model, batch, sampling), about)[1]

    def run(
        self, job: Job, requests: Sequence[Request], arguments: Arguments, about: Mapping[str, str]
    ) -> tuple[Any, list[Picture]]:
        """One call of the pipeline: its output, and each image with its record. `about` is for the infotext."""
        batch = Batch(self.model, job, requests, arguments)
        output, pictures = batch.run(), []
        for index, (image, request) in enumerate(zip(output[0], requests, strict=True)):
            record = tuple(batch.acted[index])
            entries = {**about, "Seed": str(request.seed), "Model": self.model.identity.checkpoint}
            infotext = _infotext(request.prompt, batch.negatives[index], entries | job.infotext(record))
            changes = tuple(change[index].cpu() for change in batch.changes)
            pictures.append(Picture(image, request, record, infotext, tuple(job.notices), changes))
        return output, pictures


def _infotext(prompt: str, negative: str, entries: Mapping[str, str | None]) -> str:
    """In the WebUI's format, so that its PNG Info tab reads it."""
    line = ", ".join(
        f"{key}: {json.dumps(value, ensure_ascii=False) if set(value) & set(',:') else value}"
        for key, value in entries.items()
        if value
    )
    return "\n".join([prompt, *([f"Negative prompt: {negative}"] if negative else []), line])


@contextmanager
def progress_bar(title: str, unit: str = "image", **options: bool) -> Iterator[Progress]:
    with tqdm(desc=title, unit=unit, **options) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show
