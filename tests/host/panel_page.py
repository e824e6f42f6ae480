"""Works a tab of the WebUI in the browser, as a user does."""

import io
import json
import re

from PIL import Image
from playwright.sync_api import expect

# A first Generate builds a filter, and other tests may be sharing the CPU.
PATIENCE_MS = 240_000

expect.set_options(timeout=90_000)


# Gradio marks an output as pending from the click until its new value is shown. The last job's log looks the same.
_WATCH_LOG = """log => {
    const before = log.textContent, isPending = () => Boolean(log.querySelector(".pending"));
    let hasBegun = false;
    delete log.dataset.answered;
    const observer = new MutationObserver(() => {
        hasBegun ||= isPending() || log.textContent !== before;
        if (!hasBegun || isPending()) return;
        observer.disconnect();
        log.dataset.answered = "yes";
    });
    observer.observe(log, {subtree: true, childList: true, attributeFilter: ["class"]});
}"""


class Tab:
    def __init__(self, page, name="txt2img"):
        self.page, self.name = page, name
        self.panel = self.part("debfilter")
        self.enable_box = self.part("debfilter-visible-checkbox")
        self.chips = self.panel.locator(".debfilter-chip")
        self.edits = self.panel.locator(".debfilter-edit")
        self.notices = self.panel.locator(".debfilter-notice")
        self.enable_box.wait_for(state="attached")

    def part(self, name):
        return self.page.locator(f"#{self.name}_{name}")

    def button(self, label):
        return self.panel.get_by_role("button", name=label, exact=True)

    def field(self, label):
        return self.panel.get_by_label(label, exact=True)

    def go_to(self):
        self.page.locator("#tabs > .tab-nav > button", has_text=re.compile(rf"^\s*{self.name}\s*$", re.I)).click()
        return self

    def type_prompt(self, prompt):
        self.part("prompt").locator("textarea").fill(prompt)

    def set(self, **numbers):
        for name, number in numbers.items():
            self.part(name).locator("input:not([type=range])").first.fill(str(number))

    def use_testbed_sampling(self, **numbers):
        self.set(**{"width": 128, "height": 128, "steps": 12, "cfg_scale": 4, "seed": 1, **numbers})
        self.part("sampling").locator("input").click()
        self.part("sampling").locator("li[aria-label=Euler]").click()

    def use_style(self, name):
        self.part("styles").locator("input").click()
        self.part("styles").locator(f"li[aria-label={name}]").click()
        self.page.keyboard.press("Escape")
        self.part("prompt").locator("textarea").focus()

    def tick(self):
        self.enable_box.check()
        self.unfold()
        expect(self.field("gender")).to_be_visible()

    def start_over(self):
        self.go_to().tick()
        self.page.evaluate(f"debfilter.panels.{self.name}.show(structuredClone(debfilter.catalogue.default))")
        self.set(batch_size=1, seed=-1)
        self.part("neg_prompt").locator("textarea").fill("")
        self.type_prompt("")
        expect(self.chips).to_have_count(0)

    def unfold(self, section=None):
        accordion = self.part(f"debfilter_{section}_section") if section else self.panel
        header = accordion.locator("> .label-wrap")
        if "open" not in header.get_attribute("class").split():
            header.locator(".icon").click()
        return accordion

    def add_edit(self, word, filter):
        self.button("Add edit").click()
        self.edits.last.get_by_label("Word").fill(word)
        self.edits.last.get_by_label("Filter").select_option(filter)

    def generate(self):
        """The batch's images, without the grid."""
        self.press_generate()
        first = json.loads(self._generation_info())["index_of_first_image"]
        sources = self.part("gallery").locator(".grid-container img")
        expect(sources).to_have_count(len(self.infotexts()) + first)
        replies = [self.page.request.get(source) for source in sources.evaluate_all("all => all.map(one => one.src)")]
        return [Image.open(io.BytesIO(reply.body())) for reply in replies[first:]]

    def press_generate(self):
        """Returns the log under the gallery, which the host rewrites at the end of every job."""
        log = self.page.locator(f"#html_log_{self.name}").first
        log.evaluate(_WATCH_LOG)
        self.part("generate").click()
        expect(log).to_have_attribute("data-answered", "yes", timeout=PATIENCE_MS)
        expect(self.part("interrupt")).to_be_hidden()
        return log

    def infotexts(self):
        info = json.loads(self._generation_info())
        return info["infotexts"][info["index_of_first_image"] :]

    def press_paste(self, infotext):
        self.type_prompt(infotext)
        self.part("tools").locator("#paste").click()

    def paste(self, infotext):
        self.press_paste(infotext)
        expect(self.part("prompt").locator("textarea")).to_have_value(infotext.partition("\n")[0])

    def _generation_info(self):
        return self.page.locator(f"#generation_info_{self.name} textarea").input_value()
