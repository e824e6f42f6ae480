// The people: chips for those in the prompt, who is kept, and what each image of the last batch got.
(() => {
    const {find, element, box, hint, notice, group, redraw, button, call} = debfilter;

    function drawPlan(panel) {
        const {heading, chips = [], notices = [], words} = panel.plan;
        const open = chips.find(chip => chip.word === panel.openChip);
        const empty = heading && !chips.length && !notices.length && hint("The people in your prompt appear here.");
        const list = chips.length > 0 && [hint(heading), group("People", "chips", chips.map(chip => chipButton(panel, chip, chip === open)))];
        redraw(panel.parts.plan, list, open && chipActions(panel, open), empty);
        redraw(panel.parts.planNotices, notices.map(notice));
        if (words) redraw(panel.parts.words, words.map(value => element("option", {value})));
    }

    function chipButton(panel, chip, isOpen) {
        const lines = [element("b", {}, chip.word), ...chip.gets.map(line => element("span", {}, line)), ...chip.leftAlone.map(hint)];
        const toggle = () => {
            panel.openChip = isOpen ? null : chip.word;
            drawPlan(panel);
            panel.parts.plan.querySelector(".debfilter-actions button")?.focus();
        };
        const className = `debfilter-chip${chip.gets.length ? "" : " debfilter-idle"}`;
        return button(lines, toggle, {className, ariaExpanded: String(isOpen)});
    }

    function chipActions(panel, chip) {
        const {form} = panel;

        function close() {
            panel.parts.plan.querySelector("[aria-expanded=true]").focus();
            panel.openChip = null;
            drawPlan(panel);
        }

        const action = (label, act) => button(label, () => {
            close();
            act();
        });
        const excluded = () => form.exclude.split(/[,;]/).map(word => word.trim()).filter(Boolean);
        const leaveAlone = () => panel.update({
            exclude: [...excluded(), chip.word].join(", "),
            edits: form.edits.filter(edit => edit.word.toLowerCase() !== chip.word.toLowerCase()),
        });
        const balanceAgain = () => panel.update({exclude: excluded().filter(word => !chip.excludedBy.includes(word)).join(", ")});
        const always = form.balance.flatMap(({filter}) => debfilter.classesOf(filter).map(
            name => action(`Always ${name}`, () => debfilter.addEdit(panel, chip.word, `${filter}/${name}`))
        ));
        const actions = group(
            `Change ${chip.word}`, "actions",
            chip.canExclude && action("Leave alone", leaveAlone),
            chip.excludedBy.length > 0 && action("Balance again", balanceAgain),
            chip.ownMixWord && action("Show its mix", () => debfilter.showOwnMix(panel, chip.ownMixWord)),
            chip.canExclude && !chip.ownMixWord && form.balance.length > 0 && action("Own mix", () => debfilter.addOwnMix(panel, chip.word)),
            form.edits.length < debfilter.catalogue.limits.edits && [...always, action("Other edit", () => debfilter.addEdit(panel, chip.word))]
        );
        actions.onkeydown = event => {
            if (event.key !== "Escape") return;
            // The host's Escape interrupts the running job.
            event.stopPropagation();
            close();
        };
        return actions;
    }

    function drawPin(panel) {
        const {keep, tuning} = panel.form;
        const tunings = Object.entries(tuning).map(([name, factor]) => `${name} ${factor === 1 ? "untuned" : `×${factor}`}`);
        const pin = panel.form.pin.trim();
        const banner = (text, label, changes) => box("pin", element("span", {}, text), button(label, () => panel.update(changes)));
        redraw(
            panel.parts.pin,
            keep && banner(`Kept in every image: ${keep.replace(/ at x\d+ y\d+ r\d+:/g, ":")}.`, "Let go", {keep: null}),
            pin && banner(`Pinned: every image gets the people of seed ${pin}.`, "Unpin", {pin: ""}),
            tunings.length > 0 && banner(`Tuning kept from the image: ${tunings.join(", ")}.`, "Use today's tuning", {tuning: {}})
        );
        for (const one of panel.parts.results.querySelectorAll("button")) one.ariaPressed = String(one.value === keep);
    }

    const infotexts = tab => JSON.parse(find(`#generation_info_${tab} textarea`)?.value || "{}").infotexts ?? [];

    async function drawResults(panel) {
        const shown = panel.seen.results;
        const rows = await call("results", {infotexts: infotexts(panel.tab)});
        if (shown !== panel.seen.results) return;
        const thumbnails = gradioApp().querySelectorAll(`#${panel.tab}_gallery .grid-container img`);
        const cards = rows.map(({index, seed, record, lines}) => {
            const keep = () => panel.update({keep: panel.form.keep === record ? null : record});
            return group(
                `Seed ${seed}`, "result",
                thumbnails[index] && element("img", {loading: "lazy", src: thumbnails[index].src, alt: ""}),
                box("lines", hint(`Seed ${seed}`), lines.map(line => element("span", {}, line)), button(lines.join("; ") === record ? "Keep this person" : "Keep these people", keep, {value: record}))
            );
        });
        redraw(panel.parts.results, cards.length > 0 && [box("heading", "Last batch"), box("results", cards)]);
        drawPin(panel);
    }

    Object.assign(debfilter, {drawPlan, drawPin, drawResults, infotexts});
})();
