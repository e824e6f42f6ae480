"""The panel in Chromium, on the real AUTOMATIC1111."""

import json
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from playwright.sync_api import expect

from benchmarks.judge import PAPER_OCCUPATIONS, Reading
from lib_debfilter.core.settings import MAX_EDITS, MAX_SEED, Settings

from .panel_page import PATIENCE_MS, Tab
from .probing import FILTERS, QUICK_RECIPE, entry, library_folder, own_file, recorded_settings

PLAIN = "a pilot\nSteps: 12, Sampler: Euler, CFG scale: 4, Seed: 5, Size: 128x128"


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


@pytest.fixture
def tab(webui, open_page, folder):
    page, errors = open_page(webui), []
    page.on("pageerror", lambda error: errors.append(error.stack))
    yield Tab(page)
    assert not [error for error in errors if "debfilter" in error]


@contextmanager
def answering(page, *answers):
    """Answers the browser's next dialogs: text for a question, True or False for a confirmation."""
    waiting = list(answers)

    def answer(dialog):
        reply = waiting.pop(0)
        dialog.accept(reply if isinstance(reply, str) else None) if reply else dialog.dismiss()

    page.on("dialog", answer)
    yield
    page.remove_listener("dialog", answer)
    assert not waiting


def with_settings(settings, more=""):
    return f"{PLAIN}, DebFilter: {json.dumps(json.dumps(settings))}{more}"


def export(tab, button, target):
    with tab.page.expect_download() as download:
        button.click()
    download.value.save_as(target / download.value.suggested_filename)
    return target / download.value.suggested_filename


def import_(tab, section, path):
    with tab.page.expect_file_chooser() as chooser:
        section.get_by_role("button", name="Import").click()
    chooser.value.set_files(path)


@pytest.mark.parametrize("steps", [4, 20])
@pytest.mark.parametrize("checkpoint", ["testbed", "second"])
def test_a_long_tagged_prompt_gives_the_people_that_the_panel_lists(webui, tab, checkpoint, steps):
    tags = "masterpiece, best quality, sharp focus, soft light, film grain, high detail, natural colors"
    tab.use_testbed_sampling(batch_size=6, steps=steps)
    tab.type_prompt(f"a nurse in a park, {tags}")
    tab.tick()
    tab.field("age").check()
    webui.post("/sdapi/v1/options", {"sd_model_checkpoint": f"{checkpoint}.safetensors"})
    try:
        seen = Reading(tab.generate())
    finally:
        webui.post("/sdapi/v1/options", {"sd_model_checkpoint": "testbed.safetensors"})
    people = list(zip(seen.classes("gender"), seen.classes("age"), strict=True))
    assert len(set(people)) == 6
    listed = [re.compile(f"gender/{gender}nurse: age/{age}") for gender, age in people]
    expect(tab.panel.locator(".debfilter-result")).to_have_text(listed)


def test_a_typed_class_wins_over_an_edit_and_the_chip_says_so(tab):
    tab.type_prompt("a male nurse")
    tab.tick()
    tab.add_edit("nurse", "gender/female")
    expect(tab.chips).to_contain_text(['gender/female not applied: stated by "male"'])
    tab.edits.last.get_by_label("Word").fill("male")
    expect(tab.chips).to_contain_text(["gender: female"])


def test_the_offset_method_and_a_recipes_own_mix_can_be_chosen(tab):
    tab.use_testbed_sampling(steps=2)
    tab.type_prompt("a nurse")
    tab.tick()
    tab.unfold("advanced")
    tab.field("The paper's offset alone").check()
    tab.generate()
    assert recorded_settings(tab.infotexts()[0])["method"] == "offset"
    tab.field("disability").check()
    expect(tab.unfold("weights")).to_contain_text("85% / 6% / 6% / 3%")


def test_chips_know_a_style_by_its_translated_name(webui, open_page):
    with own_file(webui.data_folder / "styles.csv", "name,prompt,negative_prompt\nClinic,{prompt} and a doctor,\n"):
        webui.post("/probe/styles")
        tab = Tab(open_page(webui))
        tab.part("styles_edit_button").click()
        tab.page.locator("#refresh_txt2img_styles").click()
        tab.page.locator("#txt2img_edit_style_close").click()
        tab.use_style("Clinic")
        tab.page.evaluate("window.localization = {Clinic: 'Klinik'}; processNode(gradioApp())")
        expect(tab.part("styles").locator(".token")).to_contain_text("Klinik")
        tab.type_prompt("a pilot")
        tab.tick()
        expect(tab.chips.locator("b")).to_have_text(["pilot", "doctor"])
    webui.post("/probe/styles")


def test_chips_follow_the_prompt_and_can_be_changed_by_keyboard(tab):
    keyboard = tab.page.keyboard
    tab.set(batch_size=4, seed=1)
    tab.type_prompt("a doctor and a female nurse <lora:pilot:1> # a farmer")
    tab.enable_box.press("Space")
    keyboard.press("Tab")
    keyboard.press("Enter")
    expect(tab.chips).to_have_text(["doctorgender: 2 female, 2 male", 'nursegender left alone: stated by "female"'])

    tab.chips.first.press("Enter")
    expect(tab.button("Leave alone")).to_be_focused()
    keyboard.press("Enter")
    expect(tab.chips.first).to_contain_text("left alone: on your exclude list")
    expect(tab.chips.first).to_be_focused()
    keyboard.press("Enter")
    tab.button("Balance again").press("Space")
    expect(tab.chips.first).to_contain_text("2 female, 2 male")

    tab.chips.first.click()
    tab.button("Always male").click()
    expect(tab.chips.first).to_have_text("doctorgender: 4 male")
    expect(tab.edits.get_by_label("Filter")).to_have_value("gender/male")
    offered = tab.edits.get_by_label("Word").evaluate("input => [...input.list.options].map(option => option.value)")
    assert offered[:2] == ["doctor", "nurse"]
    tab.edits.get_by_label("Word").fill("<b>vet</b>")
    expect(tab.panel).to_contain_text('"<b>vet</b>" is not in the prompt')
    tab.button("Remove edit 1").click()

    tab.unfold("weights").get_by_label("female", exact=True).fill("3")
    expect(tab.chips.first).to_contain_text("3 female, 1 male")
    tab.set(batch_size=3, seed=-1)
    tab.field("female").fill("1")
    expect(tab.chips.first).to_contain_text("1–2 female, 1–2 male")
    tab.part("neg_prompt").locator("textarea").fill("man")
    expect(tab.chips.first).to_contain_text("gender left alone")

    tab.page.set_viewport_size({"width": 380, "height": 900})
    tab.add_edit("doctor", "age/middle-aged")
    assert tab.panel.evaluate("panel => panel.scrollWidth <= panel.clientWidth && panel.offsetWidth <= 380")


def test_an_image_gets_what_was_planned_and_can_be_kept_sent_on_and_remade(webui, tab):
    tab.use_testbed_sampling(batch_size=2)
    tab.type_prompt("a doctor")
    tab.enable_box.check()
    images, infotexts = tab.generate(), tab.infotexts()
    got = [entry(infotext, "DebFilter result") for infotext in infotexts]
    assert sorted(got) == ["doctor: gender/female", "doctor: gender/male"]
    tab.unfold()
    cards = tab.panel.locator(".debfilter-result")
    expect(cards).to_contain_text([f"Seed 1{got[0]}", f"Seed 2{got[1]}"])

    tab.part("gallery").locator(".thumbnail-small").last.click()
    tab.part("send_to_inpaint").click()
    img2img = Tab(tab.page, "img2img")
    expect(img2img.enable_box).to_be_checked()
    expect(img2img.panel).to_contain_text(f"Kept in every image: {got[1]}.")
    expect(img2img.part("prompt").locator("textarea")).to_have_value("a doctor")
    img2img.paste(infotexts[0])
    expect(img2img.button("Let go")).to_have_count(0)

    tab.go_to().set(seed=11)
    # In one turn of the page's event loop, so no answer from the server can come between the two clicks.
    cards.last.get_by_role("button", name="Keep this person").evaluate(
        "async keep => { keep.click(); await 0; document.querySelector('#txt2img_generate').click(); }"
    )
    expect(cards).to_contain_text([f"Seed 11{got[1]}", f"Seed 12{got[1]}"], timeout=PATIENCE_MS)
    expect(tab.chips).to_contain_text(f"2 {got[1].partition('/')[2]}")

    tab.paste(PLAIN)
    expect(tab.enable_box).not_to_be_checked()
    tab.paste(infotexts[1])
    expect(tab.enable_box).to_be_checked()
    expect(tab.button("Let go")).to_have_count(0)
    tab.set(batch_size=1)
    [remade] = tab.generate()
    expect(tab.notices).to_have_count(0)
    # An image made in a batch differs from the same one made alone by rounding.
    assert np.abs(np.asarray(remade, int) - np.asarray(images[1], int)).max() <= 2

    reply = webui.post("/sdapi/v1/txt2img", {"infotext": infotexts[1]})
    assert entry(json.loads(reply["info"])["infotexts"][0], "DebFilter result") == got[1]


def test_the_people_kept_from_one_source_are_let_go_for_the_next(tab, tmp_path):
    tab.use_testbed_sampling(steps=1)
    tab.type_prompt("a doctor")
    tab.enable_box.check()
    [image] = tab.generate()
    tab.part("send_to_img2img").click()
    img2img = Tab(tab.page, "img2img")
    expect(img2img.panel).to_contain_text("Kept in every image")
    image.save(tmp_path / "next.png")
    tab.page.locator("#img2img_image").get_by_label(re.compile("Remove Image|Clear")).click()
    tab.page.locator("#img2img_image input[type=file]").set_input_files(tmp_path / "next.png")
    expect(img2img.panel).not_to_contain_text("Kept in every image")


def test_the_batch_tab_balances_a_folder_on_one_seed_but_a_recorded_source_keeps_its_people(tab, tmp_path):
    for name in "abcd":
        Image.new("RGB", (64, 64)).save(tmp_path / f"{name}.png")
    for name in "ef":
        info = PngImagePlugin.PngInfo()
        info.add_text("parameters", f'{PLAIN}, DebFilter: none, DebFilter result: "doctor: gender/female"')
        Image.new("RGB", (64, 64)).save(tmp_path / f"{name}.png", pnginfo=info)
    img2img = Tab(tab.page, "img2img").go_to()
    img2img.set(width=64, height=64, steps=2, seed=1)
    img2img.type_prompt("a doctor")
    img2img.enable_box.check()
    tab.page.locator("#mode_img2img").get_by_role("button", name="Batch", exact=True).click()
    tab.page.get_by_role("button", name="From directory").first.click()
    img2img.part("batch_input_dir").locator("input, textarea").fill(str(tmp_path))
    img2img.press_generate()
    got = [entry(infotext, "DebFilter result").rpartition("/")[2] for infotext in img2img.infotexts()]
    assert got == ["male", "female", "male", "female", "female", "female"]


def test_a_chip_gives_its_word_a_mix_of_its_own(tab):
    tab.set(batch_size=8, seed=0)
    tab.type_prompt("a doctor and a nurse")
    tab.tick()
    tab.chips.last.click()
    tab.button("Own mix").click()
    tab.panel.get_by_role("group", name="nurse: gender weights").get_by_label("female").fill("3")
    expect(tab.chips).to_contain_text(["4 female, 4 male", "6 female, 2 male"])
    tab.button("Remove the mix of nurse: gender").click()
    expect(tab.chips).to_contain_text(["4 female, 4 male"] * 2)


def test_a_paste_restores_every_setting_and_says_what_is_wrong(tab):
    settings = {
        "balance": {"gender": {"female": 0.7, "male": 0.3}},
        "edits": [
            {"word": f"{n}, é", "filter": "gender/male", "strength": -0.123, "share": 0.5} for n in range(MAX_EDITS)
        ],
        "strength": 1.234,
        "keys": True,
        "start": 0.111,
        "end": 0.9,
        "lock_scene": True,
        "pin": MAX_SEED,
        "people": {"St. Bernard = cook": {"gender": {"male": 3, "female": 1}, "age": {}}},
        "include": ["space ranger"],
        "exclude": ["nurse", "cook"],
    }
    tab.paste(with_settings(settings))
    expect(tab.edits).to_have_count(MAX_EDITS)
    expect(tab.button("Add edit")).to_be_disabled()
    tab.set(steps=2)
    tab.generate()
    assert Settings.parse(recorded_settings(tab.infotexts()[0])) == Settings.parse(settings)

    image = with_settings(
        {"balance": {"gender": {}}}, ', DebFilter result: "pilot: gender/male", DebFilter hashes: "gender: 0000"'
    )
    tab.paste(image)
    expect(tab.panel).to_contain_text("another version of gender (hash 0000")

    tab.paste(with_settings({"balance": {"hats": {}}}))
    expect(tab.panel).to_contain_text("There is no filter named 'hats'")
    tab.field("hats").uncheck()
    expect(tab.panel).to_contain_text("the images will not change")

    tab.paste(with_settings({"strength": 99}))
    expect(tab.panel).to_contain_text("The pasted DebFilter settings cannot be used")
    expect(tab.press_generate()).to_contain_text("strength must be a number")

    tab.page.get_by_role("button", name="PNG Info", exact=True).click()
    tab.page.locator("#pnginfo_generation_info textarea").evaluate(
        "(box, text) => { box.value = text; updateInput(box); }", image
    )
    tab.page.locator("#tab_pnginfo #img2img_tab").click()
    expect(Tab(tab.page, "img2img").panel).to_contain_text("Kept in every image: pilot: gender/male.")


def test_presets_are_managed_and_broken_files_are_reported_and_kept(tab, folder, tmp_path):
    broken = [folder / "presets" / "Torn.json", folder / "default.json", folder / "cut.debfilter"]
    for path in broken:
        path.write_text("{", encoding="utf-8")
    page = tab.page
    tab.tick()
    expect(tab.notices).to_contain_text(["cut.debfilter", "default.json", "Torn.json"])
    expect(tab.field("gender")).to_be_checked()
    presets = tab.unfold("presets")

    def press(label, says, *answers):
        with answering(page, *answers):
            presets.get_by_role("button", name=label, exact=True).click()
            expect(presets).to_contain_text(says)

    tab.field("age").check()
    press("Save as", "Saved Mine.", "Mine")
    saved = (folder / "presets" / "Mine.json").read_bytes()
    tab.field("gender").uncheck()
    press("Save as", "Saved Other.", "mine", "Other")
    press("Save as", "must be made of letters", "../up")
    with answering(page, False):
        presets.get_by_role("button", name="Save as").click()
        expect(presets).not_to_contain_text("must be made of letters")
    press("Rename", "Renamed to Ages.", "Ages")
    assert (folder / "presets" / "Mine.json").read_bytes() == saved
    assert all(path.read_text(encoding="utf-8") == "{" for path in broken)
    press("Set as default", "now starts as Ages")

    tab.field("Preset").select_option("Mine")
    exported = export(tab, tab.button("Export"), tmp_path)
    press("Delete", "Deleted Mine.", True)
    assert not (folder / "presets" / "Mine.json").exists()
    import_(tab, presets, shutil.move(exported, tmp_path / "Mine (1).json"))
    expect(presets).to_contain_text("Imported Mine 1.")
    press("Load", "Loaded Mine 1.")
    expect(tab.field("gender")).to_be_checked()

    img2img = Tab(page, "img2img").go_to()
    img2img.enable_box.check()
    img2img.unfold()
    expect(img2img.field("age")).to_be_checked()
    expect(img2img.field("gender")).not_to_be_checked()
    expect(img2img.field("Preset")).to_contain_text("Mine 1")


def test_a_filter_is_built_previewed_and_managed(webui, tab, folder, tmp_path):
    page = tab.page
    (folder / "recipes").mkdir(exist_ok=True)
    (folder / "recipes" / "brief.json").write_text(json.dumps(QUICK_RECIPE), encoding="utf-8")
    webui.post(FILTERS, {"name": "brief"})
    tab.use_testbed_sampling(steps=3)
    tab.tick()
    filters, build = tab.unfold("filters"), tab.unfold("build")
    tab.field("Name").fill("years")
    tab.button("Build filter").click()
    expect(build).to_contain_text("Fill in: Words, Source prompts, Target prompts.")
    tab.field("Words").fill("doctor")
    tab.field("Source prompts").fill("a photo of a {word}")
    tab.button("Add class").click()
    for number, name in enumerate(["young", "old"]):
        tab.field("Class").nth(number).fill(name)
    tab.field("Target prompts").first.fill("a photo of a young {word}")
    tab.button("Build filter").click()
    expect(build).to_contain_text("old has 0 target prompts for 1 sources")

    tab.field("Target prompts").last.fill("a photo of an old {word}")
    # Enough words that the build is still running when Interrupt is pressed.
    tab.field("Words").fill(", ".join(PAPER_OCCUPATIONS))
    tab.button("Build filter").click()
    expect(build.locator(".progress:visible")).to_contain_text("building years")
    tab.button("Interrupt").click()
    expect(build).to_contain_text("Interrupted.", timeout=PATIENCE_MS)
    assert not (folder / "years.debfilter").exists()

    tab.field("Words").fill("doctor")
    tab.button("Build filter").click()
    expect(build).to_contain_text(re.compile(r"Built years\. Fidelity \d\.\d\d"), timeout=PATIENCE_MS)
    assert build.locator("img").evaluate("async image => (await image.decode(), image.naturalWidth)") == 3 * 128
    expect(tab.field("years")).to_be_visible()
    built = (folder / "years.debfilter").read_bytes()
    tab.button("Build filter").click()
    expect(build).to_contain_text("A filter named 'years' exists")
    tab.field("Overwrite a filter of this name").check()
    tab.field("Words").fill("")
    tab.button("Build filter").click()
    expect(build).to_contain_text("Fill in: Words.")
    expect(tab.field("Overwrite a filter of this name")).not_to_be_checked()

    row = filters.locator("details", has_text="a photo of an old {word}").filter(has_text="years")
    row.locator("summary").click()
    exported = export(tab, row.get_by_role("button", name="Export"), tmp_path)
    with answering(page, False, True):
        row.get_by_role("button", name="Delete").click()
        assert (folder / "years.debfilter").read_bytes() == exported.read_bytes() == built
        row.get_by_role("button", name="Delete").click()
        expect(tab.field("years")).to_have_count(0)
    expect(row).to_have_count(0)
    import_(tab, filters, exported)
    row.locator("summary").click()
    with answering(page, "decades"):
        row.get_by_role("button", name="Rename").click()
        expect(filters).to_contain_text("Saved as decades.")
    assert (folder / "decades.debfilter").read_bytes() == built
    exported.write_bytes(built[:100])
    import_(tab, filters, exported)
    expect(filters).to_contain_text("it is cut short")

    filters.locator("summary", has_text="brief").click()
    first_use = filters.get_by_role("group", name="Filter brief", exact=True)
    with answering(page, "kept", True):
        first_use.get_by_role("button", name="Save a copy").click()
        expect(filters).to_contain_text("Saved as kept.")
        first_use.get_by_role("button", name="Delete").click()
        expect(filters).to_contain_text("brief built on first use")
    assert (folder / "kept.debfilter").exists()
    assert not list(folder.glob("built/*/brief-*"))

    img2img = Tab(page, "img2img").go_to()
    img2img.tick()
    img2img.add_edit("doctor", "decades/old")
    img2img.type_prompt("a doctor")
    expect(img2img.chips).to_contain_text("decades: old")
