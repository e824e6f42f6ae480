"""For tests of what surrounds the pictures: no build, and a step or two at the smallest size."""

from lib_debfilter.app import App
from lib_debfilter.calibration.builder import unmeasured_filter
from lib_debfilter.diffusers_host.host import DiffusersHost
from lib_debfilter.storage.pictures import Sampling

TINY = Sampling(steps=1, cfg=1, width=64, height=64, batch_size=8)


def floor_app(model, library):
    for name in ("gender", "age"):
        library.keep(unmeasured_filter(model, name, library.recipe_of(name)))
    return App(DiffusersHost(model), library)
