// What the panel's files share: calls to Python, and controls in the WebUI's look. The host loads this one first.
var debfilter = (() => {
    const find = selector => gradioApp().querySelector(selector);

    // Text is only ever added as text nodes, so prompts and names cannot become markup.
    function element(tag, {attributes = {}, ...properties} = {}, ...children) {
        const node = document.createElement(tag);
        for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
        node.append(...children.flat().filter(Boolean));
        return Object.assign(node, properties);
    }

    const box = (kind, ...children) => element("div", {className: `debfilter-${kind}`}, ...children);
    const hint = text => element("span", {className: "debfilter-hint"}, text);
    const notice = text => element("p", {className: "debfilter-notice"}, text);
    const field = (label, control) => element("label", {className: "debfilter-field"}, element("span", {}, label), control);
    const group = (label, kind, ...children) =>
        element("div", {className: `debfilter-${kind}`, attributes: {"role": "group", "aria-label": label}}, ...children);

    // Replaces the content. The keyboard's focus stays at the same place in the tab order.
    function redraw(parent, ...children) {
        const controls = () => [...parent.querySelectorAll("button:enabled, input:enabled, select, textarea, summary")];
        const place = controls().indexOf(document.activeElement);
        parent.replaceChildren(...children.flat().filter(Boolean));
        if (place >= 0) (controls()[place] ?? controls().at(-1))?.focus();
    }

    function button(label, onclick, properties = {}) {
        return element("button", {type: "button", className: "debfilter-button", onclick, ...properties}, label);
    }

    const removeButton = (label, onclick) => button("✕", onclick, {title: label, ariaLabel: label});

    function checkbox(label, checked, set) {
        const input = element("input", {type: "checkbox", checked, onchange: () => set(input.checked)});
        return element("label", {className: "debfilter-checkbox"}, input, label);
    }

    function textField(label, value, set, properties = {}) {
        const input = element(properties.rows ? "textarea" : "input", {value, oninput: () => set(input.value), ...properties});
        return field(label, input);
    }

    function select(label, choices, value, set, shown = choice => choice) {
        const options = choices.map(choice => element("option", {value: choice}, shown(choice)));
        const input = element("select", {ariaLabel: label, value, onchange: () => set(input.value)}, options);
        return field(label, input);
    }

    // While the box is empty or out of range, `set` gets just that, and Python says what is wrong.
    function numberInput(label, value, limits, set) {
        const input = element("input", {type: "number", ariaLabel: label, ...limits, value});
        input.oninput = () => set(input.value === "" ? "" : input.valueAsNumber);
        return input;
    }

    function slider(label, value, limits, set) {
        const range = element("input", {type: "range", ariaLabel: `${label} slider`, ...limits, value});
        const number = numberInput(label, value, limits, typed => {
            range.value = typed;
            set(typed);
        });
        range.oninput = () => {
            number.value = range.value;
            set(range.valueAsNumber);
        };
        return box("slider", element("span", {}, label), number, range);
    }

    // Runs a function of lib_debfilter/webui/panel/calls.py.
    async function call(name, keywords = {}) {
        const response = await fetch("./run/txt2img_debfilter", {
            method: "POST",
            headers: {"Content-Type": "application/json"},
            body: JSON.stringify({data: [JSON.stringify([name, keywords])]}),
        }).catch(() => null);
        if (!response?.ok) throw new Error("The WebUI does not answer. Reload the page if it was restarted.");
        const {value, error, takenName} = JSON.parse((await response.json()).data[0]);
        if (error) throw Object.assign(new Error(error), {takenName});
        return value;
    }

    // Resolves to what an importing call takes, or to null if the user cancels.
    async function chooseFile(accept, mostBytes) {
        const file = await new Promise(resolve => {
            element("input", {type: "file", accept, onchange: event => resolve(event.target.files[0]), oncancel: () => resolve(null)}).click();
        });
        if (!file) return null;
        if (file.size > mostBytes) throw new Error(`${file.name} is larger than the limit of ${mostBytes.toLocaleString("en")} bytes.`);
        const content = await new Promise((resolve, reject) => {
            const reader = new FileReader();
            reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
            reader.onerror = () => reject(reader.error);
            reader.readAsDataURL(file);
        });
        return {file_name: file.name, content};
    }

    // A button whose `work` returns the lines to tell the user, or nothing if they cancelled.
    function command(status, label, work) {
        return button(label, async() => {
            try {
                const done = await work();
                if (done) await debfilter.refresh();
                redraw(status, done && [done].flat().map(hint));
            } catch (error) {
                redraw(status, notice(error.message));
            }
        });
    }

    return {
        panels: {}, catalogue: null,
        find, element, box, hint, notice, group, redraw, call, chooseFile, command,
        button, removeButton, checkbox, textField, select, numberInput, slider, field,
    };
})();
