// The page's side of lib_debfilter/webui/tasks.py. `name` is a task's element id.
var debfilterTasks = (() => {
    const running = new Map();
    const part = (name, suffix = "") => gradioApp().getElementById(name + suffix);
    const storageKey = name => `${name}_task_id`;

    function showRunning(name, isRunning) {
        const [from, to] = isRunning ? ["_start", "_stop"] : ["_stop", "_start"];
        const hadFocus = document.activeElement === part(name, from);
        part(name).classList.toggle("debfilter-running", isRunning);
        if (hadFocus) part(name, to).focus();
    }

    function follow(name, id) {
        running.set(name, id);
        showRunning(name, true);
        // The last task's bar stays until its next poll, and the host must be the one to remove it.
        for (const bar of part(name).querySelectorAll(".progressDiv")) bar.style.display = "none";
        // The bar also ends when the server is gone, and Gradio then never answers.
        requestProgress(id, part(name, "_message"), null, () => running.get(name) === id && showRunning(name, false));
    }

    function start(name) {
        const id = randomId();
        localSet(storageKey(name), id);
        follow(name, id);
        return id;
    }

    // `answered` is the id of the last task whose result has arrived. Leaving the page ends an event without one.
    function finish(name, answered) {
        if (answered === localGet(storageKey(name))) localRemove(storageKey(name));
        showRunning(name, false);
    }

    // Opens the pages of the DebFilter tab that lead to the task.
    function bringToFront(task) {
        for (let page = task.closest("#tab_debfilter .tabitem"); page; page = page.parentNode.closest("#tab_debfilter .tabitem")) {
            const place = [...page.parentNode.querySelectorAll(":scope > .tabitem")].indexOf(page);
            page.parentNode.querySelectorAll(":scope > .tab-nav > button")[place]?.click();
        }
    }

    // The host's progress bar needs the options.
    onUiLoaded(() => onOptionsAvailable(() => {
        for (const task of gradioApp().querySelectorAll(".debfilter-task")) {
            const id = localGet(storageKey(task.id));
            if (!id) continue;
            follow(task.id, id);
            part(task.id, "_resume").click();
            bringToFront(task);
        }
    }));

    // The second half of a double click would start the task again, or land on Interrupt.
    addEventListener("click", event => {
        if (event.detail > 1 && event.target.closest?.(".debfilter-task button")) event.stopPropagation();
    }, true);

    return {start, finish, runningId: name => running.get(name) ?? ""};
})();
