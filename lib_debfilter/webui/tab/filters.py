"""The tab's Tune and Explain pages, which both look at one filter."""

from collections.abc import Callable
from typing import Any

import gradio as gr

from ...audit import tune as tuning
from ...audit.evidence import explanation_html, tuning_html
from ...audit.prompts import checked_prompts
from ...audit.setup import Setup
from ...core.errors import DebFilterError
from ...core.fields import as_number, as_whole_number
from ..app import WebUIApp
from ..session import exclusive, library
from ..tasks import Task, count_images, notice
from . import txt2img


def tune_page(tab: Any) -> None:
    gr.HTML("Finds the weakest strength at which a filter works on this checkpoint. Nothing is saved until you accept.")
    with gr.Row():
        with gr.Column(scale=3):
            name = filter_dropdown(tab, "debfilter_tune_filter")
            undo = gr.Button("Undo its saved tuning", size="sm", elem_id="debfilter_tune_undo")
            label, empty = "Prompts, one on each line", "Empty: the filter's own prompts"
            prompts = gr.Textbox(label=label, placeholder=empty, lines=2, max_lines=8, elem_id="debfilter_tune_prompts")
        with gr.Column(scale=1):
            label = "Goal: % of images that show the class asked for"
            goal = gr.Slider(50, 100, 100 * tuning.DEFAULT_GOAL, step=1, label=label, elem_id="debfilter_tune_goal")
            label = "Seeds for each class"
            seeds = gr.Slider(
                1, tuning.MAX_SEEDS, tuning.DEFAULT_SEEDS, step=1, label=label, elem_id="debfilter_tune_count"
            )
            seed = txt2img.seed_box("First seed", "debfilter_tune_seed")
    task = Task("debfilter_tune", "Find the strength")
    accept = gr.Button(visible=False, elem_id="debfilter_tune_accept")
    outcome, report = gr.HTML(elem_id="debfilter_tune_outcome"), gr.HTML(elem_id="debfilter_tune_report")
    proposal = gr.State()
    txt2img.on_start_with_setup(task, _tune, seed, [name, prompts, seeds, goal], [report, outcome, accept, proposal])
    accept.click(_accept, [proposal], [outcome, accept], show_progress="hidden")
    undo.click(_undo, [name], [outcome, accept], show_progress="hidden")


def explain_page(tab: Any) -> None:
    gr.HTML("Shows where a filter acts in one image, what its strength does, and how well its prompts agree.")
    with gr.Row():
        choice = _dropdown(tab, "Filter and class", _class_names, "gender/female", "debfilter_explain_filter")
        empty = "Empty: the filter's first prompt"
        prompt = gr.Textbox(label="Prompt", placeholder=empty, scale=3, elem_id="debfilter_explain_prompt")
        seed = txt2img.seed_box("Seed", "debfilter_explain_seed")
    task, report = Task("debfilter_explain", "Explain"), gr.HTML(elem_id="debfilter_explain_report")
    txt2img.on_start_with_setup(task, _explain, seed, [choice, prompt], [report])


def filter_dropdown(tab: Any, elem_id: str) -> Any:
    return _dropdown(tab, "Filter", _filter_names, "gender", elem_id)


def _dropdown(tab: Any, label: str, choices: Callable[[], list[str]], value: str, elem_id: str) -> Any:
    """Opening its page brings in the filters that were built since."""
    dropdown = gr.Dropdown(choices(), value=value, label=label, elem_id=elem_id)
    tab.select(lambda: gr.update(choices=choices()), None, [dropdown], show_progress="hidden")
    return dropdown


def _filter_names() -> list[str]:
    return list(library().catalogue()[0])


def _class_names() -> list[str]:
    return [f"{name}/{label}" for name, recipe in library().catalogue()[0].items() for label in recipe.classes]


def _tune(setup: Setup, name: str, text: str, seeds: object, goal: object) -> list[Any]:
    prompts = checked_prompts(text.splitlines()) if text.strip() else ()
    count, share = (
        as_whole_number(seeds, "Seeds for each class", 1, tuning.MAX_SEEDS),
        as_number(goal, "Goal", 50, 100),
    )
    result = WebUIApp().tune(setup, name, count_images, prompts, count, share / 100)
    is_new = result["strength"] not in (None, result["present_strength"])
    button = gr.update(value=f"Accept: save strength {result['strength']} with {name}", visible=is_new)
    return [tuning_html(result), "", button, (name, result["hash"], result["strength"])]


def _accept(proposal: tuple[str, str, float] | None) -> list[Any]:
    try:
        if proposal is None:
            raise DebFilterError("The WebUI has restarted since. Tune the filter again.")
        with exclusive():
            WebUIApp().accept_tuning(*proposal)
        message = f"Saved. Strength 1 of {proposal[0]} now means {proposal[2]:g} times its calibrated strength."
    except DebFilterError as error:
        message = str(error)
    return [notice(message), gr.update(visible=False)]


def _undo(name: str) -> list[Any]:
    try:
        with exclusive():
            was = WebUIApp().undo_tuning(name)
    except DebFilterError as error:
        return [notice(str(error)), gr.update()]
    # A proposal is for the filter as it was.
    return [notice(f"{name} is back at its calibrated strength. Its tuning was {was:g}."), gr.update(visible=False)]


def _explain(setup: Setup, choice: str, prompt: str) -> list[Any]:
    return [explanation_html(WebUIApp().explain(setup, choice, prompt, count_images))]
