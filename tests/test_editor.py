"""The schedule and the editor, on made-up predictions."""

from collections import Counter
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from lib_debfilter.core.edit import ImageEdit, Reading
from lib_debfilter.core.editor import Editor
from lib_debfilter.core.scene import person_mask
from lib_debfilter.core.schedule import Phase, Timing

KEEP = Timing(8.0, keep_scene=True)
READINGS = Reading("plain"), Reading("typed")


def sigmas(steps, first=14.6):
    return torch.logspace(torch.tensor(first).log10(), -1.5, steps).tolist()


def sample(edits, steps=20, guidance=7.0, device="cpu"):
    """The typed prompt adds 1 on a head, and tints everything by 0.5. Gives the latents and the passes taken."""
    levels, passes = sigmas(steps), Counter()
    typed = torch.full((4, 16, 16), 0.5, device=device)
    typed[:, 4:9, 6:10] += 1
    editor = Editor(edits, levels, guidance)
    latents = torch.ones(len(edits), 4, 16, 16, device=device).cumsum(-1)
    for sigma, lower in zip(levels, [*levels[1:], 0], strict=True):
        seen = set()

        def denoise(given, readings, guided=True, _=None, sigma=sigma, seen=seen):
            passes.update(prompt=1, negative=guided and guidance != 1 and given not in seen)
            seen.add(given)
            return (given + sigma**2 * torch.stack([typed * bool(one) for one in readings])) / (1 + sigma**2)

        latents = editor.denoise(latents, sigma, denoise).lerp(latents, lower / sigma)
    return latents, passes.total()


@given(st.integers(1, 60), st.sampled_from([1.0, 7.0]), st.booleans())
def test_the_passes_stay_within_their_bounds_at_any_number_of_steps(steps, guidance, lock):
    _, plain = sample([ImageEdit(READINGS[:1])], steps, guidance)
    _, edited = sample([ImageEdit(READINGS, (1.0,), Timing(8.0, keep_scene=True, lock_scene=lock))], steps, guidance)
    assert plain <= edited <= plain * (2 if lock else 1.4 if guidance == 1 else 1.2) + 1e-9


@pytest.mark.parametrize("levels", [sigmas(4), sigmas(9), sigmas(20, first=4.0)], ids=["4", "9", "img2img"])
def test_few_steps_or_little_denoising_fall_back_to_the_floor(levels):
    assert {*KEEP.phases(levels), *replace(KEEP, lock_scene=True).phases(levels)} == {Phase.HOLD}


def test_a_hard_case_with_little_guidance_turns_in_place_of_settling():
    levels = sigmas(20)
    waiting, at_once = (replace(KEEP, start=start).phases(levels, pushed=True) for start in (levels[2], levels[0]))
    assert (waiting.count(Phase.TURN), at_once.count(Phase.TURN), at_once.count(Phase.SETTLE)) == (4, 8, 0)


def test_a_chosen_start_and_end_hold_with_few_steps():
    phases = Timing(3.0, 0.1, start_is_fixed=True, keep_scene=True).phases([14.6, 2.9, 0.9, 0.03])
    assert phases == [Phase.PLAIN, Phase.HOLD, Phase.HOLD, Phase.PLAIN]


def test_the_person_is_found_under_a_tint_and_in_a_close_up():
    for head in (slice(5, 10), slice(2, 14)):
        change = torch.full((4, 16, 16), 3.0)
        change[:, head, head] += 1
        mask = person_mask(change)[0]
        assert mask[head, head].min() == 1
        assert mask[0].max() == mask[:, 0].max() == 0
    assert not person_mask(torch.zeros(4, 16, 16)).any()


def test_of_several_people_the_one_who_changes_most_hides_nobody():
    change = torch.zeros(4, 16, 16)
    change[:, 4:8, 2:6], change[:, 4:8, 10:14] = 1.0, 0.35
    assert (person_mask(change)[0, 5, 11], person_mask(change, people=2)[0, 5, 11]) == (0, 1)


def test_a_locked_scene_is_the_unfiltered_one_and_the_person_is_the_typed_one():
    plain, typed, locked = sample(
        [ImageEdit(READINGS[:1]), ImageEdit(READINGS, (1.0,)), ImageEdit(READINGS, (1.0,), Timing(lock_scene=True))]
    )[0]
    torch.testing.assert_close(locked[:, 12:], plain[:, 12:])
    torch.testing.assert_close(locked[:, 6, 7], typed[:, 6, 7])
    assert (typed - plain)[:, 12:].min() > 0.1


@pytest.mark.parametrize("timing", [Timing(), KEEP], ids=["floor", "kept"])
def test_the_effect_grows_with_the_strength(timing):
    edits = [ImageEdit(READINGS[:1]), *(ImageEdit(READINGS, (strength,), timing) for strength in (0.25, 0.5, 1.0, 2.0))]
    heads = sample(edits)[0][:, 0, 6, 7].tolist()
    assert heads == sorted(set(heads))


def test_each_image_of_a_batch_keeps_its_own_timing():
    timings = Timing(), KEEP, Timing(3.0, keep_scene=True), Timing(lock_scene=True)
    edits = [ImageEdit(READINGS, (1.0,), timing) for timing in timings]
    torch.testing.assert_close(sample(edits)[0], torch.cat([sample([edit])[0] for edit in edits]))


def test_a_model_that_reads_some_other_encoding_is_noticed():
    editor, latents = Editor([ImageEdit(READINGS, (1.0,), KEEP)], sigmas(12), 7.0), torch.ones(1, 4, 16, 16)
    assert not editor.was_ignored
    for sigma in sigmas(12):
        editor.denoise(latents, sigma, lambda given, *_: given / 2)
    assert editor.was_ignored


def test_nothing_waits_for_the_device():
    """A tensor on the meta device has no values, so reading one raises."""
    edits = [ImageEdit(READINGS, (1.5,), timing) for timing in (Timing(), KEEP, Timing(lock_scene=True))]
    assert sample(edits, device="meta")[0].shape == (3, 4, 16, 16)
