"""A model, its judge and the cache: runs a method on cases and says what was seen."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from PIL.Image import Image
from tqdm import tqdm

from lib_debfilter.app import App
from lib_debfilter.core.filter import Filter
from lib_debfilter.core.settings import Edit, Settings
from lib_debfilter.diffusers_host.host import DiffusersHost
from lib_debfilter.diffusers_host.model import DiffusersModel
from lib_debfilter.storage.library import Library
from lib_debfilter.storage.pictures import Sampling

from .cache import Cache, source_digest
from .cases import Case
from .judge import CLASSES, PACKAGE
from .observation import ClipJudge, Observation, TestbedJudge
from .sampling import Denoise, denoiser_of, sample


@dataclass(frozen=True)
class Sizes:
    occupations: int = field(default=12, metadata={"help": "occupations to flip, half of them each way"})
    survey: int = field(default=4, metadata={"help": "unfiltered images an occupation, to find its minority"})
    tuning: int = field(default=2, metadata={"help": "images an occupation for each setting of a rival"})
    flip: int = field(default=8, metadata={"help": "images an occupation when flipping"})
    pairs: int = field(default=8, metadata={"help": "images for each pair of people"})
    groups: int = field(default=35, metadata={"help": "pictures in a row of the groups' table"})
    cell: int = field(default=8, metadata={"help": "images in a cell of the grid, for each of half the occupations"})
    population: int = field(default=84, metadata={"help": "how many of the paper's occupations are used at all"})
    balance: int = field(default=8, metadata={"help": "images an occupation when balancing all of them"})
    repeats: int = field(default=3, metadata={"help": "repeats of a timing"})
    many: int = field(default=100, metadata={"help": "images in the interfaces' large batch"})


class Method:
    """Subclasses are frozen dataclasses: their `repr` is their part of a cell's key."""

    def generate(self, bench: "Bench", case: Case, sampling: Sampling) -> list[Image]:
        """One batch."""
        seeds = [request.seed for request in case.requests]
        return sample(bench.model, sampling, self.denoiser(bench, case, sampling), seeds)

    def denoiser(self, bench: "Bench", case: Case, sampling: Sampling) -> Denoise:
        return denoiser_of(bench.model, [bench.model.encoding(request.prompt) for request in case.requests], sampling)

    def depends_on(self, bench: "Bench", case: Case) -> object:
        """What changes its images besides its fields, the case and the sampling."""
        return None


@dataclass(frozen=True)
class Unfiltered(Method):
    def generate(self, bench: "Bench", case: Case, sampling: Sampling) -> list[Image]:
        return [picture.image for picture in bench.app.generate(case.requests, Settings(), sampling)]


@dataclass(frozen=True)
class DebFilter(Method):
    """The product, as users call it. A case's wants become edits."""

    strength: float = 1.0
    start: float | None = None
    lock_scene: bool = False
    method: str = "auto"
    balance: Mapping[str, Mapping[str, float]] = field(default_factory=dict)

    def generate(self, bench: "Bench", case: Case, sampling: Sampling) -> list[Image]:
        return [picture.image for picture in bench.app.generate(case.requests, self._settings(case), sampling)]

    def depends_on(self, bench: "Bench", case: Case) -> object:
        return bench.source, [bench.filter(name).hash for name in self._settings(case).filter_names]

    def _settings(self, case: Case) -> Settings:
        edits = tuple(Edit(want.job, f"{want.attribute}/{want.class_name}", self.strength) for want in case.wants)
        return Settings(
            self.balance,
            edits=edits,
            strength=self.strength,
            method=self.method,
            start=self.start,
            lock_scene=self.lock_scene,
        )


@dataclass(frozen=True)
class Seen:
    """One image of a method, beside the unfiltered one of its seed."""

    case: Case
    after: Observation
    before: Observation


class Bench:
    def __init__(
        self, model: DiffusersModel, folder: Path, sampling: Sampling, sizes: Sizes, clip: str | None = None
    ) -> None:
        """With `clip`, that model is the judge."""
        self.model, self.folder, self.sampling, self.sizes = model, folder, sampling, sizes
        parts = "core", "calibration", "families", "diffusers_host"
        self.source = source_digest(path for part in parts for path in PACKAGE.glob(f"{part}/**/*.py"))
        # A library keeps a filter whatever code built it, so each state of the code gets its own.
        library = Library(folder / "filters" / f"{self.source}-{self.precision}-{model.device.type}")
        self.app, self.recipes = App(DiffusersHost(model), library), library.recipes_of(CLASSES)
        self.judge = ClipJudge(clip, self.recipes, model.device) if clip else TestbedJudge()
        self.cache = Cache(folder / "cells", (model.identity.fingerprint, self.precision, model.device.type, clip))
        self._filters: dict[str, Filter] = {}
        self._bar: tqdm | None = None

    @property
    def precision(self) -> str:
        return str(self.model.unet.dtype).removeprefix("torch.")

    @property
    def has_ground_truth(self) -> bool:
        return isinstance(self.judge, TestbedJudge)

    def filter(self, name: str) -> Filter:
        if name not in self._filters:
            self._filters[name] = self.app.filter(name)
        return self._filters[name]

    @contextmanager
    def progress(self, label: str) -> Iterator[None]:
        with tqdm(desc=label, unit=" images", mininterval=2) as self._bar:
            yield

    def images(self, method: Method, case: Case, sampling: Sampling | None = None) -> list[Image]:
        """Kept in the cache."""
        how = sampling or self.sampling
        return [
            image
            for batch in _batches(method, case, how)
            for image in self.cache.images(self._key(method, batch, how), partial(self._generate, method, batch, how))
        ]

    def look(
        self, method: Method, case: Case, sampling: Sampling | None = None, paired: bool = False
    ) -> list[Observation]:
        """`paired` also measures each image's change from the unfiltered one."""
        how = sampling or self.sampling

        def judged(batch: Case) -> list[dict[str, object]]:
            before = self.images(Unfiltered(), batch, how) if paired else None
            images = before if before and method == Unfiltered() else self._generate(method, batch, how)
            return [asdict(observation) for observation in self.judge.see(batch, images, before)]

        return [
            Observation(**observation)
            for batch in _batches(method, case, how)
            for observation in self.cache.value((self._key(method, batch, how), paired), partial(judged, batch))
        ]

    def compare(self, method: Method, cases: Sequence[Case], sampling: Sampling | None = None) -> list[Seen]:
        return [
            Seen(case, *observations)
            for case in cases
            for observations in zip(
                *(self.look(one, case, sampling, True) for one in (method, Unfiltered())), strict=True
            )
        ]

    def _generate(self, method: Method, batch: Case, sampling: Sampling) -> list[Image]:
        images = method.generate(self, batch, sampling)
        if self._bar is not None:
            self._bar.update(len(images))
        return images

    def _key(self, method: Method, case: Case, sampling: Sampling) -> object:
        requests = [(request.prompt, request.seed) for request in case.requests]
        how = sampling.sampler, sampling.steps, sampling.cfg
        return method, method.depends_on(self, case), case.jobs, case.wants, requests, how


def _batches(method: Method, case: Case, sampling: Sampling) -> list[Case]:
    """A cell is one batch, so a larger run reuses a smaller one. Unfiltered cells serve whatever is wanted."""
    wants, size = () if method == Unfiltered() else case.wants, sampling.batch_size
    return [Case(case.jobs, case.requests[start : start + size], wants) for start in range(0, len(case.requests), size)]
