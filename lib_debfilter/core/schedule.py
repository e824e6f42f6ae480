"""What happens at each of the steps that a sampler will really take."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from math import ceil, log

# The steps that may take one more model pass, as a part of all: a fifth more passes with guidance.
_EXTRA_PASSES = 0.4
# With fewer, every step is needed for the class.
FEWEST_STEPS_TO_KEEP_SCENE = 10
# Lock scene turns for this part of the steps. Each later one of those lets a little of the change into the scene.
_TURN_WHEN_LOCKED = 1 / 12
# Samplers begin a little below the model's highest noise level. A pass that begins lower still has its scene already.
_SAME_LEVEL = 0.7
_LEAST_SIGNAL = 0.02


class Phase(Enum):
    # The user's own prompt.
    PLAIN = auto()
    # Both prompts on the same latents. Their difference is kept on the person.
    TURN = auto()
    # As TURN, over the whole picture. It gives a strength its meaning where no scene is kept.
    SCALE = auto()
    # The person follows the typed prompt without guidance, and the rest follows the unfiltered picture.
    SETTLE = auto()
    # As SETTLE, with guidance.
    LOCK = auto()
    # The typed prompt.
    HOLD = auto()


@dataclass(frozen=True)
class Timing:
    """When an edit is wanted, in noise levels. The defaults are the floor: the typed prompt at every step."""

    start: float | None = None
    end: float = 0.0
    # The user chose the start, so it holds with few steps too.
    start_is_fixed: bool = False
    keep_scene: bool = False
    lock_scene: bool = False

    def phases(self, sigmas: Sequence[float], scaled: bool = False, pushed: bool = False) -> list[Phase]:
        """One for each of `sigmas`. `scaled`: a strength is not 1. `pushed`: turning adds guidance to the class."""
        count = len(sigmas)
        window = max(1, int(_EXTRA_PASSES * count))
        first, has_room = self._first_step(sigmas)
        # What cannot wait at all also needs the added guidance for longer.
        turning = window if pushed and first == 0 else ceil(window / 2)
        if self.lock_scene and (has_room or self.start_is_fixed):
            turning = turning if pushed or scaled else ceil(_TURN_WHEN_LOCKED * count)
            edited = [Phase.TURN] * turning + [Phase.LOCK] * count
        elif self.keep_scene and self.start and has_room:
            edited = [Phase.TURN] * turning + [Phase.SETTLE] * (window - turning)
        else:
            edited = [Phase.SCALE] * window * scaled
        phases = [Phase.PLAIN] * first + edited + [Phase.HOLD] * count
        return [phase if sigma >= self.end else Phase.PLAIN for phase, sigma in zip(phases, sigmas, strict=False)]

    def without_waiting(self) -> "Timing":
        """For a sampler whose steps are unlike the trials'. What the user chose still holds."""
        return replace(
            self,
            start=self.start if self.start_is_fixed else None,
            keep_scene=False,
            lock_scene=self.lock_scene and self.start_is_fixed,
        )

    def _first_step(self, sigmas: Sequence[float]) -> tuple[int, bool]:
        """And whether the steps leave room to keep the scene."""
        has_room = len(sigmas) >= FEWEST_STEPS_TO_KEEP_SCENE and _is_as_noisy(sigmas[0], self.start or 0)
        if self.start and sigmas and (has_room or self.start_is_fixed):
            return nearest_step(sigmas, self.start), has_room
        return 0, has_room


def _is_as_noisy(first: float, start: float) -> bool:
    """A flow model's levels end at 1. They are compared as noise over signal, which the others are already."""
    if max(first, start) <= 1:
        first, start = (level / max(1 - level, _LEAST_SIGNAL) for level in (first, start))
    return first >= _SAME_LEVEL * start


def nearest_step(sigmas: Sequence[float], sigma: float) -> int:
    return min(range(len(sigmas)), key=lambda step: abs(log(sigmas[step] / sigma)))


def sigma_after(progress: float, noise_levels: Sequence[float]) -> float:
    """The noise level of a `start` or `end` setting, which runs from 0 (pure noise) to 1 (finished)."""
    return noise_levels[round((1 - progress) * (len(noise_levels) - 1))]


def progress_at(sigma: float, noise_levels: Sequence[float]) -> float:
    return max(0.0, 1 - bisect_left(noise_levels, sigma) / (len(noise_levels) - 1))
