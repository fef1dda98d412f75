// Choose a file, see how the service reads it, and only then do something with it.

import { fill, h } from "./dom.js";
import { bytes, counted } from "./format.js";
import { loader, problems } from "./tasks.js";
import { button } from "./widgets.js";

/**
 * `preview(files, signal, tell)` resolves to what to show, as `contents`, and to the `file` and the
 * `query` for `send` if it can go ahead. `send` resolves to what is shown of its result. A change in
 * `choices` or `options` previews again, and `onChoose()` comes with each new file. `controls` stand
 * above the button. A file that is sent is done with, unless the form `repeats`.
 */
export function uploadForm({ signal }, { choices, options, preview, onChoose, controls, verb, send, takesMany = false, repeats = false }) {
  const [chosen, contents] = [h("span", { class: "soft" }, "or drop one here"), h("div", { class: "stack" })];
  const [outcome, go] = [h("div", { class: "stack", role: "status", tabindex: -1 }), h("button", { class: "primary" }, verb)];
  const how = h("details", { hidden: true }, h("summary", {}, "Change how it is read"), options);
  const problem = problems();
  let [files, previewed] = [[], null];

  async function act() {
    fill(outcome);
    reading.disabled = true;
    fill(outcome, await send(previewed.file, previewed.query).finally(() => (reading.disabled = false)));
    if (repeats) return;
    // To choose other columns now, and send it again, would add its records a second time.
    if (actions.contains(document.activeElement)) outcome.focus({ preventScroll: true });
    reading.hidden = actions.hidden = true;
  }

  const look = loader(async (own) => {
    const tell = (progress) => fill(contents, h("p", { class: "soft" }, progress));
    [actions.hidden, how.hidden, reading.hidden] = [true, false, false];
    fill(outcome);
    problem.clear();
    tell("Reading…");
    try {
      previewed = await preview(files, own, tell);
    } catch (error) {
      if (!own.aborted) fill(contents);
      throw error;
    }
    fill(contents, previewed.contents);
    actions.hidden = !previewed.file;
    how.open ||= Boolean(previewed.needsOptions);
  }, signal);

  function choose(given) {
    if (!given.length || go.ariaBusy) return;
    files = [...given].slice(0, takesMany ? Infinity : 1);
    const size = bytes(files.reduce((sum, file) => sum + file.size, 0));
    fill(chosen, files.length > 1 ? counted(files.length, "file") : h("bdi", {}, files[0].name), `, ${size}`);
    onChoose?.();
    look.load();
  }

  function drag(event) {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") choose(event.dataTransfer.files);
  }

  const actions = problem.form(go, act, { class: "stack", hidden: true }, controls, problem.element, h("div", {}, go));
  const zone = h("div", { class: "drop", ondragover: drag, ondragleave: drag, ondrop: drag },
    fileButton("Choose a file", choose, { multiple: takesMany }),
    takesMany && fileButton("Choose a folder", choose, { webkitdirectory: true }),
    chosen);
  const reading = h("fieldset", { class: "stack", onchange: () => look.load() }, choices, contents, look.element, how);
  return h("div", { class: "stack" }, zone, reading, actions, outcome);
}

/** A button that hands the files that are chosen to `choose`. */
export function fileButton(text, choose, attributes) {
  const input = h("input", { type: "file", hidden: true, ...attributes });
  input.addEventListener("change", () => {
    choose([...input.files]);
    input.value = ""; // So that the same file can be chosen again once it is corrected.
  });
  return [input, button(text, () => input.click())];
}
