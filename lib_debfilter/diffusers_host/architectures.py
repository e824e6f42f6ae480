"""How each kind of pipeline encodes a text and hands it to its network."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from ..core.model import Family

# The arguments of a pipeline, or of its network, by name.
Arguments = Mapping[str, Any]


class Encoding(NamedTuple):
    """Of one text."""

    rows: Tensor
    pooled: Tensor | None = None
    mask: Tensor | None = None


class Architecture:
    # The names of its pipelines, before their task and "Pipeline".
    name: str
    tasks: tuple[str, ...] = ("", "Img2Img", "Inpaint")
    family = Family.JOINT_ATTENTION
    network = "transformer"
    latents_key, time_key, text_key = "hidden_states", "timestep", "encoder_hidden_states"
    width_key = "joint_attention_dim"
    # Which half of a doubled batch has the negative prompt.
    negative_half = 0
    # What the pipeline adds to `guidance_scale`.
    guidance_base = 0.0
    usual_guidance = 7.0

    def second_call_guidance(self, pipe: Any, arguments: Arguments) -> float | None:
        """The scale, if this step's negative prompt gets a call of its own."""
        return None

    def guidance_arguments(self, pipe: Any, scale: float, has_negative: bool) -> dict[str, Any]:
        return {"guidance_scale": scale - self.guidance_base}

    def ids(self, pipe: Any, text: str) -> list[int]:
        """The token behind each row, as if no text were cut off."""
        return token_ids(pipe, pipe.tokenizer, text)

    def most_ids(self, pipe: Any, arguments: Arguments) -> int:
        # The end token takes the last row.
        return int(arguments["max_sequence_length"]) - 1

    def encoding(self, encoded: Sequence[Any]) -> Encoding:
        """From what `encode_prompt` returns for one text."""
        return Encoding(encoded[0][0])

    def texts(self, inputs: Arguments) -> list[Encoding]:
        return [Encoding(rows) for rows in inputs[self.text_key]]

    def text_inputs(self, inputs: Arguments, texts: Sequence[Encoding]) -> dict[str, Any]:
        return {self.text_key: torch.stack([text.rows for text in texts])}

    def time(self, timestep: float) -> float:
        return timestep

    def unpacked(self, inputs: Arguments, latents: Any) -> Tensor:
        """[images, channels, height, width]"""
        tensor: Tensor = latents
        return tensor

    def packed(self, latents: Tensor) -> Any:
        return latents

    def velocity(self, output: Tensor) -> Tensor:
        """With the sign that the scheduler takes. It is its own inverse."""
        return output

    def channels(self, pipe: Any) -> int:
        """An inpainting model's input has more."""
        return int(pipe.vae.config.latent_channels)

    def blank(self, extra: Tensor) -> Tensor:
        """Those further channels when everything is masked."""
        return torch.cat([torch.ones_like(extra[:, :1]), torch.zeros_like(extra[:, 1:])], dim=1)


class _Pooled(Architecture):
    pooled_at = 2

    def encoding(self, encoded: Sequence[Any]) -> Encoding:
        return Encoding(encoded[0][0], encoded[self.pooled_at][0])

    def texts(self, inputs: Arguments) -> list[Encoding]:
        return list(map(Encoding, inputs[self.text_key], self.pooled(inputs)))

    def text_inputs(self, inputs: Arguments, texts: Sequence[Encoding]) -> dict[str, Any]:
        pooled: list[Any] = [text.pooled for text in texts]
        return super().text_inputs(inputs, texts) | self.pooled_inputs(inputs, torch.stack(pooled))

    def pooled(self, inputs: Arguments) -> Any:
        return inputs["pooled_projections"]

    def pooled_inputs(self, inputs: Arguments, pooled: Tensor) -> dict[str, Any]:
        return {"pooled_projections": pooled}


class _Patches(Architecture):
    """Latents are a sequence of 2x2 patches."""

    def time(self, timestep: float) -> float:
        return timestep / 1000

    def second_call_guidance(self, pipe: Any, arguments: Arguments) -> float | None:
        scale = arguments.get("true_cfg_scale", 1)
        has_negative = any(arguments.get(key) is not None for key in ("negative_prompt", "negative_prompt_embeds"))
        return scale if scale > 1 and has_negative else None

    def guidance_arguments(self, pipe: Any, scale: float, has_negative: bool) -> dict[str, Any]:
        if not pipe.transformer.config.guidance_embeds:
            return {"true_cfg_scale": scale}
        # The model was distilled to take the scale as an input.
        return {"true_cfg_scale": scale} if has_negative else {"guidance_scale": scale, "true_cfg_scale": 1.0}

    def patch_rows(self, inputs: Arguments) -> int:
        return int(inputs["img_ids"][-1, 1]) + 1

    def unpacked(self, inputs: Arguments, latents: Any) -> Tensor:
        return F.pixel_shuffle(latents.mT.unflatten(2, (self.patch_rows(inputs), -1)), 2)

    def packed(self, latents: Tensor) -> Any:
        return F.pixel_unshuffle(latents, 2).flatten(2).mT.contiguous()


class StableDiffusion(Architecture):
    name, family, network = "StableDiffusion", Family.CROSS_ATTENTION, "unet"
    latents_key, width_key = "sample", "cross_attention_dim"

    def ids(self, pipe: Any, text: str) -> list[int]:
        return token_ids(pipe, last_tokenizer(pipe), text)[1:-1]

    def most_ids(self, pipe: Any, arguments: Arguments) -> int:
        return int(last_tokenizer(pipe).model_max_length) - 2


class StableDiffusionXL(_Pooled, StableDiffusion):
    name = "StableDiffusionXL"

    def pooled(self, inputs: Arguments) -> Any:
        return inputs["added_cond_kwargs"]["text_embeds"]

    def pooled_inputs(self, inputs: Arguments, pooled: Tensor) -> dict[str, Any]:
        return {"added_cond_kwargs": inputs["added_cond_kwargs"] | {"text_embeds": pooled}}


class StableDiffusion3(_Pooled):
    name = "StableDiffusion3"

    def ids(self, pipe: Any, text: str) -> list[int]:
        if pipe.text_encoder_3 is None:
            return super().ids(pipe, text)
        return [-1] * int(pipe.tokenizer_max_length) + token_ids(pipe, pipe.tokenizer_3, text)

    def most_ids(self, pipe: Any, arguments: Arguments) -> int:
        from_t5 = 0 if pipe.text_encoder_3 is None else int(arguments["max_sequence_length"])
        return int(pipe.tokenizer_max_length) + from_t5 - 1


class Flux(_Pooled, _Patches):
    name, tasks = "Flux", (*Architecture.tasks, "Fill")
    pooled_at, usual_guidance = 1, 3.5

    def ids(self, pipe: Any, text: str) -> list[int]:
        return token_ids(pipe, pipe.tokenizer_2, text)

    def blank(self, extra: Tensor) -> Tensor:
        # The mask comes last, with a channel for each of a latent's 64 pixels.
        return torch.cat([torch.zeros_like(extra[:, :-64]), torch.ones_like(extra[:, -64:])], dim=1)


class Chroma(_Patches):
    name, usual_guidance = "Chroma", 4.0

    def second_call_guidance(self, pipe: Any, arguments: Arguments) -> float | None:
        return arguments["guidance_scale"] if pipe.do_classifier_free_guidance else None

    def guidance_arguments(self, pipe: Any, scale: float, has_negative: bool) -> dict[str, Any]:
        return {"guidance_scale": scale}

    def encoding(self, encoded: Sequence[Any]) -> Encoding:
        return Encoding(encoded[0][0], mask=encoded[2][0])

    def texts(self, inputs: Arguments) -> list[Encoding]:
        pairs = zip(inputs[self.text_key], inputs["attention_mask"], strict=True)
        return [Encoding(rows, mask=mask[: len(rows)]) for rows, mask in pairs]

    def text_inputs(self, inputs: Arguments, texts: Sequence[Encoding]) -> dict[str, Any]:
        masks: list[Any] = [text.mask for text in texts]
        # It goes on over the picture's patches.
        mask = inputs["attention_mask"].clone()
        mask[:, : len(masks[0])] = torch.stack(masks)
        return super().text_inputs(inputs, texts) | {"attention_mask": mask}


class QwenImage(_Patches):
    name, usual_guidance = "QwenImage", 4.0

    def ids(self, pipe: Any, text: str) -> list[int]:
        ids = token_ids(pipe, pipe.tokenizer, pipe.prompt_template_encode.format(text))
        return ids[pipe.prompt_template_encode_start_idx :]

    def texts(self, inputs: Arguments) -> list[Encoding]:
        if (masks := inputs["encoder_hidden_states_mask"]) is None:
            return super().texts(inputs)
        return [Encoding(rows[mask.bool()]) for rows, mask in zip(inputs[self.text_key], masks, strict=True)]

    def text_inputs(self, inputs: Arguments, texts: Sequence[Encoding]) -> dict[str, Any]:
        rows = [text.rows for text in texts]
        masks = pad_sequence([one.new_ones(len(one), dtype=torch.long) for one in rows], batch_first=True)
        mask = masks if len(set(map(len, rows))) > 1 else None
        return {self.text_key: pad_sequence(rows, batch_first=True), "encoder_hidden_states_mask": mask}

    def patch_rows(self, inputs: Arguments) -> int:
        return int(inputs["img_shapes"][0][0][1])

    def channels(self, pipe: Any) -> int:
        return int(pipe.vae.config.z_dim)


class ZImage(Architecture):
    name = "ZImage"
    latents_key, time_key, text_key, width_key = "x", "t", "cap_feats", "cap_feat_dim"
    negative_half, guidance_base, usual_guidance = 1, 1.0, 1.0

    def ids(self, pipe: Any, text: str) -> list[int]:
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": True}
        chat = pipe.tokenizer.apply_chat_template([{"role": "user", "content": text}], **options)
        return token_ids(pipe, pipe.tokenizer, chat)

    def text_inputs(self, inputs: Arguments, texts: Sequence[Encoding]) -> dict[str, Any]:
        return {self.text_key: [text.rows for text in texts]}

    def time(self, timestep: float) -> float:
        return 1 - timestep / 1000

    def unpacked(self, inputs: Arguments, latents: Any) -> Tensor:
        return torch.stack(latents).squeeze(2)

    def packed(self, latents: Tensor) -> Any:
        return list(latents.unsqueeze(2))

    def velocity(self, output: Tensor) -> Tensor:
        return -output


_KNOWN = {
    f"{kind.name}{task}Pipeline": kind()
    for kind in (StableDiffusion, StableDiffusionXL, StableDiffusion3, Flux, Chroma, QwenImage, ZImage)
    for task in kind.tasks
}


def architecture_of(pipe: Any) -> Architecture | None:
    """A subclass counts if it keeps the loop of a pipeline that is known."""
    sampling = next(kind for kind in type(pipe).__mro__ if "__call__" in vars(kind))
    return _KNOWN.get(sampling.__name__)


def last_tokenizer(pipe: Any) -> Any:
    """It is the one that reads furthest."""
    tokenizers = (getattr(pipe, f"tokenizer{suffix}", None) for suffix in ("_3", "_2", ""))
    return next((tokenizer for tokenizer in tokenizers if tokenizer is not None), None)


def token_ids(pipe: Any, tokenizer: Any, text: str) -> list[int]:
    if hasattr(pipe, "maybe_convert_prompt"):
        text = pipe.maybe_convert_prompt(text, tokenizer)
    ids: list[int] = tokenizer(text, verbose=False).input_ids
    return ids
