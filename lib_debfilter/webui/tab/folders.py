"""Which folders the page and the API may audit."""

import os
from pathlib import Path

from modules import shared

from ...audit.sources import Source, folder_source
from ...core.errors import DebFilterError
from ...core.settings import Settings
from ..options import unquoted


def typed_folder_source(text: str, settings: Settings) -> Source:
    if shared.cmd_opts.hide_ui_dir_config:
        raise DebFilterError("Folders cannot be audited: the WebUI was started with --hide-ui-dir-config.")
    if not unquoted(text) or "\0" in text:
        raise DebFilterError("Give the path of a folder on the computer that runs the WebUI.")
    folder = Path(os.path.expanduser(unquoted(text)))  # noqa: PTH111 (pathlib's raises for an unknown user)
    return folder_source(folder, settings, _check_access)


def _check_access(path: Path) -> None:
    """A WebUI that others can reach shows them no more than Gradio would serve."""
    if not shared.cmd_opts.webui_is_non_local:
        return
    real = Path(os.path.realpath(path))
    for root in map(os.path.realpath, shared.cmd_opts.gradio_allowed_path):
        if real.is_relative_to(root) and not any(part.startswith(".") for part in real.relative_to(root).parts):
            return
    raise DebFilterError(
        "This WebUI can be reached from other computers, so it reads only inside its data folder and the folders "
        "given with --gradio-allowed-path."
    )
