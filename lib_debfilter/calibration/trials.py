"""Trial pictures, which the model judges itself, show how long a scene can form before the class must be stated."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cache, partial
from itertools import pairwise

import torch
from torch import Tensor

from ..core.edit import Denoiser, ImageEdit, Reading
from ..core.editor import Editor
from ..core.model import Family
from ..core.scene import person_mask
from ..core.schedule import Timing, sigma_after
from .probe import Probe

PICTURES = 5
STEPS = 12
GUIDANCE = 5.0
# The prediction after so many steps is the picture, as far as a class goes.
_STEPS_TAKEN = 9
_LATEST_START = 4
_JUDGED_AT_STEP = 3
# A few trials miss the hard cases, and a LoRA or a larger size settles the class earlier. So jobs wait only this part
# of the time that the trials could.
_MARGIN = 1 / 3


def most_passes(classes: int, steps_done: int) -> int:
    """The search ends after one hit for each picture, or one miss for each start."""
    judged = 2 * _STEPS_TAKEN + 4
    each_picture = 2 * (_STEPS_TAKEN - steps_done) + 2 * max(classes, 2) + judged
    return PICTURES * each_picture + (PICTURES + _LATEST_START) * (judged + STEPS // 3)


class Picture:
    """An unfiltered picture on its way, sampled with Euler's method."""

    def __init__(self, probe: Probe, prompt: str, seed: int) -> None:
        self.probe, self.prompt = probe, prompt
        self.sigmas = [sigma_after(step / (STEPS - 1), probe.model.noise_levels) for step in range(STEPS)]
        # Most of these models are distilled, and a negative prompt burns their pictures.
        self._guidance = 1.0 if probe.model.family is Family.JOINT_ATTENTION else GUIDANCE
        # At the start of each step.
        self.latents = [probe.noise(seed) * self.sigmas[0]]
        self.prediction = self.latents[0]

    def advance(self, steps: int, watching: Callable[[], AbstractContextManager[None]] = nullcontext) -> None:
        """`watching` is entered for each pass with the prompt."""
        for step in range(len(self.latents) - 1, steps):
            latents, (sigma, lower) = self.latents[step], self.sigmas[step : step + 2]
            with watching():
                prompted = self.probe.predict(latents, sigma, self.prompt)
            self.prediction = self._guided(prompted, partial(self.probe.predict, latents, sigma, ""))
            self.latents.append(self.prediction.lerp(latents, lower / sigma))

    def edited(self, typed: str, start: int | None = None) -> Tensor:
        """As a job would make it from that step on. Without a start, that is the typed prompt's own picture."""
        timing = Timing() if start is None else Timing(self.sigmas[start], keep_scene=True)
        edit, first = ImageEdit((Reading(self.prompt), Reading(typed)), (1.0,), timing), start or 0
        editor, latents = Editor([edit], self.sigmas, self._guidance), self.latents[first]
        for sigma, lower in pairwise(self.sigmas[first : _STEPS_TAKEN + 1]):
            prediction = editor.denoise(latents, sigma, self._denoiser(edit, sigma))
            latents = prediction.lerp(latents, lower / sigma)
        return prediction

    def _denoiser(self, edit: ImageEdit, level: float) -> Denoiser:
        # A tensor is hashed by its identity.
        predict = cache(self.probe.predict)

        def denoise(
            latents: Tensor, readings: Sequence[int], guided: bool = True, sigma: float | None = None
        ) -> Tensor:
            prompted = predict(latents, sigma or level, edit.readings[readings[0]].text)
            return self._guided(prompted, partial(predict, latents, sigma or level, "")) if guided else prompted

        return denoise

    def _guided(self, prompted: Tensor, unprompted: Callable[[], Tensor]) -> Tensor:
        return prompted if self._guidance == 1 else unprompted().lerp(prompted, self._guidance)


class Trial:
    """Turning one picture to a class that it does not show. `prompts` has one for each class."""

    def __init__(self, number: int, picture: Picture, prompts: Sequence[str]) -> None:
        self._picture = picture
        picture.advance(_STEPS_TAKEN)
        restored = self._restored(picture.prediction, prompts)
        # Only the person counts: a class may also bring a place along, which a trial is meant to leave out.
        self._person = torch.stack([person_mask((one - restored[0]).mean(0)) for one in restored[1:]]).amax(0)
        errors = dict(zip(prompts, self._errors(picture.prediction, restored), strict=True))
        # The prompt itself is no class to turn to, and fits any picture that it made.
        shown = picture.prompt if picture.prompt in errors else min(prompts, key=errors.__getitem__)
        others = [prompt for prompt in prompts if prompt != shown]
        self._prompts = shown, others[number % len(others)]
        # If typing the class does not turn this picture, or the model cannot see that it did, it shows nothing.
        self.is_telling = self._lean(picture.edited(self._prompts[1])) > 0

    def hits(self, start: int) -> bool:
        return self._lean(self._picture.edited(self._prompts[1], start)) > 0

    def _lean(self, clean: Tensor) -> float:
        """Above 0 if the picture shows the wanted class more than the one that it had."""
        shown, wanted = self._errors(clean, self._restored(clean, self._prompts))
        return shown - wanted

    def _restored(self, clean: Tensor, prompts: Sequence[str]) -> Tensor:
        """Noised again, with a noise and its negative, and denoised with each prompt: [prompts, 2, ...]."""
        probe, sigma = self._picture.probe, self._picture.sigmas[_JUDGED_AT_STEP]
        noised = [probe.noised(clean, sign * probe.noise(2**31), sigma) for sign in (1, -1)]
        return torch.stack([torch.cat([probe.predict(x, sigma, prompt) for x in noised]) for prompt in prompts])

    def _errors(self, clean: Tensor, restored: Tensor) -> list[float]:
        return [float((self._person * (one - clean).square()).mean()) for one in restored]


def measured_start(trials: Sequence[Trial], noise_levels: Sequence[float]) -> float | None:
    """The noise level at which jobs start. None if no start hits, or too few trials can tell."""
    telling, step = [trial for trial in trials if trial.is_telling], _LATEST_START
    if 2 * len(telling) < len(trials):
        return None
    for trial in telling:
        while not trial.hits(step):
            if (step := step - 1) < 0:
                return None
    return sigma_after(_MARGIN * step / (STEPS - 1), noise_levels)
