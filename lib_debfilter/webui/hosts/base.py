"""What the WebUIs have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import torch
from modules import prompt_parser, shared
from torch import Tensor, nn

from ...core.errors import DebFilterError
from ...core.model import Family, Identity
from ...families import cross_attention
from ...storage.files import fingerprint
from .negative import NegativeCache

_FAMILY_FLAGS = ("is_sd1", "is_sd2", "is_sdxl")
# By fingerprint. Only an encoding shows the width on every host: quantised layers do not know theirs.
_widths: dict[str, int] = {}


class HostModel(ABC):
    def __init__(self) -> None:
        self.sd_model = shared.sd_model
        if not self._can_be_filtered():
            raise DebFilterError(
                "This kind of model cannot be filtered. DebFilter works with SD 1.x, SD 2.x and SDXL; "
                "untick it to use Flux, SD3 and others."
            )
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

    @abstractmethod
    def _learn(self, prompts: Any) -> Any:
        """The host's conditioning for a list of prompts, leaving no trace in the job's infotext."""

    @abstractmethod
    def denoise(self, latents: Tensor, sigma: float, text: str, context: Tensor) -> Tensor: ...

    @cached_property
    def identity(self) -> Identity:
        path = Path(self.sd_model.sd_checkpoint_info.filename)
        known_by = _fingerprint(path, path.stat().st_mtime_ns)
        if known_by not in _widths:
            _widths[known_by] = self.encode("a").shape[1]
        return Identity(path.stem, known_by, _widths[known_by])

    @cached_property
    def noise_levels(self) -> list[float]:
        return cross_attention.noise_levels(self.sd_model.alphas_cumprod)

    @property
    def is_patched(self) -> bool:
        """Whether an extension has put its own `forward` on a part of the U-Net."""
        patches = ((vars(module).get("forward"), type(module).forward) for module in self.unet.modules())
        return any(patch and getattr(patch, "__func__", None) is not own for patch, own in patches)

    @staticmethod
    def negative_cache(denoiser: Any, images: int) -> AbstractContextManager[NegativeCache]:
        """For one step of the host's guided denoiser."""
        return nullcontext(NegativeCache())

    @property
    def latent_size(self) -> int:
        # SD 2's 768-pixel models work at 512 too.
        return 128 if self.sd_model.is_sdxl else 64

    @property
    def family(self) -> Family:
        return Family.CROSS_ATTENTION

    @property
    def is_flow(self) -> bool:
        return False

    @property
    def latent_shape(self) -> tuple[int, int, int]:
        return cross_attention.LATENT_CHANNELS, self.latent_size, self.latent_size

    @property
    def image_size(self) -> tuple[int, int]:
        side = cross_attention.PIXELS_PER_LATENT * self.latent_size
        return side, side

    def key_adapters(self) -> Sequence[nn.Module]:
        width = self.identity.width
        return [net.layers[width][0] for net in getattr(shared, "loaded_hypernetworks", ()) if width in net.layers]

    def tokens(self, text: str) -> list[list[int]]:
        [chunks], _ = self._text_engine.process_texts([text])
        return [chunk.tokens[1 : chunk.tokens.index(chunk.tokens[-1], 1)] for chunk in chunks]

    def encode(self, text: str) -> Tensor:
        return context_of(self._cond(text))[0]

    def _can_be_filtered(self) -> bool:
        # reForge calls every model that it does not know SD 1, and Neo calls some flow-matching models SDXL.
        return (
            any(getattr(self.sd_model, flag, False) for flag in _FAMILY_FLAGS)
            and not getattr(self.sd_model, "use_shift", False)
            and getattr(self.unet, "out_channels", None) == cross_attention.LATENT_CHANNELS
            and bool(cross_attention.layers(self.unet))
        )

    def _cond(self, text: str) -> Any:
        if text not in self._conds:
            side = cross_attention.PIXELS_PER_LATENT * self.latent_size
            with torch.no_grad():
                self._conds[text] = self._learn(prompt_parser.SdConditioning([text], width=side, height=side))
        return self._conds[text]


def context_of(cond: Any) -> Tensor:
    """SDXL's conditioning is a dictionary that also has the pooled text."""
    context: Tensor = cond["crossattn"] if isinstance(cond, dict) else cond
    return context


def with_context(cond: Any, context: Tensor) -> Any:
    return {**cond, "crossattn": context} if isinstance(cond, dict) else context


@lru_cache(maxsize=16)
def _fingerprint(path: Path, modified: int) -> str:
    return fingerprint(path)
