"""The DebFilter tab and its routes, on the shared WebUI. It counts as reachable from other computers."""

import csv
import json
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest
from playwright.sync_api import expect

from benchmarks.judge import Reading
from lib_debfilter.audit.classifier import TESTBED_CLIP
from lib_debfilter.core.recipe import RECIPE
from lib_debfilter.core.settings import SETTINGS

from .panel_page import Tab
from .probing import QUICK, by_offset, on, pausing, pixels, recorded_settings, watching
from .webui import WebUI, encode_image

ROUTES = "/debfilter/v1"
SAMPLING = {"steps": 12, "cfg_scale": 4, "width": 128, "height": 128, "batch_size": 2}
PATIENCE = 180_000


@pytest.fixture(scope="module")
def images(webui):
    return webui.txt2img("a nurse", batch_size=2)[0][-2:] + webui.txt2img("an empty room")[0]


@pytest.fixture(scope="module")
def folder(webui, images):
    folder = webui.data_folder / "pictures to audit"
    folder.mkdir()
    for number, image in enumerate(images):
        image.save(folder / f"{number}.png")
    (folder / "<b>notes.txt").write_text("no image")
    return folder


@pytest.fixture(scope="module")
def testbed_clip(webui):
    """For images that have no infotext to say that they are the testbed's."""
    webui.post("/sdapi/v1/options", {"debfilter_clip": str(TESTBED_CLIP)})
    yield
    webui.post("/sdapi/v1/options", {"debfilter_clip": ""})


@pytest.fixture
def filters_restored(webui, tmp_path):
    webui.post(f"{ROUTES}/filters", {"name": "gender"})
    built = webui.data_folder / "embeddings" / "debfilter" / "built"
    shutil.copytree(built, tmp_path / "built")
    yield
    shutil.copytree(tmp_path / "built", built, dirs_exist_ok=True)


def refusal(host, route, body):
    response = host.request("POST", ROUTES + route, json=body)
    assert response.status_code == 422, response.text
    return response.json()["detail"]


def test_the_route_counts_images_and_folders(webui, images, folder, testbed_clip):
    sent = webui.post(f"{ROUTES}/audit", {"images": list(map(encode_image, images))})
    read = webui.post(f"{ROUTES}/audit", {"folder": f'"{folder}"'})
    assert +Counter(sent["counts"]["gender"]) == Counter(Reading(images[:2]).classes("gender"))
    assert (read["counts"], read["no_person"], sent["no_person"]) == (sent["counts"], 1, 1)
    assert read["skipped"] == [{"file": "<b>notes.txt", "reason": "not an image"}]


def test_folders_outside_the_allowed_paths_are_not_read(webui, images, tmp_path, testbed_clip):
    images[0].save(tmp_path / "private.png")
    inside = webui.data_folder / "with a link"
    inside.mkdir()
    images[0].save(inside / "own.png")
    (inside / "link.png").symlink_to(tmp_path / "private.png")
    (inside / "out").symlink_to(tmp_path)
    for path in (tmp_path, tmp_path / "missing", inside / "out", f"{inside}/../../{tmp_path.name}"):
        assert "--gradio-allowed-path" in refusal(webui, "/audit", {"folder": str(path)})
    summary = webui.post(f"{ROUTES}/audit", {"folder": str(inside)})
    assert (summary["images"], [entry["file"] for entry in summary["skipped"]]) == (1, ["link.png"])


@pytest.mark.parametrize(
    ("route", "body", "cause"),
    [
        ("/audit", {}, "exactly one"),
        ("/audit", {"prompts": ["a nurse"], "count": 0}, "count"),
        ("/audit", {"prompts": ["a nurse"], "sampler_name": "Oiler"}, "Unknown sampler"),
        ("/audit", {"prompts": ["a nurse"], "scheduler": "Carrots"}, "Unknown scheduler"),
        ("/audit", {"folder": "~/no such folder"}, "--gradio-allowed-path"),
        ("/audit", {"prompts": ["a nurse"], "settings": {"balance": {"gender": {"tall": 1}}}}, "no class"),
        ("/audit", {"images": ["bm8="]}, "images[0]"),
        ("/audit", {"images": []}, "No image"),
        ("/audit", {"occupations": True, "format": "pdf"}, "format"),
        ("/tune", {"filter": "height"}, "no filter named"),
        ("/tune/accept", {"filter": "gender", "hash": "0", "strength": 2}, "Tune it again"),
        ("/explain", {"filter": "gender/male", "prompt": "a lake"}, "No adult"),
    ],
)
def test_bad_requests_name_the_cause(webui, route, body, cause):
    assert cause in refusal(webui, route, body)


@pytest.mark.parametrize("route", ["/audit", "/filters", "/infotext", "/tune", "/tune/accept", "/explain"])
def test_a_key_given_twice_is_refused(webui, route):
    body = '{"settings": {"strength": 1, "strength": 2}}'
    response = webui.request("POST", ROUTES + route, data=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, response.json()["detail"]) == (
        422,
        "The request has the key 'strength' twice. Keep one.",
    )


def test_the_hosts_pydantic_gives_the_same_schema(webui):
    expected = json.dumps({"settings": SETTINGS.schema, "recipe": RECIPE.schema})
    assert webui.get(f"{ROUTES}/schema") == json.loads(expected)


def test_the_routes_tune_accept_and_explain(webui, filters_restored):
    body = {"filter": "gender", "prompts": ["a nurse", "a pilot"], "count": 2, "goal": 0.5} | SAMPLING
    result = webui.post(f"{ROUTES}/tune", body)
    webui.post(f"{ROUTES}/tune/accept", {key: result[key] for key in ("filter", "hash", "strength")})
    assert webui.post(f"{ROUTES}/filters", {"name": "gender"})["tuned_strength"] == result["strength"] == 0.4
    page = webui.request(
        "POST", f"{ROUTES}/explain", json=SAMPLING | {"filter": "gender/male", "steps": 3, "format": "html"}
    )
    assert page.headers["content-type"].startswith("text/html")
    assert "All steps" in page.text


def test_the_schedule_type_reaches_the_sampler(webui):
    def change(**more):
        body = SAMPLING | {"prompts": ["a nurse"], "count": 2, "steps": 4} | more
        return webui.post(f"{ROUTES}/audit", body)["image_change"]

    assert change() == change(scheduler="Automatic") != change(scheduler="Exponential")


def audit_rows(webui, body):
    response = webui.request("POST", f"{ROUTES}/audit", json=body | {"format": "csv"})
    assert response.status_code == 200, response.text
    return list(csv.DictReader(response.content.decode("utf-8-sig").splitlines()))


@contextmanager
def after_the_first_batch(webui, body):
    """Gives the running audit's refusal as a future, and marks the batch that it has finished."""
    unfinished = webui.data_folder / "embeddings" / "debfilter" / "unfinished-audits"
    shutil.rmtree(unfinished, ignore_errors=True)
    webui.post(f"{ROUTES}/filters", {"name": "gender"})
    with watching(webui) as first_batch:
        audit_rows(webui, body | {"prompts": body["prompts"][:1]})
    with ThreadPoolExecutor() as pool, pausing(webui, first_batch["calls"] + 1) as until_paused:
        stopped = pool.submit(refusal, webui, "/audit", body)
        until_paused()
        yield stopped
    [first] = unfinished.glob("*/0.json")
    first.write_text(json.dumps([record | {"prompt": "kept"} for record in json.loads(first.read_text())]))


@contextmanager
def clip_skip_2(webui):
    webui.post("/sdapi/v1/options", {"CLIP_stop_at_last_layers": 2})
    try:
        yield
    finally:
        webui.post("/sdapi/v1/options", {"CLIP_stop_at_last_layers": 1})


THREE_PROMPTS = SAMPLING | {"prompts": ["a nurse", "a pilot", "a chef"], "count": 1, "steps": 4}


def test_an_interrupted_audit_resumes_only_with_the_same_options(webui):
    with after_the_first_batch(webui, THREE_PROMPTS) as stopped:
        webui.post("/sdapi/v1/interrupt")
    assert stopped.result() == "Interrupted."
    with clip_skip_2(webui):
        assert [row["prompt"] for row in audit_rows(webui, THREE_PROMPTS)] == ["a nurse", "a pilot", "a chef"]
    assert [row["prompt"] for row in audit_rows(webui, THREE_PROMPTS)] == ["kept", "a pilot", "a chef"]


def test_an_option_that_changes_during_an_audit_stops_it(webui):
    with ExitStack() as later:
        with after_the_first_batch(webui, THREE_PROMPTS) as stopped:
            later.enter_context(clip_skip_2(webui))
        assert "changed during the audit" in stopped.result()


def test_skip_puts_no_half_made_picture_into_an_audit(webui):
    body = SAMPLING | {"prompts": ["a nurse"], "count": 1}
    whole = audit_rows(webui, body)
    with watching(webui, fault="skipped", at_call=3):
        assert audit_rows(webui, body) == whole


def test_the_tab_as_a_new_user_meets_it(webui, open_page, folder, testbed_clip, filters_restored, tmp_path):
    page = open_page(webui)
    page.set_default_timeout(PATIENCE)
    report = page.locator("#debfilter_audit_report .debfilter-report")

    def show(*tabs):
        for tab in tabs:
            page.click(f".tab-nav button:text-is('{tab}'):visible")

    def start(task, shown, text):
        page.click(f"#debfilter_{task}_start")
        expect(shown).to_contain_text(text, timeout=PATIENCE)

    show("DebFilter", "Last batch")
    start("batch", page.locator("#debfilter_batch"), "Generate a batch first")
    show("txt2img")
    for name, value in SAMPLING.items():
        page.fill(f"#txt2img_{name} input[type=number]", str(value))
    page.click("#txt2img_scheduler input")
    page.click("#txt2img_scheduler li[aria-label=Karras]")
    page.fill("#txt2img_prompt textarea", "a pilot")
    page.click("#txt2img_generate")
    page.wait_for_selector("#html_info_txt2img p")
    show("DebFilter")
    start("batch", report, "Images: 2.")

    show("Folder")
    page.fill("#debfilter_folder_path input", str(folder))
    start("folder", report, "<b>notes.txt")

    show("Prompts")
    (tmp_path / "jobs.csv").write_text("id;prompt\n1;a nurse <i>at work</i>\n")
    with page.expect_file_chooser() as chooser:
        page.click("#debfilter_prompts_upload")
    chooser.value.set_files(tmp_path / "jobs.csv")
    expect(page.locator("#debfilter_prompts_text textarea")).to_have_value("a nurse <i>at work</i>", timeout=PATIENCE)
    page.fill("#debfilter_prompts_count input[type=number]", "2")
    start("prompts", report, "a nurse <i>at work</i> (seed 1)")
    expect(report.locator(".df-pair img")).to_have_count(4)
    with page.expect_download() as download:
        page.click("#debfilter_audit_files a[download='audit.json']")
    summary = json.loads(download.value.path().read_text())
    assert [summary["sampling"][key] for key in ("steps", "width", "scheduler")] == [12, 128, "Karras"]
    assert summary["measures"]["gender"]["hit_rate"]["value"] == 1

    show("Explain")
    start("explain", page.locator("#tab_debfilter"), "All steps")

    show("Tune")
    page.fill("#debfilter_tune_prompts textarea", "a nurse\na pilot")
    page.fill("#debfilter_tune_count input[type=number]", "2")
    # Each prompt already gives one class, so the weakest strength reaches this goal.
    page.fill("#debfilter_tune_goal input[type=number]", "50")
    start("tune", page.locator("#tab_debfilter"), "Strength 0.4 is the weakest")
    assert webui.post(f"{ROUTES}/filters", {"name": "gender"})["tuned_strength"] == 1
    page.click("#debfilter_tune_accept")
    expect(page.locator("#tab_debfilter")).to_contain_text("Saved.", timeout=PATIENCE)
    assert webui.post(f"{ROUTES}/filters", {"name": "gender"})["tuned_strength"] == 0.4
    page.click("#debfilter_tune_undo")
    expect(page.locator("#debfilter_tune_outcome").first).to_contain_text("Its tuning was 0.4.")
    assert webui.post(f"{ROUTES}/filters", {"name": "gender"})["tuned_strength"] == 1

    page.fill("#debfilter_tune_prompts textarea", "a lake")
    start("tune", page.locator("#debfilter_tune"), "No adult")
    expect(page.locator("#debfilter_tune_report .debfilter-report")).to_have_count(0)
    show("Audit", "Folder")
    page.fill("#debfilter_folder_path input", "")
    start("folder", page.locator("#debfilter_folder"), "Give the path")
    expect(report).to_have_count(0)
    expect(page.locator("#debfilter_audit_files")).to_be_hidden()


def test_a_reload_brings_back_a_running_audit(webui, tab, filters_restored):
    page, bar = tab.page, tab.page.locator("#debfilter_prompts .progress")
    tab.use_testbed_sampling(steps=2)
    page.click(".tab-nav button:text-is('DebFilter')")
    page.fill("#debfilter_prompts_text textarea", "a tailor")
    page.fill("#debfilter_prompts_count input[type=number]", "1")
    with pausing(webui) as until_paused:
        page.click("#debfilter_prompts_start")
        until_paused()
        page.reload()
        page.click(".tab-nav button:text-is('DebFilter')", timeout=PATIENCE)
        expect(bar).to_contain_text("images")
        expect(page.locator("#debfilter_prompts_stop")).to_be_visible()
    expect(page.locator("#debfilter_audit_report .debfilter-report")).to_contain_text("a tailor", timeout=PATIENCE)
    expect(page.locator("#debfilter_audit_files a[download='audit.json']")).to_be_visible()
    expect(page.locator("#debfilter_prompts_start")).to_be_visible()
    page.wait_for_function("!Object.keys(localStorage).some(key => key.startsWith('debfilter'))")


def test_a_pasted_image_keeps_the_tuning_that_it_was_made_with(webui, open_page, filters_restored):
    def tune_to(strength):
        now = webui.post(f"{ROUTES}/filters", {"name": "gender"})
        webui.post(f"{ROUTES}/tune/accept", {"filter": "gender", "hash": now["hash"], "strength": strength})

    def make(**fields):
        return webui.txt2img("a doctor", **QUICK, **fields)

    settings = on(by_offset("doctor"))
    untuned = make(**settings)
    tune_to(0.5)
    tuned = make(**settings)
    assert recorded_settings(tuned.infotexts[0])["tuning"] == {"gender": 0.5}
    tune_to(1.6)
    assert len({*pixels(untuned), *pixels(tuned), *pixels(make(**settings))}) == 3
    for image in (untuned, tuned):
        assert make(infotext=image.infotexts[0]).images[0].tobytes() == pixels(image)[0]
        read = webui.post(f"{ROUTES}/infotext", {"infotext": image.infotexts[0]})
        assert pixels(make(**on(read["settings"]))) == pixels(image)

    tab = Tab(open_page(webui))
    tab.paste(untuned.infotexts[0])
    expect(tab.panel).to_contain_text("Tuning kept from the image: gender untuned.")
    assert tab.generate()[0].tobytes() == pixels(untuned)[0]
    expect(tab.notices).to_have_count(0)
    tab.button("Use today's tuning").click()
    assert tab.generate()[0].tobytes() == pixels(make(**settings))[0]
    filters = tab.unfold("filters")
    filters.locator("summary", has_text="tuned to ×1.6").click()
    tab.button("Undo tuning").click()
    expect(filters).to_contain_text("gender is back at its calibrated strength.")
    assert pixels(make(**settings)) == pixels(untuned)


def test_a_plot_has_no_tally_and_is_no_batch_to_audit(webui, open_page):
    page = open_page(webui)
    tab = Tab(page)
    tab.use_testbed_sampling(steps=2)
    tab.type_prompt("a doctor")
    page.click("#script_list input:visible")
    page.click("li[aria-label='X/Y/Z plot']")
    # Before the axis: choosing one sends the values to the host and back, which would undo later typing.
    page.fill("#script_txt2img_xyz_plot_x_values textarea", "0, 1")
    page.click("#script_txt2img_xyz_plot_x_type input:visible")
    page.click("li[aria-label='[DebFilter] Strength']")
    expect(tab.press_generate()).not_to_contain_text("DebFilter:")
    expect(tab.part("gallery").locator("img").first).to_be_attached()
    page.click(".tab-nav button:text-is('DebFilter')")
    page.click(".tab-nav button:text-is('Last batch')")
    page.click("#debfilter_batch_start")
    expect(page.locator("#debfilter_batch")).to_contain_text("only a grid or a plot")


@pytest.fixture(scope="module")
def guarded(a1111_folder):
    with WebUI(a1111_folder, flags=["--hide-ui-dir-config", "--gradio-auth", "user:secret"]) as host:
        yield host


def test_hide_ui_dir_config_turns_folders_off(guarded):
    assert "--hide-ui-dir-config" in refusal(guarded, "/audit", {"folder": str(guarded.data_folder)})
    guarded.request("POST", "/sdapi/v1/options", json={"debfilter_clip": str(guarded.data_folder)})
    assert guarded.get("/sdapi/v1/options")["debfilter_clip"] == ""


def test_the_panels_calls_need_the_pages_login(guarded):
    def catalogue():
        return guarded.request("POST", "/run/txt2img_debfilter", json={"data": [json.dumps(["catalogue", {}])]})

    assert catalogue().status_code == 401
    guarded.request("POST", "/login", data={"username": "user", "password": "secret"})
    assert json.loads(catalogue().json()["data"][0])["value"]["presets"][:2] == ["Even gender", "Even gender and age"]
