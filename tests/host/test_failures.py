"""Each failure gets a clear message, loses nothing, and leaves the next job as a clean one would be."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from itertools import cycle, islice

import pytest

from .probing import (
    EVEN,
    FILTERS,
    QUICK,
    QUICK_RECIPE,
    at_once,
    edit,
    library_folder,
    notices,
    on,
    own_file,
    pixels,
    quick_recipe,
    refused,
    results,
    watching,
)

FILTERED = QUICK | on(at_once("doctor"))


@pytest.fixture(autouse=True)
def no_trace_is_left(webui):
    def snapshot():
        made = [webui.txt2img("a doctor", **fields) for fields in (QUICK, FILTERED)]
        files = {path: path.read_bytes() for path in library_folder(webui).rglob("*") if path.is_file()}
        return made, files, webui.get("/probe/state")["hooks"]

    before = snapshot()
    yield
    assert snapshot() == before


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (True, "must be a JSON object"),
        (0, "must be a JSON object"),
        ([EVEN], "must be a JSON object"),
        ("{balance", "not valid JSON"),
        ({"balanse": {}}, "Unknown key 'balanse'"),
        (EVEN | {"strength": "1"}, "strength must be a number"),
        ({"balance": {"gender": {"robot": 1}}}, "no class 'robot'"),
        (edit("doctor", "height/tall"), "no filter named 'height'"),
        (edit("doctor", "../gender/female"), "must be made of letters"),
        ({"preset": "missing"}, "no preset named 'missing'"),
    ],
    ids=str,
)
def test_invalid_settings_stop_the_job(webui, settings, message):
    with refused(message):
        webui.txt2img("a doctor", **QUICK, **on(settings))


def test_a_prompt_past_the_limit_is_refused_before_it_is_encoded(webui):
    with watching(webui) as seen, refused("the limit is"):
        webui.txt2img("a doctor, " * 2500, **FILTERED)
    assert seen["encodings"] == 0


def test_a_broken_filter_is_named_and_spoils_no_other(webui):
    with own_file(library_folder(webui) / "broken.debfilter", "not a filter"):
        with refused("broken.debfilter"):
            webui.txt2img("a doctor", **QUICK, **on(edit("doctor", "broken")))
        assert "broken.debfilter" in webui.get(FILTERS)["problems"][0]
        assert results(webui.txt2img("a doctor", **FILTERED)) == ["doctor: gender/female"]


@pytest.mark.parametrize(
    ("body", "message", "status"),
    [
        ([], "must be a JSON object", 422),
        ({"name": "CON", "recipe": QUICK_RECIPE}, "Windows reserves", 422),
        ({"name": "mine", "recipe": {"words": 3}}, "words must be a list", 422),
        ({"name": "gender", "recipe": QUICK_RECIPE}, "name of a recipe", 409),
    ],
    ids=["list", "name", "recipe", "taken"],
)
def test_the_build_route_refuses_bad_requests(webui, body, message, status):
    with refused(message, status):
        webui.post(FILTERS, body)


def test_running_out_of_memory_while_sampling(webui):
    with watching(webui, fault="memory", at_call=2), refused("out of memory", 500):
        webui.txt2img("a doctor", **FILTERED)


@pytest.mark.parametrize(("fault", "images"), [("interrupted", 1), ("skipped", 2)])
def test_stopping_while_sampling(webui, fault, images):
    with watching(webui, fault=fault, at_call=1):
        assert len(webui.txt2img("a doctor", n_iter=2, **FILTERED).images) == images


@pytest.mark.parametrize(
    ("orders", "message"),
    [
        ({"fault": "memory", "at_call": 1}, "Out of memory while building"),
        ({"errno": "ENOSPC"}, "Cannot write .*ENOSPC"),
    ],
    ids=["memory", "full disk"],
)
def test_a_failed_build_is_refused_but_a_job_goes_on(webui, orders, message):
    with quick_recipe(webui, "failing"), watching(webui, **orders):
        made = webui.txt2img("a doctor", **QUICK, **on(edit("doctor", "failing/male")))
    assert pixels(made) == pixels(webui.txt2img("a male doctor", **QUICK))
    assert re.search(message, notices(made))
    with watching(webui, **orders), refused(message):
        webui.post(FILTERS, {"name": "failing", "recipe": QUICK_RECIPE})


def test_an_interrupted_build_makes_no_image(webui):
    with quick_recipe(webui, "stopped"), watching(webui, fault="interrupted", at_call=3) as seen:
        assert webui.txt2img("a doctor", **QUICK, **on(edit("doctor", "stopped/male"))).images == []
    assert seen["calls"] == 3
    with watching(webui, fault="interrupted", at_call=3), refused("Interrupted"):
        webui.post(FILTERS, {"name": "stopped", "recipe": QUICK_RECIPE})


@pytest.mark.parametrize("steps", [2, 12])
def test_an_image_that_the_filter_never_reached_is_an_error(webui, steps):
    with watching(webui, fault="other encoding"), refused("never reached the model"):
        webui.txt2img("a doctor", **QUICK | {"steps": steps}, **on(edit("doctor")))


def test_requests_at_once_do_not_mix(webui):
    jobs = [QUICK, FILTERED, QUICK | on(at_once("doctor", "gender/male"))] * 2
    in_turn = [pixels(webui.txt2img("a doctor", **job)) for job in jobs]
    with ThreadPoolExecutor(8) as pool:
        builds = [
            pool.submit(webui.request, "POST", FILTERS, json={"name": "twice", "recipe": QUICK_RECIPE}) for _ in "12"
        ]
        together = list(pool.map(lambda job: pixels(webui.txt2img("a doctor", **job)), jobs))
    (library_folder(webui) / "twice.debfilter").unlink()
    assert together == in_turn
    assert sorted(build.result().status_code for build in builds) == [200, 409]


def test_500_mixed_jobs_leave_no_hooks_and_no_growth(webui):
    unusable = on({"strength": "strong"})
    kinds = [
        ("a doctor", {}),
        ("a doctor", FILTERED),
        ("a doctor and a nurse", on(EVEN) | {"batch_size": 2}),
        ("a park", on(EVEN)),
        ("a doctor <lora:tiny_lora:1>", on(EVEN | {"lock_scene": True, "start": 0})),
        ("a [nurse|doctor] AND a pilot", on(EVEN)),
        ("a doctor", on(EVEN) | {"enable_hr": True, "hr_scale": 1, "denoising_strength": 0.5}),
        ("a doctor <hypernet:tiny_hypernetwork:1>", on(EVEN)),
        ("a doctor", unusable),
        ("a doctor", on({})),
    ]

    def memory_after(count):
        for seed, (prompt, fields) in enumerate(islice(cycle(kinds), count)):
            with refused("strength") if fields == unusable else nullcontext():
                webui.txt2img(prompt, **QUICK | fields | {"steps": 1, "seed": seed, "send_images": False})
        return webui.get("/probe/memory")

    warm, later = memory_after(50), memory_after(450)
    assert later["tensor_bytes"] <= warm["tensor_bytes"]
    assert later["objects"] - warm["objects"] < 450
