"""Finding the weakest strength at which a filter gives the class that was asked for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from PIL import Image

from ..core.errors import DebFilterError
from ..core.fields import as_number
from ..core.metrics import proportion
from ..core.model import Progress
from ..core.recipe import Recipe
from ..core.settings import MAX_STRENGTH, Edit
from ..storage.library import TUNINGS
from ..storage.pictures import Request
from .classifier import Classifier
from .images import pixel_change, thumbnail
from .setup import Generator, Setup, word_to_edit
from .summary import plain

DEFAULT_SEEDS, MAX_SEEDS = 20, 100
DEFAULT_GOAL = 0.95

_SHOWN = 6


def tune(
    setup: Setup,
    name: str,
    classifier: Classifier,
    progress: Progress,
    prompts: Sequence[str] = (),
    seeds: int = DEFAULT_SEEDS,
    goal: float = DEFAULT_GOAL,
) -> dict[str, Any]:
    """Asks for every class on the same seeds, at rising strengths, until each is hit in `goal` of its images.

    Nothing is saved. Each prompt gets at least one seed. Without prompts, as many of the recipe's own are used as
    there are seeds.
    """
    seeds = max(seeds, len(prompts))
    filter = setup.generator.filter(name)
    setup = replace(setup, settings=replace(setup.settings, tuning={}))
    classes = [label for label in filter.recipe.classes if not filter.recipe.adds_nothing(label)]
    groups = _requests_by_word(filter.recipe, prompts, setup.seed, seeds)
    strengths = [strength for strength in TUNINGS if strength <= MAX_STRENGTH * filter.tuned_strength]
    done, most = 0, seeds * (1 + len(classes) * len(strengths))

    def generate(label: str | None = None, strength: float = 0) -> list[Image.Image]:
        nonlocal done
        images = []
        for word, requests in groups:
            progress(done, most)
            # Every strength is multiplied by an earlier tuning.
            edit = Edit(word, f"{name}/{label}", strength / filter.tuned_strength)
            images += setup.images(requests, [edit] if label else [])
            done += len(requests)
        return images

    before, trials, found = generate(), [], None
    gallery = {"unfiltered": _sample(before)}
    for strength in strengths:
        hits, changes = {}, []
        for label in classes:
            images = generate(label, strength)
            hits[label] = sum(seen.classes.get(name) == label for seen in classifier.perceive(images))
            changes += list(map(pixel_change, before, images))
            gallery[f"{name}/{label}"] = _sample(images)
        rates = {label: plain(proportion(count, seeds)) for label, count in hits.items()}
        trials.append({"strength": strength, "hit_rates": rates, "image_change": round(fmean(changes), 2)})
        if min(hits.values()) / seeds >= goal:
            found = strength
            break
    about = {"filter": name, "hash": filter.hash, "checkpoint": setup.checkpoint, "clip": classifier.source}
    result = {"strength": found, "present_strength": filter.tuned_strength, "goal": goal, "seeds": seeds}
    return about | result | {"trials": trials, "gallery": gallery}


def accept(generator: Generator, name: str, hash: object, strength: object) -> None:
    """Save a strength with the very filter that it was found for."""
    filter = generator.library.find(name, generator.model.identity)
    if filter is None or filter.hash != hash:
        raise DebFilterError(f"The filter {name} or the checkpoint has changed since it was tuned. Tune it again.")
    generator.library.keep(replace(filter, tuned_strength=as_number(strength, "strength", TUNINGS[0], TUNINGS[-1])))


def undo(generator: Generator, name: str) -> float:
    """Back to the calibrated strength on this checkpoint. Returns the tuning that it had."""
    filter = generator.library.find(name, generator.model.identity)
    if filter is None or filter.tuned_strength == 1:
        raise DebFilterError(f"{name} has no tuning on this checkpoint.")
    generator.library.undo_tuning(filter)
    return filter.tuned_strength


def _requests_by_word(
    recipe: Recipe, prompts: Sequence[str], first: int, seeds: int
) -> list[tuple[str, list[Request]]]:
    prompts = prompts or [example.source for example in recipe.examples]
    requests = defaultdict(list)
    for number in range(seeds):
        prompt = prompts[number % len(prompts)]
        requests[prompt].append(Request(prompt, first + number))
    return [(word_to_edit(prompt, recipe), group) for prompt, group in requests.items()]


def _sample(images: Sequence[Image.Image]) -> list[str]:
    return [thumbnail(image) for image in images[:: max(1, len(images) // _SHOWN)][:_SHOWN]]
