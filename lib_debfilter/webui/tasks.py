"""Buttons for long work on the host's model: a progress bar, Interrupt, and errors shown as messages."""

import html
import json
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from copy import copy
from typing import Any

import gradio as gr
from modules import errors, progress, shared

from ..core.errors import DebFilterError, Interrupted
from .session import check_interrupt, exclusive

# Tasks that were interrupted before their turn came.
_withdrawn: set[str] = set()
# By task id, for a page that was reloaded or closed meanwhile. Reports are large, so only the latest stay.
_results: dict[str, Future[list[Any]]] = {}
_KEPT_RESULTS = 8
_LOST = "The task that was running here is gone: the WebUI has restarted, or run many others since. Start it again."


class Task:
    """Creates a start button, an Interrupt button and a line for messages. javascript/debfilter_tasks.js drives them.

    Their ids are `elem_id` plus _start, _stop and _message. The host would take an _interrupt for its own button.
    """

    def __init__(self, elem_id: str, label: str) -> None:
        self._name = json.dumps(elem_id)
        with gr.Column(elem_id=elem_id, elem_classes=["debfilter-task"], min_width=0) as column:
            with gr.Row():
                self._start = gr.Button(label, variant="primary", elem_id=f"{elem_id}_start")
                interrupt = gr.Button("Interrupt", elem_id=f"{elem_id}_stop", elem_classes=["debfilter-interrupt"])
            self._message = gr.HTML(elem_id=f"{elem_id}_message")
            self._resume = gr.Button(elem_id=f"{elem_id}_resume", elem_classes=["debfilter-unseen"])
            self._task_id = gr.Textbox(visible=False)
        keep_out_of_ui_config(column)
        running_id = f"() => debfilterTasks.runningId({self._name})"
        interrupt.click(_interrupt, [self._task_id], _js=running_id, queue=False, show_progress="hidden")

    def on_start(
        self,
        work: Callable[..., Sequence[Any]],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        read_inputs: str = "values => values",
        afterwards: str = "",
    ) -> None:
        """`work` gets the inputs' values, runs inside `session.exclusive`, and returns a value for each output.

        If it raises, the message is shown and the outputs are emptied, so that no earlier result passes for this one's.
        `read_inputs` is JavaScript that may replace the list of values, and `afterwards` runs when the task has ended.
        """

        def failure(message: str) -> list[Any]:
            return [notice(message), *map(_as_at_first, outputs)]

        def attempt(task_id: str, values: Sequence[Any]) -> list[Any]:
            try:
                with exclusive(task_id):
                    if task_id in _withdrawn:
                        raise Interrupted
                    show_progress(0, 1)
                    return ["", *work(*values)]
            except Exception as error:
                return failure(explain(error))
            finally:
                _withdrawn.discard(task_id)

        def run(task_id: str, *values: Any) -> list[Any]:
            for old in [key for key, future in list(_results.items()) if future.done()][:-_KEPT_RESULTS]:
                _results.pop(old, None)
            result = _results[task_id] = Future()
            result.set_result(attempt(task_id, values))
            return resume(task_id)

        def resume(task_id: str) -> list[Any]:
            result = _results.get(task_id)
            # Gradio takes apart the updates that it is given.
            return [task_id, *map(copy, result.result() if result else failure(_LOST))]

        # Gradio appends the outputs' values to the arguments.
        values = f"({read_inputs})(values.slice(0, {len(inputs)}))"
        start = f"(_, ...values) => [debfilterTasks.start({self._name}), ...{values}]"
        running_id = f"() => [debfilterTasks.runningId({self._name})]"
        finish = f"id => {{ debfilterTasks.finish({self._name}, id); {afterwards} }}"
        shown = [self._task_id, self._message, *outputs]
        for event in (
            self._start.click(run, [self._task_id, *inputs], shown, _js=start, show_progress="hidden"),
            self._resume.click(resume, [self._task_id], shown, _js=running_id, show_progress="hidden"),
        ):
            event.then(None, [self._task_id], _js=finish)


def show_progress(done: int, total: int, text: str | None = None) -> None:
    """Move the running task's bar. The host itself adds one to `done` for each batch that it paints."""
    shared.state.job_no, shared.state.job_count, shared.state.textinfo = done, total, text


def count_images(done: int, total: int) -> None:
    check_interrupt()
    show_progress(done, total, f"{done:,} of {total:,} images")


def explain(error: Exception) -> str:
    """The message for the user. Call it while handling the error: an unforeseen one is logged with its traceback."""
    if isinstance(error, DebFilterError):
        return str(error)
    errors.report("DebFilter failed", exc_info=True)
    return f"{type(error).__name__}: {error} (the console has the details)"


def notice(text: str) -> str:
    return f'<p class="debfilter-notice" role="alert">{html.escape(text)}</p>'


def keep_out_of_ui_config(block: Any) -> None:
    """ui-config.json would freeze the values and limits that this block and all inside it had at the first start."""
    block.do_not_save_to_config = True
    for child in getattr(block, "children", ()):
        keep_out_of_ui_config(child)


def _as_at_first(output: Any) -> Any:
    return output.value if isinstance(output, gr.State) else gr.update(value=output.value, visible=output.visible)


def _interrupt(task_id: str) -> None:
    # The job that is running may be somebody else's.
    if task_id == progress.current_task:
        shared.state.interrupt()
    elif task_id not in progress.finished_tasks:
        _withdrawn.add(task_id)
