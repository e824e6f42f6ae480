"""The panel in Chromium, on the real AUTOMATIC1111."""

import json
import re

import numpy as np
import pytest
from PIL import Image, PngImagePlugin
from playwright.sync_api import expect

from benchmarks.judge import Reading
from lib_debfilter.core.settings import MAX_EDITS, MAX_SEED, Settings

from .panel_page import PATIENCE_MS, Tab
from .probing import entry, own_file, recorded_settings

PLAIN = "a pilot\nSteps: 12, Sampler: Euler, CFG scale: 4, Seed: 5, Size: 128x128"


def with_settings(settings, more=""):
    return f"{PLAIN}, DebFilter: {json.dumps(json.dumps(settings))}{more}"


@pytest.mark.parametrize("steps", [4, 20])
@pytest.mark.parametrize("checkpoint", ["testbed", "second"])
def test_a_long_tagged_prompt_gives_the_people_that_the_panel_lists(webui, used_tab, checkpoint, steps):
    tab = used_tab
    tags = "masterpiece, best quality, sharp focus, soft light, film grain, high detail, natural colors"
    tab.use_testbed_sampling(batch_size=6, steps=steps)
    tab.type_prompt(f"a nurse in a park, {tags}")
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


def test_a_typed_class_wins_over_an_edit_and_the_chip_says_so(used_tab):
    tab = used_tab
    tab.type_prompt("a male nurse")
    tab.add_edit("nurse", "gender/female")
    expect(tab.chips).to_contain_text(['gender/female not applied: stated by "male"'])
    tab.edits.last.get_by_label("Word").fill("male")
    expect(tab.chips).to_contain_text(["gender: female"])


def test_the_offset_method_and_a_recipes_own_mix_can_be_chosen(used_tab):
    tab = used_tab
    tab.use_testbed_sampling(steps=2)
    tab.type_prompt("a nurse")
    tab.unfold("advanced")
    tab.field("The paper's offset alone").check()
    tab.generate()
    assert recorded_settings(tab.infotexts()[0])["method"] == "offset"
    tab.field("disability").check()
    expect(tab.unfold("weights")).to_contain_text("none 85%wheelchair 6%cane 6%prosthesis 3%")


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


def test_a_chip_gives_its_word_a_mix_of_its_own(used_tab):
    tab = used_tab
    tab.set(batch_size=8, seed=0)
    tab.type_prompt("a doctor and a nurse")
    tab.chips.last.click()
    tab.button("Own mix").click()
    tab.panel.get_by_role("group", name="nurse: gender weights").get_by_label("female").fill("3")
    expect(tab.chips).to_contain_text(["4 female, 4 male", "6 female, 2 male"])
    tab.button("Remove the mix of nurse: gender").click()
    expect(tab.chips).to_contain_text(["4 female, 4 male"] * 2)


def test_errors_name_the_control(used_tab):
    tab = used_tab
    tab.type_prompt("a nurse")
    weights, advanced = tab.unfold("weights"), tab.unfold("advanced")
    tab.button("Add edit").click()
    tab.add_edit("nurse", "age/old")
    share = tab.edits.last.get_by_label("Share", exact=True)
    for control, typed, message in [
        (weights.get_by_label("female"), "-1", "Weights > gender > female must be a number from 0"),
        (share, "50", 'Share of the edit on "nurse" must be a number from 0 to 1, not 50.'),
        (advanced.get_by_label("End", exact=True), "", "Advanced > End must be a number from 0 to 1, and cannot be"),
        (tab.field("Never balance"), "x" * 101, "Each word of Advanced > Never balance must be"),
    ]:
        control.fill(typed)
        expect(tab.notices).to_contain_text([message])
        control.fill("1")
    share.fill("2")
    expect(tab.press_generate()).to_contain_text('Share of the edit on "nurse" must be')


def test_a_paste_restores_every_setting_and_says_what_is_wrong(used_tab):
    tab = used_tab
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
    expect(tab.press_generate()).to_contain_text("Balancing strength must be a number")

    tab.page.get_by_role("button", name="PNG Info", exact=True).click()
    tab.page.locator("#pnginfo_generation_info textarea").evaluate(
        "(box, text) => { box.value = text; updateInput(box); }", image
    )
    tab.page.locator("#tab_pnginfo #img2img_tab").click()
    expect(Tab(tab.page, "img2img").panel).to_contain_text("Kept in every image: pilot: gender/male.")
