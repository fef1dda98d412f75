// How well each source agrees with the model, and the way to undo one that does not.

import { link } from "./address.js";
import { h } from "./dom.js";
import { count, counted, percent } from "./format.js";
import { confirmUndo } from "./undo.js";
import { table } from "./widgets.js";

const historyOf = (model, source) => link(model, "history", { source: source ?? "" });

export const sourceName = (source) => (source == null ? h("em", {}, "no source") : h("bdi", {}, source));

export function sourceTable(model, sources) {
  if (!sources.length) return h("p", { class: "empty" }, "No example has been measured yet.");
  return table(["Source", "#Agrees", "#95% interval", "#Samples"], sources.map(({ source, flagged, "p@1": own, interval, sampled }) => [
    [h("a", { href: historyOf(model, source) }, sourceName(source)), " ", flagged && h("span", { class: "tag bad number" }, "flagged")],
    percent(own),
    interval ? `${percent(interval[0])} to ${percent(interval[1])}` : "–",
    count(sampled),
  ]));
}

/** The notice of a flagged source. */
export function sourceFlag(context, { source, "p@1": own, sampled, others }, problem) {
  return h("div", { class: "notice bad row apart flag" },
    h("p", {}, h("b", {}, source == null ? "What came without a source" : ["The source “", h("bdi", {}, source), "”"], " disagrees with the model."),
      ` It agrees in ${percent(own)} of ${counted(sampled, "sample")}`, others.sampled > 0 && `, and the others in ${percent(others["p@1"])}`, ". Its labels were seldom near the top."),
    h("div", { class: "row" }, h("a", { href: historyOf(context.model, source) }, "See what it sent"),
      source != null && context.may("admin") && problem.button("Undo", () => confirmUndo(context, { source }), { "aria-label": `Undo ${source}` })));
}
