// Erases records or a source for good, and follows the latest erasure.

import { ask } from "./dialog.js";
import { h, update } from "./dom.js";
import { counted, moment } from "./format.js";
import { latest, poll } from "./timing.js";
import { listNotes } from "./upload.js";
import { card, checkbox, field, form, notice, problems } from "./widgets.js";

/** It starts with the record `id`, if any. `onEnd` is called when a running erasure has ended. */
export function erasure({ api, signal }, id, onEnd) {
  const [ids, source] = [h("textarea", { rows: 1 }, id), h("input", { autocomplete: "off" })];
  const [reading, asking] = [problems(), problems()];
  const status = h("div", { class: "stack", role: "status" });
  let running = false;

  const refresh = latest((own) => reading.guard(async () => {
    const erased = await api.get("/erase", {}, { signal: own });
    update(status, describe(erased));
    if (running && erased.state !== "running") onEnd();
    running = erased.state === "running";
  }), signal);

  const confirm = () => asking.guard(async () => {
    const request = { ids: ids.value.split("\n").map((id) => id.trim()).filter(Boolean), source: [source.value.trim()].filter(Boolean) };
    const named = [request.ids.length > 0 && counted(request.ids.length, "record"), ...request.source.map((name) => `all that “${name}” has sent`)].filter(Boolean);
    if (!named.length) throw new Error("Give record ids or a source.");
    const incomplete = h("input", { type: "checkbox" });
    const started = await ask({
      title: `Erase ${named.join(" and ")}`,
      body: [
        h("p", {}, "Their texts are removed from all that the service stores, and the model is rebuilt without them. This cannot be undone or cancelled."),
        checkbox(incomplete, "If the history is incomplete, let the model forget what it lacks (accept_incomplete)"),
      ],
      verb: "Erase for good",
      danger: true,
      action: () => api.change("/erase", { ...request, accept_incomplete: incomplete.checked }),
    });
    if (!started) return;
    [ids.value, source.value, running] = ["", "", true];
    await refresh();
  });

  refresh();
  poll(() => running && refresh(), 700, signal);
  return card("Erase", "For personal data. Backups and exported files are out of its reach. To only undo what a source taught, use Undo.",
    form(confirm, { class: "stack" },
      h("div", { class: "fields" }, field("Records to erase", ids, "Their ids, one a line."), field("Source to erase", source)),
      asking.element,
      h("div", {}, h("button", { class: "danger" }, "Erase"))),
    reading.element, status);
}

function describe({ state, position, left, waits_for, counts, problems, notes }) {
  if (state === "none") return null;
  const found = [counts.examples > 0 && counted(counts.examples, "example"), counts.queued > 0 && counted(counts.queued, "queued record")].filter(Boolean);
  const [kind, text] = {
    running: ["", `is running. Left to do: ${left.join(", ")}.${waits_for ? ` It waits. ${waits_for}` : ""}`],
    done: found.length ? ["good", `is done: ${found.join(" and ")} erased.`] : ["", "is done, but nothing matched it."],
    incomplete: ["bad", "is incomplete."],
  }[state];
  return [notice(kind, `The erasure of ${moment(parseInt(position, 10))} ${text}`), listNotes([...problems, ...notes])];
}
