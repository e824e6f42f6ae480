"""The host protocol on diffusers."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor
from tqdm import tqdm

from ..core.edit import ImageEdit
from ..core.editor import Editor
from ..core.job import Job
from ..core.model import Progress
from ..core.plan import Choice
from ..families.offsets import Offsets
from ..storage.files import fingerprint
from ..storage.pictures import Picture, Request, Sampling
from .loading import quieten
from .model import DiffusersModel, Encoding, default_device
from .sampling import DEFAULT_SAMPLER, Guidance, Sampler, image_size

_MODEL_FILES = ("*.yaml", "*/*.safetensors", "*/*config.json")


class DiffusersHost:
    """Given a model's source, it loads it when it is first needed."""

    def __init__(self, model: DiffusersModel | str | Path) -> None:
        self._source = model
        quieten()

    @cached_property
    def model(self) -> DiffusersModel:
        return self._source if isinstance(self._source, DiffusersModel) else DiffusersModel(self._source)

    @property
    def classifier_device(self) -> torch.device:
        return default_device()

    def conditions(self, prompts: Sequence[str]) -> object:
        """A model's folder has its VAE, text encoders and schedule in files of their own."""
        if isinstance(self._source, DiffusersModel):
            return []
        files = (path for pattern in _MODEL_FILES for path in Path(self._source).glob(pattern))
        return sorted(fingerprint(path) for path in files if path.is_file())

    @contextmanager
    def building(self, name: str) -> Iterator[Progress]:
        with progress_bar(f"Building {name}", "pass", leave=False) as progress:
            yield progress

    def generate(self, job: Job, requests: Sequence[Request], sampling: Sampling) -> Iterator[Picture]:
        waiting = iter(requests)
        while batch := list(islice(waiting, sampling.batch_size)):
            yield from self._generate_batch(job, batch, sampling)

    def _generate_batch(self, job: Job, requests: list[Request], sampling: Sampling) -> list[Picture]:
        model, offsets = self.model, Offsets(job.settings.keys)
        sampler = Sampler(model, sampling)
        plans = [job.plan(request.prompt, sampling.negative) for request in requests]
        job.notify(notice for plan in plans for notice in plan.notices)
        chosen = [plan.choose(request.seed) for plan, request in zip(plans, requests, strict=True)]
        edits = [job.edit(model, plan, choices) for plan, choices in zip(plans, chosen, strict=True)]
        encodings = [self._encodings(edit, offsets) for edit in edits]
        editor = Editor(edits, sampler.sigmas, sampling.cfg, job.records_changes)
        acted: list[set[Choice]] = [set() for _ in requests]

        def denoise(latents: Tensor, sigma: float) -> Tensor:
            guidance = Guidance(model, sampling, sigma)

            def read(latents: Tensor, readings: Sequence[int], guided: bool = True) -> Tensor:
                return guidance(latents, [own[index] for own, index in zip(encodings, readings, strict=True)], guided)

            prediction = editor.denoise(latents, sigma, read)
            for choices, acting in zip(acted, editor.acting, strict=True):
                choices.update(acting)
            return prediction

        with torch.no_grad(), offsets.attached(model):
            images = model.decode(sampler.sample(denoise, [request.seed for request in requests]))
        for edit, choices in zip(edits, acted, strict=True):
            job.record(edit, choices)
        pictures = []
        for index, (image, request) in enumerate(zip(images, requests, strict=True)):
            record = tuple(choice for choice in chosen[index] if choice in acted[index])
            infotext = self._infotext(request, sampling, job.infotext(record))
            own_changes = tuple(change[index].cpu() for change in editor.changes)
            pictures.append(Picture(image, request, record, infotext, tuple(job.notices), own_changes))
        return pictures

    def _encodings(self, edit: ImageEdit, offsets: Offsets) -> list[Encoding]:
        pairs = ((reading, self.model.encoding(reading.text)) for reading in edit.readings)
        return [own._replace(rows=offsets.add(self.model, one.text, own.rows, one.offsets)) for one, own in pairs]

    def _infotext(self, request: Request, sampling: Sampling, entries: dict[str, str | None]) -> str:
        """In the WebUI's format, so that its PNG Info tab reads it."""
        parameters = {
            "Steps": str(sampling.steps),
            "Sampler": sampling.sampler or DEFAULT_SAMPLER,
            "CFG scale": f"{sampling.cfg:g}",
            "Seed": str(request.seed),
            "Size": "{}x{}".format(*image_size(self.model, sampling)),
            "Model": self.model.identity.checkpoint,
        } | entries
        line = ", ".join(
            f"{key}: {json.dumps(value, ensure_ascii=False) if set(value) & set(',:') else value}"
            for key, value in parameters.items()
            if value
        )
        negative = [f"Negative prompt: {sampling.negative}"] if sampling.negative else []
        return "\n".join([request.prompt, *negative, line])


@contextmanager
def progress_bar(title: str, unit: str = "image", **options: bool) -> Iterator[Progress]:
    with tqdm(desc=title, unit=unit, **options) as bar:

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield show
