// The label list. The service searches and pages it, so its length costs the page nothing.
// The search lives in the address, so that Back and a reload keep it.

import { link } from "./address.js";
import { h, refill } from "./dom.js";
import { editsOf } from "./edits.js";
import { called, count, counted } from "./format.js";
import { loader } from "./tasks.js";
import { TYPING } from "./timing.js";
import { button, checkbox, empty, labelName, meter, pager } from "./widgets.js";

const SIZE = 25;

export function labelsPage(context) {
  const { model, api, may, health, signal, query } = context;
  const search = h("input", { type: "search", value: query.get("search"), "aria-label": "Search labels", placeholder: "Search by any name", "data-start": true });
  const retired = h("input", { type: "checkbox", checked: query.has("retired"), onchange: () => turnTo(0) });
  const [found, results] = [h("span", { class: "soft number", role: "status" }), h("div", { class: "stack" })];
  let offset = Math.max(0, parseInt(query.get("offset"), 10) || 0);
  let most = 1;

  const wanted = () => Object.fromEntries(Object.entries({ search: search.value.trim(), retired: retired.checked, offset }).filter(([, value]) => value));

  const { element: problem, load } = loader(async (own) => {
    const { total, labels } = await api.get("/labels", { ...wanted(), limit: SIZE, after: api.after }, { signal: own, slow: true });
    if (offset && !labels.length) return turnTo(0);
    most = Math.max(most, ...labels.map(({ examples }) => examples));
    found.textContent = counted(total, "label");
    let none = empty("No labels yet", "A label appears with its first example, or when a vocabulary teaches it its name.");
    if (search.value.trim()) none = empty("No label matches", "Try fewer letters. A vocabulary's label is listed once it has been taught or used.");
    else if (retired.checked) none = empty("No label is retired");
    refill(results, search, total ? [table(labels), pager({ offset, size: SIZE, total }, turnTo)] : none);
  }, signal);

  function turnTo(start, delay) {
    offset = start;
    history.replaceState(null, "", link(model, "labels", wanted()));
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
    const edits = may("admin") && editsOf(context, info).map(({ verb, run }, place) =>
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
  load();
  return h("section", { class: "card stack" }, h("div", { class: "row search" }, search, checkbox(retired, "Only retired"), found), problem, results);
}
