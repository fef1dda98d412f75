// What is done to the queue as a whole: adding records, accepting the sure ones, and the result.

import { ask } from "./dialog.js";
import { fill, h } from "./dom.js";
import { fileForm } from "./fileform.js";
import { count, counted, percent } from "./format.js";
import { problems } from "./tasks.js";
import { card, checkbox, field, notice, toast } from "./widgets.js";

const PRECISIONS = [0.8, 0.9, 0.95, 0.98, 0.99];
// Records are examined in a random order, so those of a few seconds give a fair estimate.
const PREVIEW_SECONDS = 2;

/** `changed()` is called once the queue has changed, and `done()` takes the focus. `show` takes its totals. */
export function queueTools(context, { changed, done }) {
  const whole = h("div", { class: "halves", hidden: true },
    card("Accept what the model is sure of", "Those records get its own labels. They are marked so, and are not learned.", accepting(context, changed, done)),
    context.may("admin") && card("Result", "Every record with its id, its labels, and who gave them.", result(context, changed, done)));
  return {
    element: h("div", { class: "stack queue-tools" },
      whole,
      card("Add records", "A table, JSON Lines, one text a line, or PDF and Word documents. A record is never added twice.", adding(context, changed))),
    show: ({ bytes }) => (whole.hidden = !bytes),
  };
}

function adding(context, changed) {
  const source = h("input", { autocomplete: "off", placeholder: "The file's name" });

  async function send(file, reading) {
    const query = { ...reading, source: source.value.trim() || file.name };
    const { added, duplicates, erased } = await context.api.change("/queue/file", file, { query, slow: true }).finally(changed);
    return notice("good", `Added ${counted(added, "record")}.`, duplicates > 0 && ` Left out ${count(duplicates)} that the queue has.`,
      erased > 0 && ` Left out ${count(erased)} as erased.`);
  }

  const controls = h("div", { class: "fields" }, field("Source", source, "Lets you find these records' answers, or erase them."));
  const withoutIds = "These records have no ids, so the result will show them by their text alone. To match it to your own data, choose its column of record ids now.";
  return fileForm(context, { labelled: false, proposals: true, verb: "Add to the queue", controls, send, withoutIds });
}

function accepting({ api }, changed, done) {
  const choice = h("select", { "aria-label": "Precision" },
    PRECISIONS.map((share) => h("option", { value: share, selected: share === 0.95 }, `${percent(share)} of labels right`)));
  const problem = problems();

  async function preview() {
    const precision = Number(choice.value);
    const [{ accepted, examined, cursor, threshold, reason }, { waiting }] = await Promise.all([
      api.ask("/queue/accept", { precision, dry_run: true, timeout: PREVIEW_SECONDS }, { slow: true }),
      api.get("/queue"),
    ]);
    if (!threshold) throw new Error(reason);
    if (!accepted) throw new Error("The model is not that sure of any waiting record.");
    const number = cursor == null ? counted(accepted, "record") : `about ${counted(Math.round(accepted / examined * waiting), "record")}`;
    const right = threshold.labelled_by === "machine" ? "agree with a machine" : "are right";
    const sofar = h("p", { class: "soft", role: "status" });
    ask({
      title: `Accept ${number}`,
      body: [
        h("p", {}, `Their labels score ${percent(threshold.score)} or more. About ${percent(threshold.precision, 1)} of such labels ${right}, and very likely at least ${percent(threshold.precision_interval[0], 1)}. A record may still lack a label that applies.`),
        threshold.labelled_by === "machine" && notice("", "People have given too few answers to tell how many are right."),
        sofar,
      ],
      verb: "Accept",
      stops: cursor != null,
      action: (stop) => acceptAll(precision, sofar, stop).finally(changed),
    }).then(done);
  }

  async function acceptAll(precision, sofar, stop) {
    let [total, cursor] = [0, undefined];
    do {
      const reply = await api.change("/queue/accept", { precision, cursor, timeout: PREVIEW_SECONDS });
      [total, cursor] = [total + reply.accepted, reply.cursor];
      fill(sofar, `Accepted ${count(total)} so far.`);
    } while (cursor != null && !stop.aborted);
    toast(`Accepted ${counted(total, "record")}.`);
  }

  return [h("div", { class: "row" }, choice, problem.button("Find them", preview)), problem.element];
}

function result({ model, api }, changed, done) {
  const problem = problems();
  /** The totals just before the latest download. Records that were finished since are not in it. */
  let downloaded = null;

  async function download(format) {
    const totals = await api.get("/queue");
    await api.download("/queue/records", { format }, `${model}-queue.${format}`);
    downloaded = totals;
    done();
  }

  async function remove() {
    const now = await api.get("/queue");
    const finished = (state) => Math.min(now[state], (downloaded ?? now)[state]);
    const kinds = [
      [["answered"], finished("answered"), "answered"],
      [["accepted"], finished("accepted"), "accepted from the model"],
      [["proposed"], finished("proposed"), "with a machine's unchecked labels"],
      [["waiting", "claimed", "skipped"], now.waiting + now.claimed + now.skipped, "still to do"],
    ].filter(([, n]) => n > 0).map(([states, n, what]) => ({ states, name: `${count(n)} ${what}`, box: h("input", { type: "checkbox" }) }));
    if (!kinds.length) throw new Error("Your download lacks the finished records. Download the result again.");
    const before = (downloaded ?? now).time;
    ask({
      title: "Remove records from the queue",
      body: [
        h("p", {}, "What the model has learned from them stays.", downloaded && " So do the records that were finished since your download."),
        ...kinds.map(({ box, name }) => checkbox(box, name)),
        !downloaded && [
          notice("bad", "You have not downloaded the result. Removed records cannot be downloaded later."),
          checkbox(h("input", { type: "checkbox", required: true }), "Remove them without a download"),
        ],
      ],
      verb: "Remove",
      danger: true,
      async action() {
        const state = kinds.filter(({ box }) => box.checked).flatMap(({ states }) => states);
        if (!state.length) throw new Error("Choose the records to remove.");
        const { removed } = await api.change("/queue/records", null, { method: "DELETE", query: { state, before }, slow: true });
        downloaded = null;
        toast(`Removed ${counted(removed, "record")}.`);
        changed();
      },
    }).then(done);
  }

  return [
    h("div", { class: "row" },
      problem.button("Download CSV", () => download("csv")),
      problem.button("Download JSON Lines", () => download("jsonl")),
      problem.button("Remove…", remove, { class: "quiet danger" })),
    problem.element,
  ];
}
