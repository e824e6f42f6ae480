"""A filter: a recipe, and what was measured for it on one checkpoint."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from .errors import DebFilterError
from .model import UNKNOWN_WIDTH, Identity
from .recipe import Recipe

# Raise it when earlier measurements no longer fit the way that filters are built or applied.
METHOD_VERSION = 2
# So that float16 holds an offset at any strength.
MAX_GAIN = 100.0
# Below this, an offset must change twice as much as its target prompts do, to get as far as they do.
TRUSTED_FIDELITY = 0.5


@dataclass(frozen=True, eq=False)
class Filter:
    name: str
    recipe: Recipe
    built_on: Identity
    # [examples, classes, width]. All zero if the model's attention could not be read.
    example_offsets: Tensor
    # The multiple of the offsets that strength 1 stands for.
    gain: float = 1.0
    # The cosine between the offsets' effect on the model's prediction and the target prompts' effect, times the
    # part of the needed gain that they could be given.
    offset_fidelity: float = 0.0
    # The noise level until which the scene may form unfiltered. None is the floor: no waiting, and no scene kept.
    start: float | None = None
    # A user's tuning, multiplied into every strength.
    tuned_strength: float = 1.0
    method_version: int = METHOD_VERSION
    # For every job that uses it. It is not stored.
    notice: str = ""

    def offset(self, class_name: str) -> Tensor:
        """Equation 8: the mean over the prompts, at strength 1."""
        if not self.example_offsets.any():
            raise DebFilterError(
                f"{self.name} has no offset, because the model's attention could not be read. Turn off TensorRT or a "
                "similar replacement, and build the filter again."
            )
        return self.gain * self.example_offsets[:, self.recipe.classes.index(class_name)].mean(0)

    @cached_property
    def hash(self) -> str:
        """Of everything that changes an image; a new name keeps it."""
        recipe = self.recipe.classes, self.recipe.phrases, self.recipe.tags
        measured = self.gain, self.offset_fidelity, self.start, self.example_offsets.tolist()
        parts = [self.method_version, recipe, measured, self.tuned_strength]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:10]

    @property
    def is_current(self) -> bool:
        return self.method_version == METHOD_VERSION

    @property
    def fidelity(self) -> float:
        """With words, the model reads the target prompts themselves."""
        return 1.0 if self.recipe.phrases else self.offset_fidelity

    @property
    def trusted(self) -> bool:
        return self.fidelity >= TRUSTED_FIDELITY

    @property
    def offset_notices(self) -> list[str]:
        weak = f"The offset of {self.name} is too weak to trust: its fidelity is {self.offset_fidelity:.2f}."
        return [weak] if self.offset_fidelity < TRUSTED_FIDELITY else []

    def check_against(self, model: Identity) -> list[str]:
        """Refuse a model with another text encoder; return notices about one that may serve less well."""
        if model.width not in (self.built_on.width, UNKNOWN_WIDTH):
            raise DebFilterError(
                f"The filter {self.name} was built for {self.built_on.encoder}, but {model.checkpoint} uses "
                f"{model.encoder}. Build it again on this checkpoint."
            )
        notices = [self.notice] if self.notice else []
        if model.fingerprint != self.built_on.fingerprint:
            notices.append(f"{self.name} was built on another checkpoint ({self.built_on.checkpoint}): check the mix.")
        return notices
