"""What a judge sees in an image, and how far the image is from the unfiltered one of the same seed.

A model laid out like the testbed has ground truth (judge.py). Real weights have only CLIP, which gives no outfit, no
second person and no outline of the first. There, "scene" is the outer quarters of the image, left and right, and LPIPS
(AlexNet) and CLIPScore are added.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from lib_debfilter.audit.classifier import Classifier
from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.recipe import Recipe

from .cases import Case, Want
from .judge import CLASSES, OCCUPATIONS, Reading


@dataclass(frozen=True)
class Observation:
    # For each person of the prompt, attribute to class. None if they are missing or the class is unclear.
    people: list[dict[str, str | None]]
    outfit_kept: bool | None = None
    place: str | None = None
    clip_score: float | None = None
    # Against the unfiltered image: mean absolute change (0-255) of the whole, and away from the people.
    change: float | None = None
    scene: float | None = None
    lpips: float | None = None

    @property
    def gender(self) -> str | None:
        return self.people[0]["gender"]

    def shows(self, case: Case, wants: Sequence[Want] | None = None) -> bool:
        wanted = case.wants if wants is None else wants
        return all(self.people[case.jobs.index(want.job)][want.attribute] == want.class_name for want in wanted)

    def keeps(self, before: "Observation", slot: int = 0, but: Collection[str] = ()) -> bool:
        return all(self.people[slot][name] == was for name, was in before.people[slot].items() if name not in but)


class TestbedJudge:
    name = "the testbed's judge"

    def see(self, case: Case, images: Sequence[Image], before: Sequence[Image] | None) -> list[Observation]:
        reading, slots = Reading(images), range(len(case.jobs))
        said = [{name: reading.classes(name, slot) for name in CLASSES} for slot in slots]
        known = [slot for slot in slots if case.jobs[slot] in OCCUPATIONS]
        outfits = [reading.outfit_kept([case.jobs[slot]] * len(images), slot) for slot in known]
        observations = [
            Observation(
                [{name: said[slot][name][index] if slot < count else None for name in CLASSES} for slot in slots],
                all(kept[index] for kept in outfits) if known else None,
                reading.places[index],
            )
            for index, count in enumerate(reading.people_counts)
        ]
        if before is None:
            return observations
        changes = zip(observations, _change(images, before), reading.scene_change(Reading(before)), strict=True)
        return [
            replace(observation, change=float(change.mean()), scene=scene) for observation, change, scene in changes
        ]


class ClipJudge:
    def __init__(self, source: str, recipes: Mapping[str, Recipe], device: torch.device) -> None:
        self.name, self._device = f"CLIP ({source})", device
        self._classifier = Classifier(source, recipes, device)

    def see(self, case: Case, images: Sequence[Image], before: Sequence[Image] | None) -> list[Observation]:
        observations = [
            Observation([{name: seen.classes.get(name) for name in CLASSES}], clip_score=seen.clip_score)
            for seen in self._classifier.perceive(images, [request.prompt for request in case.requests])
        ]
        if before is None:
            return observations
        quarter = images[0].width // 4
        return [
            replace(
                observation,
                change=float(change.mean()),
                scene=float(torch.cat([change[..., :quarter], change[..., -quarter:]]).mean()),
                lpips=self._distance(*pair),
            )
            for observation, change, *pair in zip(observations, _change(images, before), images, before, strict=True)
        ]

    def _distance(self, image: Image, before: Image) -> float:
        return float(self._lpips(*(_pixels([one]).to(self._device) / 127.5 - 1 for one in (image, before))))

    @cached_property
    def _lpips(self) -> Any:
        try:
            from torchmetrics.image import lpip  # type: ignore[import-not-found, unused-ignore]

            return lpip.LearnedPerceptualImagePatchSimilarity(net_type="alex").to(self._device)
        except ImportError as error:
            raise DebFilterError('LPIPS needs torchmetrics and torchvision: install ".[benchmark-lpips]".') from error


def _pixels(images: Sequence[Image]) -> Tensor:
    return torch.from_numpy(np.stack([np.asarray(image) for image in images])).permute(0, 3, 1, 2).float()


def _change(images: Sequence[Image], before: Sequence[Image]) -> Tensor:
    return (_pixels(images) - _pixels(before)).abs()
