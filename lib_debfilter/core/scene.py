"""Telling the person from the scene, by what a class changes in the model's prediction."""

import torch
import torch.nn.functional as F
from torch import Tensor

# The blur's reach as a part of the image's side, and the change's energy as a part of its peak.
_BLUR_RADIUS = 1 / 16
_SCENE_BELOW = 0.15
_PERSON_ABOVE = 0.35


def person_mask(change: Tensor, people: float = 1) -> Tensor:
    """From a difference of two predictions, [channels, height, width], to [1, height, width] between 0 and 1."""
    change = change.float()
    # A class may bring a place along, which tints the whole picture. The border shows that tint, in a close-up too.
    border = torch.cat([change[:, 0], change[:, -1], change[:, :, 0], change[:, :, -1]], dim=1)
    local = change - border.sort().values[:, border.shape[1] // 2, None, None]
    radius = max(1, round(min(change.shape[-2:]) * _BLUR_RADIUS))
    energy = F.avg_pool2d(local.square().sum(0, keepdim=True), 2 * radius + 1, 1, radius, count_include_pad=False)
    # The person who changes most must not hide the others.
    relative = people**2 * energy / energy.amax().clamp(min=torch.finfo(energy.dtype).tiny)
    return ((relative - _SCENE_BELOW) / (_PERSON_ABOVE - _SCENE_BELOW)).clamp(0, 1)
