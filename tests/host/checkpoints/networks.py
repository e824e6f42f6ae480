"""A LoRA, a hypernetwork and an embedding for the testbed."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from .cache import cached
from .weights import TESTBED, UNET, RandomWeights

TESTBED_TEXT_WIDTH = 128


@cached("tiny_lora.safetensors")
def tiny_lora(path: Path) -> None:
    """`<lora:tiny_lora:1>` changes the keys and values of every cross-attention layer of the testbed."""
    rank = 4
    weights = RandomWeights(seed=5)
    for name, tensor in sorted(load_file(TESTBED).items()):
        if name.endswith(("attn2.to_k.weight", "attn2.to_v.weight")):
            layer = "lora_unet_" + name.removeprefix(f"{UNET}.").removesuffix(".weight").replace(".", "_")
            outputs, inputs = tensor.shape
            weights.layer(f"{layer}.lora_down", rank, inputs, bias=False)
            weights.add(f"{layer}.lora_up.weight", outputs, rank, deviation=0.1)
            weights.tensors[f"{layer}.alpha"] = torch.tensor(float(rank))
    weights.save(path)


@cached("tiny_hypernetwork.pt")
def tiny_hypernetwork(path: Path) -> None:
    """`<hypernet:tiny_hypernetwork:1>` bends the testbed's text rows, differently for keys and for values."""

    def module(seed: int) -> dict[str, torch.Tensor]:
        weights = RandomWeights(seed)
        weights.layer("linear.0", 2 * TESTBED_TEXT_WIDTH, TESTBED_TEXT_WIDTH)
        weights.layer("linear.2", TESTBED_TEXT_WIDTH, 2 * TESTBED_TEXT_WIDTH)
        return {name: 0.5 * tensor.float() for name, tensor in weights.tensors.items()}

    hypernetwork = {"layer_structure": [1, 2, 1], "activation_func": "relu", "activate_output": False}
    modules = {TESTBED_TEXT_WIDTH: (module(seed=6), module(seed=7))}
    # The host's pickle check does not know the entries that recent torch versions add to the zip format.
    torch.save({**hypernetwork, **modules}, path, _use_new_zipfile_serialization=False)


@cached("tinyinversion.safetensors")
def tiny_embedding(path: Path) -> None:
    """A textual inversion for the testbed. The word `tinyinversion` takes two rows of the prompt."""
    weights = RandomWeights(seed=8)
    weights.add("emb_params", 2, TESTBED_TEXT_WIDTH, deviation=0.05)
    weights.save(path)
