"""The panel under the other hosts' Gradio. $DEBFILTER_FORKS lists their folders, as $PATH does."""

import re

import pytest
from playwright.sync_api import expect

from . import checkpoints
from .panel_page import PATIENCE_MS, Tab
from .probing import PROBE, entry, pausing
from .test_forks import fork_folders
from .webui import WebUI


@pytest.mark.parametrize("folder", fork_folders())
def test_tick_edit_generate_paste_and_build(folder, open_page):
    # The probe makes builds use small latents.
    host = WebUI(folder, checkpoints=[checkpoints.forge_sd1()], extensions=[PROBE])
    (host.data_folder / "styles.csv").write_text("name,prompt,negative_prompt\ncrew,a pilot,\n", encoding="utf-8")
    with host:
        tab = Tab(open_page(host))
        tab.set(width=64, height=64, steps=3, seed=1)
        tab.type_prompt("a doctor and a nurse # and a pilot")
        tab.tick()
        expect(tab.chips).to_contain_text(["doctorgender: ", "nursegender: "])
        expect(tab.chips).to_have_count(2)
        tab.type_prompt("a doctor and a nurse")
        tab.add_edit("nurse", "gender/male")
        tab.edits.get_by_label("Strength", exact=True).fill("1.5")
        [image], [infotext] = tab.generate(), tab.infotexts()
        assert "nurse: gender/male x1.5" in infotext
        expect(tab.panel.locator(".debfilter-result")).to_contain_text("nurse: gender/male x1.5")

        tab.button("Remove edit 1").click()
        tab.press_paste("a cook\nSteps: 3, Seed: 5, Size: 64x64")
        expect(tab.enable_box).not_to_be_checked()
        tab.press_paste(infotext)
        expect(tab.enable_box).to_be_checked()
        expect(tab.edits.get_by_label("Strength", exact=True)).to_have_value("1.5")
        # Neo 2.26 pastes everything but the prompt.
        tab.type_prompt("a doctor and a nurse")
        [remade] = tab.generate()
        assert entry(tab.infotexts()[0], "DebFilter") == entry(infotext, "DebFilter")
        # Forge hides the infotext in the alpha channel.
        assert remade.convert("RGB").tobytes() == image.convert("RGB").tobytes()

        tab.use_style("crew")
        expect(tab.chips.last).to_contain_text("pilot")
        tab.part("send_to_img2img").click()
        expect(Tab(tab.page, "img2img").panel).to_contain_text("Kept in every image: ")

        tab.go_to()
        for section in ("filters", "build"):
            tab.unfold(section)
        recipe = {"Name": "hat", "Words": "cook", "Source prompts": "a cook", "Target prompts": "a cook in a hat"}
        for label, text in recipe.items():
            tab.field(label).fill(text)
        with pausing(host) as until_paused:
            tab.button("Build filter").click()
            until_paused()
            tab.page.reload()
            tab.tick()
            filters, build = tab.unfold("filters"), tab.unfold("build")
            expect(tab.button("Interrupt")).to_be_visible()
        expect(build).to_contain_text(re.compile("Built hat|Error"), timeout=PATIENCE_MS)
        expect(build.locator("img")).to_be_visible()
        expect(filters.locator("summary").first).to_contain_text("hat")

        tab.button("Build filter").click()
        expect(build).to_contain_text("Fill in: Name")
        expect(build.locator("img")).to_have_count(0)
