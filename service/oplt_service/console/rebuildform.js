// Asks how to rebuild, counts what that would learn and lose, and then asks whether to.

import { link } from "./address.js";
import { described } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { called, count, counted } from "./format.js";
import { loader, problems } from "./tasks.js";
import { checkbox, field, notice } from "./widgets.js";

const LABELS_SHOWN = 5;
const HINTS = {
  parabel: "balanced clusters",
  bonsai: "wide and shallow clusters",
  fastplt: "fitted to the examples, slowly",
  huffman: "frequent labels near the root",
  sorted: "in order of frequency",
  random: "in random order",
  flat: "every label under the root",
};

export function rebuildForm(context, onStart) {
  const { model, api, signal } = context;
  const tree = h("select", {}, h("option", { value: "" }, "no plan: grow it online again"));
  const planning = loader(async (own) => tree.append(...(await planners(own)).map((name) =>
    h("option", { value: name }, name in HINTS ? `${name}: ${HINTS[name]}` : name))), signal);
  const epochs = h("input", { type: "number", min: 1, max: 100, value: 1, required: true });
  const reinstate = h("input", { type: "checkbox" });
  const [problem, start] = [problems(), h("button", { class: "primary" }, "Start a rebuild")];
  const request = () => ({ tree: tree.value || null, epochs: epochs.valueAsNumber, reinstate: reinstate.checked });

  async function rebuild() {
    if (await confirmRebuild(context, request())) await onStart();
  }

  async function compare() {
    await api.change("/rebuild", { ...request(), compare: true, accept_incomplete: true }, { slow: true });
    await onStart();
  }

  planning.load();
  return problem.form(start, rebuild, { class: "card stack" },
    h("div", {},
      h("h2", {}, "Start a rebuild"),
      h("p", { class: "soft" }, "Learns the model's history afresh. Label edits are kept. To leave examples out, filter them under ",
        h("a", { href: link(model, "history") }, "History"), " and undo them there.")),
    field("Tree", tree),
    planning.element,
    field("Epochs", epochs, "Passes over the examples."),
    checkbox(reinstate, "Bring back what was undone"),
    problem.element,
    h("div", { class: "row" }, start, problem.button("Only compare", compare, { title: "Tests it against the present model, and changes nothing" })));
}

/**
 * Resolves to whether the rebuild was started, and then shows its page. `describe(preview)` may give
 * the dialog's `title` and `verb`, and a `reason` to start it with.
 */
export async function confirmRebuild({ model, api }, request, describe = () => ({})) {
  let lack = null;
  const [preview, latest] = await Promise.all([
    api.ask("/rebuild/preview", request, { slow: true }).catch((error) => {
      if (error.code !== "incomplete_history") throw error;
      lack = error.message;
      return api.ask("/rebuild/preview", (request = { ...request, accept_incomplete: true }), { slow: true });
    }),
    api.get("/rebuild"),
  ]);
  const { counts, newly_left_out, lost_labels, losses } = preview;
  const lost = preview.first_lost_labels.slice(0, LABELS_SHOWN);
  const names = lost.map(await api.named(lost)).map(called);
  const earlier = counts.left_out - newly_left_out;
  const { title = "Rebuild this model", verb = "Rebuild", reason } = describe(preview);
  const consent = (text) => checkbox(h("input", { type: "checkbox", required: true }), text);
  const started = await ask({
    title,
    body: [
      reason,
      h("p", {}, `A new model learns ${counted(counts.examples, "example")} from the history`, earlier > 0 && `, without ${count(earlier)} that were undone before`,
        ". When it is ready, it replaces the present one. If it tests clearly worse, it waits for your consent."),
      latest.state === "waiting" && notice("", "This drops the rebuild that waits for consent."),
      latest.state === "done" && latest.tree && !request.tree && !request.without && h("p", {}, `The tree, last planned by ${latest.tree}, grows online again.`),
      lost_labels > 0 && !losses.length && h("p", {}, `That leaves ${counted(lost_labels, "label")} without examples: `,
        h("bdi", {}, names.join(", ")), lost_labels > lost.length ? ", …" : "."),
      losses.length > 0 && [notice("bad", losses.join(" ")), consent("Go ahead, and accept this loss")],
      lack && [notice("bad", lack), consent("Go ahead, and forget what the history lacks")],
    ],
    verb,
    action: () => api.change("/rebuild", { ...request, accept_loss: losses.length > 0 }, { slow: true }),
  });
  if (started) location.hash = link(model, "rebuild");
  return started;
}

/** Those that the service has. A taxonomy needs a file, so it is left to `oplt rebuild`. */
async function planners(signal) {
  const { components } = await described(signal);
  return components.schemas.RebuildRequest.properties.tree.enum.filter((name) => name && name !== "taxonomy");
}
