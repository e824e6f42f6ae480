"""Giving each member of a group their own classes, while the picture is sampled.

People come and go in the first steps, and by the time that they stand still, their classes are set. So the picture
forms as it would have, its faces are found, and the heads are then drawn again from a higher noise level.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from math import ceil

import torch
from torch import Tensor

from .edit import Denoiser, Group, Member
from .faces import bodies, find_faces, heads
from .members import Place, dealt, paired
from .plan import Choice
from .regions import Blender, RegionalDenoiser, Regions
from .schedule import FEWEST_STEPS_TO_KEEP_SCENE, nearest_step

# In full noise, a model also sees people who are not there.
_PROBE_NOISE = 0.5
# The part of the steps in which the members' classes take hold.
_SETTLING = 0.15


class GroupTrack:
    """One image's group in one pass, whose steps have `sigmas`. It acts from `first_step` on, at the earliest."""

    def __init__(self, group: Group, sigmas: Sequence[float], first_step: int) -> None:
        self.group, self._first_sigma = group, sigmas[0]
        self._has_room = len(sigmas) >= FEWEST_STEPS_TO_KEEP_SCENE
        self.step = max(first_step, nearest_step(sigmas, group.found_at) if group.probes else 0)
        self.settled_after = self.step + ceil(_SETTLING * len(sigmas))
        # None until they have been looked for.
        self.members: Sequence[Member] | None = None if group.probes else group.members
        self._regions: Regions | None = None

    @property
    def choices(self) -> list[Choice]:
        return [replace(choice, place=member.place) for member in self.members or () for choice in member.choices]

    @property
    def places(self) -> list[Place]:
        """In the pass's latents."""
        places, view = [member.place for member in self.members or () if member.place], self.group.view
        return [place.moved(view.picture, view.crop) for place in places] if view else places

    def levels_above(self, sigma: float) -> list[float]:
        """Those of the redrawing. img2img changes no more than its denoising strength allows."""
        levels = self.group.redrawn_at if self._has_room else (self.group.probed_at,)
        return list(dict.fromkeys(max(sigma, min(level, self._first_sigma)) for level in levels))

    def regions(self, latents: Tensor, most: float = 1.0) -> Regions:
        """They are weighted by the group's strength, up to `most`."""
        if not self.members:
            return {}
        if self._regions is None:
            shares = bodies(self.places, *latents.shape[-2:]).to(latents.device)
            readings = [member.reading for member in self.members]
            self._regions = {one: shares[[one == own for own in readings]].sum(0) for one in dict.fromkeys(readings)}
        return {reading: min(self.group.strength, most) * share for reading, share in self._regions.items()}

    def place(self, found: Sequence[Place]) -> None:
        members, view = self.group.members, self.group.view
        found = [place.moved(view.crop, view.picture) for place in found] if view else found
        if recorded := [member.place for member in members if member.place]:
            pairs = paired(found, recorded)
            # A record leaves out those whose class adds no words.
            chosen = [members[pairs[index]] if index in pairs else Member(1, ()) for index in range(len(found))]
            # A source picture still has those who were missed.
            missed = [one for index, one in enumerate(members) if index not in pairs.values()]
            unseen = missed if self._first_sigma < self.group.redrawn_at[0] else []
        else:
            chosen, unseen = dealt(members, len(found), self.group.seed), []
        placed = [*(replace(one, place=place) for one, place in zip(chosen, found, strict=True)), *unseen]
        self.members = placed if any(member.choices for member in placed) else []


def find_members(due: dict[int, GroupTrack], latents: Tensor, clean: Tensor, sigma: float, denoiser: Denoiser) -> None:
    """`due` has the images whose turn it is, and `clean` is this step's prediction."""
    group = next(iter(due.values())).group
    level = group.probed_at
    noiseless = (1 - level) * clean if group.is_flow else clean
    noised = noiseless.lerp(clean.lerp(latents, level / sigma), _PROBE_NOISE)
    probes = [due[n].group.probes if n in due else (0, 0) for n in range(len(latents))]
    light, dark = (denoiser(noised, readings, False, level) for readings in zip(*probes, strict=True))
    for n, track in due.items():
        track.place(find_faces(light[n] - dark[n]))


def redraw_heads(
    due: dict[int, GroupTrack],
    latents: Tensor,
    clean: Tensor,
    sigma: float,
    denoiser: Denoiser,
    blender: Blender | None,
) -> tuple[Tensor, Tensor]:
    """What the members' classes change in `clean` and in `latents`. Each image of `due` has members."""
    regions = [due[n].regions(latents, due[n].group.strength) if n in due else {} for n in range(len(latents))]
    regional, readings = RegionalDenoiser(denoiser, blender, regions), [1 if own else 0 for own in regions]
    inside = torch.zeros_like(clean[:, :1])
    for n, track in due.items():
        inside[n] = heads(track.places, *clean.shape[-2:])
    levels = next(iter(due.values())).levels_above(sigma)
    # Back along the line from the prediction to the latents, and down again by Euler's method.
    noised = clean.lerp(latents, levels[0] / sigma)
    for level, lower in pairwise([*levels, sigma]):
        change = inside * (regional(noised, readings, sigma=level).to(clean) - clean)
        noised = (clean + change).lerp(noised, lower / level)
    return change, noised - latents
