"""The always-on script in txt2img and img2img."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import gradio as gr
from modules import scripts, shared

from ..core.errors import DebFilterError, Interrupted
from ..core.infotext import INFOTEXT_KEYS
from ..core.settings import Settings
from ..core.words import check_prompt_length
from ..storage.renames import renamed
from . import follow, options, seeds, series, xyz
from .app import WebUIApp
from .intercept import intercept_once
from .panel import Panel
from .panel.plan import plan_of
from .run import Run
from .session import library

_DREW_SEED = "_debfilter_drew_seed"


class DebFilterScript(scripts.Script):  # type: ignore[misc]
    def title(self) -> str:
        return "DebFilter"

    def show(self, is_img2img: bool) -> Any:
        return scripts.AlwaysVisible

    def ui(self, is_img2img: bool) -> list[Any]:
        # The API's one argument. The page leaves it empty and sends the panel's controls instead.
        api_settings = gr.Textbox(label="DebFilter settings", visible=False)
        api_settings.do_not_save_to_config = True
        self.panel = Panel("img2img" if is_img2img else "txt2img")
        self.infotext_fields = self.panel.infotext_fields
        return [api_settings, *self.panel.controls]

    def before_process(self, p: Any, api_settings: object = None, *controls: Any) -> None:
        if p.seed in (-1, "-1", "", None) and not follow.is_face_pass(p) and self.is_on(p, api_settings, controls):
            # `process` stops the job over settings that cannot be used.
            with suppress(DebFilterError):
                _draw_seed(p, self.settings(p, api_settings, controls))

    def process(self, p: Any, api_settings: object = None, *controls: Any) -> None:
        if follow.is_face_pass(p):
            return
        if inherited := Run.of(p):
            inherited.remove_from(p)

        def begin(init: Any, *args: Any, **kwargs: Any) -> Any:
            try:
                _start_run(p, self.settings(p, api_settings, controls))
            except Interrupted:
                # The host then ends the job in its usual way, before the first image.
                shared.state.interrupted = True
            except DebFilterError as error:
                xyz.note_refusal(p, error)
                raise
            return init(*args, **kwargs)

        if self.is_on(p, api_settings, controls):
            intercept_once(p, "init", begin)

    def process_batch(self, p: Any, *args: Any, **kwargs: Any) -> None:
        # X/Y/Z cells share one dictionary, and a cell with nothing to do must not show its neighbour's entries.
        for key in INFOTEXT_KEYS:
            p.extra_generation_params.pop(key, None)
        follow.note_batch(p)

    def postprocess(self, p: Any, processed: Any, *args: Any) -> None:
        if vars(p).pop(_DREW_SEED, False):
            p.seed = -1
        run = Run.of(p)
        if run is None:
            return
        if run.p is p:
            # A plot shows only its first cell's comments, and that cell's tally would pass for the whole plot's.
            tally = [] if xyz.axis_values(p) else [run.tally()]
            processed.comments += "".join(f"DebFilter: {line}\n" for line in [*tally, *run.job.notices])
            follow.remember(p, run, processed.images)
        run.remove_from(p)

    def is_on(self, p: Any, api_settings: object, controls: Sequence[Any]) -> bool:
        return api_settings not in (None, "") or bool(xyz.axis_values(p)) or self.panel.is_enabled(controls)

    def settings(self, p: Any, api_settings: object, controls: Sequence[Any]) -> Settings:
        given = self.panel.read(controls) if api_settings in (None, "") else library().settings(api_settings)
        return xyz.with_axes(given, xyz.axis_values(p))


def settings_of_job(p: Any) -> Settings | None:
    """For a job that has not begun. None if DebFilter is off."""
    for script in p.scripts.alwayson_scripts if p.scripts else ():
        if isinstance(script, DebFilterScript):
            api_settings, *controls = p.script_args[script.args_from : script.args_to]
            if script.is_on(p, api_settings, controls):
                return script.settings(p, api_settings, controls)
    return None


def _draw_seed(p: Any, settings: Settings) -> None:
    """Before other extensions derive anything from the seed."""
    if not (isinstance(p.prompt, str) and isinstance(p.negative_prompt, str)):
        return
    plan = plan_of(p.prompt, p.negative_prompt, p.styles or [], options.with_own_words(settings))
    if plan.period > 1:
        p.seed = seeds.draw(plan, 1 if p.subseed_strength else p.batch_size * p.n_iter)
        setattr(p, _DREW_SEED, True)


def _start_run(p: Any, settings: Settings) -> None:
    if settings.filter_names:
        check_prompt_length(*p.all_prompts, *p.all_negative_prompts)
    job = WebUIApp().job(renamed(series.with_source_record(p, settings), library().new_names()))
    shift = series.seed_shift(p, job.plan(p.all_prompts[0], p.all_negative_prompts[0])) if settings.filter_names else 0
    Run(p, job, follow.origins_of(p, job), shift)
