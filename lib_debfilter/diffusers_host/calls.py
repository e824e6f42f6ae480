"""A pipeline's calls of its network: catching them, and making them again with other latents, texts or noise."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import groupby
from operator import attrgetter
from typing import Any

import torch
from torch import Tensor

from ..core.model import Family
from .architectures import Architecture, Arguments, Encoding
from .noise import Noise

_SAME_FOR_ALL_IMAGES = ("img_ids", "txt_ids", "img_shapes")


@dataclass(frozen=True, eq=False)
class Network:
    module: Any
    architecture: Architecture
    noise: Noise
    channels: int

    @property
    def positional_keys(self) -> tuple[str, str, str]:
        return self.architecture.latents_key, self.architecture.time_key, self.architecture.text_key

    def call(self, args: Sequence[Any], kwargs: Arguments, sigma: float) -> "Call":
        # Flux changes one dictionary between the prompt's call and the negative prompt's.
        inputs = {key: dict(value) if isinstance(value, dict) else value for key, value in kwargs.items()}
        return Call(self, dict(zip(self.positional_keys, args, strict=False)) | inputs, len(args), sigma)


@dataclass(frozen=True, eq=False)
class Call:
    """Latents and outputs are float32 and [images, channels, height, width], however the network takes them."""

    network: Network
    inputs: Arguments
    positional: int
    sigma: float

    def __len__(self) -> int:
        return len(self.given)

    @property
    def given(self) -> Any:
        """The latents as the pipeline gave them."""
        return self.inputs[self.network.architecture.latents_key]

    @cached_property
    def latents(self) -> Tensor:
        return self._input[:, : self.network.channels].float() * self.network.noise.input_scale(self.sigma)

    @cached_property
    def texts(self) -> list[Encoding]:
        return self.network.architecture.texts(self.inputs)

    def rows(self, images: Sequence[int]) -> "Call":
        def taken(key: str, value: Any) -> Any:
            if key in _SAME_FOR_ALL_IMAGES:
                return value
            if isinstance(value, Tensor):
                return value[list(images)] if value.shape[:1] == (len(self),) else value
            if isinstance(value, list):
                is_batch = key in self.network.positional_keys
                return [value[n] for n in images] if is_batch else [taken(key, one) for one in value]
            return {name: taken(name, one) for name, one in value.items()} if isinstance(value, dict) else value

        return replace(self, inputs=taken("", dict(self.inputs)))

    def blank(self) -> "Call":
        """With nothing of an inpainted picture."""
        extra = self.network.architecture.blank(self._input[:, self.network.channels :])
        return self._with_input(torch.zeros_like(self.latents), extra)

    def on(self, latents: Tensor, sigma: float | None = None) -> "Call":
        """At the call's own noise level, latents that are its own keep every bit."""
        architecture, noise, channels = self.network.architecture, self.network.noise, self.network.channels
        extra = self._input[:, channels:]
        if sigma is None:
            change = (latents - self.latents) / noise.input_scale(self.sigma)
            return self._with_input(self._input[:, :channels] + change, extra)
        time = torch.full_like(
            self.inputs[architecture.time_key], architecture.time(noise.timestep(sigma)), dtype=torch.float32
        )
        moved = replace(self, inputs={**self.inputs, architecture.time_key: time}, sigma=sigma)
        return moved._with_input(latents / noise.input_scale(sigma), extra)

    def output(self, texts: Sequence[Encoding]) -> Tensor:
        architecture = self.network.architecture
        # A U-Net takes no mask, so padding would change the picture.
        lengths = [len(text.rows) * (architecture.family is Family.CROSS_ATTENTION) for text in texts]
        if len(set(lengths)) > 1:
            runs = [list(run) for _, run in groupby(range(len(texts)), lengths.__getitem__)]
            return torch.cat([self.rows(run).output([texts[n] for n in run]) for run in runs])
        inputs = {**self.inputs, **architecture.text_inputs(self.inputs, texts)}
        args = [inputs.pop(key) for key in self.network.positional_keys[: self.positional]]
        output = self.network.module(*args, **inputs)[0]
        return architecture.velocity(architecture.unpacked(self.inputs, output).float())

    def clean(self, latents: Tensor, output: Tensor, sigma: float | None = None) -> Tensor:
        of_latents, of_output = self.network.noise.factors(sigma or self.sigma)
        return of_latents * latents + of_output * output

    def output_for(self, clean: Tensor) -> Tensor:
        of_latents, of_output = self.network.noise.factors(self.sigma)
        return (clean - of_latents * self.latents) / of_output

    def reply(self, output: Tensor) -> Any:
        """In the form that the pipeline expects from its network."""
        architecture = self.network.architecture
        return architecture.packed(architecture.velocity(output).to(self._input.dtype))

    @cached_property
    def _input(self) -> Tensor:
        return self.network.architecture.unpacked(self.inputs, self.given)

    def _with_input(self, scaled: Tensor, extra: Tensor) -> "Call":
        architecture, latents = self.network.architecture, scaled.to(self._input)
        packed = architecture.packed(torch.cat([latents, extra], dim=1) if extra.numel() else latents)
        return replace(self, inputs={**self.inputs, architecture.latents_key: packed})


class _StandIn:
    def __init__(self, module: Any, answer: Callable[[Sequence[Any], Arguments], Any]) -> None:
        self._module, self._answer = module, answer

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)

    def __call__(self, *args: Any, **kwargs: Any) -> tuple[Any]:
        return (self._answer(args, kwargs),)


def intercepted(
    pipe: Any, network: Network, answer: Callable[[Sequence[Any], Arguments], Any], quiet: bool = False
) -> Any:
    """A view of the pipeline in which `answer` stands in for the network. So there is nothing to put back."""
    view: Any = object.__new__(_view_class(pipe.__class__, network.architecture.network))
    state = vars(pipe) | {"_progress_bar_config": {"disable": True}} if quiet else vars(pipe)
    object.__setattr__(view, "__dict__", state)
    view._viewed, view._stand_in = pipe, _StandIn(network.module, answer)
    return view


@cache
def _view_class(kind: type, network: str) -> type:
    # Offloading must find the real network.
    offloading = ("components", "device", "_execution_device", "maybe_free_model_hooks")
    members: dict[str, Any] = {name: property(attrgetter(f"_viewed.{name}")) for name in offloading}
    members |= {network: property(attrgetter("_stand_in")), "__slots__": ("_viewed", "_stand_in")}
    return type(kind.__name__, (kind,), members)
