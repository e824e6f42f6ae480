import pytest
import torch

from lib_debfilter.core.edit import Offset
from lib_debfilter.families import cross_attention
from lib_debfilter.families.offsets import Offsets

TEXT, WORD = "a pilot in a park", (2, 7)
VECTOR = torch.linspace(-1, 1, 128)


def projected(model, offsets, context):
    """What the first layer's keys and values are made from."""
    layer, seen = cross_attention.layers(model.unet)[0], {}
    with (
        offsets.attached(model),
        layer.to_k.register_forward_hook(lambda _, args, output: seen.update(keys=args[0])),
        layer.to_v.register_forward_hook(lambda _, args, output: seen.update(values=args[0])),
    ):
        model.unet(torch.zeros(len(context), 4, 16, 16), 500, context)
    return seen["keys"], seen["values"]


@pytest.mark.parametrize("on_keys", [False, True])
def test_only_values_get_the_offset_however_the_batch_is_put_together(model, on_keys):
    plain, offsets = model.encode(TEXT), Offsets(on_keys)
    shifted = [offsets.add(model, TEXT, plain, [Offset((WORD,), sign * VECTOR)]) for sign in (1, -1)]
    rows = [torch.cat([plain, one, plain[:3]]) for one in (plain, *shifted, shifted[0])]
    keys, values = projected(model, offsets, torch.stack(rows))
    assert torch.equal(values, torch.stack(rows))
    torch.testing.assert_close(keys, values if on_keys else rows[0].expand_as(keys))


@pytest.mark.parametrize(("reaches_on", "last_row"), [(True, 76), (False, 2)])
def test_the_offset_starts_at_the_word(model, reaches_on, last_row):
    plain = model.encode(TEXT)
    shifted = Offsets().add(model, TEXT, plain, [Offset((WORD,), VECTOR, reaches_on)])
    assert (shifted != plain).any(1).nonzero()[:, 0].tolist() == list(range(2, last_row + 1))


def test_the_offset_follows_the_factor_that_emphasis_gave_each_encoder(model):
    factors = torch.tensor([-30.0, 1.1]).repeat_interleave(64)
    plain, scaled = (
        Offsets().add(model, TEXT, model.encode(TEXT) * factor, [Offset((WORD,), VECTOR)]) for factor in (1, factors)
    )
    torch.testing.assert_close(scaled, plain * factors, atol=1e-3, rtol=1e-3)


def test_taking_it_out_of_the_keys_never_waits_for_the_device(model):
    offsets = Offsets()
    shifted = offsets.add(model, TEXT, model.encode(TEXT), [Offset((WORD,), VECTOR)])
    assert offsets._on_values._without_offsets(shifted[None].to("meta")).shape == (1, 77, 128)


def test_a_model_that_was_compiled_earlier_still_runs_the_hooks(model):
    plain, offsets = model.encode(TEXT), Offsets()
    to_keys = cross_attention.layers(model.unet)[0].to_k
    compiled = torch.compile(lambda context: to_keys(context), backend="eager")
    expected, shifted = compiled(plain[None]), offsets.add(model, TEXT, plain, [Offset((WORD,), VECTOR)])
    with offsets.attached(model):
        torch.testing.assert_close(compiled(shifted[None]), expected, atol=1e-4, rtol=1e-4)
