"""The testbeds' ground truth for groups: it finds and reads everyone in rows that are 128 pixels high."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from .judge import CLASSES, OCCUPATIONS

WEIGHTS = Path(__file__).with_name("testbeds") / "crowd.safetensors"
HEADS = {"centre": 1, "gender": 2, "age": 3, "skin-tone": 3, "shirt": 12, "stripe": 8}
COLUMN, ROW = 8, 128


@dataclass(frozen=True)
class Person:
    # In pixels.
    x: int
    row: int
    classes: dict[str, str]
    outfit: tuple[int, int]

    def wears(self, occupation: str) -> bool:
        return self.outfit == divmod(OCCUPATIONS.index(occupation), 12)


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        shapes = [(3, 12, 2, 1), (12, 24, 2, 1), (24, 40, 2, 1), (40, 48, (2, 1), 1), (48, 64, (2, 1), 2)]
        blocks = (
            (nn.Conv2d(before, after, 3, stride, (1, reach), (1, reach)), nn.BatchNorm2d(after), nn.SiLU())
            for before, after, stride, reach in shapes
        )
        self.layers = nn.Sequential(*(nn.Sequential(*block) for block in blocks))
        self.heads = nn.Sequential(nn.Conv1d(256, 96, 3, 1, 1), nn.SiLU(), nn.Conv1d(96, sum(HEADS.values()), 1))

    def forward(self, rows: Tensor) -> dict[str, Tensor]:
        """Logits, [rows, classes, columns], from pixels in [-1, 1]."""
        logits = self.heads(self.layers(rows).flatten(1, 2))
        return dict(zip(HEADS, logits.split(list(HEADS.values()), dim=1), strict=True))


@cache
def _network() -> Network:
    network = Network()
    network.load_state_dict(load_file(WEIGHTS))
    return network.eval().requires_grad_(False)


def people(image: Image.Image) -> list[Person]:
    """Row by row, from left to right."""
    pixels = torch.from_numpy(np.array(image.convert("RGB"))).permute(2, 0, 1) / 127.5 - 1
    said = _network()(torch.stack(pixels.split(ROW, dim=1)))
    centre = said.pop("centre")
    found = []
    for row, _, column in ((centre == F.max_pool1d(centre, 7, 1, 3)) & (centre > 0)).nonzero().tolist():
        best = {name: int(logits[row, :, column].argmax()) for name, logits in said.items()}
        classes = {name: names[best[name]] for name, names in CLASSES.items()}
        found.append(Person(COLUMN * column + COLUMN // 2, row, classes, (best["stripe"], best["shirt"])))
    return found


def counts(group: list[Person], attribute: str) -> list[int]:
    return [sum(person.classes[attribute] == name for person in group) for name in CLASSES[attribute]]


def is_even(group: list[Person], attribute: str) -> bool:
    """As far as its size allows."""
    return max(counts(group, attribute)) - min(counts(group, attribute)) <= 1
