"""The model protocol on diffusers."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import diffusers
import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from ..core.model import Family, Identity
from ..families.cross_attention import CHUNK_ROWS, PIXELS_PER_LATENT, noise_levels
from ..storage.files import fingerprint
from .loading import load_parts

_CHUNK_TOKENS = CHUNK_ROWS - 2


class Encoding(NamedTuple):
    rows: Tensor
    # Only SDXL reads it.
    pooled: Tensor


def default_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


class DiffusersModel:
    def __init__(self, source: str | Path, device: str | None = None, dtype: torch.dtype | None = None) -> None:
        self.device = torch.device(device or default_device())
        self.dtype = dtype or (torch.float16 if self.device.type == "cuda" else torch.float32)
        parts = load_parts(source, self.dtype)
        self.unet = parts.unet.to(self.device).eval().requires_grad_(False)
        # SDXL's VAE overflows in float16.
        self._vae = parts.vae.to(self.device, torch.float32).eval().requires_grad_(False)
        self._encoders = [(words, net.to(self.device).eval().requires_grad_(False)) for words, net in parts.encoders]
        self._predicts_v = parts.predicts_v
        self.identity = Identity(parts.name, fingerprint(parts.weights_file), self.unet.config.cross_attention_dim)
        self.training = parts.training
        self.noise_levels = noise_levels(diffusers.EulerDiscreteScheduler(**parts.training).alphas_cumprod)
        self._log_levels = np.log(self.noise_levels)
        self.latent_size = int(self.unet.config.sample_size)
        self.family, self.is_flow = Family.CROSS_ATTENTION, False
        self.latent_shape = 4, self.latent_size, self.latent_size
        self.image_size = self.latent_size * PIXELS_PER_LATENT, self.latent_size * PIXELS_PER_LATENT
        self.encoding = lru_cache(maxsize=64)(self._encode)

    def key_adapters(self) -> Sequence[nn.Module]:
        return ()

    def tokens(self, text: str) -> list[list[int]]:
        """Plain text, cut into chunks as the WebUI cuts a long prompt. There is no emphasis or other syntax."""
        ids = self._encoders[0][0](text, add_special_tokens=False, verbose=False).input_ids
        return [ids[start : start + _CHUNK_TOKENS] for start in range(0, len(ids) or 1, _CHUNK_TOKENS)]

    def encode(self, text: str) -> Tensor:
        return self.encoding(text).rows

    def denoise(self, latents: Tensor, sigma: float, text: str, context: Tensor) -> Tensor:
        return self.denoise_batch(latents, sigma, [self.encoding(text)._replace(rows=context)] * len(latents))

    def denoise_batch(self, latents: Tensor, sigma: float, encodings: Sequence[Encoding]) -> Tensor:
        """One U-Net call for each run of equally long encodings: padding would change the picture."""
        runs = [list(run) for _, run in groupby(encodings, lambda encoding: len(encoding.rows))]
        parts = latents.to(self.device).split([len(run) for run in runs])
        return torch.cat([self._denoise_run(part, sigma, run) for part, run in zip(parts, runs, strict=True)])

    def _denoise_run(self, latents: Tensor, sigma: float, encodings: Sequence[Encoding]) -> Tensor:
        variance, timestep = sigma**2 + 1, np.interp(np.log(sigma), self._log_levels, range(len(self._log_levels)))
        output: Tensor = self.unet(
            (latents / variance**0.5).to(self.dtype),
            torch.full((), float(timestep), device=self.device),
            torch.stack([encoding.rows for encoding in encodings]),
            added_cond_kwargs=self._sdxl_conditions(latents, encodings),
            return_dict=False,
        )[0].float()
        return latents / variance - output * sigma / variance**0.5 if self._predicts_v else latents - output * sigma

    def decode(self, latents: Tensor) -> list[Image.Image]:
        pixels = torch.cat([self._vae.decode(x[None] / self._vae.config.scaling_factor).sample for x in latents])
        arrays = ((pixels.clamp(-1, 1) + 1) * 127.5).round().byte().permute(0, 2, 3, 1).cpu().numpy()
        return [Image.fromarray(array) for array in arrays]

    def _encode(self, text: str) -> Encoding:
        is_sdxl, rows, chunks = len(self._encoders) > 1, [], self.tokens(text)
        for tokenizer, encoder in self._encoders:
            framed = [[tokenizer.bos_token_id, *chunk, tokenizer.eos_token_id] for chunk in chunks]
            ids = [chunk + [tokenizer.pad_token_id] * (CHUNK_ROWS - len(chunk)) for chunk in framed]
            output = encoder(torch.tensor(ids, device=self.device), output_hidden_states=is_sdxl)
            rows.append((output.hidden_states[-2] if is_sdxl else output.last_hidden_state).flatten(0, 1))
        # SDXL was trained with zeros for the empty prompt.
        keep = 0 if is_sdxl and not text else 1
        return Encoding(torch.cat(rows, dim=1) * keep, output[0][0] * keep)

    def _sdxl_conditions(self, latents: Tensor, encodings: Sequence[Encoding]) -> dict[str, Any] | None:
        if len(self._encoders) == 1:
            return None
        size = [side * PIXELS_PER_LATENT for side in latents.shape[-2:]]
        pooled = torch.stack([encoding.pooled for encoding in encodings])
        # Filled on the device: a copy from a list would wait for it.
        time_ids = torch.stack([pooled.new_full((len(pooled),), value) for value in (*size, 0, 0, *size)], dim=1)
        return {"text_embeds": pooled, "time_ids": time_ids}
