// Erases records or a source for good, follows the latest erasure, and admits records again.

import { ask } from "./dialog.js";
import { h, update } from "./dom.js";
import { count, counted, moment } from "./format.js";
import { forgetLessons } from "./lesson.js";
import { loader, problems } from "./tasks.js";
import { poll } from "./timing.js";
import { card, checkbox, field, listNotes, notice } from "./widgets.js";
import { plain } from "./wording.js";

/** It starts with the record `id`, if any. `onEnd` is called when a running erasure has ended. */
export function erasure({ api, signal }, id, onEnd) {
  const [ids, text, source] = [h("textarea", { rows: 1 }, id), h("textarea", { rows: 1 }), h("input", { autocomplete: "off" })];
  const problem = problems();
  const status = h("div", { class: "stack", role: "status" });
  const [admitted, start] = [h("div", { class: "stack", role: "status" }), h("button", { class: "danger" }, "Erase")];
  let running = false;
  let asked = null; // The service keeps no names, so only this page can name what matched nothing.

  const reading = loader(async (own) => {
    const erased = await api.get("/erase", {}, { signal: own });
    update(status, describe(erased, asked?.position === erased.position && asked));
    if (running && erased.state !== "running") onEnd();
    running = erased.state === "running";
  }, signal);

  function read() {
    const filled = (values) => values.map((value) => value.trim()).filter(Boolean);
    const request = { ids: filled(ids.value.split("\n")), texts: filled([text.value]), source: filled([source.value]) };
    const named = [
      request.ids.length > 0 && counted(request.ids.length, "record"),
      request.texts.length > 0 && "all records with this text",
      ...request.source.map((name) => `all that “${name}” has sent`),
    ].filter(Boolean);
    if (!named.length) throw new Error("Give record ids, a text or a source.");
    update(admitted);
    return [request, named.join(" and ")];
  }

  async function erase() {
    const [request, named] = read();
    const { counts, unmatched, erased_before, problems: ahead, would_forget } = await api.ask("/erase/preview", request, { slow: true });
    const incomplete = h("input", { type: "checkbox" });
    const started = await ask({
      title: `Erase ${named}`,
      body: [
        h("p", {}, h("b", {}, `It finds ${found(counts) || "nothing"}.`)),
        missing(unmatched, erased_before),
        h("p", {}, "Their texts are removed from all that the service stores, and the model is rebuilt without them. They are left out if they are sent again. This cannot be undone or cancelled."),
        ahead.length > 0 && notice("bad", [...ahead, would_forget].filter(Boolean).map(plain).join(" ")),
        would_forget && checkbox(incomplete, "Let the model forget what its history lacks"),
      ],
      verb: "Erase for good",
      danger: true,
      async action() {
        const { position } = await api.change("/erase", { ...request, accept_incomplete: incomplete.checked });
        asked = { ids: [...request.ids, ...request.texts], source: request.source, position, erased_before };
      },
    });
    if (!started) return;
    forgetLessons();
    [ids.value, text.value, source.value, running] = ["", "", "", true];
    await reading.load();
  }

  async function admit() {
    const [request, named] = read();
    await ask({
      title: `Admit ${named} again`,
      body: h("p", {}, "They were erased, and are left out whenever they are sent. From now on they will be stored and learned if they come again."),
      verb: "Admit",
      async action() {
        const reply = await api.change("/erase/admit", request);
        update(admitted, notice(reply.admitted ? "good" : "", `Admitted ${counted(reply.admitted, "record")}.`), naming("Nothing is kept out under", reply.unmatched));
      },
    });
    await reading.load();
  }

  reading.load();
  poll(() => running && reading.load(), 700, signal);
  return card("Erase", "For personal data. Backups and exported files are out of its reach. To only undo what a source taught, use Undo.",
    problem.form(start, erase, { class: "stack" },
      h("div", { class: "fields" }, field("Records to erase", ids, "Their ids, one a line."), field("Text to erase", text, "A record's whole text."), field("Source to erase", source)),
      problem.element,
      h("div", { class: "row" }, start, problem.button("Admit again", admit))),
    reading.element, admitted, status);
}

const found = ({ examples, queued }) =>
  [examples > 0 && counted(examples, "example"), queued > 0 && counted(queued, "queued record")].filter(Boolean).join(" and ");

function naming(start, { ids, source }) {
  const names = [...ids, ...source];
  return names.length > 0 && notice("", `${start} `, names.map((name, at) => [at > 0 && ", ", "“", h("bdi", {}, name), "”"]), ".");
}

function missing(unmatched, erasedBefore) {
  const those = (known) => Object.fromEntries(["ids", "source"].map((field) =>
    [field, unmatched[field].filter((name) => erasedBefore[field].includes(name) === known)]));
  return [naming("Nothing matches", those(false)), naming("An earlier erasure had", those(true))];
}

/** `asked` is the request, if this page made it. */
function describe({ state, position, left, waits_for, counts, unmatched, problems, notes, kept_out, left_out }, asked) {
  if (state === "none") return null;
  const lacking = unmatched ? unmatched.ids.length + unmatched.source.length : 0;
  const names = (field) => unmatched[field].map((at) => asked[field][at]);
  const [kind, text] = {
    running: ["", `is running. Left to do: ${left.join(", ")}.${waits_for ? ` It waits. ${waits_for}` : ""}`],
    done: found(counts) ? [lacking ? "" : "good", `is done: ${found(counts)} erased.`] : ["", "is done, but nothing matched it."],
    incomplete: ["bad", "is incomplete."],
  }[state];
  return [
    notice(kind, `The erasure of ${moment(parseInt(position, 10))} ${text}`),
    lacking > 0 && (asked ? missing({ ids: names("ids"), source: names("source") }, asked.erased_before) : notice("", `Of its ids, texts and sources, ${count(lacking)} matched nothing.`)),
    listNotes([...problems, ...notes]),
    h("p", { class: "soft" }, `Kept out: ${counted(kept_out, "record")}. Left out of feedback so far: ${count(left_out)}.`),
  ];
}
