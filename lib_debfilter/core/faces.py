"""Finding a group's faces in a forming picture, and the part of the picture that belongs to each."""

from collections.abc import Sequence
from itertools import count, takewhile
from math import ceil, hypot
from statistics import median
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from .members import MAX_MEMBERS, Place

# Blobs are sought at scales from one latent pixel to this part of the shorter side, three to an octave.
_LARGEST_SCALE = 1 / 5
_SCALE_STEP = 2 ** (1 / 3)
_SURROUND = 1.6
_RADIUS_PER_SCALE = 1.8
# As parts of the clearest face's response and size.
_FAINTEST = 0.35
_SMALLEST = 0.4
# A blob on someone's body is a hand or a neck, unless it has this part of their face's response.
_FAINTEST_IN_FRONT = 0.6
# A lone blob may be many faces that run together, unless it holds this part of the change.
_LONE_FACE_HOLDS = 0.5

# The rest is in face radii. A step down the body counts for a fraction of a step in any other direction.
_CHIN = 1.4
_BODY_REACH, _BODY_STEP = 3.3, 0.2
_HEAD_REACH, _HEAD_STEP = 2.0, 0.7
_EDGE = 0.28


class _Blob(NamedTuple):
    response: float
    radius: float
    x: float
    y: float


def find_faces(change: Tensor) -> list[Place]:
    """From the difference that skin tone makes to a prediction, [channels, height, width]. From left to right."""
    change = change.float().cpu().nan_to_num(0, 0, 0)
    # A class may tint the whole picture.
    size = (change - change.flatten(1).median(1).values[:, None, None]).norm(dim=0)
    faces: list[_Blob] = []
    for blob in _blobs(size):
        is_speck = faces and blob.radius < _SMALLEST * faces[0].radius
        if len(faces) < MAX_MEMBERS and not is_speck and not any(_is_part_of(blob, face) for face in faces):
            faces.append(blob)
    height, width = size.shape
    places = sorted(Place.at(face.x / width, face.y / height, face.radius / min(height, width)) for face in faces)
    if len(places) == 1 and (heads(places, height, width) * size**2).sum() < _LONE_FACE_HOLDS * size.square().sum():
        return []
    return places


def bodies(places: Sequence[Place], height: int, width: int) -> Tensor:
    """[members, height, width]: how much of each latent pixel is a member's. The rest is the scene's."""
    return _shares(places, height, width, _BODY_REACH, _BODY_STEP)


def heads(places: Sequence[Place], height: int, width: int) -> Tensor:
    """[height, width]: everyone's head and shoulders."""
    return _shares(places, height, width, _HEAD_REACH, _HEAD_STEP).sum(0)


def _shares(places: Sequence[Place], height: int, width: int, reach: float, step_down: float) -> Tensor:
    rows, columns = (torch.arange(side, device="cpu") + 0.5 for side in (height, width))
    usual = median(place.radius for place in places)
    distances = []
    for place in places:
        # One face's size is a rough measure, so the group's has as much say.
        radius = (place.radius * usual) ** 0.5 * min(height, width) / 100
        across, down = (columns - place.x * width / 100) / radius, (rows - place.y * height / 100) / radius
        distances.append(torch.hypot(across, down.minimum(_CHIN + step_down * (down - _CHIN))[:, None]))
    return (-torch.stack([*distances, torch.full_like(distances[0], reach)]) / _EDGE).softmax(0)[:-1]


def _blobs(size: Tensor) -> list[_Blob]:
    """The peaks of a difference of Gaussians over place and scale, the clearest first."""
    largest = max(2.0, _LARGEST_SCALE * min(size.shape))
    scales = list(takewhile(lambda scale: scale <= largest, (_SCALE_STEP**power for power in count())))
    response = torch.stack([_blurred(size, scale) - _blurred(size, _SURROUND * scale) for scale in scales])
    is_peak = (response == F.max_pool3d(response[None], 3, 1, 1)[0]) & (response > _FAINTEST * response.max().abs())
    peaks = zip(response[is_peak].tolist(), is_peak.nonzero().tolist(), strict=True)
    blobs = (_Blob(value, _RADIUS_PER_SCALE * scales[level], x + 0.5, y + 0.5) for value, (level, y, x) in peaks)
    return sorted(blobs, reverse=True)


def _blurred(size: Tensor, scale: float) -> Tensor:
    reach = ceil(3 * scale)
    kernel = (-(torch.arange(-reach, reach + 1, device="cpu") / scale).square() / 2).softmax(0)
    padded = F.pad(size[None, None], [reach] * 4, mode="replicate")
    return F.conv2d(F.conv2d(padded, kernel.view(1, 1, 1, -1)), kernel.view(1, 1, -1, 1))[0, 0]


def _is_part_of(blob: _Blob, face: _Blob) -> bool:
    across, down = abs(blob.x - face.x), blob.y - face.y
    is_on_body = down > across and across < _HEAD_REACH * face.radius
    is_faint = blob.response < _FAINTEST_IN_FRONT * face.response
    return hypot(across, down) <= blob.radius + face.radius or (is_on_body and is_faint)
