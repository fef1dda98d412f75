// Asks how to rebuild, counts what that would leave out, and then asks whether to.

import { link } from "./address.js";
import { described } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { count, counted } from "./format.js";
import { checkbox, field, form, notice, once, problems } from "./widgets.js";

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
  const tree = h("select", {}, h("option", { value: "" }, "no plan: grow it online again"));
  const { element: problem, guard } = problems();
  guard(async () => tree.append(...(await planners()).map((name) =>
    h("option", { value: name }, name in HINTS ? `${name}: ${HINTS[name]}` : name))));
  const epochs = h("input", { type: "number", min: 1, value: 1, required: true });
  const [source, from, to] = [1, 2, 3].map(() => h("input", { autocomplete: "off" }));
  const reinstate = h("input", { type: "checkbox" });
  const start = h("button", { class: "primary" }, "Start a rebuild");

  const submit = once(start, () => guard(async () => {
    const request = { tree: tree.value || null, epochs: epochs.valueAsNumber, reinstate: reinstate.checked };
    const without = Object.entries({ source, from, to }).map(([name, { value }]) => [name, value.trim()]).filter(([, value]) => value);
    if (without.length) request.without = Object.fromEntries(without);
    if (await confirmRebuild(context, request)) await onStart();
  }));

  return form(submit, { class: "card stack" },
    h("div", {},
      h("h2", {}, "Start a rebuild"),
      h("p", { class: "soft" }, "Learns the model's history afresh. Label edits are kept.")),
    field("Tree", tree),
    field("Epochs", epochs, "Passes over the examples."),
    field("Leave out a source", source, "Rolls back a bad batch. What you teach on the Try page has the source “console”."),
    h("div", { class: "halves" },
      field("Also leave out all from", from, "A day in UTC, as 2026-01-31; a time, as 2026-01-31T14:30Z; or a position."),
      field("Up to and including", to, "In the same form. Empty means until now.")),
    checkbox(reinstate, "Take back what earlier rebuilds left out"),
    problem,
    h("div", {}, start));
}

/** Resolves to whether the rebuild was started, and then shows its page. */
export async function confirmRebuild({ model, api, signal }, request, reason) {
  let lack = null;
  const [{ counts, newly_left_out, lost_labels, first_lost_labels, losses }, latest] = await Promise.all([
    api.change("/rebuild/preview", request).catch((error) => {
      if (error.code !== "incomplete_history") throw error;
      lack = error.message;
      return api.change("/rebuild/preview", (request = { ...request, accept_incomplete: true }));
    }),
    api.get("/rebuild"),
  ]);
  signal.throwIfAborted();
  const earlier = counts.left_out - newly_left_out;
  const compare = h("input", { type: "checkbox" });
  const started = await ask({
    title: request.without?.source ? `Rebuild without “${request.without.source}”` : "Rebuild this model",
    body: [
      reason && h("p", {}, reason),
      request.without && notice("", h("b", {}, `${counted(newly_left_out, "example")} will be left out`), ", now and in every later rebuild."),
      h("p", {}, `The new model learns ${counted(counts.examples, "example")} from the history`,
        earlier > 0 && `, without ${count(earlier)} that earlier rebuilds left out`, ". When it is ready, it replaces the present one on every replica. If it tests clearly worse, it waits for your consent."),
      latest.state === "waiting" ? notice("", "This drops the rebuild that waits for consent.") : checkbox(compare, "Only compare it with the present model, and change nothing"),
      latest.state === "done" && latest.tree && !request.tree && !(request.without && !("tree" in request)) && h("p", {}, `The tree, last planned by ${latest.tree}, grows online again.`),
      lost_labels > 0 && !losses.length && h("p", {}, `That leaves ${counted(lost_labels, "label")} without examples: `,
        h("bdi", {}, first_lost_labels.slice(0, 5).join(", ")), lost_labels > 5 ? ", …" : "."),
      losses.length > 0 && [notice("bad", losses.join(" ")), checkbox(h("input", { type: "checkbox", required: true }), "Go ahead, and accept this loss")],
      lack && [notice("bad", lack), checkbox(h("input", { type: "checkbox", required: true }), "Go ahead, and forget what the history lacks")],
    ],
    verb: "Rebuild",
    action: () => api.change("/rebuild", { ...request, accept_loss: losses.length > 0, compare: compare.checked }),
  });
  if (started) location.hash = link(model, "rebuild");
  return started;
}

/** Those that the service has. A taxonomy needs a file, so it is left to `oplt rebuild`. */
async function planners() {
  const { components } = await described();
  return components.schemas.RebuildRequest.properties.tree.enum.filter((name) => name && name !== "taxonomy");
}
