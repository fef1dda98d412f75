// Asks how to rebuild, and then whether to.

import { call } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { field, form, problems } from "./widgets.js";

const HINTS = {
  parabel: "balanced clusters",
  bonsai: "wide and shallow clusters",
  fastplt: "fitted to the examples, slowly",
  huffman: "frequent labels near the root",
  sorted: "in order of frequency",
  random: "in random order",
  flat: "every label under the root",
};

export function rebuildForm(start) {
  const tree = h("select", {}, h("option", { value: "" }, "no plan: grow it online again"));
  const { element: problem, guard } = problems();
  guard(async () => tree.append(...(await planners()).map((name) =>
    h("option", { value: name }, name in HINTS ? `${name}: ${HINTS[name]}` : name))));
  const epochs = h("input", { type: "number", min: 1, value: 1, required: true });
  const source = h("input", { autocomplete: "off", placeholder: "None" });
  const incomplete = h("input", { type: "checkbox" });

  function confirm() {
    const unwanted = source.value.trim();
    const request = { tree: tree.value || null, epochs: epochs.valueAsNumber, accept_incomplete: incomplete.checked };
    if (unwanted) request.without = { source: unwanted };
    ask({
      title: "Rebuild this model",
      body: [
        h("p", {}, "When the new model is ready, it replaces the present one on every replica."),
        unwanted && h("p", { class: "notice" }, `What “${unwanted}” has sent is left out, now and in every later rebuild.`),
        incomplete.checked && h("p", { class: "notice" }, "Whatever the archive lacks will be forgotten."),
      ],
      verb: "Rebuild",
      action: () => start(request),
    });
  }

  return form(confirm, { class: "card stack" },
    h("div", {},
      h("h2", {}, "Start a rebuild"),
      h("p", { class: "soft" }, "Learns the model's history afresh. Label edits are kept.")),
    problem,
    field("Tree", tree),
    field("Epochs", epochs, "Passes over the examples."),
    field("Leave out a source", source, "Rolls back a bad batch. What you teach here has the source “console”."),
    h("label", { class: "check" }, incomplete, "Go ahead even if the history is incomplete (accept_incomplete)"),
    h("div", {}, h("button", { class: "primary" }, "Start a rebuild")));
}

/** Those that the service has. A taxonomy needs a file, so it is left to `oplt rebuild`. */
async function planners() {
  const { components } = await call("openapi.json", { background: true });
  return components.schemas.RebuildRequest.properties.tree.enum.filter((name) => name && name !== "taxonomy");
}
