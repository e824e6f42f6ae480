"""From the arguments that several commands share to the objects they need."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace

from ..app import App
from ..core.settings import Settings
from ..diffusers_host.host import DiffusersHost
from ..diffusers_host.loading import Source
from ..diffusers_host.model import DiffusersModel
from ..diffusers_host.sampling import image_size, usual_guidance
from ..storage.files import explaining, read_json
from ..storage.library import Library
from ..storage.pictures import Sampling
from ..storage.shares import with_shares

_PIXELS_PER_BATCH = 512 * 512


def app_from(given: Namespace) -> App:
    option = vars(given).get
    size = option("width"), option("height")
    source = Source(given.model, option("device"), loras=tuple(option("lora") or ()), size=size)
    return App(DiffusersHost(source), Library(given.folder), option("clip"))


def model_of(app: App) -> DiffusersModel:
    assert isinstance(app.model, DiffusersModel)
    return app.model


def settings_from(given: Namespace) -> Settings:
    library = Library(given.folder)
    settings = _named_settings(given, library)
    if given.people:
        settings, notes = with_shares(settings, given.people, library.catalogue()[0])
        print_notices(notes)
    return settings


def _named_settings(given: Namespace, library: Library) -> Settings:
    if given.settings:
        with explaining(f"use the settings in {given.settings}"):
            return library.settings(read_json(given.settings))
    return library.presets.load(given.preset) if given.preset else library.default_settings()


def sampling_from(given: Namespace, app: App) -> Sampling:
    model = model_of(app)
    cfg = usual_guidance(model) if given.cfg is None else given.cfg
    sampling = Sampling(given.steps, cfg, given.sampler, given.width, given.height, given.negative)
    width, height = image_size(model, sampling)
    return replace(sampling, batch_size=given.batch_size or max(1, _PIXELS_PER_BATCH // (width * height)))


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        print(f"Notice: {notice}", file=sys.stderr)
