// Follows the latest rebuild, and starts, accepts or cancels one.

import { ask } from "./dialog.js";
import { h, update } from "./dom.js";
import { count, counted, moment, percent } from "./format.js";
import { rebuildForm } from "./rebuildform.js";
import { loader } from "./tasks.js";
import { poll } from "./timing.js";
import { button, empty, table } from "./widgets.js";
import { plain } from "./wording.js";

const STAGES = ["reading", "comparing", "planning", "training", "refitting", "catching up", "switching"];
const COUNTS = {
  examples: "Examples",
  left_out: "Left out",
  repeats: "Repeats whose originals stay",
  replaced: "Replaced by corrections",
  refused: "Refused",
};

export function rebuildPage(context) {
  const { api, may, health, signal } = context;
  let wasRunning = false;
  const [headline, details] = [h("div", { role: "status" }), h("div", { class: "stack" })];
  const stop = button("Cancel the rebuild", cancel, { hidden: true });
  const consent = button("Rebuild all the same", accept, { hidden: true });
  const { element: problem, load: refresh } = loader(async (own) => show(await api.get("/rebuild", {}, { signal: own })), signal);

  function show(rebuild) {
    const running = rebuild.state === "running";
    if (wasRunning && !running) health.refresh();
    const waiting = rebuild.state === "waiting";
    [wasRunning, stop.hidden, consent.hidden] = [running, !running && !waiting, !waiting];
    update(headline, summarize(rebuild));
    update(details, running && stages(rebuild), figures(rebuild.comparison), rebuild.state !== "none" && facts(rebuild), exclusions(rebuild.without));
  }

  function cancel() {
    ask({
      title: "Cancel the rebuild",
      body: h("p", {}, "Its work is dropped, and the present model stays."),
      verb: "Stop rebuilding",
      decline: "Let it run",
      action: async () => show(await api.change("/rebuild", null, { method: "DELETE" })),
    });
  }

  function accept() {
    ask({
      title: "Accept a worse model",
      body: h("p", {}, "The rebuilt model will replace the present one on every replica, though it tested clearly worse."),
      verb: "Rebuild",
      danger: true,
      action: async () => show(await api.change("/rebuild/accept", null)),
    });
  }

  poll(refresh, 700, signal);
  return h("div", { class: "halves" },
    h("section", { class: "card stack" }, h("h2", {}, "Latest rebuild"), problem, headline, details, may("admin") && h("div", { class: "row" }, stop, consent)),
    may("admin") && rebuildForm(context, refresh));
}

const timeOf = (position) => moment(parseInt(position, 10));

function summarize({ state, stage, detail: remark, waits_for, compare }) {
  const detail = remark && plain(remark);
  if (state === "none") return empty("This model has not been rebuilt", "A rebuild's progress will show here.");
  const [kind, text] = {
    running: ["good", `${compare ? "Trying a rebuild out" : "Rebuilding"}${stage ? `: ${stage}` : ""}. The present model serves and learns meanwhile.${waits_for ? ` It waits. ${waits_for}` : ""}`],
    waiting: ["bad", `The rebuild is clearly worse, and waits for your consent. The present model stays meanwhile. ${detail ?? ""}`],
    compared: ["", "The comparison has ended, and nothing was changed."],
    done: [detail ? "" : "good", `Done. The rebuilt model has taken over. ${detail ?? ""}`],
    failed: ["bad", `Failed, and the former model stays. ${detail ?? ""}`],
    cancelled: ["", `Cancelled, and the former model stays. ${detail ?? ""}`],
  }[state];
  return h("p", { class: `notice ${kind}` }, text);
}

function figures(comparison) {
  if (!comparison) return null;
  const row = (name, { p_at_1, mrr }) => [name, percent(p_at_1, 1), mrr.toFixed(3)];
  return [
    h("p", {}, plain(comparison.detail)),
    comparison.present && table(["Model", "#Best label right", "#Mean reciprocal rank"], [row("Present", comparison.present), row("Rebuilt", comparison.rebuilt)]),
  ];
}

function stages({ stage, progress, tree, compare }) {
  const steps = compare ? STAGES.slice(0, 2) : STAGES.filter((step) => tree || step !== "planning");
  const now = steps.indexOf(stage);
  return h("ol", { class: "stages" }, steps.map((step, place) =>
    h("li", { class: place < now && "past", "aria-current": place === now && "step" },
      h("span", {}, step),
      place === now && h("progress", { value: progress, "aria-label": step }),
      place === now && progress != null && h("span", { class: "number" }, percent(progress)))));
}

function facts({ position, ended, tree, epochs, counts }) {
  const rows = [
    ["Started", timeOf(position)],
    ...(ended ? [["Ended", timeOf(ended)]] : []),
    ["Tree", tree ?? "grown online"],
    ["Epochs", count(epochs)],
    ...Object.entries(COUNTS).filter(([key]) => counts[key]).map(([key, name]) => [name, count(counts[key])]),
  ];
  return h("dl", { class: "pairs" }, rows.map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}

function exclusions(without) {
  const lines = without.flatMap(({ source, ids, examples, from, to }) => [
    ...source.map((name) => `the source “${name}”`),
    ...(ids ? [counted(ids, "record")] : []),
    ...(examples ? [counted(examples, "chosen example")] : []),
    ...(from || to ? [`what came from ${from ? timeOf(from) : "the start"} to ${to ? timeOf(to) : "that rebuild"}`] : []),
  ]);
  return lines.length > 0 && h("p", { class: "soft" }, `Every later rebuild also leaves out ${lines.join("; ")}.`);
}
