"""Hosts started in other ways. Every test host also has its own --data-dir."""

import pytest

from .probing import (
    EVEN,
    FILTERS,
    PROBE,
    QUICK,
    QUICK_RECIPE,
    assert_as_typed,
    at_once,
    chosen,
    genders,
    on,
    pixels,
    results,
)
from .test_plots import plot
from .webui import WebUI

LOGIN = ("user", "secret")
HIRES = {"enable_hr": True, "hr_scale": 1, "denoising_strength": 0.9, "hr_prompt": "a photo of a doctor"}


def assert_both_passes_are_filtered(host):
    typed = {"hr_prompt": "a photo of a female doctor"}
    assert_as_typed(host, "a doctor", at_once("doctor"), "a female doctor", None, typed, **HIRES)


@pytest.fixture(scope="module")
def embeddings(tmp_path_factory):
    return tmp_path_factory.mktemp("elsewhere") / "my embeddings é"


@pytest.fixture(scope="module")
def host(a1111_folder, embeddings):
    flags = ["--medvram", "--api-auth", "other:one," + ":".join(LOGIN), "--subpath", "sd"]
    with WebUI(a1111_folder, extensions=[PROBE], flags=[*flags, "--embeddings-dir", str(embeddings)]) as host:
        host.session.auth = LOGIN
        yield host


def test_medvram(host):
    assert_both_passes_are_filtered(host)


def test_filters_go_to_the_embeddings_folder_and_are_not_taken_for_embeddings(host, embeddings):
    host.post(FILTERS, {"name": "nurse", "recipe": QUICK_RECIPE})
    assert (embeddings / "debfilter" / "nurse.debfilter").is_file()
    host.post("/sdapi/v1/refresh-embeddings")
    assert host.get("/sdapi/v1/embeddings") == {"loaded": {}, "skipped": {}}
    assert "Error loading embedding" not in host.log()


@pytest.mark.parametrize(("method", "path"), [("GET", FILTERS), ("POST", FILTERS), ("GET", "/debfilter/v1/presets")])
def test_routes_need_the_apis_login(host, method, path):
    def status(auth):
        return host.request(method, path, json={"name": "gender"}, auth=auth).status_code

    assert [status(auth) for auth in (lambda request: request, ("user", "one"), LOGIN)] == [401, 401, 200]


def test_reloading_the_ui_three_times_changes_nothing(host):
    def make():
        return plot(host, "Strength", "0.5, 1", at_once("doctor")), host.get(FILTERS), host.get("/probe/state")["hooks"]

    before = make()
    for _ in range(3):
        logged = len(host.log())
        host.post("/probe/reload")
        host.wait_for_start(logged)
    assert make() == before


def test_nowebui_lowvram_and_fp8(a1111_folder):
    # The host's live preview fails under fp8 on a CPU.
    flags, settings = ["--nowebui", "--lowvram"], {"fp8_storage": "Enable", "live_previews_enable": False}
    with WebUI(a1111_folder, extensions=[PROBE], flags=flags, settings=settings) as host:
        plain, hooks = host.txt2img("a doctor", **QUICK), host.get("/probe/state")["hooks"]
        assert "FP8 weight" in plain.infotexts[0]
        assert host.post(FILTERS, {"name": "gender"})["trusted"]
        assert_both_passes_are_filtered(host)
        made = host.txt2img("a photo of a nurse", batch_size=4, **on(EVEN))
        assert len(set(results(made))) == 2
        assert genders(made) == chosen(made)
        assert pixels(host.txt2img("a doctor", **QUICK)) == pixels(plain)
        assert host.get("/probe/state")["hooks"] == hooks
