"""The model protocol on a diffusers pipeline."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from inspect import signature
from pathlib import PurePath
from typing import Any, NoReturn

import torch
from torch import Tensor, nn

from ..core.errors import DebFilterError
from ..core.model import UNKNOWN_WIDTH, Family, Identity
from ..storage.files import digest
from .architectures import Arguments, Encoding, architecture_of, last_tokenizer, token_ids
from .calls import Call, Network, intercepted
from .noise import FlowNoise, noise_of
from .weights import weights_fingerprint

FURTHER_PROMPTS = ("prompt_2", "prompt_3")

_USUAL_SIDE = 1024


class DiffusersModel:
    """`arguments` are those of a call of the pipeline. Texts are encoded, and filters built, as that call would.

    `known_as` is a name and a fingerprint, for weights from a file. With `in_chunks`, CLIP reads a long prompt piece
    by piece, as in the WebUI; a pipeline cuts it off.
    """

    def __init__(
        self, pipe: Any, arguments: Arguments, known_as: tuple[str, str] | None = None, in_chunks: bool = False
    ) -> None:
        parameters = signature(pipe.__call__).parameters.values()
        self.defaults = {one.name: one.default for one in parameters if one.default is not one.empty}
        self.pipe, self.arguments, self._known_as = pipe, {**self.defaults, **arguments}, known_as
        self._given, self.architecture = arguments, architecture_of(pipe)
        self._noise = self.architecture and noise_of(pipe.scheduler, self._patches)
        # Why the model can only be given the typed prompt.
        self.obstacle = self._obstacle()
        self.family = self.architecture.family if self.architecture and not self.obstacle else Family.UNKNOWN
        self.is_flow = isinstance(self._noise, FlowNoise)
        self.noise_levels = (self._noise or FlowNoise()).levels
        self._in_chunks = in_chunks and self.family is Family.CROSS_ATTENTION
        self.encoding = lru_cache(maxsize=64)(self._encode)

    @cached_property
    def identity(self) -> Identity:
        name = PurePath(self.pipe.name_or_path or type(self.pipe).__name__).name
        if self.obstacle:
            return Identity(*(self._known_as or (name, digest(name)[:12])), UNKNOWN_WIDTH)
        width = self.network.module.config[self.network.architecture.width_key]
        return Identity(*(self._known_as or (name, weights_fingerprint(self.unet))), width)

    @property
    def network(self) -> Network:
        if not (self.architecture and self._noise):
            raise DebFilterError(self.obstacle)
        module = getattr(self.pipe, self.architecture.network)
        return Network(module, self.architecture, self._noise, self.architecture.channels(self.pipe))

    @property
    def unet(self) -> nn.Module:
        module: nn.Module = self.network.module
        return module

    @property
    def device(self) -> torch.device:
        return torch.device(self.pipe._execution_device)

    @property
    def latent_shape(self) -> tuple[int, int, int]:
        channels, height, width = self._example.latents.shape[1:]
        return channels, height, width

    @property
    def image_size(self) -> tuple[int, int]:
        pipe = self.pipe
        latents = pipe.unet.config.sample_size if hasattr(pipe, "unet") else getattr(pipe, "default_sample_size", None)
        side = latents * getattr(pipe, "vae_scale_factor", 8) if isinstance(latents, int) else _USUAL_SIDE
        return self.arguments.get("width") or side, self.arguments.get("height") or side

    def key_adapters(self) -> Sequence[nn.Module]:
        return ()

    def tokens(self, text: str) -> list[list[int]]:
        return [self._ids(piece) for piece in self.pieces(text)]

    def tokens_read(self, text: str) -> tuple[list[int], bool]:
        """The ids that reach the model, and whether more were cut off."""
        if self._in_chunks or last_tokenizer(self.pipe) is None:
            return [], False
        ids = self._ids(text)
        return ids[: self._most_ids], len(ids) > self._most_ids

    def pieces(self, text: str) -> list[str]:
        """Each is encoded alone. They part between words."""
        if not self._in_chunks:
            return [text]
        tokens = last_tokenizer(self.pipe)(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        words, cuts = tokens.word_ids(), [0]
        while (end := cuts[-1] + self._most_ids) < len(words):
            start = words.index(words[end], cuts[-1])
            cuts.append(start if start > cuts[-1] else end)
        starts = [0, *(tokens.offset_mapping[cut][0] for cut in cuts[1:])]
        return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]

    def encode(self, text: str) -> Tensor:
        return self.encoding(text).rows

    def denoise(self, latents: Tensor, sigma: float, text: str, context: Tensor) -> Tensor:
        return self.denoise_batch(latents, sigma, [self.encoding(text)._replace(rows=context)] * len(latents))

    @torch.no_grad()
    def denoise_batch(self, latents: Tensor, sigma: float, texts: Sequence[Encoding]) -> Tensor:
        latents = latents.to(self._example.latents.device)
        call = self._example.rows([0] * len(latents)).on(latents, sigma)
        return call.clean(latents, call.output(texts))

    @cached_property
    def _example(self) -> Call:
        """The pipeline's first call of its network, for one image. It has the size's and the guidance's inputs."""
        network, calls = self.network, []

        def stop(args: Sequence[Any], kwargs: Arguments) -> NoReturn:
            calls.append(network.call(args, kwargs, self.noise_levels[-1]))
            raise _Seen

        with suppress(_Seen):
            intercepted(self.pipe, network, stop, quiet=True)(**{**self._given, "generator": torch.Generator()})
        return calls[0].rows([0 if network.architecture.negative_half else len(calls[0]) - 1]).blank()

    @torch.no_grad()
    def _encode(self, text: str) -> Encoding:
        given = self.arguments
        attention: Arguments = next((given[key] or {} for key in given if key.endswith("attention_kwargs")), {})
        options = dict.fromkeys(FURTHER_PROMPTS) | {
            "device": self.device,
            "num_images_per_prompt": 1,
            "do_classifier_free_guidance": False,
            "lora_scale": attention.get("scale"),
            "clip_skip": given.get("clip_skip"),
            "max_sequence_length": given.get("max_sequence_length"),
        }
        taken = {key: options[key] for key in signature(self.pipe.encode_prompt).parameters if key in options}
        encoded = (self.pipe.encode_prompt(prompt=piece, **taken) for piece in self.pieces(text))
        pieces = list(map(self.network.architecture.encoding, encoded))
        whole = pieces[0]._replace(rows=torch.cat([piece.rows for piece in pieces]))
        # SDXL was trained with zeros for the empty prompt.
        if not text and self.pipe.config.get("force_zeros_for_empty_prompt") and whole.pooled is not None:
            return Encoding(torch.zeros_like(whole.rows), torch.zeros_like(whole.pooled))
        return whole

    def _ids(self, text: str) -> list[int]:
        if self.architecture:
            return self.architecture.ids(self.pipe, text)
        return token_ids(self.pipe, last_tokenizer(self.pipe), text)

    @property
    def _most_ids(self) -> int:
        if self.architecture:
            return self.architecture.most_ids(self.pipe, self.arguments)
        return int(self.arguments.get("max_sequence_length") or last_tokenizer(self.pipe).model_max_length) - 1

    @property
    def _patches(self) -> int:
        return self.image_size[0] * self.image_size[1] // int(2 * self.pipe.vae_scale_factor) ** 2

    def _obstacle(self) -> str:
        if self.architecture is None:
            return f"DebFilter does not know the {type(self.pipe).__name__}."
        if self._noise is None:
            return f"DebFilter does not know the noise levels of this {type(self.pipe.scheduler).__name__}."
        if getattr(getattr(self.pipe, self.architecture.network), "is_cache_enabled", False):
            return "The model's cache allows only one prediction in a step."
        in_the_way = [key for key in (*FURTHER_PROMPTS, "skip_guidance_layers") if self.arguments.get(key)]
        return f"The scene cannot be kept with {in_the_way[0]}." if in_the_way else ""


class _Seen(Exception):
    pass
