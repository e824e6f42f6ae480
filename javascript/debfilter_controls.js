// The controls of the settings. Each writes into `panel.form` (see panel/form.py) and calls `panel.changed`.
(() => {
    const {box, hint, group, redraw, button, removeButton, checkbox, textField, select, numberInput, slider, field, command} = debfilter;
    const FRACTION = {min: 0, max: 1, step: 0.01};
    const FIRST_MANUAL_START = 0.2;
    const MOST_WORDS_SHOWN = 4;

    const setter = (panel, object, key) => value => {
        object[key] = value;
        panel.changed();
    };
    const filterNamed = name => debfilter.catalogue.filters.find(filter => filter.name === name);
    const classesOf = name => filterNamed(name)?.classes ?? [];
    const editChoices = () => debfilter.catalogue.filters.flatMap(
        ({name, classes}) => classes.length > 1 ? classes.map(className => `${name}/${className}`) : [name]
    );
    // What a paste or a preset names stays in view even if it is not installed, so that it can be taken out.
    const including = (known, used) => [...new Set([...known, ...used])];

    function drawBalance(panel) {
        const {form} = panel;
        const ticked = form.balance.map(entry => entry.filter);
        const known = debfilter.catalogue.filters.filter(({classes}) => classes.length > 1).map(({name}) => name);
        const boxes = including(known, ticked).map(name => checkbox(name, ticked.includes(name), isTicked => {
            form.balance = form.balance.filter(entry => entry.filter !== name);
            if (isTicked) form.balance.push({filter: name, weights: {}});
            panel.changed();
            drawWeights(panel);
        }));
        redraw(panel.parts.balance, group("Balance", "row", box("heading", "Balance"), boxes));
    }

    function drawWeights(panel) {
        const {balance, people} = panel.form;
        const words = [...new Set(people.map(entry => entry.word))];
        // A spreadsheet may bring hundreds of words. They are shown one at a time.
        const isLong = words.length > MOST_WORDS_SHOWN;
        if (!words.includes(panel.shownWord)) panel.shownWord = words[0];
        const picker = isLong && select(`${words.length} words have their own mix. Show:`, words.sort(), panel.shownWord, word => {
            panel.shownWord = word;
            drawWeights(panel);
        });
        const rows = entries => entries.map(entry => weightRow(panel, entry));
        const help = balance.length || people.length ? "Weights are relative: 70 and 30 give the same mix as 7 and 3." : "Tick something to balance first.";
        const sharesHelp = !words.length && hint('from a CSV file with columns such as "occupation" and "% women"');
        const removeAll = words.length > 1 && command(panel.parts.weightStatus, "Remove all own mixes", () => panel.update({people: []}));
        redraw(
            panel.parts.weights,
            rows(balance), picker, rows(people.filter(entry => !isLong || entry.word === panel.shownWord)), hint(help),
            box("row", command(panel.parts.weightStatus, "Load shares", () => loadShares(panel)), removeAll, sharesHelp)
        );
    }

    async function loadShares(panel) {
        const file = await debfilter.chooseFile(".csv,.tsv,.txt", debfilter.catalogue.limits.tableBytes);
        if (!file) return null;
        const {people, notes} = await debfilter.call("load_shares", {...file, form: panel.seen.form});
        panel.update({people});
        return notes;
    }

    function weightRow(panel, entry) {
        const hasOwn = Object.keys(entry.weights).length > 0;
        const given = new Map(Object.entries(hasOwn ? entry.weights : filterNamed(entry.filter)?.weights ?? {}));
        const classes = classesOf(entry.filter);
        const names = including(classes, given.keys());
        const weights = new Map(names.map(name => [name, given.size ? given.get(name) ?? 0 : 1]));
        const percents = new Map(names.map(name => [name, hint("")]));

        function showPercents() {
            const total = [...weights.values()].reduce((sum, weight) => sum + Number(weight), 0);
            for (const [name, weight] of weights) percents.get(name).textContent = total > 0 ? ` ${Math.round(100 * weight / total)}%` : "";
        }

        const inputs = names.map(name => field([name, percents.get(name)], numberInput(name, weights.get(name), {min: 0, step: "any"}, weight => {
            weights.set(name, weight);
            // A class that the filter does not have is dropped by giving it no weight.
            entry.weights = Object.fromEntries([...weights].filter(([key, value]) => value || classes.includes(key)));
            showPercents();
            panel.changed();
        })));
        showPercents();
        const title = entry.word ? `${entry.word}: ${entry.filter}` : entry.filter;
        const remove = entry.word && removeButton(`Remove the mix of ${title}`, () => {
            panel.update({people: panel.form.people.filter(other => other !== entry)});
        });
        return group(`${title} weights`, "stack", box("row", box("heading", title), remove), box("fields", inputs));
    }

    // It starts as a copy of what is balanced.
    function addOwnMix(panel, word) {
        const {balance, people} = panel.form;
        panel.update({people: [...people, ...balance.map(entry => ({word, ...structuredClone(entry)}))]});
        showOwnMix(panel, word);
    }

    function showOwnMix(panel, word) {
        panel.shownWord = word;
        drawWeights(panel);
        if (!panel.isOpen("_weights_section")) panel.own("_weights_section > .label-wrap").click();
        const row = [...panel.parts.weights.querySelectorAll("[role=group]")].find(row => row.ariaLabel.startsWith(`${word}: `));
        // Gradio shows the section a moment later.
        requestAnimationFrame(() => row?.querySelector("input").focus());
    }

    function drawEdits(panel) {
        const {edits} = panel.form;
        const add = button("Add edit", () => addEdit(panel, ""), {disabled: edits.length >= debfilter.catalogue.limits.edits});
        const help = !edits.length && hint("An edit puts one class on one word, in place of balancing.");
        redraw(panel.parts.edits, edits.map((edit, index) => editRow(panel, edit, index)), box("row", add, help));
    }

    function editRow(panel, edit, index) {
        const most = debfilter.catalogue.limits.strength;
        return group(
            `Edit ${index + 1}`, "edit",
            textField("Word", edit.word, setter(panel, edit, "word"), {attributes: {list: panel.parts.words.id}}),
            select("Filter", including(editChoices(), [edit.filter]), edit.filter, setter(panel, edit, "filter")),
            slider("Strength", edit.strength, {min: -most, max: most, step: 0.05}, setter(panel, edit, "strength")),
            slider("Share", edit.share, FRACTION, setter(panel, edit, "share")),
            removeButton(`Remove edit ${index + 1}`, () => {
                panel.form.edits.splice(index, 1);
                panel.changed();
                drawEdits(panel);
            })
        );
    }

    // With a filter given, the word's earlier edits with that filter make way, since they would pull against it.
    function addEdit(panel, word, filter) {
        const nameOf = choice => choice?.split("/")[0];
        const isRival = edit => edit.word.toLowerCase() === word.toLowerCase() && nameOf(edit.filter) === nameOf(filter);
        const edits = panel.form.edits.filter(edit => !isRival(edit));
        panel.form.edits = [...edits, {word, filter: filter ?? editChoices()[0] ?? "", strength: 1, share: 1}];
        panel.changed();
        drawEdits(panel);
        [...panel.parts.edits.querySelectorAll(word ? "select" : "input[list]")].at(-1).focus();
    }

    function drawAdvanced(panel) {
        const {form} = panel;
        const set = key => setter(panel, form, key);
        const explained = (control, help) => box("row", control, hint(help));
        const start = form.start === null ? null : slider("Start", form.start, FRACTION, set("start"));
        redraw(
            panel.parts.advanced,
            slider("Balancing strength", form.strength, {min: 0, max: debfilter.catalogue.limits.strength, step: 0.05}, set("strength")),
            explained(checkbox("Lock scene", form.lock_scene, set("lock_scene")), "Changes only the person, and takes up to twice as long."),
            explained(
                checkbox("The paper's offset alone", form.method === "offset", isOffset => set("method")(isOffset ? "offset" : "auto")),
                "Needs no extra pass, and keeps less of the scene."
            ),
            checkbox("Offsets shift keys as well as values", form.keys, set("keys")),
            checkbox("Automatic start", !start, isAutomatic => {
                set("start")(isAutomatic ? null : FIRST_MANUAL_START);
                drawAdvanced(panel);
            }),
            box("fields", start, slider("End", form.end, FRACTION, set("end"))),
            hint("Start and end are noise levels, from 0 (pure noise) to 1 (finished). At start 0 you get the picture that typing the class gives."),
            box(
                "fields",
                textField("Pinned seed", form.pin, set("pin"), {inputMode: "numeric", placeholder: "none"}),
                textField("Also count as people", form.include, set("include"), {placeholder: "word, word"}),
                textField("Never balance", form.exclude, set("exclude"), {placeholder: "word, word"})
            )
        );
    }

    function drawControls(panel) {
        for (const draw of [drawBalance, drawWeights, drawEdits, drawAdvanced]) draw(panel);
    }

    Object.assign(debfilter, {drawControls, addEdit, addOwnMix, showOwnMix, classesOf});
})();
