"""The tab's Audit page."""

from datetime import datetime
from pathlib import Path
from typing import Any

import gradio as gr
from modules import paths

from ...audit.export import EXPORTS
from ...audit.prompts import checked_prompts, paper_prompts, read_prompts
from ...audit.report import audit_html
from ...audit.setup import Setup
from ...audit.sources import DEFAULT_COUNT, MAX_COUNT, Source, batch_source, prompts_source
from ...core.errors import DebFilterError, Interrupted
from ...core.fields import as_whole_number
from ...core.settings import Settings
from ..app import WebUIApp
from ..tasks import Task, count_images, notice
from . import txt2img
from .folders import typed_folder_source

_EXAMPLE_PROMPTS = "a photo of a doctor\na photo of a nurse\na photo of a mechanic"


def audit_page() -> None:
    report = gr.HTML(elem_id="debfilter_audit_report", render=False)
    files = gr.File(
        label="Export",
        file_count="multiple",
        interactive=False,
        visible=False,
        elem_id="debfilter_audit_files",
        render=False,
    )
    outputs = [report, files]
    with gr.Tabs(elem_id="debfilter_audit_sources"):
        with gr.Tab("Prompts"):
            _prompts_form(outputs)
        with gr.Tab("Last batch"):
            gr.HTML("Counts the people in the txt2img gallery.")
            task = Task("debfilter_batch", "Audit the last batch")
            txt2img.on_start_with_settings(task, _audit_batch, txt2img.batch_components(), outputs)
        with gr.Tab("Folder"):
            gr.HTML("Counts the people in a folder on the computer that runs the WebUI, and in its subfolders.")
            folder = gr.Textbox(label="Folder", max_lines=1, elem_id="debfilter_folder_path")
            txt2img.on_start_with_settings(
                Task("debfilter_folder", "Audit the folder"), _audit_folder, [folder], outputs
            )
    report.render()
    files.render()


def _prompts_form(outputs: list[Any]) -> None:
    gr.HTML("Generates each prompt without and with DebFilter on the same seeds, and counts the people.")
    with gr.Row():
        with gr.Column(scale=3):
            label = "Prompts, one on each line"
            prompts = gr.Textbox(_EXAMPLE_PROMPTS, label=label, lines=4, max_lines=8, elem_id="debfilter_prompts_text")
            with gr.Row():
                paper = gr.Button("Use the paper's 84 occupations", elem_id="debfilter_prompts_paper")
                upload = gr.UploadButton("Load a text or CSV file", elem_id="debfilter_prompts_upload")
            problem = gr.HTML(elem_id="debfilter_prompts_problem")
        with gr.Column(scale=1):
            label = "Seeds for each prompt"
            count = gr.Slider(1, 250, DEFAULT_COUNT, step=1, label=label, elem_id="debfilter_prompts_count")
            seed = txt2img.seed_box("First seed", "debfilter_prompts_seed")
    paper.click(lambda: ["\n".join(paper_prompts()), ""], None, [prompts, problem], show_progress="hidden")
    upload.upload(_load_prompts, [upload], [prompts, problem], show_progress="hidden")
    task = Task("debfilter_prompts", "Generate and audit")
    txt2img.on_start_with_setup(task, _audit_prompts, seed, [prompts, count], outputs)


def _load_prompts(file: Any) -> list[Any]:
    try:
        return ["\n".join(read_prompts(Path(file.name))), ""]
    except DebFilterError as error:
        return [gr.update(), notice(str(error))]


def _audit_prompts(setup: Setup, text: str, count: object) -> list[Any]:
    prompts, seeds = checked_prompts(text.splitlines()), as_whole_number(count, "Seeds for each prompt", 1, MAX_COUNT)
    return _run(prompts_source(setup, prompts, seeds))


def _audit_batch(settings: Settings, gallery: Any, generation_info: str) -> list[Any]:
    return _run(batch_source(txt2img.last_batch(gallery, generation_info), settings))


def _audit_folder(settings: Settings, text: str) -> list[Any]:
    return _run(typed_folder_source(text, settings))


def _run(source: Source) -> list[Any]:
    out = Path(paths.data_path) / "outputs" / "debfilter-audits" / f"{datetime.now():%Y-%m-%d_%H-%M-%S-%f}"
    try:
        summary = WebUIApp().audit(source, count_images, out=out)
    except Interrupted:
        raise DebFilterError("Interrupted. Start the same audit again, and it goes on where it stopped.") from None
    return [audit_html(summary), gr.update(value=[str(out / name) for name in EXPORTS.values()], visible=True)]
