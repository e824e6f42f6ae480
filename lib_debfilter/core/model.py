"""The protocol through which a diffusion model reaches the core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Protocol

from torch import Tensor, nn

# Told how much is done of how much. It may raise `Interrupted`.
Progress = Callable[[int, int], None]

UNKNOWN_WIDTH = 1

_ENCODERS = {
    768: "CLIP ViT-L (SD 1.x)",
    1024: "OpenCLIP ViT-H (SD 2.x)",
    1280: "OpenCLIP ViT-bigG (SDXL refiner)",
    2048: "CLIP ViT-L + OpenCLIP ViT-bigG (SDXL)",
    2560: "Qwen3 4B (Z-Image)",
    3584: "Qwen2.5-VL 7B (Qwen-Image)",
    4096: "T5-XXL (Flux, Chroma, SD3)",
}


class Family(Enum):
    # A U-Net: SD 1.x, SD 2.x and SDXL, with their flow-matching variants.
    CROSS_ATTENTION = "cross attention"
    # A transformer: Flux, Chroma, SD3, Qwen-Image and Z-Image.
    JOINT_ATTENTION = "joint attention"
    # Nothing is built for it, and its host gives it `Job.floor`. Only `identity` and `noise_levels` are read.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Identity:
    checkpoint: str
    fingerprint: str
    # Of the text encoding. It tells the text encoders apart. It is `UNKNOWN_WIDTH` where it cannot be known.
    width: int

    @property
    def encoder(self) -> str:
        return _ENCODERS.get(self.width, f"a text encoder of width {self.width}")


class Model(Protocol):
    @property
    def identity(self) -> Identity: ...

    @property
    def family(self) -> Family: ...

    @property
    def unet(self) -> nn.Module:
        """The network that denoises: a U-Net or a transformer."""

    @property
    def latent_shape(self) -> tuple[int, int, int]:
        """The channels, height and width at which filters are built, without packing or an axis for frames."""

    @property
    def image_size(self) -> tuple[int, int]:
        """The width and height of a picture for which no size is given."""

    @property
    def is_flow(self) -> bool:
        """Whether noised latents are (1 - sigma) * clean + sigma * noise. Otherwise they are clean + sigma * noise."""

    @property
    def noise_levels(self) -> Sequence[float]:
        """The sigma of each timestep that the model was trained on, rising. A flow model's end at 1."""

    def key_adapters(self) -> Sequence[nn.Module]:
        """Modules outside the U-Net that change the text before it becomes keys: hypernetworks."""

    def tokens(self, text: str) -> list[list[int]]:
        """Cross attention: the text's token ids in each chunk, without start, end and padding.

        Joint attention: one list, with the id behind each row of the encoding up to its last padding. Rows that no
        offset should reach, such as SD3's from CLIP, have -1. No list means that the model gets no offset.
        """

    def encode(self, text: str) -> Tensor:
        """The text's encoding, [rows, width]."""

    def denoise(self, latents: Tensor, sigma: float, text: str, context: Tensor) -> Tensor:
        """The predicted clean latents, without guidance. `context` stands in for the text's rows."""
