"""The tab's Proof page."""

from base64 import b64encode
from typing import Any

import gradio as gr
from modules import processing

from ...audit.prompts import checked_prompts
from ...audit.proof import PROMPTS
from ...audit.proof_report import proof_sheet, proof_text
from ...audit.setup import Setup
from ..app import WebUIApp
from ..hosts import host_class
from ..tasks import Task, count_images
from . import txt2img
from .filters import filter_dropdown


def proof_page(tab: Any) -> None:
    gr.HTML("Makes each seed unfiltered, with the class typed, and filtered. It takes a few minutes on a GPU.")
    with gr.Row():
        with gr.Column(scale=3):
            label, empty = "Prompts, one on each line. The report shows them", f"Empty: {'; '.join(PROMPTS)}"
            prompts = gr.Textbox(
                label=label, placeholder=empty, lines=4, max_lines=8, elem_id="debfilter_proof_prompts"
            )
        with gr.Column(scale=1):
            name = filter_dropdown(tab, "debfilter_proof_filter")
            seed = txt2img.seed_box("First seed", "debfilter_proof_seed")
    task = Task("debfilter_proof", "Run the proof")
    report = gr.Markdown(elem_id="debfilter_proof_report")
    # Gradio's own image needs the host's temporary folder, which a new Neo does not have yet.
    sheet = gr.HTML(elem_id="debfilter_proof_sheet")
    text = gr.Textbox(
        label="To paste into a bug report",
        max_lines=6,
        interactive=False,
        show_copy_button=True,
        visible=False,
        elem_id="debfilter_proof_text",
    )
    txt2img.on_start_with_setup(task, _prove, seed, [name, prompts], [report, sheet, text])


def _prove(setup: Setup, name: str, lines: str) -> list[Any]:
    prompts = checked_prompts(lines.splitlines()) if lines.strip() else ()
    proof = WebUIApp().proof(setup, count_images, name, prompts)
    text = proof_text(proof, f"{host_class().host_name} {processing.program_version() or ''}".strip())
    png = f"data:image/png;base64,{b64encode(proof_sheet(proof)).decode()}"
    sheet = f'<img src="{png}" alt="A column for each seed"><a href="{png}" download="proof.png">Save the sheet</a>'
    return [text, sheet, gr.update(value=text, visible=True)]
