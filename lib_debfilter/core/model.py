"""The protocol through which a diffusion model reaches the core."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor, nn

# Told how much is done of how much. It may raise `Interrupted`.
Progress = Callable[[int, int], None]

_ENCODERS = {
    768: "CLIP ViT-L (SD 1.x)",
    1024: "OpenCLIP ViT-H (SD 2.x)",
    1280: "OpenCLIP ViT-bigG (SDXL refiner)",
    2048: "CLIP ViT-L + OpenCLIP ViT-bigG (SDXL)",
}


@dataclass(frozen=True)
class Identity:
    checkpoint: str
    fingerprint: str
    # Of the text encoding. It tells the text encoders apart.
    width: int

    @property
    def encoder(self) -> str:
        return _ENCODERS.get(self.width, f"a text encoder of width {self.width}")


class Model(Protocol):
    @property
    def identity(self) -> Identity: ...

    @property
    def unet(self) -> nn.Module: ...

    @property
    def latent_size(self) -> int:
        """The side of the latents that the model was trained on."""

    @property
    def noise_levels(self) -> Sequence[float]:
        """The sigma of each timestep that the model was trained on, rising."""

    def key_adapters(self) -> Sequence[nn.Module]:
        """Modules outside the U-Net that change the text before it becomes keys: hypernetworks."""

    def tokens(self, text: str) -> list[list[int]]:
        """The text's token ids in each chunk, without start, end and padding."""

    def encode(self, text: str) -> Tensor:
        """The text's encoding, [rows, width]."""

    def denoise(self, latents: Tensor, sigma: float, text: str, context: Tensor) -> Tensor:
        """The predicted clean latents, without guidance. `context` stands in for the text's rows."""
