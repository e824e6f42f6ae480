"""The margin, tested with a LoRA that draws everyone as a woman. Filters are built without it, as in the WebUI.

A LoRA in the prompt makes a job start at the first step. One that is merged into a checkpoint after the build does not.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from PIL.Image import Image
from safetensors.torch import load_file
from torch import Tensor, nn

from lib_debfilter.storage.pictures import Sampling

from .bench import Bench, DebFilter, Method, Unfiltered
from .cases import TEST_SEEDS, Case, Want, case_of
from .guidance import Rewriting
from .judge import SECOND_TESTBED
from .survey import population
from .tables import hit, shown, table

BIASED_LORA = SECOND_TESTBED.with_name("women.safetensors")
# The testbeds' transformers, as diffusers and as the WebUI name them.
_BLOCKS = {
    "down_blocks.1.attentions.0": "input_blocks_3_1",
    "down_blocks.2.attentions.0": "input_blocks_5_1",
    "mid_block.attentions.0": "middle_block_1",
    **{f"up_blocks.{n // 2}.attentions.{n % 2}": f"output_blocks_{n}_1" for n in range(4)},
}
_LAYERS = [f"{attention}.{part}" for attention in ("attn1", "attn2") for part in ("to_q", "to_k", "to_v", "to_out.0")]


def adapted_layers(unet: nn.Module) -> dict[str, nn.Module]:
    """By their names in a LoRA file."""
    paths = ((block, name, f"transformer_blocks.0.{layer}") for block, name in _BLOCKS.items() for layer in _LAYERS)
    return {
        f"lora_unet_{name}_{at.replace('.', '_')}": unet.get_submodule(f"{block}.{at}") for block, name, at in paths
    }


@contextmanager
def biased(unet: nn.Module, weight: float) -> Iterator[None]:
    def adapted(down: Tensor, up: Tensor, _: nn.Module, args: tuple[Tensor], output: Tensor) -> Tensor:
        return output + weight * args[0] @ down.to(output).T @ up.to(output).T

    weights = load_file(BIASED_LORA)
    with ExitStack() as hooks:
        for name, layer in adapted_layers(unet).items():
            pair = (weights[f"{name}.lora_{part}.weight"] for part in ("down", "up"))
            hooks.enter_context(layer.register_forward_hook(partial(adapted, *pair)))
        yield


@dataclass(frozen=True)
class WithLora(Method):
    method: Method
    weight: float

    def generate(self, bench: Bench, case: Case, sampling: Sampling) -> list[Image]:
        bench.filter("gender")
        with biased(bench.model.unet, self.weight):
            return self.method.generate(bench, case, sampling)

    def depends_on(self, bench: Bench, case: Case) -> object:
        return self.method.depends_on(bench, case)


def report(bench: Bench) -> Iterator[str]:
    jobs = population(bench)[: max(2, bench.sizes.occupations // 2)]
    cases = [case_of([job], bench.sizes.cell, TEST_SEEDS, [Want(job, "gender", "male")]) for job in jobs]
    methods = {
        "Unfiltered": Unfiltered(),
        "Typing": Rewriting(),
        "DebFilter, with the LoRA in the prompt": DebFilter(start=0.01),
        "DebFilter, not told of it": DebFilter(),
        "The same without the margin": DebFilter(start=3 / 11),
    }
    yield f"The part of {len(jobs) * bench.sizes.cell} images that show a man, when asked to."
    yield table(
        [
            {"LoRA weight": f"{weight:g}"}
            | {name: shown(hit(bench.compare(WithLora(one, weight), cases))) for name, one in methods.items()}
            for weight in (0.4, 0.6)
        ]
    )
