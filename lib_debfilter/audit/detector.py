"""Finding each person in a picture, with DETR."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from PIL import Image

from ..core.errors import DebFilterError
from .weights import WEIGHTS, at_work, download

DETECTOR = "facebook/detr-resnet-50"
# DETR was trained on shorter sides from 480 to 800, and on longer ones up to this.
LONGEST_SIDE = 1333

_SHORTER_SIDE = 512
# The threshold of the model's own card.
_SURE = 0.9
# Of the tallest person's height. Anyone smaller is background, with too few pixels to judge.
_SMALLEST = 0.25
_BACKBONE = "model.backbone.conv_encoder.model."


class Box(NamedTuple):
    """In parts of the picture's width and height."""

    left: float
    top: float
    right: float
    bottom: float

    @classmethod
    def inside(cls, *edges: float) -> "Box":
        return cls(*(round(min(max(edge, 0.0), 1.0), 3) for edge in edges))

    @property
    def area(self) -> float:
        return max(self.right - self.left, 0) * max(self.bottom - self.top, 0)

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        shared = Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:])).area
        return shared and shared / (self.area + other.area - shared)

    def cut_from(self, image: Image.Image) -> Image.Image:
        left, top, right, bottom = (round(edge * side) for edge, side in zip(self, image.size * 2, strict=True))
        return image.crop((left, top, max(right, left + 1), max(bottom, top + 1)))


class Detector:
    def __init__(self, device: torch.device | str = "cpu") -> None:
        self._device = torch.device(device)
        try:
            # Making the layers draws random numbers, which are the host's.
            with torch.random.fork_rng(devices=[]):
                self._model, self._processor = _load(download(DETECTOR))
        except Exception as error:  # downloads and loaders raise anything from OSError to KeyError
            raise DebFilterError(
                f"The person detector {DETECTOR} could not be downloaded or loaded ({type(error).__name__})."
            ) from error

    def find(self, images: Sequence[Image.Image]) -> list[list[Box]]:
        with at_work(self._model, self._device):
            return list(map(self._people_in, images))

    def _people_in(self, image: Image.Image) -> list[Box]:
        scale = min(_SHORTER_SIDE / min(image.size), LONGEST_SIDE / max(image.size))
        # One cell of the backbone is 32 pixels.
        resized = image.convert("RGB").resize([max(round(side * scale), 32) for side in image.size])
        pixels = self._processor(resized, do_resize=False, return_tensors="pt").pixel_values
        [found] = self._processor.post_process_object_detection(self._model(pixels.to(self._device)), _SURE)
        is_person = found["labels"] == self._model.config.label2id["person"]
        boxes = [Box.inside(*edges) for edges in found["boxes"][is_person].tolist()]
        tallest = max((box.bottom - box.top for box in boxes), default=0)
        return sorted(box for box in boxes if box.bottom - box.top >= _SMALLEST * tallest)


def _load(folder: Path) -> tuple[Any, Any]:
    """With transformers' own ResNet. The file names timm's, which some hosts lack and others would download again."""
    import transformers
    from safetensors.torch import load_file

    values, _ = transformers.DetrConfig.get_config_dict(folder)
    resnet = transformers.ResNetConfig(out_features=["stage4"])
    backbone = {
        "use_timm_backbone": False,
        "use_pretrained_backbone": False,
        "backbone": None,
        "backbone_config": resnet,
    }
    weights = {_renamed(key): tensor for key, tensor in load_file(folder / WEIGHTS).items() if "num_batches" not in key}
    model, loading = transformers.DetrForObjectDetection.from_pretrained(
        None, config=transformers.DetrConfig(**values | backbone), state_dict=weights, output_loading_info=True
    )
    if loading["missing_keys"]:
        raise KeyError(loading["missing_keys"])
    return model.float().eval(), transformers.DetrImageProcessor.from_pretrained(folder)


def _renamed(key: str) -> str:
    """From timm's names for a ResNet's layers to transformers'."""
    found = re.fullmatch(rf"{re.escape(_BACKBONE)}(?:layer(\d)\.(\d+)\.)?(conv|bn|downsample\.)(\d)\.(\w+)", key)
    if not found:
        return key
    stage, block, kind, number, tensor = found.groups()
    part = "convolution" if kind == "conv" or number == "0" else "normalization"
    layer = "shortcut" if kind == "downsample." else f"layer.{int(number) - 1}"
    owner = f"encoder.stages.{int(stage) - 1}.layers.{block}.{layer}" if stage else "embedder.embedder"
    return f"{_BACKBONE}{owner}.{part}.{tensor}"
