"""The model protocol in Forge and Forge Neo."""

import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial
from typing import Any

from backend.args import dynamic_args
from backend.sampling import sampling_function
from backend.text_processing import classic_engine
from modules import sd_models, shared
from torch import Tensor

from ...core.words import Span
from ...families.cross_attention import CHUNK_ROWS
from ..intercept import replaced
from .base import NO_TOKEN, through_end
from .lengths import OwnLengths, SeparateConditions
from .negative import NegativeCache, SeparateResult
from .patched import PatchedModel, unscaled_guidance

# By the name of the host's class, the attribute that has its T5 or language model. Flux.2 has Flux's transformer class.
_JOINT_ATTENTION = {
    "Flux": "text_processing_engine_t5",
    "Chroma": "text_processing_engine_t5",
    "StableDiffusion3": "text_processing_engine_t5",
    "QwenImage": "text_processing_engine_qwen",
    "ZImage": "text_processing_engine_gemma",
}
_AFTER_BREAK = re.compile(r"\bBREAK\b.*?(?=\bAND\b|\Z)", re.DOTALL)


class LoadedModel(PatchedModel):
    host_name = "Forge"

    def __init__(self) -> None:
        super().__init__()
        self.makes_video = getattr(dynamic_args, "wan", False)

    @staticmethod
    def load_selected_checkpoint() -> None:
        sd_models.forge_model_reload()

    @staticmethod
    @contextmanager
    def negative_cache(denoiser: Any, images: int) -> Iterator[NegativeCache]:
        cache = SeparateResult(sampling_function.calc_cond_uncond_batch, denoiser.need_last_noise_uncond)
        with replaced(sampling_function, "calc_cond_uncond_batch", cache), unscaled_guidance(denoiser):
            yield cache

    @staticmethod
    @contextmanager
    def own_lengths(denoiser: Any) -> Iterator[OwnLengths]:
        lengths = SeparateConditions(sampling_function.calc_cond_uncond_batch)
        with replaced(sampling_function, "calc_cond_uncond_batch", lengths):
            yield lengths

    @staticmethod
    def before_encoding() -> Callable[[], AbstractContextManager[None]]:
        return partial(_with_references, ini_latent=getattr(shared.sd_model, "ini_latent", None))

    def unread(self, prompt: str) -> list[Span]:
        # T5's engine gives an encoding for each chunk, and the host takes the first.
        if hasattr(self.sd_model, "text_processing_engine_t5") and shared.opts.emphasis != "None":
            return [match.span() for match in _AFTER_BREAK.finditer(prompt)]
        return []

    def denoise(self, latents: Tensor, sigma: float, text: str, context: Tensor) -> Tensor:
        with _with_references():
            return super().denoise(latents, sigma, text, context)

    @property
    def is_flow(self) -> bool:
        return bool(self._predictor.prediction_type == "const")

    @cached_property
    def noise_levels(self) -> list[float]:
        # In Neo, each job leaves its own shift in the predictor.
        is_shifted = getattr(self.sd_model, "use_shift", False)
        predictor = type(self._predictor)(self.sd_model.model_config) if is_shifted else self._predictor
        levels: list[float] = predictor.sigmas.tolist()
        return levels

    @property
    def _predictor(self) -> Any:
        return self.sd_model.forge_objects.unet.model.predictor

    @property
    def _latent_channels(self) -> int:
        return int(self.sd_model.forge_objects.vae.latent_channels)

    @property
    def _is_joint_attention(self) -> bool:
        return type(self.sd_model).__name__ in _JOINT_ATTENTION

    def _row_tokens(self, text: str) -> list[int]:
        engine = getattr(self.sd_model, _JOINT_ATTENTION[type(self.sd_model).__name__])
        if hasattr(engine, "llama_template"):
            # Qwen-Image drops the start of its template, and its edit model has rows for pictures before the text.
            dropped = len(engine.tokenize_line("a")[0].tokens) - len(self.encode("a"))
            return [] if dynamic_args.edit else engine.tokenize_line(text)[0].tokens[dropped:]
        ids = through_end(engine.tokenize_line(text)[0][0].tokens, engine.id_end)
        if not getattr(self.sd_model, "is_sd3", False):
            return ids
        [chunks], _ = self.sd_model.text_processing_engine_g.process_texts([text])
        return [NO_TOKEN] * (CHUNK_ROWS * len(chunks)) + ids if shared.opts.sd3_enable_t5 else []

    @property
    def _text_engine(self) -> Any:
        # SDXL's refiner has only the second of the two encoders.
        return self.sd_model.text_processing_engine_g if self.sd_model.is_sdxl else self.sd_model.text_processing_engine

    def _learn(self, prompts: Any) -> Any:
        self._unet_is_loaded = False
        self.sd_model.set_clip_skip(int(shared.opts.CLIP_stop_at_last_layers))
        try:
            with _with_references(ini_latent=None, ref_latents=[]):
                return self.sd_model.get_learned_conditioning(prompts)
        finally:
            # Forge and Neo keep these in different places, and would add them to the next prompt's infotext.
            for owner in (classic_engine, dynamic_args):
                getattr(owner, "last_extra_generation_params", {}).clear()

    def _load_unet(self, patcher: Any, latents: Tensor) -> None:
        sampling_function.sampling_prepare(patcher, latents)


@contextmanager
def _with_references(**pictures: Any) -> Iterator[None]:
    """For Neo's edit models, such as Kontext. Encoding a prompt uses up img2img's picture and hands it to the model.

    Inside, the engine has these `pictures` and the model has none. Afterwards both have what they had.
    """
    with ExitStack() as changes:
        for name in pictures.keys() & vars(shared.sd_model).keys():
            changes.enter_context(replaced(shared.sd_model, name, pictures[name]))
        if hasattr(dynamic_args, "ref_latents"):
            changes.callback(setattr, dynamic_args, "ref_latents", dynamic_args.ref_latents)
            dynamic_args.ref_latents = []
        yield
