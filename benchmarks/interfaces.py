"""The wait that a user sees on the command line, over the API and at the panel's Generate button.

It always uses the embedded testbed, with 12 Euler steps: its images are so cheap that any other cost stands out.
The host is the AUTOMATIC1111 at $DEBFILTER_WEBUI or ~/stable-diffusion-webui, on the CPU, and the panel is driven in
Chromium. CPU time is the command's or the host's own; wall time also holds the browser, and any other load.
"""

import json
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import count
from math import gcd
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil  # type: ignore[import-untyped]

from lib_debfilter.core.errors import DebFilterError
from lib_debfilter.core.infotext import HASHES_KEY
from lib_debfilter.core.settings import EVEN_GENDER

from .bench import Bench
from .cache import source_digest
from .judge import PACKAGE
from .tables import Row, mean, shown, table

_PROMPT = "a photo of a nurse"
_LARGEST_BATCH = 5
_BROWSER_TIMEOUT_MS = 300_000
_ENABLE_BOX = "#txt2img_debfilter-visible-checkbox"
_PAGE_DEFAULTS = {
    "txt2img/Prompt/value": _PROMPT,
    "txt2img/Width/value": 128,
    "txt2img/Height/value": 128,
    "txt2img/CFG Scale/value": 4,
    "customscript/sampler.py/txt2img/Sampling steps/value": 12,
    "customscript/sampler.py/txt2img/Sampling method/value": "Euler",
}

# Makes so many images, with DebFilter on or off.
Generate = Callable[[int, bool], None]
# What was done, to the wall and CPU seconds of each time that it was done.
Timings = dict[str, list[tuple[float, float]]]


class _Missing(Exception):
    """The host or the browser."""


def report(bench: Bench) -> Iterator[str]:
    many, repeats = bench.sizes.many, bench.sizes.repeats
    key = source_digest([*PACKAGE.rglob("*.py"), *PACKAGE.parent.glob("javascript/*.js")]), many, repeats
    timings = bench.cache.value(("command line", key), partial(_command_line, many, repeats))
    try:
        timings |= bench.cache.value(("host", key), partial(_host, many, repeats))
    except (_Missing, ModuleNotFoundError) as error:
        yield f"The API and the panel were not timed: {error}"
    yield "The embedded testbed in float32, whatever the model above. A figure without an interval was measured once."
    yield table([_row(label, times) for label, times in timings.items()])


def _row(label: str, times: list[tuple[float, float]]) -> Row:
    wall, cpu = (shown(mean(one)) for one in zip(*times, strict=True))
    return {"What": label, "Wall seconds": wall, "CPU seconds": cpu}


def _timed(work: Callable[[], object]) -> tuple[float, float]:
    def now() -> tuple[float, float]:
        process = psutil.Process()
        running = [child.cpu_times() for child in process.children() if "launch.py" in child.cmdline()]
        ended = process.cpu_times()
        return time.perf_counter(), sum(
            t.user + t.system for t in running
        ) + ended.children_user + ended.children_system

    wall, cpu = now()
    work()
    wall_after, cpu_after = now()
    return wall_after - wall, cpu_after - cpu


def _usage(name: str, generate: Generate, many: int, repeats: int) -> Timings:
    # The first job of all loads things that have nothing to do with DebFilter.
    generate(1, False)
    timings = {f"{name}: first use, which builds the filter": [_timed(partial(generate, 1, True))]}
    for images in [*[1] * repeats, many]:
        for on in (False, True):
            label = f"{name}: a batch of {images}, {'on' if on else 'off'}"
            timings.setdefault(label, []).append(_timed(partial(generate, images, on)))
    return timings


def _command_line(many: int, repeats: int) -> Timings:
    def run(*arguments: object) -> None:
        command = [sys.executable, "-m", "lib_debfilter.cli.main", *map(str, arguments)]
        if (ended := subprocess.run(command, capture_output=True, text=True, check=False)).returncode:
            raise DebFilterError(f"debfilter {arguments[0]} failed: {ended.stderr[-1000:]}")

    with TemporaryDirectory() as name:
        folder, runs = Path(name), count()

        def generate(images: int, on: bool) -> None:
            (settings := folder / "settings.json").write_text(EVEN_GENDER.to_json() if on else "{}")
            places = "--folder", folder, "--settings", settings, "--out", folder / str(next(runs))
            run("generate", _PROMPT, "--count", images, "--steps", 12, "--cfg", 4, *places)

        start = {"Command line: start-up (--help)": [_timed(partial(run, "--help")) for _ in range(repeats)]}
        # Each command starts afresh, which takes seconds, so none is repeated.
        return start | _usage("Command line", generate, many, 1)


def _host(many: int, repeats: int) -> Timings:
    from tests.host import webui

    folder = webui.default_host_folder()
    if not webui.is_installed(folder) or webui.host_kind(folder) != "a1111":
        raise _Missing(f"there is no AUTOMATIC1111 with a venv at {folder}. Set DEBFILTER_WEBUI.")
    if not (chromium := webui.find_chromium()):
        raise _Missing("there is no Chromium on PATH. Install it, or set DEBFILTER_CHROMIUM.")
    with closing(webui.WebUI(link_repository=False)) as host:
        timings = {"WebUI: start-up without the extension": [_restart(host)]}
    with closing(webui.WebUI()) as host:
        (host.data_folder / "ui-config.json").write_text(json.dumps(_PAGE_DEFAULTS), encoding="utf-8")
        timings["WebUI: start-up with the extension"] = [_restart(host)]
        timings |= _usage("API", partial(_over_api, host), many, repeats)
        # So that the panel has a first use too.
        shutil.rmtree(host.data_folder / "embeddings" / "debfilter" / "built")
        with _page(chromium, host.url) as page:
            return timings | _usage("Panel", partial(_at_panel, page, count(10**6, 10**5)), many, repeats)


def _restart(host: Any) -> tuple[float, float]:
    """A first start also fills caches, which would count against whichever host goes first."""
    host.start()
    host.stop()
    return _timed(host.start)


def _over_api(host: Any, images: int, on: bool) -> None:
    size = gcd(images, _LARGEST_BATCH)
    scripts = {"DebFilter": {"args": [EVEN_GENDER.to_dict()]}} if on else {}
    _check(host.txt2img(_PROMPT, batch_size=size, n_iter=images // size, alwayson_scripts=scripts).infotexts[-1], on)


def _at_panel(page: Any, seeds: Iterator[int], images: int, on: bool) -> None:
    seed, size = next(seeds), gcd(images, _LARGEST_BATCH)
    for field, value in {"batch_size": size, "batch_count": images // size, "seed": seed}.items():
        page.fill(f"#txt2img_{field} input[type=number]", str(value))
    page.set_checked(_ENABLE_BOX, on)
    page.click("#txt2img_generate")
    _check(page.locator("#html_info_txt2img", has_text=f"Seed: {seed}").first.inner_text(), on)


@contextmanager
def _page(chromium: str, url: str) -> Iterator[Any]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page(viewport={"width": 1400, "height": 1400})
        page.set_default_timeout(_BROWSER_TIMEOUT_MS)
        page.route(lambda address: not address.startswith(url), lambda route: route.abort())
        page.goto(url)
        page.wait_for_selector(_ENABLE_BOX)
        yield page


def _check(infotext: str, on: bool) -> None:
    if (HASHES_KEY in infotext) != on or "Steps: 12, Sampler: Euler," not in infotext or "128x128" not in infotext:
        raise DebFilterError(
            f"The host did not make what was to be timed, with DebFilter {'on' if on else 'off'}: {infotext}"
        )
