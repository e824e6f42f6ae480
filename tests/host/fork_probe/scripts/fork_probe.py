"""An extension for the tests of the forks only."""

from contextlib import ExitStack
from unittest.mock import patch

import torch
from fastapi import APIRouter
from modules import script_callbacks

router = APIRouter(prefix="/fork-probe")
undo = ExitStack()


def hide_layer_widths(sd_model):
    """As in the forks' bitsandbytes and GGUF layers."""
    for module in sd_model.forge_objects.unet.model.modules():
        if vars(module).pop("in_features", None):
            # Neo logs every layer, and torch's description has the width.
            module.extra_repr = lambda: ""


@router.get("/model")
def model():
    from lib_debfilter.webui.hosts import loaded_model

    loaded = loaded_model()
    return {
        "noise_levels": loaded.noise_levels,
        "shows_widths": any(hasattr(module, "in_features") for module in loaded.unet.modules()),
    }


@router.post("/no-reuse")
def predict_every_negative():
    from lib_debfilter.webui.hosts.negative import NegativeCache

    undo.enter_context(patch.object(NegativeCache, "begin", lambda self, reuse: None))


@router.post("/trace-only")
def compile_without_generating_code():
    """Tracing is what skips hooks. Generating code as well would take minutes."""
    compile = torch.compile
    undo.enter_context(patch.object(torch, "compile", lambda model, **_: compile(model, backend="eager")))


@router.post("/undo")
def undo_changes():
    undo.close()


script_callbacks.on_model_loaded(hide_layer_widths)
script_callbacks.on_app_started(lambda demo, app: app.include_router(router))
