// The page's side of lib_debfilter/webui/tasks.py. `name` is a task's element id.
var debfilterTasks = (() => {
    const running = new Map();
    const part = (name, suffix = "") => gradioApp().getElementById(name + suffix);

    function showRunning(name, isRunning) {
        const [from, to] = isRunning ? ["_start", "_stop"] : ["_stop", "_start"];
        const hadFocus = document.activeElement === part(name, from);
        part(name).classList.toggle("debfilter-running", isRunning);
        if (hadFocus) part(name, to).focus();
    }

    function start(name) {
        const id = randomId();
        running.set(name, id);
        showRunning(name, true);
        // The last task's bar stays until its next poll, and the host must be the one to remove it.
        for (const bar of part(name).querySelectorAll(".progressDiv")) bar.style.display = "none";
        // The bar also ends when the server is gone, and Gradio then never answers.
        requestProgress(id, part(name, "_message"), null, () => running.get(name) === id && finish(name));
        return id;
    }

    function finish(name) {
        running.delete(name);
        showRunning(name, false);
    }

    // The second half of a double click would start the task again, or land on Interrupt.
    addEventListener("click", event => {
        if (event.detail > 1 && event.target.closest?.(".debfilter-task button")) event.stopPropagation();
    }, true);

    return {start, finish, runningId: name => running.get(name) ?? ""};
})();
