"""Applying edits while a host samples. It stands between the sampler and the model, and needs no hook in either."""

from collections.abc import Sequence

import torch
from torch import Tensor

from .edit import Denoiser, ImageEdit
from .groups import GroupTrack, find_members, redraw_heads
from .plan import Choice
from .regions import Blender, RegionalDenoiser
from .scene import person_mask
from .schedule import Phase, nearest_step

# Below this, the class gets more guidance than the rest of the prompt while the person turns.
_LEAST_CLASS_GUIDANCE = 2.5
# Without guidance, a flow model's hair changes less than its face, and must not be locked out.
_UNGUIDED_FLOW_REACH = 1.5

_TURNING = (Phase.TURN, Phase.SCALE)
_SHADOWED = (Phase.SETTLE, Phase.LOCK)


class _Track:
    """One image on its way."""

    def __init__(self, edit: ImageEdit, sigmas: Sequence[float], pushed: bool) -> None:
        self.edit = edit
        self.phases = edit.timing.phases(sigmas, edit.is_scaled, pushed) if edit.strengths else []
        self.phase = Phase.PLAIN
        self.group: GroupTrack | None = None
        if edit.group and (first := next((n for n, one in enumerate(self.phases) if one is not Phase.PLAIN), -1)) >= 0:
            self.group = GroupTrack(edit.group, sigmas, first)
            if not edit.readings[1].choices and edit.group.probes:
                # Until the members are found, there is nothing to compare.
                later = Phase.LOCK if edit.timing.lock_scene else Phase.HOLD
                self.phases = [
                    phase if phase is Phase.PLAIN else later if step > self.group.step else Phase.HOLD
                    for step, phase in enumerate(self.phases)
                ]
        self.person: Tensor | None = None
        # Only a flow model's levels end at 1.
        self._locked_reach = _UNGUIDED_FLOW_REACH if pushed and max(sigmas, default=0) <= 1 else 1.0
        # How far the edit has moved the latents. Without it they are the unfiltered picture's.
        self.drift: Tensor | float = 0.0
        # What the sampler's latents still lack of the redrawn heads. It fades as their noise does.
        self.owed: Tensor | None = None
        # What the edit changed in this step's prediction, if that is known.
        self.change: Tensor | None = None
        self._last: tuple[Tensor, Tensor] | None = None

    def arrive(self, step: int, latents: Tensor) -> None:
        self.phase = self.phases[step] if self.phases else Phase.PLAIN
        if self._last is not None:
            prediction, noise = self._last
            # Any sampler keeps some of the noise, and moves to the prediction for the rest. The latents show how much.
            kept = (((latents - prediction) * noise).sum() / noise.square().sum().clamp(min=1e-12)).clamp(0, 1)
            if self.change is not None:
                self.drift = self.change + kept * (self.drift - self.change)
            self.owed = None if self.owed is None else kept * self.owed
        self._last = self.change = None

    def leave(self, latents: Tensor, prediction: Tensor) -> None:
        if self.change is not None or self.owed is not None:
            self._last = prediction.float(), (latents - prediction).float()

    def redraw(self, change: Tensor, owed: Tensor) -> None:
        self.owed, self.drift = owed, self.drift + owed
        self.change = change if self.change is None else self.change + change

    def apply(self, scene: Tensor, difference: Tensor) -> Tensor:
        if self.phase is Phase.SCALE:
            return scene + difference
        # Without guidance, a difference also shows the lack of it.
        if self.phase is not Phase.SETTLE or self.person is None:
            reach = self._locked_reach if self.phase is Phase.LOCK else 1.0
            found = person_mask(difference, reach * self.edit.people)
            self.person = found if self.person is None else torch.maximum(self.person, found)
        self.change = self.person * difference
        return scene + self.change


class Editor:
    """For one batch and one pass. `sigmas` are the noise levels of its steps; without any, nothing is edited."""

    def __init__(
        self, edits: Sequence[ImageEdit], sigmas: Sequence[float], guidance: float, record_changes: bool = False
    ) -> None:
        self._sigmas, self._record_changes = sigmas, record_changes
        self._push = max(1.0, _LEAST_CLASS_GUIDANCE / max(guidance, 1.0))
        self._tracks = [_Track(edit, sigmas, self._push > 1) for edit in edits]
        # Each image's choices that took part in the latest step. Those of members have their places.
        self.acting: list[tuple[Choice, ...]] = []
        # If they are recorded, which takes more passes: the size of each step's change, [images, height, width].
        self.changes: list[Tensor] = []

    @property
    def was_ignored(self) -> bool:
        """Whether some image's other words made no difference at all to the model. It waits for the device."""
        reworded = (track for track in self._tracks if len({one.text for one in track.edit.readings[:2]}) > 1)
        return any(track.person is not None and not track.person.any() for track in reworded)

    def denoise(self, latents: Tensor, sigma: float, denoiser: Denoiser, blender: Blender | None = None) -> Tensor:
        """In a step with a single prediction, the result is the denoiser's own tensor."""
        step, tracks = nearest_step(self._sigmas, sigma) if self._sigmas else 0, self._tracks
        for track, image in zip(tracks, latents, strict=True):
            track.arrive(step, image)
        whole = latents
        if any(track.owed is not None for track in tracks):
            pairs = zip(tracks, latents, strict=True)
            whole = torch.stack([x if track.owed is None else x + track.owed for track, x in pairs]).to(latents.dtype)
        regions = [track.group.regions(latents) if track.group else {} for track in tracks]
        settled = {n for n, track in enumerate(tracks) if track.group and step > track.group.settled_after}
        prediction = self._predict(whole, step, RegionalDenoiser(denoiser, blender, regions, settled))
        prediction = self._with_members(whole, prediction, step, sigma, denoiser, blender)
        for track, image, predicted in zip(tracks, latents, prediction, strict=True):
            track.leave(image, predicted)
        self.acting = [self._acting(track, step) for track in tracks]
        if self._record_changes and any(self.acting):
            self.changes.append((prediction - denoiser(whole, [0] * len(latents))).float().norm(dim=1))
        return prediction

    def _with_members(
        self, latents: Tensor, clean: Tensor, step: int, sigma: float, denoiser: Denoiser, blender: Blender | None
    ) -> Tensor:
        """The prediction, with the heads of the groups that are found at this step."""
        groups = {n: one.group for n, one in enumerate(self._tracks) if one.group and one.phase is not Phase.PLAIN}
        if due := {n: group for n, group in groups.items() if group.members is None and step >= group.step}:
            find_members(due, latents, clean.to(latents), sigma, denoiser)
        if not (found := {n: group for n, group in due.items() if group.members}):
            return clean
        change, owed = redraw_heads(found, latents, clean.to(latents), sigma, denoiser, blender)
        for n in found:
            self._tracks[n].redraw(change[n], owed[n])
        return clean + change

    def _predict(self, latents: Tensor, step: int, denoiser: Denoiser) -> Tensor:
        tracks, unedited = self._tracks, latents
        if any(track.phase in _SHADOWED for track in tracks):
            pairs = zip(tracks, latents, strict=True)
            unedited = torch.stack([x - track.drift if track.phase in _SHADOWED else x for track, x in pairs])
        held = [track.edit.reading_at(step) if track.phase is Phase.HOLD else 0 for track in tracks]
        scene = denoiser(unedited.to(latents.dtype), held)
        differences: dict[int, Tensor] = {}

        def compare(wanted: dict[int, tuple[int, float]], guided: bool = True) -> None:
            """`wanted` has a reading and its weight for some of the images."""
            if wanted:
                readings = [wanted[n][0] if n in wanted else other for n, other in enumerate(held)]
                predictions = denoiser(latents, readings, guided)
                for n, (_, weight) in wanted.items():
                    differences[n] = differences.get(n, 0) + weight * (predictions[n] - scene[n])

        def edits_in(phase: Phase) -> list[tuple[int, ImageEdit]]:
            return [(n, track.edit) for n, track in enumerate(tracks) if track.phase is phase]

        for phase, push in ((Phase.TURN, self._push), (Phase.SCALE, 1.0)):
            for at in range(1, 1 + max(len(track.edit.strengths) for track in tracks)):
                compare({n: (at, push * edit.weight(at)) for n, edit in edits_in(phase) if at <= len(edit.strengths)})
        for phase in _SHADOWED:
            wanted = {n: (edit.reading_at(step), min(1.0, edit.strengths[-1])) for n, edit in edits_in(phase)}
            compare(wanted, guided=phase is Phase.LOCK)
        if not differences:
            return scene
        edited = {n: tracks[n].apply(scene[n], difference) for n, difference in differences.items()}
        return torch.stack([edited.get(n, image).to(scene.dtype) for n, image in enumerate(scene)])

    @staticmethod
    def _acting(track: _Track, step: int) -> tuple[Choice, ...]:
        reading = 0 if track.phase is Phase.PLAIN else 1 if track.phase in _TURNING else track.edit.reading_at(step)
        members = track.group.choices if track.group and reading else []
        return *track.edit.readings[reading].choices, *members
