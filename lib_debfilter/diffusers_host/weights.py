"""What a pipeline's weights are, whatever files they came from, and the LoRAs on top of them."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from random import Random
from typing import Any

import torch
from accelerate.utils import align_module_device
from torch import Tensor, nn

from ..storage.files import digest

_LAYERS_SAMPLED = 64
_VALUES_SAMPLED = 8


def weights_fingerprint(network: nn.Module) -> str:
    """From samples of the weights, wherever they are offloaded to. A LoRA counts only once it is fused."""
    layers = [
        module
        for name, module in network.named_modules()
        if ".lora_" not in name and module._parameters.get("weight") is not None
    ]
    samples = []
    # At a fixed stride, every sample could be the same layer of a block, and miss those that were tuned.
    for layer in Random(0).sample(layers, min(len(layers), _LAYERS_SAMPLED)):
        with align_module_device(layer, "cpu" if layer.weight.is_meta else None):
            samples.append(_sample(layer.weight))
    return digest([len(layers), samples])[:12]


def _sample(weight: Any) -> object:
    # Some quantised tensors cannot be sliced. Their model still differs from others by its norms.
    values = weight.data.flatten()[:_VALUES_SAMPLED] if type(weight.data) is Tensor else torch.zeros(0)
    return list(weight.shape), values.float().tolist()


def lora_tags(pipe: Any) -> str:
    """The LoRAs that are switched on, as a WebUI prompt names them."""
    names = (name for layer in _lora_layers(pipe) for name in layer.active_adapters if layer.scaling.get(name))
    return " ".join(f"<lora:{name}:1>" for name in dict.fromkeys(names))


@contextmanager
def without_loras(pipe: Any) -> Iterator[None]:
    # peft's own switch would also change which weights take gradients.
    with ExitStack() as restoring:
        for layer in _lora_layers(pipe):
            restoring.callback(vars(layer).update, _disable_adapters=False)
            layer._disable_adapters = True
        yield


def _lora_layers(pipe: Any) -> list[Any]:
    adapted = (part for part in vars(pipe).values() if isinstance(part, nn.Module) and hasattr(part, "peft_config"))
    layers = (layer for part in adapted for layer in part.modules() if "lora_A" in layer._modules)
    return [layer for layer in layers if not (layer.disable_adapters or layer.merged)]
