"""An extension for tests only: it looks inside the host's process, and causes faults there."""

import errno
import gc
import hashlib
import re
from contextlib import ExitStack
from threading import Event
from unittest.mock import patch

import torch
from fastapi import APIRouter
from modules import processing, script_callbacks, scripts, shared
from modules.api.api import decode_base64_to_image
from torch.nn.modules.module import register_module_forward_hook, register_module_forward_pre_hook

UNET_CLASSES = re.compile("UNetModel|IntegratedUNet2DConditionModel|.*Transformer2DModel|MMDiTX?|NextDiT|WanModel")
LARGEST_LATENT = 16
router = APIRouter(prefix="/probe")
undo = ExitStack()
orders, seen, projections = {}, {}, {}
paused, go_on = Event(), Event()


def model():
    from lib_debfilter.webui.hosts import loaded_model

    return loaded_model()


def digest(cond):
    tensor = cond["crossattn"] if isinstance(cond, dict) else cond
    return hashlib.sha256(tensor.detach().float().cpu().numpy().tobytes()).hexdigest()[:8]


def before_module(module, args):
    seen["encodings"] += type(module).__name__ == "CLIPTextTransformer"
    if not UNET_CLASSES.fullmatch(type(module).__name__):
        return
    seen["calls"] += 1
    seen["passes"] += len(args[0])
    seen["checkpoints"].append(shared.sd_model.sd_checkpoint_info.name_for_extra)
    if layer := next((layer for name, layer in module.named_modules() if name.endswith("attn2")), None):
        projections.update({layer.to_k: "keys", layer.to_v: "values"})
    if seen["calls"] == orders.get("at_call"):
        if orders["fault"] == "memory":
            raise torch.cuda.OutOfMemoryError("CUDA out of memory.")
        if orders["fault"] == "pause":
            paused.set()
            go_on.wait()
        else:
            setattr(shared.state, orders["fault"], True)


def after_module(module, args, output):
    if module in projections:
        seen[projections[module]] += [[digest(row) for row in context] for context in args[0]]


def before_denoising(params):
    if orders.get("fault") == "other encoding":
        params.text_cond = params.text_uncond


@router.post("/watch")
def watch(given: dict):
    orders.update(given)
    go_on.clear()
    seen.update(calls=0, passes=0, encodings=0, keys=[], values=[], checkpoints=[])
    undo.callback(register_module_forward_pre_hook(before_module).remove)
    undo.callback(register_module_forward_hook(after_module).remove)
    if "seed" in given:
        torch.manual_seed(given["seed"])
    if "errno" in given:
        number = getattr(errno, given["errno"])
        undo.enter_context(patch("os.fsync", side_effect=OSError(number, errno.errorcode[number])))
    for flag, value in given.get("model_flags", {}).items():
        undo.enter_context(patch.object(shared.sd_model, flag, value, create=True))


@router.post("/report")
def report():
    undo.close()
    orders.clear()
    projections.clear()
    paused.clear()
    go_on.set()
    return seen


@router.get("/tokens")
def tokens(text: str):
    [chunks], _ = model()._text_engine.process_texts([text])
    return [token for chunk in chunks for token in chunk.tokens]


@router.get("/rows")
def rows(text: str, word: str):
    """Of a joint-attention model in the forks: the tokens behind a word's rows."""
    from lib_debfilter.families.joint_attention.rows import word_rows

    loaded, start = model(), text.index(word)
    found, [ids] = word_rows(loaded, text, (start, start + len(word))), loaded.tokens(text)
    *_, engine = (value for name, value in vars(loaded.sd_model).items() if name.startswith("text_processing_engine"))
    return {
        "word": engine.tokenizer.decode([ids[row] for row in found]),
        "is_inside": len(ids) <= len(loaded.encode(text)),
    }


@router.get("/state")
def state():
    hypernetworks = getattr(shared, "loaded_hypernetworks", ())
    networks = [net for hyper in hypernetworks for pair in hyper.layers.values() for net in pair]
    modules = [*model().unet.modules(), *networks]
    cached = processing.StableDiffusionProcessing.cached_c[1]
    return {
        "hooks": sum(len(module._forward_hooks) + len(module._forward_pre_hooks) for module in modules),
        "random": digest(torch.get_rng_state()),
        "cached": cached and [digest(e.cond) for parts in cached.batch for part in parts for e in part.schedules],
    }


@router.get("/memory")
def memory():
    gc.collect()
    objects = gc.get_objects()
    tensors = [entry for entry in objects if type(entry) is torch.Tensor]
    return {"objects": len(objects), "tensor_bytes": sum(tensor.numel() * tensor.element_size() for tensor in tensors)}


@router.post("/paint")
def paint(settings: dict):
    from lib_debfilter.storage.pictures import Request, Sampling
    from lib_debfilter.webui.app import WebUIApp
    from lib_debfilter.webui.session import exclusive, library

    with exclusive():
        requests = [Request("a doctor", seed) for seed in (1, 2, 3)]
        pictures = WebUIApp().generate(requests, library().settings(settings), Sampling(steps=2, batch_size=2))
        return [picture.infotext for picture in pictures]


@router.get("/optimisations")
def optimisations():
    from modules import shared_items

    return shared_items.cross_attention_optimizations()


@router.post("/styles")
def reload_styles():
    shared.prompt_styles.reload()


@router.get("/paused")
def is_paused():
    return paused.is_set()


@router.post("/reload")
def reload_ui():
    shared.state.request_restart()


class Probe(scripts.Script):
    def title(self):
        return "Probe"

    def show(self, is_img2img):
        return scripts.AlwaysVisible

    def before_process(self, p, *args):
        # What the gallery's upscale button does to a job.
        if "upscale" in orders:
            p.firstpass_image, p.txt2img_upscale = decode_base64_to_image(orders["upscale"]), True


def build_briefly(model, name, recipe, progress):
    """Tests build the one-prompt recipe dozens of times, and none looks at its start. So it gets one trial."""
    from lib_debfilter.calibration import builder, trials

    is_brief = len(recipe.examples) == 1 and model.identity.checkpoint == "testbed"
    with patch.object(trials, "PICTURES", 1 if is_brief else trials.PICTURES):
        return builder.build_filter(model, name, recipe, progress)


def app_started(demo, app):
    import lib_debfilter.app
    from lib_debfilter.webui.hosts import host_class

    # Building at a real model's trained size would take hours on a CPU.
    trained = host_class().latent_size.fget
    host_class().latent_size = property(lambda self: trained(self) if trained(self) <= LARGEST_LATENT else 8)
    lib_debfilter.app.build_filter = build_briefly
    app.include_router(router)


script_callbacks.on_app_started(app_started)
script_callbacks.on_cfg_denoiser(before_denoising)
