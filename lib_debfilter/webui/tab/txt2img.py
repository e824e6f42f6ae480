"""The tab has no settings of its own: it measures what the txt2img tab would generate."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import gradio as gr
from modules import infotext_utils, scripts
from PIL import Image

from ...audit.setup import Setup
from ...core.errors import DebFilterError
from ...core.fields import as_whole_number
from ...core.settings import MAX_SEED, Settings
from ...storage.pictures import Sampling
from ..app import WebUIApp
from ..tasks import Task

# In the order of Sampling's fields. Only Forge and Neo have the last.
_SAMPLING_IDS = [
    f"txt2img_{name}"
    for name in ("steps", "cfg_scale", "sampling", "width", "height", "neg_prompt", "batch_size", "scheduler")
] + ["txt2img_distilled_cfg_scale"]
_BATCH_IDS = ["txt2img_gallery", "generation_info_txt2img"]
_components: dict[str, Any] = {}


def note_component(component: Any, **kwargs: Any) -> None:
    if (elem_id := kwargs.get("elem_id")) in (*_SAMPLING_IDS, *_BATCH_IDS):
        _components[elem_id] = component


def on_start_with_settings(
    task: Task, work: Callable[..., Sequence[Any]], inputs: list[Any], outputs: list[Any]
) -> None:
    """`work` gets the panel's settings, whether or not it is ticked, and then the inputs' values."""
    panel = next(script.panel for script in scripts.scripts_txt2img.alwayson_scripts if script.title() == "DebFilter")

    def with_settings(*values: Any) -> Sequence[Any]:
        return work(panel.read(values[len(inputs) :]), *values[: len(inputs)])

    task.on_start(with_settings, [*inputs, *panel.controls], outputs)


def on_start_with_setup(
    task: Task, work: Callable[..., Sequence[Any]], seed: Any, inputs: list[Any], outputs: list[Any]
) -> None:
    """`work` gets a setup with txt2img's settings and sampling, and then the inputs' values."""

    def with_setup(settings: Settings, first_seed: object, *values: Any) -> Sequence[Any]:
        sampling = Sampling(*values[len(inputs) :])
        setup = Setup(WebUIApp(), settings, sampling, as_whole_number(first_seed, seed.label, 0, MAX_SEED // 2))
        return work(setup, *values[: len(inputs)])

    controls = [_components[name] for name in _SAMPLING_IDS if name in _components]
    on_start_with_settings(task, with_setup, [seed, *inputs, *controls], outputs)


def seed_box(label: str, elem_id: str) -> Any:
    return gr.Number(0, label=label, precision=0, elem_id=elem_id)


def batch_components() -> list[Any]:
    return [_components[name] for name in _BATCH_IDS]


def last_batch(gallery: Sequence[Any] | None, generation_info: str | None) -> list[Image.Image]:
    """The gallery's images without the grid before them, or what extensions have added after them."""
    if not (gallery and generation_info):
        raise DebFilterError("The txt2img gallery is empty. Generate a batch first.")
    info = json.loads(generation_info)
    made = list(zip(gallery, info["infotexts"], strict=False))[info["index_of_first_image"] :][: len(info["all_seeds"])]
    if not made:
        raise DebFilterError("The txt2img gallery has only a grid or a plot. Generate a batch, or audit a folder.")
    images = [infotext_utils.image_from_url_text(entry) for entry, _ in made]
    for image, (_, infotext) in zip(images, made, strict=True):
        image.info["parameters"] = infotext
    return images
