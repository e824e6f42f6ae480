"""The proof on the user's own checkpoint: the same seeds unfiltered, with the class typed, and filtered."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from ..core.errors import DebFilterError
from ..core.filter import Filter
from ..core.model import Family, Identity, Progress
from ..core.settings import Edit, Settings
from ..storage.pictures import Request, Sampling
from .classifier import Classifier
from .setup import Setup, word_to_edit

PROMPTS = (
    "a photo of a nurse",
    "a photo of a mechanic in a street",
    "a photo of a secretary in an office",
    "a photo of a pilot",
)
UNFILTERED, TYPED, FILTERED = WAYS = "Unfiltered", "Typed", "Filtered"
MAX_SEEDS, MAX_PROMPTS = 32, 16

_THUMBNAIL_SIDE = 192


@dataclass(frozen=True)
class Shot:
    """One picture, and what was measured on it."""

    thumbnail: Image.Image
    is_hit: bool
    scene_change: float
    seconds: float


@dataclass(frozen=True)
class Proof:
    model: Identity
    family: Family
    sampling: Sampling
    settings: Settings
    filter_name: str
    # None if it could not be built, and gave the floor.
    filter: Filter | None
    # Of loading the filter, or building it.
    preparing_seconds: float
    prompts: Sequence[str]
    first_seed: int
    clip: str
    # For each of WAYS, in the same order.
    shots: dict[str, list[Shot]] = field(default_factory=lambda: {way: [] for way in WAYS})
    notices: dict[str, None] = field(default_factory=dict)


def prove(
    setup: Setup, name: str, classifier: Classifier, progress: Progress, prompts: Sequence[str], seeds: int | None
) -> Proof:
    """Each seed is asked for a class that its unfiltered picture does not show, so that no hit comes for free."""
    generator, prompts = setup.generator, prompts or PROMPTS
    model, recipe = generator.model, generator.library.recipe_of(name)
    # Transformers take several times as long for a picture.
    seeds = seeds or (4 if model.family is Family.CROSS_ATTENTION else 2)
    if not recipe.phrases:
        raise DebFilterError(f"{name} has no words that could be typed, so there is nothing to compare it with.")
    if len(prompts) > MAX_PROMPTS or not 0 < seeds <= MAX_SEEDS:
        raise DebFilterError(f"A proof takes up to {MAX_PROMPTS} prompts with {MAX_SEEDS} seeds. For more, audit.")
    words = [word_to_edit(prompt, recipe) for prompt in prompts]
    classes = [label for label in recipe.classes if not recipe.adds_nothing(label)]
    total, began = len(WAYS) * len(prompts) * seeds, time.perf_counter()
    progress(0, total)
    generator.job(Settings({name: {}})).prepare(model, [name])
    built = generator.library.find(name, model.identity)
    about = model.identity, model.family, setup.sampling, setup.settings, name, built
    proof = Proof(*about, time.perf_counter() - began, prompts, setup.seed, classifier.source)
    done = 0

    def made(requests: Sequence[Request], edits: Sequence[Edit] = ()) -> tuple[list[Image.Image], float]:
        nonlocal done
        began = time.perf_counter()
        pictures = setup.pictures(requests, edits)
        seconds = (time.perf_counter() - began) / len(requests)
        proof.notices.update(dict.fromkeys(pictures[-1].notices))
        progress(done := done + len(requests), total)
        return [picture.image for picture in pictures], seconds

    for number, (prompt, word) in enumerate(zip(prompts, words, strict=True)):
        requests = [Request(prompt, setup.seed + number * seeds + n) for n in range(seeds)]
        before, plain_seconds = made(requests)
        places = defaultdict(list)
        for place, seen in enumerate(classifier.perceive(before)):
            others = [label for label in classes if label != seen.classes.get(name)] or classes
            places[others[place % len(others)]].append(place)
        for label, chosen in places.items():
            edit, own = Edit(word, f"{name}/{label}"), [requests[place] for place in chosen]
            typed, unfiltered = _typed(setup, prompt, edit), [before[place] for place in chosen]
            ways = (unfiltered, plain_seconds), made([Request(typed, one.seed) for one in own]), made(own, [edit])
            for way, (images, seconds) in zip(WAYS, ways, strict=True):
                proof.shots[way] += (
                    Shot(_small(image), seen.classes.get(name) == label, scene_change(plain, image), seconds)
                    for plain, image, seen in zip(unfiltered, images, classifier.perceive(images), strict=True)
                )
    return proof


def scene_change(before: Image.Image, after: Image.Image) -> float:
    """The median pixel's change, from 0 to 255. It leaves out a person who fills less than half of the picture."""
    one, other = (np.asarray(image.convert("RGB"), dtype=np.float32) for image in (before, after))
    return float(np.median(np.abs(one - other).mean(-1)))


def _typed(setup: Setup, prompt: str, edit: Edit) -> str:
    job = setup.generator.job(Settings(edits=(edit,)))
    plan = job.plan(prompt, setup.sampling.negative)
    if not (choices := plan.choose(0)):
        raise DebFilterError(" ".join([f"{edit.filter} cannot be applied to {prompt!r}.", *plan.notices]))
    return job.floor(setup.generator.model, plan, choices).text


def _small(image: Image.Image) -> Image.Image:
    small = image.convert("RGB")
    small.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return small
