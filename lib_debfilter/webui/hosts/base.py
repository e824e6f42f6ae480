"""What the WebUIs have in common."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from modules import prompt_parser, shared
from torch import Tensor, nn

from ...core.model import Family, Identity
from ...core.words import Span
from ...families import cross_attention
from ...storage.files import fingerprint
from .lengths import OwnLengths
from .negative import NegativeCache

# What `tokens` gives for a row that no offset should reach.
NO_TOKEN = -1

_UNET_FLAGS = ("is_sd1", "is_sd2", "is_sdxl")
# Transformers are trained at many sizes. A build at their usual one would take four times as long.
_LARGEST_TRANSFORMER_BUILD = 64
# By fingerprint. Only an encoding shows the width on every host: quantised layers do not know theirs.
_widths: dict[str, int] = {}


class HostModel(ABC):
    host_name: str
    # A batch is then the frames of one clip, which has the first prompt and seed.
    makes_video = False

    def __init__(self) -> None:
        self.sd_model = shared.sd_model
        self._conds: dict[str, Any] = {}

    @staticmethod
    @abstractmethod
    def load_selected_checkpoint() -> None:
        """For work outside a job: a refiner or an override may still be loaded, or nothing yet."""

    @property
    @abstractmethod
    def unet(self) -> nn.Module: ...

    @property
    @abstractmethod
    def _text_engine(self) -> Any: ...

    @property
    @abstractmethod
    def _is_joint_attention(self) -> bool: ...

    @abstractmethod
    def _row_tokens(self, text: str) -> list[int]:
        """Of a joint-attention model. None at all if it can get no offset."""

    @abstractmethod
    def _learn(self, prompts: Any) -> Any:
        """The host's conditioning for a list of prompts, leaving no trace in the job's infotext."""

    @abstractmethod
    def denoise(self, latents: Tensor, sigma: float, text: str, context: Tensor) -> Tensor: ...

    @cached_property
    def identity(self) -> Identity:
        path = Path(self.sd_model.sd_checkpoint_info.filename)
        known_by = _fingerprint(path, path.stat().st_mtime_ns)
        if self.family is Family.UNKNOWN:
            return Identity(path.stem, known_by, 1)
        if known_by not in _widths:
            _widths[known_by] = self.encode("a").shape[1]
        return Identity(path.stem, known_by, _widths[known_by])

    @cached_property
    def noise_levels(self) -> list[float]:
        return cross_attention.noise_levels(self.sd_model.alphas_cumprod)

    @property
    def other_noise_levels(self) -> list[float] | None:
        """If the pass that is starting samples the model as another kind than the host loaded it as."""
        return None

    @property
    def is_patched(self) -> bool:
        """Whether an extension has put its own `forward` on a part of the U-Net."""
        patches = ((vars(module).get("forward"), type(module).forward) for module in self.unet.modules())
        return any(patch and getattr(patch, "__func__", None) is not own for patch, own in patches)

    @staticmethod
    def negative_cache(denoiser: Any, images: int) -> AbstractContextManager[NegativeCache]:
        """For one step of the host's guided denoiser."""
        return nullcontext(NegativeCache())

    @staticmethod
    def own_lengths(denoiser: Any) -> AbstractContextManager[OwnLengths]:
        """For one step too. The negative cache goes inside it."""
        return nullcontext(OwnLengths())

    @staticmethod
    def before_encoding() -> Callable[[], AbstractContextManager[None]]:
        """Call it before the host encodes a prompt. Inside what it gives, another text is encoded in the same way."""
        return nullcontext

    def unread(self, prompt: str) -> list[Span]:
        """The parts of a prompt that the host never passes to this model."""
        return []

    @cached_property
    def family(self) -> Family:
        if self._is_joint_attention:
            return Family.JOINT_ATTENTION
        # reForge calls every model that it does not know SD 1.
        is_unet = (
            any(getattr(self.sd_model, flag, False) for flag in _UNET_FLAGS)
            and getattr(self.unet, "out_channels", None) == self._latent_channels
            and cross_attention.layers(self.unet)
        )
        return Family.CROSS_ATTENTION if is_unet else Family.UNKNOWN

    @property
    def is_flow(self) -> bool:
        return self._is_joint_attention

    @property
    def latent_size(self) -> int:
        """The side of the latents that it was trained on. SD 2's 768-pixel models work at 512 too."""
        return 64 if self.family is Family.CROSS_ATTENTION and not self.sd_model.is_sdxl else 128

    @property
    def latent_shape(self) -> tuple[int, int, int]:
        side = min(self.latent_size, _LARGEST_TRANSFORMER_BUILD) if self._is_joint_attention else self.latent_size
        return self._latent_channels, side, side

    @property
    def image_size(self) -> tuple[int, int]:
        side = cross_attention.PIXELS_PER_LATENT * self.latent_size
        return side, side

    @property
    def _latent_channels(self) -> int:
        return int(self.sd_model.latent_channels) if self._is_joint_attention else cross_attention.LATENT_CHANNELS

    def key_adapters(self) -> Sequence[nn.Module]:
        width = self.identity.width
        return [net.layers[width][0] for net in getattr(shared, "loaded_hypernetworks", ()) if width in net.layers]

    def tokens(self, text: str) -> list[list[int]]:
        if self._is_joint_attention:
            return [ids] if (ids := self._row_tokens(text)) else []
        [chunks], _ = self._text_engine.process_texts([text])
        return [chunk.tokens[1 : chunk.tokens.index(chunk.tokens[-1], 1)] for chunk in chunks]

    def encode(self, text: str) -> Tensor:
        return context_of(self._cond(text))[0]

    def _cond(self, text: str) -> Any:
        if text not in self._conds:
            width, height = self.image_size
            with torch.no_grad():
                self._conds[text] = self._learn(prompt_parser.SdConditioning([text], width=width, height=height))
        return self._conds[text]


def context_of(cond: Any) -> Tensor:
    """With a pooled text or distilled guidance, the conditioning is a dictionary."""
    context: Tensor = cond["crossattn"] if isinstance(cond, dict) else cond
    return context


def through_end(ids: list[int], end: int) -> list[int]:
    """Without the padding after the end token."""
    return ids[: ids.index(end) + 1] if end in ids else ids


def with_context(cond: Any, context: Tensor) -> Any:
    return {**cond, "crossattn": context} if isinstance(cond, dict) else context


@lru_cache(maxsize=16)
def _fingerprint(path: Path, modified: int) -> str:
    return fingerprint(path)
