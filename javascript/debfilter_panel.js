// The panel of one tab: it keeps the hidden text box, the controls and the rest of the page in step.
(() => {
    const {find, element, box, hint, notice, redraw, call, panels} = debfilter;
    // The host sets the prompt, seed and results without any event, so the panel looks for itself.
    const LOOK_EVERY_MS = 200;

    // The host translates the page's text, the names of styles included.
    const untranslated = text => [...Object.keys(window.localization ?? {}).filter(key => window.localization[key] === text), text];

    class Panel {
        constructor(tab) {
            this.tab = tab;
            this.accordion = this.own("");
            this.textBox = this.own("_form textarea");
            this.form = null;
            this.plan = {};
            this.recipe = debfilter.blankRecipe();
            // What was last seen of the things that the panel follows.
            this.seen = {form: ""};
            this.placeParts();
            this.accordion.querySelectorAll(".label-wrap").forEach(reachByKeyboard);
        }

        own(selector) {
            return find(`#${this.tab}_debfilter${selector}`);
        }

        placeParts() {
            const sections = {
                main: ["failure", "problems", "pasteNotices", "balance", "plan", "planNotices", "pin", "edits", "results"],
                weights: ["weights", "weightStatus"],
                advanced: ["advanced"],
                presets: ["presets", "presetStatus"],
                filters: ["filters", "filterStatus"],
                build: ["build"],
            };
            this.parts = {words: element("datalist", {id: `${this.tab}_debfilter_words`}), header: hint("")};
            for (const [section, names] of Object.entries(sections)) {
                for (const name of names) this.own(`_${section}`).append(this.parts[name] = box("stack"));
            }
            for (const name of ["failure", "pasteNotices", "planNotices", "weightStatus", "presetStatus", "filterStatus"]) this.parts[name].role = "status";
            this.own("_main").append(this.parts.words);
            this.own(" > .label-wrap > span").after(this.parts.header);
        }

        get isEnabled() {
            return this.own("-checkbox input").checked;
        }

        isOpen(section = "") {
            return this.own(`${section} > .label-wrap`).classList.contains("open");
        }

        isNew(name, value) {
            const was = this.seen[name];
            this.seen[name] = value;
            return value !== was;
        }

        async look() {
            try {
                await this.follow();
            } catch (error) {
                redraw(this.parts.failure, notice(error.message));
            }
        }

        async follow() {
            if (this.isNew("form", this.textBox.value) && this.textBox.value) this.receive(JSON.parse(this.textBox.value));
            const isInView = this.isOpen() && get_uiCurrentTabContent()?.id === `tab_${this.tab}`;
            const isInUse = isInView || this.isEnabled;
            if (this.isNew("use", `${isInView} ${isInUse}`) && isInUse) await debfilter.refresh();
            if (!debfilter.catalogue || !this.form) return;
            this.followSource();
            this.drawHeader();
            if (!isInView) return;
            if (this.isNew("filters", this.isOpen("_filters_section") && debfilter.catalogue) && this.seen.filters) {
                await debfilter.drawFilters(this);
            }
            if (this.isNew("results", find(`#generation_info_${this.tab} textarea`)?.value)) {
                // The job may have built a filter.
                this.seen.filters = null;
                await debfilter.drawResults(this);
            }
            await this.followPrompt();
        }

        // The people who came with one picture are let go when the user brings another.
        followSource() {
            if (!this.keptSource?.isReplaced) return;
            if (this.form.keep === this.keptSource.record) this.update({keep: null});
            this.keptSource = null;
        }

        // Asks once the question has stayed the same from one look to the next.
        async followPrompt() {
            const question = JSON.stringify({form: this.seen.form, ...this.readJob()});
            if (this.isNew("typed", question) || !this.isNew("asked", question)) return;
            const plan = await call("preview_plan", JSON.parse(question)).catch(error => ({notices: [error.message]}));
            // A redraw between a click's two halves would swallow it.
            if (question !== this.seen.asked || JSON.stringify(plan) === JSON.stringify(this.plan)) return;
            this.plan = plan;
            debfilter.drawPlan(this);
        }

        hostNumber(name) {
            return Number(find(`#${this.tab}_${name} input[type=number]`)?.value);
        }

        readJob() {
            const styles = gradioApp().querySelectorAll(`#${this.tab}_styles .token > span`);
            return {
                prompt: find(`#${this.tab}_prompt textarea`).value,
                negative: find(`#${this.tab}_neg_prompt textarea`).value,
                styles: [...styles].map(style => untranslated(style.textContent)),
                seed: find(`#${this.tab}_seed :is(input, textarea)`).value,
                images: Math.round(this.hostNumber("batch_count") * this.hostNumber("batch_size")) || 1,
                is_variation: Boolean(find(`#${this.tab}_subseed_show input`)?.checked && this.hostNumber("subseed_strength")),
            };
        }

        buildRequest() {
            const numbers = ["steps", "cfg_scale", "width", "height"].map(name => [name, this.hostNumber(name)]);
            const chosen = name => find(`#${this.tab}_${name} input:is(:checked, :not([type=radio]))`)?.value;
            const sampling = {...Object.fromEntries(numbers), sampler_name: chosen("sampling"), scheduler: chosen("scheduler")};
            const request = JSON.stringify({...this.recipe, sampling});
            // Consent is for one build. Left ticked, it would replace the next filter too.
            if (this.recipe.overwrite) this.parts.build.querySelector("input[type=checkbox]").click();
            return request;
        }

        // An image that is sent to img2img keeps its people. The tab's own paste button only restores settings.
        receive({pasted, ...form}) {
            if (pasted && this.tab === "img2img" && !this.pastesHere) form.keep = pasted.keep ?? form.keep;
            this.show(form, pasted?.notices);
            this.keptSource = pasted && this.tab === "img2img" && !this.pastesHere ? {record: form.keep} : null;
        }

        show(form, notices = []) {
            this.form = form;
            redraw(this.parts.pasteNotices, notices.map(notice));
            this.write();
            this.draw();
        }

        // A form that cannot be read yet keeps the old names, which still lead to the filters.
        async followRenames() {
            const form = this.form && await call("follow_renames", {form: this.seen.form}).catch(() => null);
            if (form) this.show(form);
        }

        update(changes) {
            Object.assign(this.form, changes);
            this.changed();
            this.draw();
        }

        changed() {
            delete this.form.unreadable;
            this.write();
            redraw(this.parts.pasteNotices);
            debfilter.drawPin(this);
        }

        write() {
            this.seen.form = this.textBox.value = JSON.stringify(this.form);
            updateInput(this.textBox);
        }

        draw() {
            if (!debfilter.catalogue) return;
            redraw(this.parts.problems, debfilter.catalogue.problems.map(notice));
            for (const draw of [debfilter.drawControls, debfilter.drawPlan, debfilter.drawPin, debfilter.drawPresets, debfilter.drawBuild]) draw(this);
        }

        // A pin or an edit must not be forgotten in a folded panel.
        drawHeader() {
            const {balance, people, edits, pin, keep, tuning} = this.form;
            const count = edits.filter(edit => edit.word.trim()).length;
            const mixes = new Set(people.map(entry => entry.word)).size;
            const summary = [...new Set([...balance, ...people].map(entry => entry.filter)), mixes && `${mixes} own mix${mixes > 1 ? "es" : ""}`, count && `${count} edit${count > 1 ? "s" : ""}`, pin.trim() && "pinned", keep && "people kept", Object.keys(tuning).length && "tuning kept"];
            const whileOff = this.isOpen() ? "off: tick the box to use it" : "";
            const text = this.isEnabled ? summary.filter(Boolean).join(", ") : whileOff;
            if (this.isNew("header", text)) this.parts.header.textContent = text;
        }
    }

    // Reads the user's files again, for both tabs.
    debfilter.refresh = async() => {
        const catalogue = await call("catalogue");
        const isSame = JSON.stringify(catalogue) === JSON.stringify(debfilter.catalogue);
        debfilter.catalogue = catalogue;
        for (const panel of Object.values(panels)) {
            panel.seen.asked = null;
            redraw(panel.parts.failure);
            if (panel.form && !isSame) panel.draw();
            const isStarting = !panel.form && !panel.textBox.value && (panel.isOpen() || panel.isEnabled);
            if (isStarting) panel.show(structuredClone(catalogue.default));
        }
    };

    // Gradio 3 opens an accordion only with the mouse. A header with a checkbox in it gets the key on its arrow.
    function reachByKeyboard(header) {
        if (header.tagName === "BUTTON") return;
        const handle = header.querySelector("input") ? header.querySelector(".icon") : header;
        const showState = () => handle.ariaExpanded = String(header.classList.contains("open"));
        Object.assign(handle, {tabIndex: 0, role: "button", ariaLabel: header.querySelector("span").textContent});
        handle.addEventListener("keydown", event => {
            if (![" ", "Enter"].includes(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
            event.preventDefault();
            header.click();
        });
        new MutationObserver(showState).observe(header, {attributeFilter: ["class"]});
        showState();
    }

    // The gallery's buttons pass on no infotext, so the panel reads the chosen image's own.
    async function sendToImg2img(from) {
        const all = debfilter.infotexts(from);
        if (!all.length) return;
        const form = await call("form_of_image", {infotext: all[selected_gallery_index()] ?? all[0]});
        if (form) {
            panels.img2img.pastesHere = false;
            panels.img2img.receive(form);
        }
        if (form || from !== "img2img") inputAccordionChecked("img2img_debfilter", Boolean(form));
    }

    function noteClick({target, isTrusted}) {
        const [, from] = target.closest("button")?.id.match(/^(txt2img|img2img)_send_to_(img2img|inpaint)$/) ?? [];
        if (from) sendToImg2img(from);
        // A paste also clicks the tab's header, by script.
        if (target.closest("#img2img_tools #paste")) panels.img2img.pastesHere = true;
        else if (isTrusted && !target.closest("#tab_img2img")) panels.img2img.pastesHere = false;
    }

    function noteNewSource({type, target, clipboardData}) {
        const isPicture = type === "paste" ? clipboardData.files.length > 0 : type === "drop" || target.type === "file";
        const isSource = type === "paste" ? get_uiCurrentTabContent()?.id === "tab_img2img" : target.closest?.("#mode_img2img");
        if (isPicture && isSource && panels.img2img.keptSource) panels.img2img.keptSource.isReplaced = true;
    }

    onUiLoaded(() => {
        for (const tab of ["txt2img", "img2img"].filter(tab => find(`#${tab}_debfilter`))) panels[tab] = new Panel(tab);
        setInterval(() => document.hidden || Object.values(panels).forEach(panel => panel.look()), LOOK_EVERY_MS);
        // The page's own `opts` begin as they were when the WebUI started.
        call("starts_ticked").then(isTicked => {
            for (const tab of isTicked ? Object.keys(panels) : []) inputAccordionChecked(`${tab}_debfilter`, true);
        });
        if (panels.img2img) document.addEventListener("click", noteClick, true);
        for (const type of panels.img2img ? ["change", "drop", "paste"] : []) document.addEventListener(type, noteNewSource, true);
        // Files may have been changed in another window.
        window.addEventListener("focus", () => Object.values(panels).forEach(panel => panel.seen.use = null));
    });
})();
