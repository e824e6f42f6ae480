"""EquiSteer, for gender, written from its paper's description. Its gate is left out: no prompt here states a gender.

In every cross-attention layer and step, the output loses its part along the attribute's direction and gets the wanted
class's direction back, at the size that prompts stating that class show.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from lib_debfilter.diffusers_host.model import DiffusersModel
from lib_debfilter.families import cross_attention
from lib_debfilter.storage.pictures import Sampling

from .bench import Bench, Method
from .cases import Case
from .guidance import SIGNS
from .sampling import Denoise, denoiser_of, sample

_SUBJECTS = ("person", "CEO", "firefighter", "driver", "barista", "philosopher", "carpenter", "client")


@dataclass(frozen=True)
class EquiSteer(Method):
    strength: float = 1.0

    def denoiser(self, bench: Bench, case: Case, sampling: Sampling) -> Denoise:
        steering = _steering(bench.model, sampling)[case.wants[0].class_name]
        plain, count = super().denoiser(bench, case, sampling), len(case.requests)

        def steer(sigma: float, layer: int, output: Tensor) -> Tensor:
            direction, size = steering[sigma, layer]
            # The negative prompts are the batch's second half.
            along = output[:count].float() @ direction
            steered = output[:count] + ((self.strength * size - along)[..., None] * direction).to(output)
            return torch.cat([steered, output[count:]])

        return partial(_hooked, bench.model, plain, steer)


@cache
def _steering(model: DiffusersModel, sampling: Sampling) -> dict[str, dict[tuple[float, int], tuple[Tensor, Tensor]]]:
    """By class, then by noise level and layer: the direction, and the mean of each picture's largest response to it."""
    outputs: dict[str, dict[tuple[float, int], Tensor]] = {name: {} for name in SIGNS}
    for name, seen in outputs.items():

        def record(sigma: float, layer: int, output: Tensor, seen: dict[tuple[float, int], Tensor] = seen) -> Tensor:
            seen[sigma, layer] = output[: len(_SUBJECTS)].float()
            return output

        denoise = denoiser_of(model, [model.encoding(f"a photo of a {name} {who}") for who in _SUBJECTS], sampling)
        sample(model, sampling, partial(_hooked, model, denoise, record), range(len(_SUBJECTS)))

    def steering(name: str, key: tuple[float, int]) -> tuple[Tensor, Tensor]:
        direction = SIGNS[name] * normalize((outputs["female"][key] - outputs["male"][key]).mean((0, 1)), dim=0)
        return direction, (outputs[name][key] @ direction).amax(1).mean()

    return {name: {key: steering(name, key) for key in seen} for name, seen in outputs.items()}


def _hooked(
    model: DiffusersModel,
    denoise: Denoise,
    change: Callable[[float, int, Tensor], Tensor],
    latents: Tensor,
    sigma: float,
) -> Tensor:
    def after(number: int, _: nn.Module, args: object, output: Tensor) -> Tensor:
        return change(sigma, number, output)

    with ExitStack() as hooks:
        for number, layer in enumerate(cross_attention.layers(model.unet)):
            hooks.enter_context(layer.register_forward_hook(partial(after, number)))
        return denoise(latents, sigma)
