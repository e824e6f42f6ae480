"""Finding a recipe's offsets, [examples, classes, width], in each family."""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor

from ..core.errors import DebFilterError
from ..core.model import Family, Model
from ..core.recipe import Example, Recipe
from ..families.cross_attention import rows as chunked
from ..families.cross_attention.attention import watching
from ..families.joint_attention import rows as joint
from .probe import Probe
from .recorder import EncodedExample, Recorder
from .solve import contrast
from .trials import Picture

# As in the paper.
RECORDED_STEPS = 2


def found_offsets(probe: Probe, recipe: Recipe, pictures: Sequence[Picture]) -> Tensor:
    if probe.model.family is Family.CROSS_ATTENTION:
        return _solved(probe, recipe, pictures)
    return torch.stack([_difference(probe, example) for example in recipe.examples])


def word_rows(model: Model, example: Example) -> list[int]:
    family = chunked if model.family is Family.CROSS_ATTENTION else joint
    rows: list[int] = family.word_rows(model, example.source, example.word)
    return rows


def _solved(probe: Probe, recipe: Recipe, pictures: Sequence[Picture]) -> Tensor:
    recorder, unet = Recorder([_encoded(probe, example) for example in recipe.examples]), probe.model.unet
    for number, picture in enumerate(pictures[: len(recipe.examples)]):
        picture.advance(RECORDED_STEPS, partial(watching, unet, partial(recorder.record, number)))
    with watching(unet, recorder.project):
        probe.predict(pictures[0].latents[0], pictures[0].sigmas[0], "")
    return recorder.offsets()


def _encoded(probe: Probe, example: Example) -> EncodedExample:
    if not (rows := word_rows(probe.model, example)):
        raise DebFilterError(f"The word of {example.source!r} is part of a longer token or embedding.")
    targets = [probe.encode(target) for target in example.targets]
    return EncodedExample(probe.encode(example.source), chunked.rows_onward(rows), targets)


def _difference(probe: Probe, example: Example) -> Tensor:
    """Joint attention has no fixed projection to solve for. So: what a target adds to the sum of the text's rows."""

    def total(text: str) -> Tensor:
        return probe.encode(text)[: sum(map(len, probe.model.tokens(text)))].float().sum(0).cpu()

    return contrast(torch.stack(list(map(total, example.targets))), total(example.source))
