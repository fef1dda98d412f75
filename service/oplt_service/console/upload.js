// Choose a file, see how the service reads it, and only then do something with it.

import { described } from "./api.js";
import { fill, h } from "./dom.js";
import { inputOf, labelsOf } from "./examples.js";
import { bytes, count, counted } from "./format.js";
import { schemaFields } from "./schema.js";
import { latest } from "./timing.js";
import { button, form, notice, once, problems, table } from "./widgets.js";

const NOT_OPTIONS = ["name", "filename", "labelled"];

/**
 * For a file of examples, or of inputs unless it is `labelled`. `controls` stand above the button.
 * `send(file, query)` does the work, and resolves to what is shown of its result.
 */
export function fileForm(context, { labelled, ...rest }) {
  const options = h("div", { class: "fields" });
  let fields = null;

  async function reading() {
    const { parameters } = (await described()).paths["/v1/models/{name}/read-file"].post;
    const offered = parameters.filter(({ name }) => !NOT_OPTIONS.includes(name));
    if (!fields) fill(options, (fields = schemaFields(offered.map(({ name, schema }) => [name, schema]), { flags: true })).elements);
    return Object.entries(fields.changes()).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  }

  async function preview(file, query, signal) {
    return describeFile(await context.api.upload("/read-file", file, [...query, ["labelled", labelled]], { signal }), labelled);
  }

  return uploadForm(context, { options, reading, preview, ...rest });
}

/** `reading()` gives the pairs of a query from the `options`. Each change there runs `preview`. */
export function uploadForm({ signal }, { options, reading, preview, controls, verb, send }) {
  const picker = h("input", { type: "file", hidden: true, onchange: () => choose(picker.files[0]) });
  const [chosen, contents] = [h("span", { class: "soft" }, "or drop one here"), h("div", { class: "stack" })];
  const [outcome, go] = [h("div", { class: "stack", role: "status" }), h("button", { class: "primary" }, verb)];
  const how = h("details", { hidden: true, onchange: () => look() }, h("summary", {}, "Change how it is read"), options);
  const { element: problem, guard } = problems();
  let [file, query] = [null, null];

  const act = once(go, () => guard(async () => {
    const sent = query;
    if (!sent) return;
    fill(outcome);
    fill(outcome, await send(file, sent));
  }));
  const actions = form(act, { class: "stack", hidden: true }, controls, h("div", {}, go));

  const look = latest((own) => guard(async () => {
    [query, actions.hidden, how.hidden] = [null, true, false];
    fill(outcome);
    fill(problem);
    fill(contents, h("p", { class: "soft" }, "Reading…"));
    try {
      const asked = [["filename", file.name], ...(await reading())];
      fill(contents, await preview(file, asked, own));
      [query, actions.hidden] = [asked, false];
    } catch (error) {
      if (own.aborted) throw error;
      fill(contents);
      how.open ||= / --\w/.test(error.message); // It names an option that would help.
      throw error;
    }
  }), signal);

  function choose(given) {
    if (!given || go.ariaBusy) return;
    file = given;
    picker.value = ""; // So that the same file can be chosen again once it is corrected.
    fill(chosen, h("bdi", {}, file.name), `, ${bytes(file.size)}`);
    look();
  }

  function drag(event) {
    event.preventDefault();
    zone.classList.toggle("over", event.type === "dragover");
    if (event.type === "drop") choose(event.dataTransfer.files[0]);
  }

  const zone = h("div", { class: "drop", ondragover: drag, ondragleave: drag, ondrop: drag },
    picker, button("Choose a file", () => picker.click()), chosen);
  return h("div", { class: "stack" }, zone, contents, problem, how, actions, outcome);
}

export const listNotes = (notes) => h("ul", { class: "notes" }, notes.map((note) => h("li", {}, note)));

function describeFile({ format, examples, labels, new_labels, bad_lines, erased, notes, first, sorted }, labelled) {
  const summary = labelled
    ? `${counted(examples, "example")} with ${counted(labels, "label")}${new_labels ? `, ${count(new_labels)} of them new to the model` : ""}.`
    : `${counted(examples, "record")}.`;
  const columns = [
    first.some(({ id }) => id != null) && ["Id", ({ id }) => h("bdi", {}, id)],
    ["Input", inputOf],
    labelled && ["Labels", labelsOf],
  ].filter(Boolean);
  return [
    h("p", {}, h("b", {}, summary), ` Read as ${format}.`, bad_lines > 0 && ` Skipped ${counted(bad_lines, "bad line")}.`),
    erased > 0 && notice("", `Left out: ${counted(erased, "erased record")}.`),
    listNotes(notes),
    labelled && sorted && notice("", "The examples seem sorted by label, which costs accuracy. Shuffle the rows first."),
    table(columns.map(([head]) => head), first.map((example) => columns.map(([, cell]) => cell(example)))),
  ];
}
