"""The DebFilter tab: Audit, Proof, Tune and Explain."""

from typing import Any

import gradio as gr

from ..tasks import keep_out_of_ui_config
from .audit import audit_page
from .filters import explain_page, tune_page
from .proof import proof_page


def create_tab() -> list[tuple[Any, str, str]]:
    with gr.Blocks(analytics_enabled=False) as tab:
        gr.HTML(
            "Check DebFilter on your own checkpoint. Everything here uses the txt2img tab's DebFilter settings, "
            "sampler, schedule type, steps, CFG scale, size, batch size and negative prompt."
        )
        with gr.Tabs(elem_id="debfilter_pages"):
            with gr.Tab("Audit"):
                audit_page()
            with gr.Tab("Proof") as page:
                proof_page(page)
            with gr.Tab("Tune") as page:
                tune_page(page)
            with gr.Tab("Explain") as page:
                explain_page(page)
    keep_out_of_ui_config(tab)
    return [(tab, "DebFilter", "debfilter")]
