"""From a recipe to a filter: the paper's offsets, their gain, and the start."""

from dataclasses import replace
from functools import partial

import torch

from ..core.edit import Offset
from ..core.errors import DebFilterError
from ..core.filter import MAX_GAIN, TRUSTED_FIDELITY, Filter
from ..core.model import Family, Model, Progress
from ..core.recipe import Example, Recipe
from ..families.offsets import Offsets
from . import trials
from .offsets import RECORDED_STEPS, found_offsets, word_rows
from .probe import Probe
from .solve import contrast
from .trials import Picture, Trial

# As a multiple of the word's own row. A larger offset no longer changes the word, but drowns it.
_LARGEST_OFFSET = 1.5


def build_filter(model: Model, name: str, recipe: Recipe, progress: Progress) -> Filter:
    if model.family is Family.UNKNOWN:
        raise DebFilterError("DebFilter does not know this kind of model.")
    examples, classes = recipe.examples, len(recipe.classes)
    count = max(trials.PICTURES, len(examples))
    passes = 2 * RECORDED_STEPS * count + 1 + (1 + 2 * classes) * min(len(examples), trials.PICTURES)
    probe = Probe(model, progress, passes + trials.most_passes(classes, RECORDED_STEPS))
    with torch.no_grad():
        for example in examples:
            _check_targets(probe, example)
        pictures = [Picture(probe, examples[seed % len(examples)].source, seed) for seed in range(count)]
        solved = Filter(name, recipe, model.identity, found_offsets(probe, recipe, pictures))
        filter = _with_gain(probe, solved, pictures[: trials.PICTURES])
        return replace(filter, start=_start(probe, filter, pictures[: trials.PICTURES]))


def unmeasured_filter(model: Model, name: str, recipe: Recipe) -> Filter:
    """The floor needs only the recipe's words."""
    offsets = torch.zeros(len(recipe.examples), len(recipe.classes), model.identity.width, device="cpu")
    return Filter(name, recipe, model.identity, offsets)


def _check_targets(probe: Probe, example: Example) -> None:
    # All are encoded before the first pass, since an offloaded model must make way for its text encoder.
    source, *targets = map(probe.encode, (example.source, *example.targets))
    if all(torch.equal(target, source) for target in targets):
        raise DebFilterError("The model predicts the same for the source and the target prompts.")


def _with_gain(probe: Probe, filter: Filter, pictures: list[Picture]) -> Filter:
    """The multiple at which the offsets move the prediction as far towards the target prompts' as those do."""
    # Words need no offset. A filter without them is refused below, with the reason.
    if filter.recipe.phrases and not filter.example_offsets.any():
        return filter
    effects, wanted, offsets = [], [], Offsets()
    for picture, example in zip(pictures, filter.recipe.examples, strict=False):
        # In pure noise, nothing is settled yet. The pooled vector stays the source's: no offset can change it.
        predict = partial(probe.predict, picture.latents[0], picture.sigmas[0], example.source)
        source = predict()
        shifted = [
            offsets.add(probe.model, example.source, probe.encode(example.source), [Offset((example.word,), vector)])
            for vector in map(filter.offset, filter.recipe.classes)
        ]
        with offsets.attached(probe.model):
            effects.append(contrast(torch.stack(list(map(predict, shifted))), source))
        wanted.append(contrast(torch.stack([predict(probe.encode(target)) for target in example.targets]), source))
    effect, target = torch.stack(effects).flatten(), torch.stack(wanted).flatten()
    fidelity = float(torch.cosine_similarity(effect, target, dim=0).clamp(-1, 1))
    # An offset that mostly does something else would only do more of that.
    gain = float(target.norm() / effect.norm().clamp(min=1e-12)) / max(fidelity, TRUSTED_FIDELITY)
    example = filter.recipe.examples[0]
    row = probe.encode(example.source)[word_rows(probe.model, example)[-1]]
    largest = max(float(filter.offset(name).norm()) for name in filter.recipe.classes)
    # In joint attention it reaches keys too. With more than the words themselves add, the word loses its meaning.
    most = MAX_GAIN if probe.model.family is Family.CROSS_ATTENTION else 1.0
    bounded = min(gain, most, _LARGEST_OFFSET * float(row.float().norm()) / max(largest, 1e-12))
    return replace(filter, gain=bounded, offset_fidelity=fidelity * bounded / gain if gain else 0.0)


def _start(probe: Probe, filter: Filter, pictures: list[Picture]) -> float | None:
    recipe = filter.recipe
    # An offset is weaker than words, and acts at every step, as in the paper.
    if not recipe.phrases:
        return None
    examples = [recipe.examples[number % len(recipe.examples)] for number in range(len(pictures))]
    # A lone class is told apart from its source.
    prompts = [example.targets + (example.source,) * (len(recipe.classes) == 1) for example in examples]
    return trials.measured_start(list(map(Trial, range(len(pictures)), pictures, prompts)), probe.model.noise_levels)
