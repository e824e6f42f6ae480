"""The editor inside a pipeline's own loop. The pipeline keeps its scheduler, its guidance and its callbacks."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from ..core.errors import DebFilterError
from .architectures import Arguments, Encoding
from .calls import Call, Network

# For each image, the encoding of each reading. None is the pipeline's own encoding of the prompt.
Readings = Sequence[Sequence[Encoding | None]]

_UNEXPECTED = "The pipeline called its model in an unexpected way. This release of diffusers may be too new."


class Step:
    """The editor's `Denoiser`. `calls` are the pipeline's at this step: one, or a second for the negative prompt."""

    def __init__(self, calls: Sequence[Call], guidance: float, readings: Readings, negative: Encoding | None) -> None:
        self._calls, self.guidance = calls, guidance
        self._negative_half = calls[0].network.architecture.negative_half
        images = len(readings)
        self._is_doubled = len(calls[0]) > images
        if self._is_doubled:
            halves = [calls[0].rows(range(start, start + images)) for start in (0, images)]
            calls = self._in_order(*halves)
        self._wanted, self._unwanted = calls[0], calls[1] if len(calls) > 1 else None
        self.latents, self.sigma = self._wanted.latents, self._wanted.sigma
        self.readings = [[one or own for one in row] for row, own in zip(readings, self._wanted.texts, strict=True)]
        self._negatives = [negative or own for own in calls[-1].texts]
        # By latents and noise level, the negative prompt's output.
        self._unwanted_outputs: dict[tuple[Tensor, float | None], Tensor] = {}
        # The step's first guided prediction, its latents and its outputs.
        self._first: tuple[Tensor, Tensor, list[Tensor]] | None = None

    def __call__(
        self, latents: Tensor, readings: Sequence[int], /, guided: bool = True, sigma: float | None = None
    ) -> Tensor:
        """`sigma` is for latents at another noise level than the step's."""
        texts = [own[index] for own, index in zip(self.readings, readings, strict=True)]
        outputs = self._outputs(latents, texts, guided, sigma)
        output = outputs[0] if len(outputs) == 1 else outputs[1].lerp(outputs[0], self.guidance)
        prediction = self._wanted.clean(latents, output, sigma)
        if self._first is None and guided and sigma is None:
            self._first = prediction, latents, outputs
        return prediction

    def replies(self, prediction: Tensor) -> list[Any]:
        """For each call, the output from which the pipeline's guidance arrives at this prediction.

        They are the network's own outputs plus corrections, so that what was not edited keeps every bit.
        """
        assert self._first is not None
        first, latents, outputs = self._first
        of_latents, of_output = self._wanted.network.noise.factors(self.sigma)
        outputs = [output + (latents - self.latents) * (of_latents / of_output) for output in outputs]
        outputs[0] += (prediction - first) / (of_output * self.guidance)
        if self._is_doubled:
            outputs = [torch.cat(self._in_order(*outputs))]
        return [call.reply(output) for call, output in zip(self._calls, outputs, strict=True)]

    def _outputs(self, latents: Tensor, texts: Sequence[Encoding], guided: bool, sigma: float | None) -> list[Tensor]:
        """The prompt's, and with guidance the negative prompt's."""
        key, known = (latents, sigma), self._unwanted_outputs
        if guided and self._is_doubled and key not in known:
            first, second = self._in_order(texts, self._negatives)
            both = self._calls[0].on(torch.cat([latents, latents]), sigma).output([*first, *second])
            wanted, known[key] = self._in_order(*both.chunk(2))
        else:
            wanted = self._wanted.on(latents, sigma).output(texts)
        if not guided or self._unwanted is None:
            return [wanted]
        if key not in known:
            known[key] = self._unwanted.on(latents, sigma).output(self._negatives)
        return [wanted, known[key]]

    def _in_order(self, one: Any, other: Any) -> list[Any]:
        """From the prompt and the negative prompt to the halves of a doubled batch, or back."""
        return [one, other] if self._negative_half else [other, one]


class Steering:
    """Answers the pipeline's calls of its network, with what `denoise` predicts for each step."""

    def __init__(
        self,
        pipe: Any,
        network: Network,
        arguments: Arguments,
        readings: Readings,
        negative: Encoding | None,
        denoise: Callable[[Step, Sequence[float]], Tensor],
    ) -> None:
        """`denoise` also gets the noise levels of all the steps."""
        self._pipe, self._network, self._arguments = pipe, network, arguments
        self._readings, self._negative, self._denoise = readings, negative, denoise
        self._sigmas: list[float] = []
        self._steps_done = 0
        # The prompt's call, and the tensor that it got, which is filled once the negative prompt's call has come.
        self._waiting: tuple[Call, Tensor] | None = None

    def __call__(self, args: Sequence[Any], kwargs: Arguments) -> Any:
        architecture = self._network.architecture
        self._sigmas = self._sigmas or self._schedule(self._network.call(args, kwargs, 1.0))
        if self._steps_done == len(self._sigmas):
            raise DebFilterError(_UNEXPECTED)
        call = self._network.call(args, kwargs, self._sigmas[self._steps_done])
        guidance = architecture.second_call_guidance(self._pipe, self._arguments)
        if guidance is None:
            is_guided = len(call) > len(self._readings)
            return self._step([call], self._pipe.guidance_scale + architecture.guidance_base if is_guided else 1.0)[0]
        if self._waiting is None:
            self._waiting = call, torch.full_like(call.given, torch.nan)
            return self._waiting[1]
        (first, promised), self._waiting = self._waiting, None
        if first.given is not call.given:
            raise DebFilterError(_UNEXPECTED)
        wanted, unwanted = self._step([first, call], guidance)
        promised.copy_(wanted)
        return unwanted

    def _step(self, calls: Sequence[Call], guidance: float) -> list[Any]:
        step = Step(calls, guidance, self._readings, self._negative)
        self._steps_done += 1
        # Heun's method visits each level twice.
        return step.replies(self._denoise(step, list(dict.fromkeys(self._sigmas))))

    def _schedule(self, first: Call) -> list[float]:
        """The noise level of each step to come. Image to image starts part of the way down."""
        architecture, scheduler = self._network.architecture, self._pipe.scheduler
        timesteps = scheduler.timesteps.tolist()
        if (start := getattr(scheduler, "begin_index", None)) is None:
            now = float(first.inputs[architecture.time_key].flatten()[0])
            start = min(range(len(timesteps)), key=lambda step: abs(architecture.time(timesteps[step]) - now))
        return list(map(self._network.noise.sigma, timesteps[start:]))
