// What can be done with a file: teach it, tag it, or load it as a vocabulary or a taxonomy.

import { link } from "./address.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { fileForm } from "./fileform.js";
import { called, count, counted, randomWord } from "./format.js";
import { uploadForm } from "./upload.js";
import { button, card, checkbox, field, listNotes, notice, table, toast } from "./widgets.js";

const SHOWN = 5;

export function filesPage(context) {
  return h("div", { class: "stack" },
    context.may("write") && card("Teach from a file", "Labelled examples as CSV, Excel, JSON Lines, fastText and more. Sending a file twice teaches it once.", teaching(context)),
    card("Tag a file", "Records without labels, as a table, one text a line, or PDF and Word documents. They come back with suggestions, and are not kept.", tagging(context)),
    context.may("admin") && card("Import a vocabulary", "SKOS, Annif's TSV or CSV, or one label a line. You see what it changes first.", vocabulary(context)),
    context.may("admin") && card("Import a taxonomy", "A table with the columns label and parent. A vocabulary's broader links need no import here.", taxonomy(context)));
}

function teaching(context) {
  const { api, health } = context;
  const source = h("input", { autocomplete: "off", placeholder: "The file's name" });

  async function send(file, query) {
    const named = { ...query, source: source.value.trim() || file.name };
    const teach = (again) => api.change("/feedback-file", file, { query: { ...named, again }, slow: true }).finally(health.refresh);
    const taught = await teach().catch((error) => {
      // A fault of the file is found before anything is taught. Any other may have come midway.
      if (error.isPassing || error.status === 409) error.message += " Send the file again: what has arrived is not taught twice.";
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
  const again = randomWord();
  ask({
    title: "Teach this file again",
    body: h("p", {}, "The model has learned these examples already. Those without an id will then count twice."),
    verb: "Teach again",
    action: async () => toast(summarize(await teach(again))),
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

const given = (controls) => Object.fromEntries(Object.entries(controls).map(([name, { value }]) => [name, value.trim() || null]));

function tagging(context) {
  const output = h("select", {}, h("option", { value: "csv" }, "CSV, to correct"), h("option", { value: "jsonl" }, "JSON Lines"));
  const k = h("input", { type: "number", min: 1, max: 100, placeholder: "Automatic" });
  const threshold = h("input", { type: "number", min: 0, max: 1, step: "any", placeholder: "None" });

  async function send(file, query) {
    const [name, isTable] = [`${file.name.replace(/(\.\w+)?(\.(gz|bz2|xz))?$/i, "")}-tagged.${output.value}`, output.value === "csv"];
    const headers = await context.api.download("/predict-file", { ...query, ...given({ output, k, threshold }) }, name, file);
    const next = " Under corrected_labels, write the right labels, or ok to agree. Then teach from that file.";
    return notice("good", `Downloaded ${name}: ${counted(+headers.get("Oplt-Examples"), "record")}.`, isTable && next);
  }

  const controls = h("div", { class: "fields" }, field("Download as", output), field("Most labels", k), field("Lowest score", threshold));
  return fileForm(context, { labelled: false, verb: "Tag and download", controls, send, repeats: true });
}

function vocabulary(context) {
  const { model, api, health } = context;
  const [language, encoding] = [h("input", { autocomplete: "off" }), h("input", { autocomplete: "off" })];
  const retire = h("input", { type: "checkbox" });
  const teach = h("select", {},
    h("option", { value: "" }, "As the settings say"), h("option", { value: "true" }, "Yes"), h("option", { value: "false" }, "No"));

  async function send(file, query) {
    const choices = { ...query, ...given({ teach }), retire_dropped: retire.checked };
    const { labels } = await api.change("/vocabulary-file", file, { query: choices, slow: true });
    health.refresh();
    const isTaught = teach.value ? teach.value === "true" : health.info.settings.teach_names;
    const next = isTaught ? h("a", { href: link(model, "labels") }, "See the labels") : "You can choose them now, and the Labels page lists each once it is used.";
    return notice("good", `Imported ${counted(labels, "label")}. `, next);
  }

  async function preview([file], signal) {
    const query = { filename: file.name, ...given({ language, encoding }) };
    const edition = await api.ask("/vocabulary-file", file, { query: { ...query, dry_run: true }, signal, slow: true });
    const known = [edition.changed, edition.dropped, Object.entries(edition.deprecated)].flatMap((some) => some.slice(0, SHOWN)).flat();
    const named = await api.named(known.filter(Boolean), { signal });
    return { contents: describeEdition(edition, (label) => called(named(label))), file, query };
  }

  return uploadForm(context, {
    options: h("div", { class: "fields" },
      field("Language", language, "That of the display names, such as de."), field("Encoding", encoding, "By default it is detected.")),
    preview,
    controls: [h("div", { class: "fields" }, field("Teach new labels their names", teach)), checkbox(retire, "Retire the labels that it no longer lists")],
    verb: "Import",
    send,
  });
}

function taxonomy(context) {
  const { api, health } = context;
  const encoding = h("input", { autocomplete: "off" });

  function preview([file]) {
    const contents = health.info.has_taxonomy && notice("", "It replaces any taxonomy that was imported before.");
    return { contents, file, query: { filename: file.name, ...given({ encoding }) } };
  }

  async function send(file, query) {
    const { labels, matched, compared, notes = [] } = await api.change("/taxonomy-file", file, { query, slow: true });
    await health.refresh();
    if (labels == null) return notice("good", "Saved. The model has yet to apply it.");
    return [notice(matched || !compared ? "good" : "", `Imported ${counted(labels, "label")}, with ${count(matched)} of the model's ${count(compared)} among them.`), listNotes(notes)];
  }

  const options = h("div", { class: "fields" }, field("Encoding", encoding, "By default it is detected."));
  return uploadForm(context, { options, preview, verb: "Import", send });
}

function describeEdition({ labels, notes, added, first_added, renamed, changed, deprecated, dropped, unrelated, matched, compared }, nameOf) {
  const changes = [
    ["Adds", added, first_added],
    ["Renames", Object.values(renamed).map(([before, after]) => `${before} → ${after}`)],
    ["Changes details", changed.map(nameOf)],
    ["Deprecates", Object.entries(deprecated).map(([label, by]) => (by ? `${nameOf(label)} → ${nameOf(by)}` : nameOf(label)))],
    ["No longer lists", dropped.map(nameOf)],
  ].filter(([, some]) => some.length);
  const sample = (some) => h("span", { class: "tags" }, some.slice(0, SHOWN).map((one) => h("bdi", { class: "tag" }, one)));
  return [
    h("p", {}, h("b", {}, `${counted(labels, "label")}.`), !changes.length && " It changes nothing."),
    listNotes(notes),
    changes.length > 0 && table(["Change", "#Labels", "Such as"], changes.map(([verb, some, names = some]) => [h("span", { class: "number" }, verb), count(some.length), sample(names)])),
    unrelated && notice("", `It lists ${matched ? `only ${count(matched)}` : "none"} of the model's ${counted(compared, "label")}. Is it the right one, with ids in the same form?`),
  ];
}
