import pytest
import torch

from lib_debfilter.calibration.recorder import EncodedExample, Recorder
from lib_debfilter.calibration.solve import RIDGE
from lib_debfilter.families import cross_attention
from lib_debfilter.families.cross_attention.attention import watching
from lib_debfilter.families.cross_attention.rows import word_rows

SOURCE, WORD, TARGET = "a makeup artist in a park", (2, 15), "a male makeup artist in a park"


def noise(seed):
    return 5 * torch.randn(1, 4, 16, 16, generator=torch.Generator().manual_seed(seed))


def test_recorded_attention_gives_the_models_own_output(model):
    context, own, recorded = model.encode(SOURCE), [], []
    layers = cross_attention.layers(model.unet)
    hooks = [layer.to_out[0].register_forward_pre_hook(lambda _, args: own.append(args[0][0])) for layer in layers]
    with watching(model.unet, lambda call: recorded.append(call.attend(context)[1])):
        model.denoise(noise(0), 5.0, SOURCE, context)
    for hook in hooks:
        hook.remove()
    assert len(recorded) == len(layers)
    for ours, theirs in zip(recorded, own, strict=True):
        torch.testing.assert_close(ours.transpose(0, 1).flatten(1), theirs, atol=1e-4, rtol=1e-4)


def test_the_solver_matches_brute_force_least_squares(model):
    """One equation for every step, layer, head, pixel and channel, straight from the weights."""
    source, target, rows = model.encode(SOURCE), model.encode(TARGET), word_rows(model, SOURCE, WORD)
    recorder, left, right = Recorder([EncodedExample(source, rows, [target])]), [], []

    def record_both_ways(call):
        recorder.record(0, call)
        heads = call.layer.heads
        for queries, w_k, w_v in zip(
            call.queries, call.layer.to_k.weight.chunk(heads), call.layer.to_v.weight.chunk(heads), strict=True
        ):
            before, after = ((queries @ w_k @ c.T / len(w_k) ** 0.5).softmax(1) for c in (source, target))
            left.append(torch.kron(before[:, rows].sum(1, keepdim=True), w_v.contiguous()))
            right.append(((after @ target - before @ source) @ w_v.T).flatten())

    for seed in range(2):
        with watching(model.unet, record_both_ways):
            model.denoise(noise(seed), 5.0, SOURCE, source)
    with watching(model.unet, recorder.project):
        model.denoise(noise(0), 5.0, SOURCE, source)

    system, width = torch.cat(left).double(), source.shape[1]
    ridge = (RIDGE * system.square().sum(0).mean()).sqrt() * torch.eye(width)
    wanted = torch.cat([*right, torch.zeros(width)]).double()
    expected = torch.linalg.lstsq(torch.cat([system, ridge]), wanted[:, None]).solution[:, 0]
    offset = recorder.offsets()[0, 0]
    torch.testing.assert_close(offset, expected.float(), atol=1e-3, rtol=1e-3)
    # Taken literally, Equations 6 and 7 give norms ten thousand times a row's.
    assert 0.05 < offset.norm() / source[rows[0]].norm() < 3


def test_hooks_come_off_after_an_error(model):
    with pytest.raises(ZeroDivisionError), watching(model.unet, lambda call: 1 / 0):
        model.denoise(noise(0), 5.0, SOURCE, model.encode(SOURCE))
    assert not any(module._forward_hooks for module in model.unet.modules())
