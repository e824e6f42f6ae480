"""Registering with the host. Reload UI clears callbacks and runs this again."""

from typing import Any

from modules import extra_networks, script_callbacks

from . import audit_routes, members, options, routes, sampling_pass, xyz
from .follow import FacePassFollower
from .script import settings_of_job
from .tab import create_tab, txt2img


def register() -> None:
    script_callbacks.on_ui_settings(options.add_options)
    script_callbacks.on_cfg_denoiser(sampling_pass.note_parameters)
    script_callbacks.on_before_ui(_before_ui)
    script_callbacks.on_after_component(txt2img.note_component)
    script_callbacks.on_ui_tabs(create_tab)
    script_callbacks.on_app_started(_app_started)


def _before_ui() -> None:
    members.mark_tiles()
    xyz.add_axes()
    xyz.refuse_unusable_plots(settings_of_job)
    extra_networks.register_extra_network(FacePassFollower())


def _app_started(demo: Any, app: Any) -> None:
    routes.add_routes(app, audit_routes.router)
