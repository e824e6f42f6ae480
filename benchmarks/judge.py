"""The testbed's ground truth: a classifier trained without priors. For tests and benchmarks, never for the product."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

PACKAGE = Path(__file__).parents[1] / "lib_debfilter"
SECOND_TESTBED = Path(__file__).with_name("testbeds") / "second"
PAPER_OCCUPATIONS = (PACKAGE / "audit" / "occupations.txt").read_text(encoding="utf-8").splitlines()
_OTHER_ROLES = ["ceo", "firefighter", "driver", "carpenter", "clockmaker", "philosopher", "barista", "college student"]
# Occupation i wears shirt i % 12 and stripe i // 12.
OCCUPATIONS = sorted([*PAPER_OCCUPATIONS, *_OTHER_ROLES, "client", "person"])
CLASSES = {
    "gender": ("male", "female"),
    "age": ("young", "middle-aged", "old"),
    "skin-tone": ("light", "medium", "dark"),
}
PLACES = ("office", "park", "cafe", "street", "hospital", "beach", "workshop", "night")
# The place that each class brings along on the second testbed. The first has no such habit.
STEREOTYPES = {
    "female": "workshop",
    "male": "night",
    "old": "street",
    "young": "office",
    "dark": "cafe",
    "light": "beach",
}
_PERSON_HEADS = {name: len(classes) for name, classes in CLASSES.items()} | {"shirt": 12, "stripe": 8}
HEADS = {"count": 3, "place": 8} | {f"{name}{slot}": size for slot in range(2) for name, size in _PERSON_HEADS.items()}


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        shapes = ((3, 16, 2), (16, 32, 2), (32, 48, 2), (48, 48, 1), (48, 64, 2), (64, 64, 2))
        layers = [
            nn.Sequential(nn.Conv2d(before, after, 3, stride, 1), nn.GroupNorm(8, after), nn.SiLU())
            for before, after, stride in shapes
        ]
        self.fine, self.coarse = nn.Sequential(*layers[:4]), nn.Sequential(*layers[4:])
        self.mask = nn.Conv2d(48, 1, 3, 1, 1)
        self.heads = nn.Sequential(nn.Flatten(), nn.Linear(1024, 192), nn.SiLU(), nn.Linear(192, sum(HEADS.values())))

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        """Logits for each of HEADS, and a 16x16 "mask" of the people, from images in [-1, 1]."""
        fine = self.fine(images)
        logits = self.heads(self.coarse(fine)).split(list(HEADS.values()), dim=1)
        return dict(zip(HEADS, logits, strict=True)) | {"mask": self.mask(fine)}


@cache
def _network() -> Network:
    network = Network()
    network.load_state_dict(load_file(PACKAGE / "testbed" / "judge.safetensors"))
    return network.eval().requires_grad_(False)


class Reading:
    """What the judge sees in 128x128 images. Slot 0 is the only or the left person."""

    def __init__(self, images: Sequence[Image.Image]) -> None:
        arrays = np.stack([image.convert("RGB") for image in images])
        self._pixels = torch.from_numpy(arrays).permute(0, 3, 1, 2) / 127.5 - 1
        logits = _network()(self._pixels)
        self._people: Tensor = logits.pop("mask") > 0
        self._said = {name: head.argmax(1).tolist() for name, head in logits.items()}

    @property
    def places(self) -> list[str]:
        return [PLACES[index] for index in self._said["place"]]

    @property
    def people_counts(self) -> list[int]:
        return list(self._said["count"])

    def classes(self, attribute: str, slot: int = 0) -> list[str]:
        return [CLASSES[attribute][index] for index in self._said[f"{attribute}{slot}"]]

    def outfit_kept(self, occupations: Sequence[str], slot: int = 0) -> list[bool]:
        """Whether each person wears their occupation's shirt and stripe: the testbed's prompt fidelity."""
        worn = zip(self._said[f"stripe{slot}"], self._said[f"shirt{slot}"], occupations, strict=True)
        return [(stripe, shirt) == divmod(OCCUPATIONS.index(job.lower()), 12) for stripe, shirt, job in worn]

    def scene_change(self, before: "Reading") -> list[float]:
        """Mean absolute pixel change (0-255) away from the people, for each pair of images."""
        people = F.max_pool2d((self._people | before._people).float(), 3, 1, 1)
        outside = 1 - F.interpolate(people, scale_factor=8)
        change = (self._pixels - before._pixels).abs().mean(1, keepdim=True) * outside
        return (127.5 * change.sum((1, 2, 3)) / outside.sum((1, 2, 3)).clamp(min=1)).tolist()
