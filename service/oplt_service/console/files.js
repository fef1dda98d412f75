// What can be done with a file: teach it, tag it, or load it as a vocabulary.

import { link } from "./address.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { count, counted } from "./format.js";
import { fileForm, listNotes, uploadForm } from "./upload.js";
import { button, card, checkbox, field, notice, table, toast } from "./widgets.js";

const SHOWN = 5;

export function filesPage(context) {
  return h("div", { class: "stack" },
    card("Teach from a file", "Labelled examples as CSV, Excel, JSON Lines, fastText and more. Sending a file twice teaches it once.", teaching(context)),
    card("Tag a file", "Records without labels, as a table or one text a line. They come back with suggestions, and are not kept.", tagging(context)),
    card("Import a vocabulary", "SKOS, Annif's TSV or CSV, or one label a line. You see what it changes first.", vocabulary(context)));
}

function teaching(context) {
  const { api, health } = context;
  const source = h("input", { autocomplete: "off", placeholder: "The file's name" });

  async function send(file, query) {
    const named = [...query, ["source", source.value.trim() || file.name]];
    const teach = (...more) => api.upload("/feedback-file", file, [...named, ...more]).finally(health.refresh);
    const taught = await teach().catch((error) => {
      // A fault of the file is found before anything is taught. Any other may have come midway.
      if (!error.isStale && ![401, 403, 413, 422].includes(error.status)) error.message += " Send the file again: what has arrived is not taught twice.";
      throw error;
    });
    return [
      notice(taught.skipped ? "" : "good", summarize(taught)),
      listNotes(taught.notes.filter((note) => note.startsWith("the model skipped"))),
      taught.duplicates > 0 && h("div", {}, button("Teach it again anyway", () => teachAgain(teach))),
    ];
  }

  const controls = h("div", { class: "fields" }, field("Source", source, "To find or undo them later."));
  return fileForm(context, { labelled: true, verb: "Teach", controls, send });
}

function teachAgain(teach) {
  // Chosen once, so that a second press after a failure is safe too.
  const again = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
  ask({
    title: "Teach this file again",
    body: h("p", {}, "The model has learned these examples already. Those without an id will then count twice."),
    verb: "Teach again",
    action: async () => toast(summarize(await teach(["again", again]))),
  });
}

function summarize({ examples, learned, duplicates, skipped, erased }) {
  const outcomes = [
    [learned, "learned"],
    [duplicates, "had been sent before"],
    [skipped, "skipped by the model"],
    [erased, "left out as erased"],
    [examples - learned - duplicates - skipped - erased, "in the log to be learned"],
  ];
  return `Sent ${counted(examples, "example")}: ${outcomes.filter(([n]) => n).map(([n, what]) => `${count(n)} ${what}`).join(", ")}.`;
}

function tagging(context) {
  const output = h("select", {}, h("option", { value: "csv" }, "CSV, to correct"), h("option", { value: "jsonl" }, "JSON Lines"));
  const k = h("input", { type: "number", min: 1, max: 100, placeholder: "Automatic" });
  const threshold = h("input", { type: "number", min: 0, max: 1, step: "any", placeholder: "None" });

  async function send(file, query) {
    const choices = Object.entries({ output, k, threshold }).map(([name, { value }]) => [name, value]).filter(([, value]) => value);
    const [name, isTable] = [`${file.name.replace(/(\.\w+)?(\.(gz|bz2|xz))?$/i, "")}-tagged.${output.value}`, output.value === "csv"];
    const headers = await context.api.download("/predict-file", [...query, ...choices], name, file);
    const next = " Under corrected_labels, write the right labels, or ok to agree. Then teach from that file.";
    return notice("good", `Downloaded ${name}: ${counted(+headers.get("Oplt-Examples"), "record")}.`, isTable && next);
  }

  const controls = h("div", { class: "fields" }, field("Download as", output), field("Most labels", k), field("Lowest score", threshold));
  return fileForm(context, { labelled: false, verb: "Tag and download", controls, send });
}

function vocabulary(context) {
  const { model, api, health } = context;
  const [language, encoding] = [h("input", { autocomplete: "off" }), h("input", { autocomplete: "off" })];
  const retire = h("input", { type: "checkbox" });
  const teach = h("select", {},
    h("option", { value: "" }, "As teach_names says"), h("option", { value: "true" }, "Yes"), h("option", { value: "false" }, "No"));
  const given = (controls) => Object.entries(controls).map(([name, { value }]) => [name, value.trim()]).filter(([, value]) => value);

  async function send(file, query) {
    const { labels } = await api.upload("/vocabulary-file", file, [...query, ...given({ teach }), ["retire_dropped", retire.checked]]);
    health.refresh();
    return notice("good", `Imported ${counted(labels, "label")}. `, h("a", { href: link(model, "labels") }, "See the labels"));
  }

  return uploadForm(context, {
    options: h("div", { class: "fields" },
      field("--language", language, "That of the display names, such as de."), field("--encoding", encoding, "By default it is detected.")),
    reading: () => given({ language, encoding }),
    preview: async (file, query, signal) => describeEdition(await api.upload("/vocabulary-file", file, [...query, ["dry_run", true]], { signal })),
    controls: [h("div", { class: "fields" }, field("Teach new labels their names", teach)), checkbox(retire, "Retire the labels that it no longer lists")],
    verb: "Import",
    send,
  });
}

function describeEdition({ labels, notes, added, renamed, changed, deprecated, dropped, unrelated, matched, compared }) {
  const changes = [
    ["Adds", added],
    ["Renames", Object.values(renamed).map(([before, after]) => `${before} → ${after}`)],
    ["Changes details", changed],
    ["Deprecates", Object.entries(deprecated).map(([label, by]) => (by ? `${label} → ${by}` : label))],
    ["No longer lists", dropped],
  ].filter(([, some]) => some.length);
  const sample = (some) => h("span", { class: "tags" }, some.slice(0, SHOWN).map((one) => h("bdi", { class: "tag" }, one)));
  return [
    h("p", {}, h("b", {}, `${counted(labels, "label")}.`), !changes.length && " It changes nothing."),
    listNotes(notes),
    changes.length > 0 && table(["Change", "#Labels", "Such as"], changes.map(([verb, some]) => [h("span", { class: "number" }, verb), count(some.length), sample(some)])),
    unrelated && notice("", `It lists ${matched ? `only ${count(matched)}` : "none"} of the model's ${counted(compared, "label")}. Is it the right one, with ids in the same form?`),
  ];
}
