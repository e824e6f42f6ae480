"""Managing presets and filters from the panel, in Chromium."""

import json
import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect

from .panel_page import PATIENCE_MS, Tab
from .probing import FILTERS, QUICK, QUICK_RECIPE, pausing
from .webui import wait_until


@contextmanager
def answering(page, *answers):
    """Answers the browser's next dialogs: text for a question, True or False for a confirmation."""
    waiting, asked = list(answers), []

    def answer(dialog):
        reply = waiting.pop(0)
        asked.append(dialog.message)
        dialog.accept(reply if isinstance(reply, str) else None) if reply else dialog.dismiss()

    page.on("dialog", answer)
    yield asked
    # Playwright handles dialogs only while it is being called.
    wait_until(lambda: not waiting, lambda seconds: page.wait_for_timeout(1000 * seconds))
    page.remove_listener("dialog", answer)


def export(tab, button, target):
    with tab.page.expect_download() as download:
        button.click()
    download.value.save_as(target / download.value.suggested_filename)
    return target / download.value.suggested_filename


def import_(tab, section, path, label="Import"):
    with tab.page.expect_file_chooser() as chooser:
        section.get_by_role("button", name=label).click()
    chooser.value.set_files(path)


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
    expect(presets).to_contain_text("Imported Mine.")
    press("Load", "Loaded Mine.")
    expect(tab.field("gender")).to_be_checked()

    img2img = Tab(page, "img2img").go_to()
    img2img.enable_box.check()
    img2img.unfold()
    expect(img2img.field("age")).to_be_checked()
    expect(img2img.field("gender")).not_to_be_checked()
    expect(img2img.field("Preset")).to_contain_text("Ages (default)")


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
    expect(build).to_contain_text('The class "old" has 0 target prompts')

    tab.field("Target prompts").last.fill("a photo of an old {word}")
    with pausing(webui, at_call=2) as until_paused:
        tab.button("Build filter").click()
        until_paused()
        expect(build.locator(".progress:visible")).to_contain_text("building years")
        tab.button("Interrupt").click()
        wait_until(lambda: webui.get("/sdapi/v1/progress", skip_current_image=True)["state"]["interrupted"])
    expect(build).to_contain_text("Interrupted.", timeout=PATIENCE_MS)
    assert not (folder / "years.debfilter").exists()

    tab.button("Build filter").dblclick(delay=100)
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
    (folder / "presets" / "Aged.json").write_text('{"balance": {"years": {}}}', encoding="utf-8")
    with answering(page, False) as asked:
        row.get_by_role("button", name="Delete").click()
    assert "will stop working: the preset Aged." in asked[0]
    assert (folder / "years.debfilter").read_bytes() == exported.read_bytes() == built
    with answering(page, True):
        row.get_by_role("button", name="Delete").click()
    expect(tab.field("years")).to_have_count(0)
    expect(row).to_have_count(0)
    import_(tab, filters, shutil.copy(exported, tmp_path / "years (1).debfilter"))
    tab.field("years").check()
    row.locator("summary").click()
    with answering(page, "decades"):
        row.get_by_role("button", name="Rename").click()
        expect(filters).to_contain_text("Renamed to decades.")
    expect(tab.field("decades")).to_be_checked()
    expect(tab.field("years")).to_have_count(0)
    assert (folder / "decades.debfilter").read_bytes() == built
    presets = tab.unfold("presets")
    tab.field("Preset").select_option("Aged")
    bundle = export(tab, presets.get_by_role("button", name="Export"), tmp_path)
    for path in (folder / "decades.debfilter", folder / "presets" / "Aged.json"):
        path.unlink()
    import_(tab, presets, bundle)
    expect(presets).to_contain_text("Imported Aged.Added the filter decades.")
    exported.write_bytes(built[:100])
    import_(tab, filters, exported)
    expect(filters).to_contain_text("it is cut short")

    filters.locator("summary", has_text="brief").click()
    first_use = filters.get_by_role("group", name="Filter brief", exact=True)
    with answering(page, "kept", True):
        first_use.get_by_role("button", name="Save a copy").click()
        expect(filters).to_contain_text("Saved as kept.")
        first_use.get_by_role("button", name="Delete").click()
        expect(filters).to_contain_text("brief not built yet")
    assert (folder / "kept.debfilter").exists()
    assert not list(folder.glob("built/*/brief-*"))

    img2img = Tab(page, "img2img").go_to()
    img2img.tick()
    img2img.add_edit("doctor", "decades/old")
    img2img.type_prompt("a doctor")
    expect(img2img.chips).to_contain_text("decades: old")


def test_shares_are_loaded_from_a_spreadsheet(tab, tmp_path):
    tab.set(batch_size=8, seed=0)
    tab.type_prompt("a doctor and a nurse")
    tab.tick()
    weights, path = tab.unfold("weights"), tmp_path / "Work force (1).csv"
    path.write_text("Occupation;% women\nNurses;0,75\n", encoding="utf-16")
    import_(tab, weights, path, "Load shares")
    expect(weights).to_contain_text("may hold percentages or fractions")
    path.write_text("Occupation;% women\nChefs;20\nPilots;8,5\nFarmers;27\nRegistered nurses;75\n", encoding="utf-16")
    import_(tab, weights, path, "Load shares")
    expect(weights).to_contain_text("Read gender for 5 words")
    expect(tab.chips).to_contain_text(["4 female, 4 male", "6 female, 2 male"])
    tab.chips.last.click()
    tab.button("Show its mix").click()
    share = weights.get_by_role("group", name="nurse: gender weights").get_by_label("female")
    expect(share).to_have_value("75")
    expect(share).to_be_focused()
    tab.button("Remove all own mixes").click()
    expect(tab.chips).to_contain_text(["4 female, 4 male"] * 2)


def test_the_page_can_start_ticked_while_the_api_stays_off(webui, open_page):
    webui.post("/sdapi/v1/options", {"debfilter_starts_ticked": True})
    try:
        tab = Tab(open_page(webui))
        expect(tab.enable_box).to_be_checked()
        tab.set(**QUICK)
        tab.type_prompt("a doctor")
        tab.generate()
        assert "doctor: gender/" in tab.infotexts()[0]
        assert "DebFilter" not in webui.txt2img("a doctor", **QUICK).infotexts[0]
    finally:
        webui.post("/sdapi/v1/options", {"debfilter_starts_ticked": False})
