"""Showing what a filter does to one image, and how well its prompts agreed on it."""

from dataclasses import replace
from statistics import median
from typing import Any

import torch
from PIL import Image
from torch.nn.functional import normalize

from ..core.filter import Filter
from ..core.model import Progress
from ..core.settings import OFFSET, Edit
from ..storage.pictures import Request
from .images import heat_image, pixel_change, thumbnail
from .setup import Setup, word_to_edit

SWEEP = (0.0, 0.25, 0.5, 0.75, 1.0, 1.5, 2.0)

_PHASES = ("early", "middle", "late")
# How far a prompt's agreement must lie below the median for it to be named.
_OUTLIER_GAP = 0.2
_LARGE_SIDE = 512


def explain(setup: Setup, choice: str, prompt: str, progress: Progress) -> dict[str, Any]:
    """`choice` is "filter/class". Without a prompt, the recipe's first is used."""
    wanted = Edit("", choice)
    recipe = setup.generator.library.recipe_of(wanted.filter_name)
    class_name = recipe.class_named(wanted.class_name, wanted.filter_name)
    prompt = prompt.strip() or recipe.examples[0].source
    edit, requests = replace(wanted, word=word_to_edit(prompt, recipe)), [Request(prompt, setup.seed)]
    filter = setup.generator.filter(edit.filter_name)

    images: dict[float, Image.Image] = {}
    for strength in (strength for strength in SWEEP if strength != 1):
        progress(len(images), len(SWEEP))
        [images[strength]] = setup.images(requests, [replace(edit, strength=strength)] if strength else [])
    progress(len(images), len(SWEEP))
    [picture] = setup.pictures(requests, [edit], record_changes=True)
    images[1], acted = picture.image, [change for change in picture.changes if change.any()]
    phases = {name: acted[len(acted) * n // 3 : len(acted) * (n + 1) // 3] for n, name in enumerate(_PHASES)}
    heat = {name: heat_image(part, images[1]) for name, part in ({"all": acted} | phases).items() if part}
    gallery = {
        "before": thumbnail(images[0], _LARGE_SIDE),
        "after": thumbnail(images[1], _LARGE_SIDE),
        "heat": {name: thumbnail(image, _LARGE_SIDE) for name, image in heat.items()},
        "sweep": [thumbnail(images[strength]) for strength in SWEEP],
    }
    return {
        "filter": f"{filter.name}/{class_name}",
        "prompt": prompt,
        "word": edit.word,
        "seed": setup.seed,
        "checkpoint": setup.checkpoint,
        "sweep": [{"strength": s, "image_change": pixel_change(images[0], images[s])} for s in SWEEP],
        "agreement": agreement(filter, recipe.classes.index(class_name)),
        "uses_words": bool(recipe.phrases) and setup.settings.method != OFFSET,
        "gallery": gallery,
    }


def agreement(filter: Filter, class_index: int) -> dict[str, Any]:
    """Figure 8b: the cosine between the offsets that the filter's prompts gave, and each one's mean with the rest."""
    directions = normalize(filter.example_offsets[:, class_index].float())
    cosines, prompts = directions @ directions.T, [example.source for example in filter.recipe.examples]
    means = ((cosines.sum(1) - cosines.diagonal()) / max(len(prompts) - 1, 1)).tolist()
    return {
        "prompts": prompts,
        "cosines": torch.round(cosines.double(), decimals=3).tolist(),
        "means": [round(mean, 3) for mean in means],
        "outliers": [p for p, mean in zip(prompts, means, strict=True) if mean < median(means) - _OUTLIER_GAP],
    }
