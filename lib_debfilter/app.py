"""The application: a host, a library and a classifier. The panel, tab, routes and command line all go through it."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import torch
from PIL import Image

from .audit import explain, proof, run, sources, tune
from .audit.classifier import Classifier, clip_for
from .audit.people import Census
from .audit.setup import Setup
from .audit.summary import Summary
from .calibration.builder import build_filter, unmeasured_filter
from .core.checks import check_settings
from .core.errors import DebFilterError, Interrupted
from .core.filter import Filter
from .core.job import Job
from .core.model import Model, Progress
from .core.recipe import Recipe
from .core.settings import Edit, Settings
from .storage.files import remove_abandoned_saves
from .storage.library import Library
from .storage.pictures import Picture, Request, Sampling, contact_sheet

PREVIEW_SEEDS = range(3)

_ALWAYS_ASKED = ("gender", "age", "skin-tone")


class Host(Protocol):
    """Encodes, samples, and carries each image's edit to the model."""

    @property
    def model(self) -> Model: ...

    @property
    def classifier_device(self) -> torch.device: ...

    def conditions(self, prompts: Sequence[str]) -> object:
        """As JSON values, what decides these prompts' pictures besides the checkpoint, settings and sampling."""

    def building(self, name: str) -> AbstractContextManager[Progress]:
        """Prepares the model for a build, and gives a way to show its progress."""

    def generate(self, job: Job, requests: Sequence[Request], sampling: Sampling) -> Iterator[Picture]:
        """A picture for each request, in order and a batch at a time."""


class App:
    """`clip` is the folder or Hugging Face name of the model that audits, if the user has chosen one."""

    def __init__(self, host: Host, library: Library, clip: str | None = None) -> None:
        self.host, self.library, self._clip = host, library, clip
        remove_abandoned_saves(library.folder)

    @property
    def model(self) -> Model:
        return self.host.model

    def conditions(self, prompts: Sequence[str]) -> object:
        return self.host.conditions(prompts)

    def job(self, settings: Settings) -> Job:
        return Job(settings, self.library.recipes_of(settings.filter_names), self._filter_or_floor)

    def generate(
        self, requests: Sequence[Request], settings: Settings, sampling: Sampling, record_changes: bool = False
    ) -> Iterator[Picture]:
        job = self.job(settings)
        job.records_changes = record_changes
        return self.host.generate(job, requests, sampling)

    def filter(self, name: str) -> Filter:
        """As built for the loaded checkpoint. A recipe is built on first use."""
        if found := self.library.find(name, self.model.identity):
            return found
        filter = self._measure(name, self.library.recipe_of(name))
        self.library.keep(filter)
        return self._with_upgrade_notice(filter)

    def build(self, name: str, recipe: Recipe, overwrite: bool = False) -> Filter:
        """A filter of the user's own."""
        self.library.check_filter_name(name, overwrite)
        return self.library.add_filter(self._measure(name, recipe), overwrite)

    def preview(self, filter: Filter, sampling: Sampling) -> Image.Image:
        """The recipe's first prompt on the same seeds: unfiltered, then with each class."""
        example, setup = filter.recipe.examples[0], Setup(self, Settings(), sampling)
        word, requests = example.source[slice(*example.word)], [Request(example.source, n) for n in PREVIEW_SEEDS]
        edits = [(name, [Edit(word, f"{filter.name}/{name}")]) for name in filter.recipe.classes]
        return contact_sheet([(label, setup.images(requests, some)) for label, some in [("before", []), *edits]])

    def classifier(self, settings: Settings, names: Sequence[str] = (), checkpoint: str | None = None) -> Classifier:
        """It asks about the filters in `names`, or else about the usual ones and those of the settings."""
        check_settings(settings, self.library.recipes_of(settings.filter_names))
        recipes = self.library.recipes_of(names or [*_ALWAYS_ASKED, *settings.filter_names])
        return Classifier(clip_for(checkpoint, self._clip), recipes, self.host.classifier_device)

    def audit(
        self,
        source: sources.Source,
        progress: Progress,
        names: Sequence[str] = (),
        out: Path | None = None,
        team: run.Team = run.ALONE,
    ) -> Summary:
        classifier = self.classifier(source.settings, names, source.checkpoint)
        census = Census.load(classifier, source.checkpoint, self.host.classifier_device)
        return run.run_audit(source, census, self.library, progress, out, team)

    def tune(
        self, setup: Setup, name: str, progress: Progress, prompts: Sequence[str], seeds: int, goal: float
    ) -> dict[str, Any]:
        classifier = self.classifier(setup.settings, [name], setup.checkpoint)
        return tune.tune(setup, name, classifier, progress, prompts, seeds, goal)

    def accept_tuning(self, name: str, hash: object, strength: object) -> None:
        tune.accept(self, name, hash, strength)

    def undo_tuning(self, name: str) -> float:
        return tune.undo(self, name)

    def explain(self, setup: Setup, choice: str, prompt: str, progress: Progress) -> dict[str, Any]:
        return explain.explain(setup, choice, prompt, progress)

    def proof(
        self,
        setup: Setup,
        progress: Progress,
        name: str = "gender",
        prompts: Sequence[str] = (),
        seeds: int | None = None,
    ) -> proof.Proof:
        """`audit.proof_report` shows it. `seeds` is for each prompt."""
        return proof.prove(setup, name, self.classifier(Settings(), [name], setup.checkpoint), progress, prompts, seeds)

    def _measure(self, name: str, recipe: Recipe) -> Filter:
        with self.host.building(name) as progress:
            try:
                return build_filter(self.model, name, recipe, progress)
            except (torch.cuda.OutOfMemoryError, MemoryError) as error:
                raise DebFilterError(
                    f"Out of memory while building {name}. Nothing was saved. Close other programs that use the "
                    "graphics card, or start the WebUI with less in video memory (--medvram)."
                ) from error

    def _filter_or_floor(self, name: str) -> Filter:
        """Whatever stops a first-use build or its saving, typing the words would work. So a job goes on."""
        if found := self.library.find(name, self.model.identity):
            # A start measured on a flow model is at most 1, where any other has long settled the person.
            is_foreign = found.start and found.start <= 1 and not self.model.is_flow
            return replace(found, start=None) if is_foreign else found
        recipe = self.library.recipe_of(name)
        try:
            filter = self._with_upgrade_notice(self._measure(name, recipe))
        except Exception as error:
            if isinstance(error, Interrupted) or not recipe.phrases:
                raise
            notice = f"{name} could not be built, so its words were used without keeping the scene. {error}"
            return replace(unmeasured_filter(self.model, name, recipe), notice=notice)
        return self.library.keep_or_hold(filter)

    def _with_upgrade_notice(self, filter: Filter) -> Filter:
        tuning = self.library.earlier_tuning(filter.name, self.model.identity)
        notice = f"{filter.name} was built again. Its tuning of {tuning:g} was for an earlier method, and is not used."
        return filter if tuning == 1 else replace(filter, notice=notice)
