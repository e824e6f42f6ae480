"""Predicting for the negative prompt once in a step, however often the guided denoiser is called."""

from typing import Any

import torch
from torch import Tensor


class NegativeCache:
    """This one keeps nothing: every call predicts for both prompts."""

    _reuse = False

    def begin(self, reuse: bool) -> None:
        """Before each call of the guided denoiser."""
        self._reuse = reuse


class TrailingRows(NegativeCache):
    """AUTOMATIC1111 sends its inner model the prompts and then the negative prompts, in one call or more."""

    def __init__(self, forward: Any, images: int) -> None:
        self._forward, self._images = forward, images
        self._outputs: list[Tensor] = []
        self._done = 0

    def begin(self, reuse: bool) -> None:
        self._done = 0
        super().begin(reuse and sum(map(len, self._outputs)) == 2 * self._images)
        if not self._reuse:
            self._outputs = []

    def __call__(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        first, self._done = self._done, self._done + len(x)
        if not self._reuse:
            # Extensions change the host's predictions in place.
            output: Tensor = self._forward(x, *args, **kwargs)
            self._outputs.append(output.clone())
            return output
        wanted = max(0, min(len(x), self._images - first))
        some = slice(wanted)
        fresh = [self._forward(x[some], *subset(args, some), **subset(kwargs, some))] if wanted else []
        return torch.cat([*fresh, torch.cat(self._outputs)[first + wanted : self._done]])


class SeparateResult(NegativeCache):
    """The forks have one function that returns both predictions, and leaves out the negative's if given none.

    `is_read`: the sampler steps along the negative's prediction, as CFG++ does, so it needs one even without guidance.
    """

    def __init__(self, predict_both: Any, is_read: bool = False) -> None:
        self._predict_both, self._is_read = predict_both, is_read
        # The negative's conditioning, the latents, and its prediction for them.
        self._kept: tuple[Any, Tensor, Tensor] | None = None
        self._calls = 0

    def begin(self, reuse: bool) -> None:
        self._calls = 0
        super().begin(reuse)

    def __call__(self, model: Any, cond: Any, uncond: Any, x: Tensor, timestep: Tensor, model_options: Any) -> Any:
        def predict(negative: Any) -> Any:
            return self._predict_both(model, cond, negative, x, timestep, model_options)

        self._calls += 1
        if self._calls == 1 and uncond is None and self._is_read and self._kept:
            uncond = self._kept[0]
        # Later calls are an extension's own, such as perturbed-attention guidance.
        if self._calls > 1 or uncond is None:
            return predict(uncond)
        if self._reuse and self._kept:
            _, latents, negative = self._kept
            is_read = self._is_read or model_options.get("disable_cfg1_optimization")
            if not is_read or torch.equal(x, latents):
                return predict(None)[0], negative.clone()
        positive, negative = predict(uncond)
        # Extensions change the host's predictions in place.
        self._kept = uncond, x, negative.clone()
        return positive, negative


def subset(value: Any, images: slice | list[int]) -> Any:
    """Of every tensor in a call's arguments."""
    if isinstance(value, dict):
        return {key: subset(entry, images) for key, entry in value.items()}
    if isinstance(value, list | tuple):
        return [subset(entry, images) for entry in value]
    return value[images] if isinstance(value, Tensor) else value
