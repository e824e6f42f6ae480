// The Presets section and the list of filters: the user's files, and what can be done with them.
(() => {
    const {element, box, hint, group, redraw, select, call, chooseFile, command} = debfilter;

    // Resolves to the call's answer, or to null if the name was taken and the user left it at that.
    async function store(command, keywords) {
        try {
            return await call(command, keywords);
        } catch (error) {
            if (!error.takenName) throw error;
            const name = prompt(`${error.message}\n\nType another name, or keep this one to overwrite.`, error.takenName);
            if (!name) return null;
            return name === error.takenName ? call(command, {...keywords, name, overwrite: true}) : store(command, {...keywords, name});
        }
    }

    async function importFile(command, accept, mostBytes) {
        const file = await chooseFile(accept, mostBytes);
        return file && store(command, file);
    }

    async function exportFile(command, keywords) {
        const {fileName, content} = await call(command, keywords);
        element("a", {href: `data:application/octet-stream;base64,${content}`, download: fileName}).click();
        return `Exported ${fileName}.`;
    }

    function drawPresets(panel) {
        const {presets, defaultPresets, limits} = debfilter.catalogue;
        if (!presets.includes(panel.preset)) panel.preset = defaultPresets[0] ?? presets[0];
        const act = (label, work) => command(panel.parts.presetStatus, label, () => work(panel.preset));
        const chosen = (name, verb) => name && `${verb} ${panel.preset = name}.`;
        redraw(
            panel.parts.presets,
            box(
                "picker",
                select("Preset", presets, panel.preset, name => panel.preset = name, name => defaultPresets.includes(name) ? `${name} (default)` : name),
                act("Load", async name => {
                    panel.show(await call("load_preset", {name}));
                    return `Loaded ${name}.`;
                })
            ),
            box(
                "row",
                act("Save as", async() => {
                    const name = prompt("Save the panel as a preset named:");
                    return name && chosen(await store("save_preset", {name, form: panel.seen.form}), "Saved");
                }),
                act("Rename", async name => {
                    const newName = prompt(`Rename the preset ${name} to:`, name);
                    return newName && chosen(await call("rename_preset", {name, new_name: newName}), "Renamed to");
                }),
                act("Delete", async name => {
                    if (!confirm(`Delete the preset ${name}?`)) return null;
                    await call("delete_preset", {name});
                    return `Deleted ${name}.`;
                }),
                act("Set as default", async name => {
                    await call("set_default", {name});
                    return `The panel now starts as ${name}.`;
                }),
                act("Export", name => exportFile("export_preset", {name})),
                act("Import", async() => {
                    const [name, notes] = await importFile("import_preset", ".json,.zip", limits.presetBytes) ?? [];
                    return name && [chosen(name, "Imported"), ...notes];
                })
            ),
            hint(`The panel starts with ${defaultPresets[0] ?? "settings that no preset has now"}. To have it start ticked, see Settings > DebFilter.`)
        );
    }

    async function drawFilters(panel) {
        const act = (label, work) => command(panel.parts.filterStatus, label, work);
        const entries = await call("list_filters");
        if (!panel.isNew("filterList", JSON.stringify(entries))) return;
        const opened = [...panel.parts.filters.querySelectorAll("details[open]")].map(entry => entry.dataset.key);
        const importButton = act("Import", async() => {
            const name = await importFile("import_filter", ".debfilter", debfilter.catalogue.limits.filterBytes);
            return name && `Imported ${name}.`;
        });
        redraw(panel.parts.filters, entries.map(entry => filterEntry(entry, act, opened)), box("row", importButton));
    }

    function filterEntry({name, kind, built, summary, details, isTuned}, act, opened) {
        const rename = act("Rename", async() => {
            const typed = prompt(`Rename ${name}? Presets and images that use it will follow. New name:`, name);
            if (!typed) return null;
            const newName = await call("rename_filter", {name, new_name: typed});
            await Promise.all(Object.values(debfilter.panels).map(panel => panel.followRenames()));
            return `Renamed to ${newName}.`;
        });
        const copy = act("Save a copy", async() => {
            const typed = prompt(`Save a copy of ${name} named:`);
            return typed && `Saved as ${await call("copy_filter", {name, built, new_name: typed})}.`;
        });
        const undoTuning = isTuned && act("Undo tuning", async() => {
            await call("undo_tuning", {name, built});
            return `${name} is back at its calibrated strength.`;
        });
        const exportButton = act("Export", () => exportFile("export_filter", {name, built}));
        const remove = act("Delete", async() => {
            const users = built ? [] : await call("needed_by", {name});
            const needed = users.length ? `\n\nThese will stop working: ${users.join(", ")}.` : "";
            const after = built ? `It is built again when it is next used${isTuned ? ", without its tuning" : ""}.` : "This cannot be undone.";
            if (!confirm(`Delete the filter ${name}? ${after}${needed}`)) return null;
            await call("delete_filter", {name, built});
            return `Deleted ${name}.`;
        });
        const buttons = {own: [rename, exportButton, remove], built: [copy, exportButton, remove], broken: [remove], recipe: []}[kind];
        const key = `${name} ${built?.split(" ")[0] ?? ""}`;
        return element(
            "details", {className: "debfilter-filter", open: opened.includes(key), attributes: {"data-key": key}},
            element("summary", {}, element("b", {}, name), " ", hint(summary)),
            element("dl", {}, details.flatMap(([label, text]) => [element("dt", {}, label), element("dd", {}, text)])),
            group(`Filter ${name}`, "row", undoTuning, buttons)
        );
    }

    Object.assign(debfilter, {drawPresets, drawFilters});
})();
