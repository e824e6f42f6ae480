import shutil
from contextlib import contextmanager

import pytest
from safetensors.torch import load_file, save_file

from benchmarks.judge import SECOND_TESTBED
from benchmarks.lora import BIASED_LORA

from . import checkpoints
from .panel_page import Tab
from .probing import MINIATURES, PROBE, library_folder
from .webui import TESTBED, WebUI, default_host_folder, find_chromium, host_kind, is_installed

# After a job's `override_settings`, the host restores only the options that config.json has.
OVERRIDDEN_OPTIONS = {
    "CLIP_stop_at_last_layers": 1,
    "batch_cond_uncond": True,
    "debfilter_exclude": "",
    "debfilter_include": "",
    "hires_fix_use_firstpass_conds": False,
    "lora_functional": False,
    "token_merging_ratio": 0.0,
}
# The browser can reach nothing but this machine.
BROWSER_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


@pytest.fixture(scope="session")
def a1111_folder():
    folder = default_host_folder()
    if not is_installed(folder):
        pytest.skip(f"No WebUI with a venv at {folder}. Set DEBFILTER_WEBUI to run the host and browser tests.")
    if host_kind(folder) != "a1111":
        pytest.skip("This test needs the testbed, which only AUTOMATIC1111 loads.")
    return folder


@pytest.fixture(scope="session")
def twin(tmp_path_factory):
    """The testbed's weights in another file: a second checkpoint of its family, which the host loads afresh."""
    path = tmp_path_factory.mktemp("twin") / "twin.safetensors"
    save_file(load_file(TESTBED), path, {"name": "twin"})
    shutil.copy(TESTBED.with_suffix(".yaml"), path.with_suffix(".yaml"))
    shutil.copytree(TESTBED.with_name("clip"), path.with_name("clip"))
    return path


@pytest.fixture(scope="session")
def second(tmp_path_factory):
    """The second testbed, under a name of its own."""
    folder = shutil.copytree(SECOND_TESTBED, tmp_path_factory.mktemp("second") / "second")
    (folder / "testbed.yaml").rename(folder / "second.yaml")
    return (folder / "testbed.safetensors").rename(folder / "second.safetensors")


@pytest.fixture(scope="session")
def webui(a1111_folder, twin, second):
    """One AUTOMATIC1111 for all tests that can share it. They must leave its options and checkpoint unchanged."""
    with WebUI(
        a1111_folder,
        checkpoints=[
            TESTBED,
            twin,
            second,
            checkpoints.tiny_sd2(),
            checkpoints.tiny_sdxl(),
            checkpoints.outline("sd3"),
        ],
        extensions=[PROBE, MINIATURES],
        settings=OVERRIDDEN_OPTIONS,
        loras=[checkpoints.tiny_lora(), BIASED_LORA],
        hypernetworks=[checkpoints.tiny_hypernetwork()],
        embeddings=[checkpoints.tiny_embedding()],
    ) as host:
        yield host


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    executable = find_chromium()
    if executable is None:
        pytest.skip("No Chromium on PATH. Install it, or set DEBFILTER_CHROMIUM, to run the browser tests.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=BROWSER_FLAGS)


@contextmanager
def windows_of(browser):
    """Gives a function that opens a host's page in a new browser window."""
    contexts = []

    def open_(host, path="/", **options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1400, "height": 1400}, **options}))
        page = contexts[-1].new_page()
        page.goto(host.url + path)
        page.wait_for_selector("#txt2img_prompt textarea", timeout=90_000)
        return page

    yield open_
    for context in contexts:
        context.close()


@pytest.fixture
def open_page(browser):
    with windows_of(browser) as open_:
        yield open_


@pytest.fixture(scope="module")
def kept_page(webui, browser):
    """Loading the page takes longer than most tests."""
    with windows_of(browser) as open_:
        yield open_(webui)


@pytest.fixture
def folder(webui):
    """The shared host's debfilter folder. What a test adds to it is removed, except filters built on first use."""
    folder = library_folder(webui)
    (folder / "presets").mkdir(parents=True, exist_ok=True)
    before = set(folder.rglob("*"))
    yield folder
    for path in set(folder.rglob("*")) - before:
        if path.is_file() and "built" not in path.relative_to(folder).parts:
            path.unlink()


@contextmanager
def without_script_errors(page):
    errors = []

    def note(error):
        errors.append(error.stack)

    page.on("pageerror", note)
    yield Tab(page)
    page.remove_listener("pageerror", note)
    assert not [error for error in errors if "debfilter" in error]


@pytest.fixture
def tab(webui, open_page, folder):
    """On a page of its own, as a new user finds it."""
    with without_script_errors(open_page(webui)) as tab:
        yield tab


@pytest.fixture
def used_tab(kept_page):
    """For tests that need no fresh page. Its txt2img panel is ticked and open, with the default settings."""
    with without_script_errors(kept_page) as tab:
        tab.start_over()
        yield tab
