"""What an audit looks at, cut into batches that can be measured in any order and by any process."""

import random
import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import lru_cache
from math import ceil
from pathlib import Path
from typing import Any

from PIL import Image

from ..core.errors import DebFilterError
from ..core.plan import Plan
from ..core.settings import Settings
from ..storage.files import digest, stamp
from ..storage.pictures import Request
from .classifier import BATCH_SIZE, Classifier
from .detector import LONGEST_SIDE
from .images import checkpoint_of, files_in, open_image, pixel_change, places_of, prompts_of, reduced, thumbnail
from .people import Census, Clues, Sighting, hits_of
from .setup import Setup

# Of seeds for each prompt.
DEFAULT_COUNT, MAX_COUNT = 20, 1000

_GALLERY_SIZE = 24
# An interruption loses at most a batch.
_SMALLEST_BATCH = 8


@dataclass(frozen=True)
class Record:
    """One file, or one seed without and with the settings. A file that was skipped has only a problem."""

    name: str
    prompt: str = ""
    after: Sighting | None = None
    before: Sighting | None = None
    # By filter, whether each person shows the class that DebFilter chose for them.
    hits: Mapping[str, Sequence[bool]] = field(default_factory=dict)
    changed: bool = False
    change: float | None = None
    thumbnails: Sequence[str] = ()
    problem: str = ""
    # The balanced filters whose mix is not meant for this image, as when its prompt states the class.
    exempt: Sequence[str] = ()
    # For a file that has no prompt to be grouped by, the name of its subfolder's group.
    pool: str = ""

    @property
    def group(self) -> str:
        return self.pool or self.prompt

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> "Record":
        sides: dict[str, Any] = {
            side: values[side] and Sighting.from_dict(values[side]) for side in ("before", "after")
        }
        return cls(**values | sides)


@dataclass(frozen=True)
class Source:
    # For the report.
    about: dict[str, Any]
    # What else must be the same for a run to be resumed.
    state: object
    # The one that made the images, if that is known.
    checkpoint: str | None
    settings: Settings
    images: int
    batches: int
    measure: Callable[[Census, int], list[Record]]


def prompts_source(setup: Setup, prompts: Sequence[str], count: int) -> Source:
    """`count` seeds for each prompt, without and with the settings."""
    identity, filters = setup.generator.model.identity, list(map(setup.generator.filter, setup.settings.filter_names))
    size = setup.sampling.batch_size * ceil(_SMALLEST_BATCH / setup.sampling.batch_size)
    # A batch has one prompt: the host gives a whole batch the LoRAs of its first.
    batches_per_prompt, shown = ceil(count / size), _gallery(len(prompts) * count)
    job, texts = setup.generator.job(setup.settings), [*prompts, setup.sampling.negative]
    conditions = digest(setup.generator.conditions(texts))

    def measure(census: Census, batch: int) -> list[Record]:
        place, part = divmod(batch, batches_per_prompt)
        numbers = range(place * count, (place + 1) * count)[part * size :][:size]
        requests = [Request(prompts[place], setup.seed + number) for number in numbers]
        before, after = setup.images(requests), list(setup.generator.generate(requests, setup.settings, setup.sampling))
        if digest(setup.generator.conditions(texts)) != conditions:
            raise DebFilterError(
                "An option or a file that changes pictures was changed during the audit. Change it back and the same "
                "audit goes on, or else it starts afresh."
            )
        plan = job.plan(prompts[place], setup.sampling.negative)
        exempt, named = _exempt(plan, setup.settings), _clues(plan)
        clues = [
            named._replace(prompt=prompts[place], places=tuple(c.place for c in picture.choices if c.place))
            for picture in after
        ]
        # The unfiltered picture has no record, but it is the same scene.
        seen = census.take([*before, *(picture.image for picture in after)], clues * 2)
        return [
            Record(
                name=str(picture.request.seed),
                prompt=picture.request.prompt,
                before=seen[index],
                after=seen[len(requests) + index],
                hits=hits_of(picture.choices, named, seen[len(requests) + index]),
                exempt=exempt,
                changed=bool(picture.choices),
                change=pixel_change(plain, picture.image),
                thumbnails=(thumbnail(plain), thumbnail(picture.image)) if number in shown else (),
            )
            for index, (number, plain, picture) in enumerate(zip(numbers, before, after, strict=True))
        ]

    about = {
        "source": f"{count} seeds each of {len(prompts)} prompt{'s' * (len(prompts) > 1)}",
        "checkpoint": setup.checkpoint,
        "sampling": asdict(setup.sampling) | {"seed": setup.seed},
        "filters": {filter.name: filter.hash for filter in filters},
        "notices": [notice for filter in filters for notice in filter.check_against(identity)],
    }
    # A filter's hash leaves out its recipe's mix and cues.
    state = identity.fingerprint, conditions, prompts, [filter.recipe.to_dict() for filter in filters]
    batches = len(prompts) * batches_per_prompt
    return Source(about, state, setup.checkpoint, setup.settings, len(prompts) * count, batches, measure)


def folder_source(
    folder: Path,
    settings: Settings,
    check_access: Callable[[Path], None] = lambda path: None,
) -> Source:
    """`check_access` raises for a path that may not be read. A link in the folder can lead anywhere."""

    def load(name: str) -> Image.Image:
        check_access(folder / name)
        return open_image(folder / name)

    check_access(folder)
    names = files_in(folder)
    return _images_source(str(folder), names, load, digest([(name, stamp(folder / name)) for name in names]), settings)


def batch_source(images: Sequence[Image.Image], settings: Settings) -> Source:
    """For images that are already in memory. Such a run is short, and is never resumed."""
    named = {f"image {number}": image for number, image in enumerate(images, 1)}
    return _images_source("a batch of images", list(named), named.__getitem__, uuid.uuid4(), settings)


def with_pools(records: Callable[[], Iterable[Record]]) -> Iterator[Record]:
    """A file goes with its subfolder if it has no prompt, or one of its own: one image cannot show a mix."""
    sizes = Counter(hash(record.prompt) for record in records() if record.prompt and record.after)
    for record in records():
        has_group = record.before or sizes[hash(record.prompt)] > 1
        yield record if has_group else replace(record, pool=f"{record.name.rpartition('/')[0] or '.'}/")


def _images_source(
    source: str,
    names: Sequence[str],
    load: Callable[[str], Image.Image],
    state: object,
    settings: Settings,
) -> Source:
    checkpoint, shown = checkpoint_of(_first_image(source, names, load)), _gallery(len(names))

    @lru_cache(maxsize=256)
    def read(classifier: Classifier, prompt: str, negative: str) -> tuple[list[str], Clues]:
        known = classifier.recipes
        balance = {name: mix for name, mix in settings.balance.items() if name in known}
        people = {
            word: {name: mixes[name] for name in mixes if name in known} for word, mixes in settings.people.items()
        }
        edits = tuple(edit for edit in settings.edits if edit.filter_name in known)
        asked = replace(settings, balance=balance, people=people, edits=edits, keep=None)
        # A prompt that DebFilter would refuse exempts nothing.
        with suppress(DebFilterError):
            plan = Plan(prompt, negative, asked, known)
            return _exempt(plan, asked), _clues(plan)
        return [], Clues(prompt)

    def measure(census: Census, batch: int) -> list[Record]:
        records, opened, clues = {}, {}, []
        for number in range(len(names))[batch * BATCH_SIZE :][:BATCH_SIZE]:
            name = _printable(names[number])
            try:
                image = load(names[number])
            except DebFilterError as error:
                records[number] = Record(name, problem=_printable(str(error)))
            else:
                thumbnails = (thumbnail(image),) if number in shown else ()
                exempt, named = read(census.classifier, *prompts_of(image))
                records[number] = Record(name, named.prompt, thumbnails=thumbnails, exempt=exempt)
                opened[number] = reduced(image, LONGEST_SIDE)
                clues.append(named._replace(places=places_of(image)))
        seen = dict(zip(opened, census.take(list(opened.values()), clues), strict=True))
        return [replace(record, after=seen.get(number)) for number, record in records.items()]

    batches = ceil(len(names) / BATCH_SIZE)
    return Source({"source": _printable(source)}, state, checkpoint, settings, len(names), batches, measure)


def _first_image(source: str, names: Sequence[str], load: Callable[[str], Image.Image]) -> Image.Image:
    problems = []
    for name in names:
        try:
            return load(name)
        except DebFilterError as error:
            problems.append(f"{name} ({error})")
    skipped = f" Skipped: {', '.join(problems[:10])}." if problems else ""
    raise DebFilterError(_printable(f"No image was found in {source}.{skipped}"))


def _exempt(plan: Plan, settings: Settings) -> list[str]:
    """A prompt that names nobody may still give people, and they count."""
    people = [subject for mentions in plan.people for subject in mentions]
    return [
        name
        for name, mix in settings.balance.items()
        if people and all(plan.why_left_alone(one, name) or plan.mixes_of(one).get(name) != mix for one in people)
    ]


def _clues(plan: Plan) -> Clues:
    return Clues(plan.prompt, len(plan.people), any(one.plural for mentions in plan.people for one in mentions))


def _gallery(total: int) -> set[int]:
    """A sample, because every nth image would always get the same class."""
    return set(random.Random(0).sample(range(total), min(total, _GALLERY_SIZE)))


def _printable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
