"""The DebFilter accordion.

Gradio provides the frame and one hidden text box. The files in javascript/ draw the controls, and write each change
into that box at once, so Generate always sends what the page shows and unused rows cost nothing at start-up.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import gradio as gr
from modules.ui_components import InputAccordion

from ...core.infotext import SETTINGS_KEY
from ...core.settings import Settings
from ..tasks import Task, keep_out_of_ui_config
from .building import build
from .calls import answer
from .form import settings_of
from .infotext import pasted_form


class Panel:
    def __init__(self, tab: str) -> None:
        self._id = f"{tab}_debfilter"
        page = f"debfilter.panels.{tab}"
        with InputAccordion(False, label="DebFilter", elem_id=self._id) as enabled:
            form = gr.Textbox("", label="DebFilter panel", visible=False, elem_id=f"{self._id}_form")
            self._place("main")
            for section in ("Weights", "Advanced", "Presets"):
                with self._folded(section):
                    self._place(section.lower())
            with self._folded("Filters"):
                self._place("filters")
                with self._folded("Build"):
                    self._place("build")
                    task = Task(f"{self._id}_task", "Build filter")
                    outcome = gr.HTML(elem_id=f"{self._id}_outcome")
            message = gr.Textbox(visible=False)
            # Never clicked: the page posts to the event's address, which spares Gradio a redraw at every key.
            gr.Button(visible=False).click(answer, [message], [message], api_name=self._id, queue=False)

        form.change(None, _js=f"() => {{ setTimeout(() => {page}?.look()); }}")
        task.on_start(build, [message], [outcome], f"() => [{page}.buildRequest()]", afterwards="debfilter.refresh();")
        for block in (enabled, enabled.accordion):
            keep_out_of_ui_config(block)

        self.controls = [enabled, form]
        # Functions and not keys: for keys, Send to img2img would copy this panel over what the image itself says.
        self.infotext_fields = [(enabled, lambda fields: SETTINGS_KEY in fields), (form, _pasted_text)]

    def is_enabled(self, values: Sequence[Any]) -> bool:
        return bool(values) and values[0] is True

    def read(self, values: Sequence[Any]) -> Settings:
        return settings_of(values[1])

    def _folded(self, label: str) -> Any:
        return gr.Accordion(label, open=False, elem_id=f"{self._id}_{label.lower()}_section")

    def _place(self, name: str) -> None:
        gr.Column(elem_id=f"{self._id}_{name}", elem_classes=["debfilter"], min_width=0)


def _pasted_text(fields: Mapping[str, Any]) -> str | None:
    form = pasted_form(fields)
    return None if form is None else json.dumps(form)
