// What is done to the queue as a whole: adding records, accepting the sure ones, and the result.

import { ask } from "./dialog.js";
import { fill, h } from "./dom.js";
import { count, counted, percent } from "./format.js";
import { fileForm } from "./upload.js";
import { button, card, checkbox, field, notice, once, problems, toast } from "./widgets.js";

const PRECISIONS = [0.8, 0.9, 0.95, 0.98, 0.99];
// Records are examined in a random order, so those of a few seconds give a fair estimate.
const PREVIEW_SECONDS = 2;

/** `changed()` is called once the queue has changed, and `show` takes its totals. */
export function queueTools(context, changed) {
  let totals = null;
  const whole = h("div", { class: "halves", hidden: true },
    card("Accept what the model is sure of", "Those records get its own labels. They are marked so, and are not learned.",
      accepting(context, () => totals, changed)),
    card("Result", "Every record with its id, its labels, and who gave them.", result(context, () => totals, changed)));
  return {
    element: h("div", { class: "stack queue-tools" },
      whole,
      card("Add records", "A table, JSON Lines, or one text a line. A record is never added twice.", adding(context, changed))),
    show(latest) {
      totals = latest;
      whole.hidden = !totals.bytes;
    },
  };
}

function adding(context, changed) {
  const source = h("input", { autocomplete: "off", placeholder: "The file's name" });

  async function send(file, query) {
    const named = ["source", source.value.trim() || file.name];
    const { added, duplicates, erased, without_id } = await context.api.upload("/queue/file", file, [...query, named]).finally(changed);
    return notice("good", `Added ${counted(added, "record")}.`, duplicates > 0 && ` Left out ${count(duplicates)} that the queue has.`,
      erased > 0 && ` Left out ${count(erased)} as erased.`,
      without_id > 0 && " Records without an id appear in the result by their text alone. To match it to your table, name its id column.");
  }

  const controls = h("div", { class: "fields" }, field("Source", source, "Lets you find these records' answers, or erase them."));
  return fileForm(context, { labelled: false, verb: "Add to the queue", controls, send });
}

function accepting({ api }, totals, changed) {
  const choice = h("select", { "aria-label": "Precision" },
    PRECISIONS.map((share) => h("option", { value: share, selected: share === 0.95 }, `${percent(share)} of labels right`)));
  const { element: problem, guard } = problems();
  const look = button("Find them", () => preview());

  const preview = once(look, () => guard(async () => {
    const precision = Number(choice.value);
    const { accepted, examined, cursor, threshold, reason } = await api.change("/queue/accept", { precision, dry_run: true, timeout: PREVIEW_SECONDS });
    if (!threshold) throw new Error(reason);
    if (!accepted) throw new Error("The model is not that sure of any waiting record.");
    const number = cursor == null ? counted(accepted, "record") : `about ${counted(Math.round(accepted / examined * totals().waiting), "record")}`;
    const sofar = h("p", { class: "soft", role: "status" });
    ask({
      title: `Accept ${number}`,
      body: [
        h("p", {}, `Their labels score ${percent(threshold.score)} or more. About ${percent(threshold.precision, 1)} of such labels are right, and very likely at least ${percent(threshold.precision_interval[0], 1)}. A record may still lack a label that applies.`),
        sofar,
      ],
      verb: "Accept",
      action: () => acceptAll(precision, sofar).finally(changed),
    });
  }));

  async function acceptAll(precision, sofar) {
    let [total, cursor] = [0, undefined];
    do {
      const reply = await api.change("/queue/accept", { precision, cursor, timeout: PREVIEW_SECONDS });
      [total, cursor] = [total + reply.accepted, reply.cursor];
      fill(sofar, `Accepted ${count(total)} so far.`);
    } while (cursor != null && sofar.isConnected);
    toast(`Accepted ${counted(total, "record")}.`);
  }

  return [h("div", { class: "row" }, choice, look), problem];
}

function result({ model, api }, totals, changed) {
  const { element: problem, guard } = problems();

  // Records that were finished after the latest download are not in it, and must not be removed.
  let downloaded = null;

  function download(name, format) {
    const control = button(name, () => run());
    const run = once(control, () => guard(async () => {
      const { time } = await api.get("/queue");
      await api.download("/queue/records", { format }, `${model}-queue.${format}`);
      downloaded = time;
    }));
    return control;
  }

  function remove() {
    const { waiting, claimed, skipped, answered, accepted } = totals();
    const kinds = [
      [["answered"], `${count(answered)} answered`],
      [["accepted"], `${count(accepted)} accepted from the model`],
      [["waiting", "claimed", "skipped"], `${count(waiting + claimed + skipped)} still to do`],
    ].map(([states, name], at) => ({ states, name, box: h("input", { type: "checkbox", checked: at < 2 }) }));
    ask({
      title: "Remove records from the queue",
      body: [h("p", {}, downloaded ? "Records that were finished since your download stay." : "Download the result first.", " What the model has learned from them stays."), ...kinds.map(({ box, name }) => checkbox(box, name))],
      verb: "Remove",
      danger: true,
      async action() {
        const states = kinds.filter(({ box }) => box.checked).flatMap(({ states }) => states.map((state) => ["state", state]));
        if (!states.length) throw new Error("Choose the records to remove.");
        const { removed } = await api.change(`/queue/records?${new URLSearchParams(downloaded ? [...states, ["before", downloaded]] : states)}`, undefined, "DELETE");
        toast(`Removed ${counted(removed, "record")}.`);
        changed();
      },
    });
  }

  return [
    h("div", { class: "row" }, download("Download CSV", "csv"), download("Download JSON Lines", "jsonl"), button("Remove…", remove, { class: "quiet danger" })),
    problem,
  ];
}
