"""The Python API: DebFilter on the user's own diffusers pipeline."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from inspect import signature
from numbers import Integral
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from .app import App
from .core.checks import check_settings
from .core.errors import DebFilterError
from .core.fields import as_whole_number
from .core.settings import MAX_SEED, Settings
from .diffusers_host.host import DiffusersHost
from .diffusers_host.model import DiffusersModel
from .diffusers_host.sampling import generators
from .storage.library import Library
from .storage.pictures import Picture, Request
from .storage.places import default_folder

_RANDOM_SEEDS = 2**31


@dataclass(frozen=True)
class Result:
    # As the pipeline returns them.
    images: Any
    # For each image: its `request` (prompt and seed), the `choices` that acted on it, and its `infotext`.
    pictures: list[Picture]
    notices: list[str]
    # The pipeline's own, with anything else that it returns.
    output: Any

    @property
    def choices(self) -> list[list[str]]:
        """What each image got, as in "doctor: gender/female"."""
        return [list(map(str, picture.choices)) for picture in self.pictures]

    def __getitem__(self, key: Any) -> Any:
        return self.output[key]


class DebFilter:
    """Call it as you would call `pipe`, with a `seed`. Image i has seed + i.

    `settings` are JSON values or JSON text. Filters are built on first use, and kept in `folder`.
    """

    def __init__(
        self, pipe: Any, settings: Mapping[str, Any] | str | Settings | None = None, folder: str | Path | None = None
    ) -> None:
        if not (hasattr(pipe, "maybe_free_model_hooks") and "prompt" in signature(pipe.__call__).parameters):
            raise DebFilterError(f"A {type(pipe).__name__} is not a diffusers pipeline that takes a prompt.")
        self.pipe, self.library = pipe, Library(Path(folder or default_folder()).expanduser())
        if settings is None:
            settings = self.library.default_settings()
        self.settings = settings if isinstance(settings, Settings) else self.library.settings(settings)
        check_settings(self.settings, self.library.recipes_of(self.settings.filter_names))

    def __call__(self, prompt: str | Sequence[str] | None = None, seed: int | None = None, **arguments: Any) -> Result:
        prompts = [prompt] if isinstance(prompt, str) else list(prompt or ())
        has_text = prompts and all(isinstance(one, str) for one in prompts)
        if not has_text or arguments.get("prompt_embeds") is not None:
            raise DebFilterError("DebFilter reads the prompt's words: give a text or a list of texts, not embeddings.")
        each = _whole(arguments.get("num_images_per_prompt") or 1, "num_images_per_prompt", 1, 100_000)
        seeds = _seeds(seed, arguments.get("generator"), len(prompts) * each)
        requests = list(map(Request, (one for one in prompts for _ in range(each)), seeds))
        arguments |= {
            "prompt": prompt if isinstance(prompt, str) else prompts,
            "generator": arguments.get("generator") or generators(requests),
        }
        model = DiffusersModel(self.pipe, arguments)
        host = DiffusersHost(model)
        job = App(host, self.library).job(self.settings)
        output, pictures = host.run(job, requests, arguments, _about(model))
        for picture in pictures:
            if isinstance(picture.image, Image.Image):
                picture.image.info["parameters"] = picture.infotext
        return Result(output[0], pictures, job.notices, output)


def _whole(value: object, name: str, low: int, high: int) -> int:
    is_numpy = isinstance(value, Integral) and not isinstance(value, int)
    return as_whole_number(int(value) if is_numpy else value, name, low, high)  # type: ignore[call-overload]


def _seeds(seed: int | None, generator: Any, count: int) -> list[int]:
    if generator is None:
        is_random = seed is None or seed == -1
        first = int(torch.randint(_RANDOM_SEEDS, ())) if is_random else _whole(seed, "seed", 0, MAX_SEED - count + 1)
    elif seed is not None:
        raise DebFilterError("Give a seed or a generator, not both.")
    elif isinstance(generator, list):
        if len(generator) != count:
            raise DebFilterError(f"There are {len(generator)} generators for {count} images.")
        return list(map(_seed_of, generator))
    else:
        first = _seed_of(generator)
    return list(range(first, first + count))


def _seed_of(generator: torch.Generator) -> int:
    """One that was used before still names its first seed, which would give every call the same classes."""
    state, seed = generator.get_state(), generator.initial_seed()
    if torch.equal(state, torch.Generator(generator.device).manual_seed(seed).get_state()):
        return seed
    return int.from_bytes(hashlib.sha256(state.numpy().tobytes()).digest()[:4], "big")


def _about(model: DiffusersModel) -> dict[str, str]:
    given = model.arguments
    entries = {
        "Steps": given.get("num_inference_steps"),
        "Sampler": type(getattr(model.pipe, "scheduler", None)).__name__,
        "CFG scale": given.get("guidance_scale"),
        "True CFG scale": given.get("true_cfg_scale"),
        "Size": f"{given['width']}x{given['height']}" if given.get("width") and given.get("height") else None,
    }
    return {key: str(value) for key, value in entries.items() if value is not None}
