// The label list. The service searches and pages it, so its length costs the page nothing.

import { h, refill } from "./dom.js";
import { editsOf } from "./edits.js";
import { called, count, counted } from "./format.js";
import { latest, TYPING } from "./timing.js";
import { button, empty, labelName, meter, pager, problems } from "./widgets.js";

const SIZE = 25;

export function labelsPage(context) {
  const { api, health, signal } = context;
  const search = h("input", { type: "search", "aria-label": "Search labels", placeholder: "Search labels and names", "data-start": true });
  const [found, results] = [h("span", { class: "soft number", role: "status" }), h("div", { class: "stack" })];
  const { element: problem, guard } = problems();
  let offset = 0;
  let most = 1;

  const load = latest((own) => guard(async () => {
    const wanted = search.value.trim();
    const { total, labels } = await api.get("/labels", { search: wanted, offset, limit: SIZE }, { signal: own });
    if (offset && !labels.length) return turnTo(0);
    most = Math.max(most, ...labels.map(({ examples }) => examples));
    found.textContent = counted(total, "label");
    const none = wanted
      ? empty("No label matches", "Try fewer letters.")
      : empty("No labels yet", "A label appears with its first example, or with a vocabulary.");
    refill(results, search, total ? [table(labels), pager({ offset, size: SIZE, total }, turnTo)] : none);
  }), signal);

  function turnTo(start, delay) {
    offset = start;
    return load(delay);
  }

  function table(labels) {
    return h("table", { class: "labels" },
      h("thead", {}, h("tr", {},
        h("th", {}, "Label"), h("th", { class: "count" }, "Examples"), h("td", { class: "share" }),
        h("th", {}, h("span", { class: "unseen" }, "Edits")))),
      h("tbody", {}, labels.map(row)));
  }

  function row(info) {
    const edits = editsOf(context, info).map(({ verb, run }, place) =>
      button(verb, async () => (await run()) && Promise.all([load(), health.refresh()]), {
        class: "quiet",
        "aria-label": `${verb} ${called(info)}`,
        "data-key": `${["Retire", "Restore"].includes(verb) ? "state" : place} ${info.label}`,
      }));
    return h("tr", { class: info.retired && "retired" },
      h("th", { scope: "row" }, labelName(info), info.retired && [" ", h("span", { class: "tag" }, "retired")]),
      h("td", { class: "count number" }, count(info.examples)),
      h("td", { class: "share" }, meter(info.examples / most)),
      h("td", { class: "edits" }, edits));
  }

  search.addEventListener("input", () => turnTo(0, TYPING));
  health.addEventListener("reading", () => problem.hasChildNodes() && load());
  load();
  return h("section", { class: "card stack" }, h("div", { class: "row search" }, search, found), problem, results);
}
