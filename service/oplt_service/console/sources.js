// How well each source agrees with the model, and the way to undo one that does not.

import { link } from "./address.js";
import { h, update } from "./dom.js";
import { count, percent } from "./format.js";
import { confirmRebuild } from "./rebuildform.js";
import { button, card, once, problems, table } from "./widgets.js";

/** Returns `flags` for the top of the page, the `element` with every source, and `show`. */
export function sourceQuality(context) {
  const { element: problem, guard } = problems();
  const [flagged, list] = [h("div", { class: "stack" }), h("div", {})];
  const element = card("Quality by source", "How often the model's best label was among a source's labels, just before it learned them.", list);
  const flags = h("div", { class: "stack", hidden: true }, flagged, problem);
  const history = (source) => link(context.model, "history", { source: source ?? "" });

  function flag({ source, "p@1": own, sampled, others }) {
    return h("div", { class: "notice bad stack" },
      h("p", {}, h("b", {}, source == null ? "What was sent without a source disagrees" : `“${source}” disagrees`, " with the model."),
        ` The model agreed with ${percent(own)} of ${count(sampled)} samples, against ${percent(others["p@1"])} for the other sources.`),
      h("div", { class: "row" }, source != null && undoButton(context, source, guard), h("a", { href: history(source) }, "See what it sent")));
  }

  const row = ({ source, flagged, "p@1": own, interval, sampled }) => [
    [h("a", { href: history(source) }, sourceName(source)), flagged && [" ", h("span", { class: "tag bad" }, "flagged")]].flat(),
    percent(own),
    interval ? `${percent(interval[0])} to ${percent(interval[1])}` : "–",
    count(sampled),
  ];

  let shown = null;
  function show(sources) {
    const bad = sources.filter(({ flagged }) => flagged);
    flags.hidden = !bad.length;
    // A button that is counting must not be replaced by its idle twin.
    if (shown !== (shown = JSON.stringify(bad))) update(flagged, bad.map(flag));
    update(list, sources.length ? table(["Source", "#P@1", "#95% interval", "#Samples"], sources.map(row)) : h("p", { class: "empty" }, "No example has been measured yet."));
  }

  return { flags, element, show };
}

export const sourceName = (source) => (source == null ? h("i", {}, "no source") : h("bdi", {}, source));

export function undoButton(context, source, guard, attributes = {}) {
  const undo = button("Undo", () => run(), { "aria-label": `Undo ${source}`, ...attributes });
  const run = once(undo, () => guard(() => confirmRebuild(context, { without: { source } })));
  return undo;
}
