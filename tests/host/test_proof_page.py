"""The tab's Proof page, on the shared WebUI's testbed."""

import re

from PIL import Image
from playwright.sync_api import expect

from .panel_page import PATIENCE_MS, Tab


def press_proof(page, prompts=""):
    for name in ("DebFilter", "Proof"):
        page.click(f".tab-nav button:text-is('{name}'):visible")
    page.fill("#debfilter_proof_prompts textarea", prompts)
    page.click("#debfilter_proof_start")


def test_the_button_gives_a_sheet_and_a_report_to_paste(webui, open_page):
    page = open_page(webui)
    Tab(page).use_testbed_sampling()
    press_proof(page, "a lake")
    expect(page.locator("#debfilter_proof")).to_contain_text("No adult", timeout=PATIENCE_MS)

    press_proof(page, "a photo of a nurse, <i>`$1 $2")
    report = page.locator("#debfilter_proof_report").first
    expect(report).to_contain_text("a photo of a nurse, <i>'$1 $2", timeout=PATIENCE_MS)
    text = page.input_value("#debfilter_proof_text textarea")
    hits = {way: int(count) for way, count in re.findall(r"\| (\w+) \| (\d) of 4", text)}
    assert hits["Unfiltered"] == 0
    assert hits["Filtered"] >= hits["Typed"] >= 3
    assert "Host: AUTOMATIC1111" in text
    assert str(webui.data_folder) not in text
    with page.expect_download() as download:
        page.click("text=Save the sheet")
    with Image.open(download.value.path()) as sheet:
        width, height = sheet.size
    assert (width // 128, height // 128) == (4, 3)
