// What the model was taught: counted, listed and exported. Each reading takes the service through
// the whole history, so nothing here is polled, and the filters live in the address.

import { link } from "./address.js";
import { fill, h } from "./dom.js";
import { erasure } from "./erase.js";
import { inputOf, labelsOf } from "./examples.js";
import { count, counted, moment } from "./format.js";
import { sourceName, undoButton } from "./sources.js";
import { button, card, empty, field, form, notice, once, problems, table } from "./widgets.js";

const [ROWS, MOST_ROWS, PAGE] = [5, 1000, 20];
const FILTERS = { source: "Source", label: "Label", id: "Record id", from: "From (UTC)", to: "To (UTC)" };

export function historyPage(context) {
  const { model, query } = context;
  const filters = Object.fromEntries([...query].filter(([name]) => name in FILTERS));
  const narrowed = (more) => link(model, "history", { ...filters, ...more });
  const erasing = erasure(context, filters.id, () => reload());
  const [counts, examples] = [counting(context, filters, narrowed), listing(context, filters)];
  const reload = () => [counts, examples].forEach(({ load }) => load());
  reload();
  return h("div", { class: "stack" }, filterForm(context, filters, reload, erasing), counts.element, examples.element, erasing);
}

function filterForm({ model, api }, filters, reload, erasing) {
  const inputs = Object.keys(FILTERS).map((name) => h("input", {
    name,
    value: filters[name],
    type: ["from", "to"].includes(name) && "date",
    placeholder: name === "source" && filters.source === "" && "no source",
    autocomplete: "off",
  }));
  const { element: problem, guard } = problems();
  const outcome = h("div", { class: "stack", role: "status" });
  // An empty source is a filter too, for examples that were sent without one.
  const typed = () => Object.fromEntries(inputs.map(({ name, value }) => [name, value.trim()]).filter(([name, value]) => value || filters[name] === ""));

  function apply() {
    const address = link(model, "history", typed());
    if (address === location.hash) reload();
    else location.hash = address;
  }

  const download = button("Export as JSON Lines", () => save());
  const save = once(download, () => guard(async () => {
    const name = `${model}-history.jsonl`;
    const headers = await api.download("/history/export", typed(), name);
    const lack = headers.get("Oplt-Incomplete");
    fill(outcome, notice("good", `Downloaded ${name}: ${counted(+headers.get("Oplt-Examples"), "example")}.`), lack && notice("", lack));
  }));

  return form(apply, { class: "card stack" },
    h("div", { class: "fields filters" }, inputs.map((input) => field(FILTERS[input.name], input))),
    h("div", { class: "row" }, h("button", { class: "primary" }, "Filter"), download,
      button("Erase…", () => erasing.querySelector("textarea").focus()),
      Object.keys(filters).length > 0 && h("a", { href: link(model, "history") }, "Show all")),
    problem, outcome);
}

function counting(context, filters, narrowed) {
  const { element: problem, guard } = problems();
  const results = h("div", { class: "stack" }, h("p", { class: "soft" }, "Counting…"));

  const load = () => guard(async () => {
    const counts = await context.api.get("/history/counts", { ...filters, limit: MOST_ROWS }).finally(() => fill(results));
    const { taught, left_out, sources, days, labels, cut, incomplete } = counts;

    function list(key, head, rows, cells) {
      const body = h("div", { class: "counts" });
      const draw = (some) => fill(body, table([head, "#Taught", ...(left_out ? ["#Left out"] : []), ""], some.map((row) => {
        const [name, action] = cells(row);
        return [name, count(row.taught), ...(left_out ? [count(row.left_out)] : []), action];
      })));
      const all = button(cut.includes(key) ? `Show the first ${count(rows.length)}` : `Show all ${count(rows.length)}`,
        () => (all.remove(), draw(rows)), { class: "quiet" });
      return card(`By ${head.toLowerCase()}`, null, draw(rows.slice(0, ROWS)), rows.length > ROWS && h("div", {}, all));
    }

    fill(results,
      incomplete && notice("", incomplete),
      h("p", { role: "status" }, h("b", {}, counted(taught, "example")), " taught", left_out > 0 && `, and ${count(left_out)} left out by a rebuild`, "."),
      taught + left_out > 0 && h("div", { class: "thirds" },
        list("sources", "Source", sources, ({ source, taught }) => [
          h("a", { href: narrowed({ source: source ?? "" }) }, sourceName(source)),
          source != null && taught > 0 && undoButton(context, source, guard, { class: "quiet" }),
        ]),
        list("days", "Day", days, ({ day }) => [day ? h("a", { class: "number", href: narrowed({ from: day, to: day }) }, day) : "unknown"]),
        list("labels", "Label", labels, ({ label }) => [h("a", { href: narrowed({ label }) }, h("bdi", {}, label))])));
  });

  return { element: h("div", { class: "stack" }, problem, results), load };
}

function listing({ api }, filters) {
  const { element: problem, guard } = problems();
  const results = h("div", {});
  const more = button("Show older ones", () => older(), { hidden: true });
  let [rows, before] = [[], null];

  const row = ({ time, left_out, example }) => [
    [h("span", { class: "soft number" }, time == null ? "–" : moment(1000 * time)), left_out && h("div", {}, h("span", { class: "tag bad number" }, "left out"))],
    inputOf(example),
    labelsOf(example),
    h("bdi", { class: "short", title: example.source }, example.source),
    h("bdi", { class: "short soft" }, example.id),
  ];

  const read = (from) => guard(async () => {
    const { examples, next } = await api.get("/history", { ...filters, limit: PAGE, ...(from && { before: from }) });
    [rows, before, more.hidden] = [[...(from ? rows : []), ...examples], next, !next];
    const none = Object.keys(filters).length ? empty("No example matches", "Try fewer filters.") : empty("Nothing was taught yet", "Examples appear here as they are sent.");
    fill(results, rows.length ? table(["Time", "Input", "Labels", "Source", "Id"], rows.map(row)) : none);
  });
  const older = once(more, () => read(before));

  return { element: card("Examples", "The newest first.", problem, results, h("div", {}, more)), load: () => read(null) };
}
