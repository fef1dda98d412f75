// The upload of a file of examples or of inputs: its columns, its first records, and what to beware of.

import { described } from "./api.js";
import { columnChoices, ROLES } from "./columns.js";
import { bundle } from "./documents.js";
import { fill, h, update } from "./dom.js";
import { inputOf, isByMachine, labelsIn, labelsOf } from "./examples.js";
import { count, counted } from "./format.js";
import { schemaFields } from "./schema.js";
import { uploadForm } from "./upload.js";
import { checkbox, field, listNotes, notice, table } from "./widgets.js";
import { plain } from "./wording.js";

const NOT_OPTIONS = ["name", "filename", "labelled", "labelled_by", "proposals", "sheet", ...Object.keys(ROLES)];

/**
 * Unless it is `labelled`, it also takes several documents, and with `proposals` it keeps a machine's
 * labels. `withoutIds` warns of records without ids.
 */
export function fileForm(context, { labelled, proposals = false, withoutIds, ...rest }) {
  const { api } = context;
  const byMachine = h("input", { type: "checkbox" });
  const labeller = h("div", { hidden: true }, checkbox(byMachine, labelled
    ? "A machine gave these labels, so people's answers outrank them"
    : "It has a machine's labels, to show as proposals"));
  const [options, columns] = [h("div", { class: "fields" }), columnChoices(labelled, () => labelled || byMachine.checked)];
  const sheet = h("select", { onchange: () => columns.reset() });
  const sheetField = h("div", { class: "fields", hidden: true }, field("Sheet", sheet));
  let [fields, bundled] = [null, null];

  function onChoose() {
    [fields, bundled, sheetField.hidden] = [null, null, true];
    [labeller.hidden, byMachine.checked] = [!labelled && !proposals, false];
    fill(sheet);
    columns.reset();
  }

  async function optionFields(signal) {
    const { parameters } = (await described(signal)).paths["/v1/models/{name}/preview-file"].post;
    const made = schemaFields(parameters.filter(({ name }) => !NOT_OPTIONS.includes(name)).map(({ name, schema }) => [name, schema]));
    fill(options, made.elements);
    return made;
  }

  async function preview(files, signal, tell) {
    fields ??= await optionFields(signal);
    if (files.length > 1 || files[0].webkitRelativePath) bundled ??= await bundle(api, files, signal, tell);
    const file = bundled?.file ?? files[0];
    labeller.hidden ||= Boolean(bundled);
    const query = { filename: file.name, sheet: sheet.value || null, labelled_by: byMachine.checked ? "machine" : null, ...fields.changes(), ...columns.query() };
    const found = await api.ask("/preview-file", file, { query: { ...query, labelled, proposals }, signal, slow: true });
    const named = await api.named(labelsIn(found.first), { signal });
    columns.show(bundled ? [] : found.columns, !found.problem);
    if (!sheet.value) update(sheet, found.sheets.length > 1 && found.sheets.map((name) => h("option", { value: name }, name)));
    sheetField.hidden = !sheet.value;
    if (found.problem) {
      const contents = h("div", { role: "alert" }, columns.lack() ? notice("", columns.lack()) : notice("bad", plain(found.problem)));
      return { contents, needsOptions: !columns.lack() };
    }
    const warnings = [
      ...found.warnings.map(plain),
      found.erased > 0 && `Left out: ${counted(found.erased, "erased record")}.`,
      labelled && found.sorted && "The examples seem sorted by label, which costs accuracy. Shuffle the rows first.",
      found.first.some(({ id }) => id == null) && columns.hasUnused() && withoutIds,
    ].filter(Boolean);
    const notes = bundled?.notes ?? found.notes.filter((note) => !note.includes(": columns not read: ")); // The choices show those.
    const contents = [summarize(found, labelled), listNotes(notes), firstRecords(found, labelled, named), warnings.map((warning) => notice("", warning))];
    return { contents, file, query };
  }

  return uploadForm(context, { choices: [labeller, sheetField, columns.element], options, preview, onChoose, takesMany: !labelled, ...rest });
}

function summarize({ format, examples, labels, new_labels, by_machine, bad_lines }, labelled) {
  const summary = labelled
    ? `${counted(examples, "example")} with ${counted(labels, "label")}${new_labels ? `, ${count(new_labels)} of them new to the model` : ""}.`
    : `${counted(examples, "record")}.`;
  return h("p", {}, h("b", {}, summary), by_machine > 0 && ` A machine labelled ${count(by_machine)}.`, ` Read as ${format}.`, bad_lines > 0 && ` Skipped ${counted(bad_lines, "bad line")}.`);
}

function firstRecords({ first }, labelled, named) {
  const columns = [
    first.some(({ id }) => id != null) && ["Id", ({ id }) => h("bdi", { class: "short" }, id)],
    ["Input", inputOf],
    (labelled || first.some(isByMachine)) && ["Labels", (example) => (labelled || isByMachine(example)) && labelsOf(example, named)],
  ].filter(Boolean);
  return table(columns.map(([head]) => head), first.map((example) => columns.map(([, cell]) => cell(example))));
}
