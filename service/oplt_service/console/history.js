// What the model was taught: counted, listed, exported and undone. Each reading takes the service
// through the whole history, so nothing here is polled, and the filters live in the address.

import { link } from "./address.js";
import { fill, h } from "./dom.js";
import { erasure } from "./erase.js";
import { inputOf, labelsIn, labelsOf } from "./examples.js";
import { called, count, counted, moment } from "./format.js";
import { labelPicker } from "./picker.js";
import { sourceName } from "./sources.js";
import { loader, problems } from "./tasks.js";
import { confirmUndo } from "./undo.js";
import { button, card, empty, field, notice, table } from "./widgets.js";

const [ROWS, MOST_ROWS, PAGE] = [5, 1000, 20];
const FILTERS = ["source", "label", "id", "from", "to"];

export function historyPage(context) {
  const { may, query } = context;
  const filters = Object.fromEntries([...query].filter(([name]) => FILTERS.includes(name)));
  const parts = [counting(context, filters), ...(may("admin") ? [listing(context, filters)] : [])];
  const reload = () => parts.forEach(({ load }) => load());
  const erasing = may("admin") && erasure(context, filters.id, reload);
  reload();
  return h("div", { class: "stack" }, filterForm(context, filters, reload, erasing), parts.map(({ element }) => element), erasing);
}

function filterForm(context, filters, reload, erasing) {
  const { model, api, may, signal } = context;
  const source = h("input", { value: filters.source, placeholder: filters.source === "" && "no source", autocomplete: "off" });
  const id = h("input", { value: filters.id, autocomplete: "off" });
  const picker = labelPicker(context, { offers: () => true, value: filters.label && { label: filters.label } });
  const [from, to] = [bound("From", filters.from, ""), bound("To", filters.to, ":59.999")];
  const [problem, submit] = [problems(), h("button", { class: "primary" }, "Filter")];
  const naming = loader(async (own) => picker.name(filters.label, (await api.named([filters.label], { signal: own }))(filters.label)), signal);
  if (filters.label) naming.load();

  async function apply() {
    const typed = { source: source.value.trim(), label: (await picker.chosen())?.label, id: id.value.trim(), from: from.read(), to: to.read() };
    // An empty source is a filter too, for examples that were sent without one.
    const address = link(model, "history", Object.entries(typed).filter(([name, value]) => value || filters[name] === ""));
    if (address === location.hash) reload();
    else location.hash = address;
  }

  return problem.form(submit, apply, { class: "card stack" },
    h("div", { class: "fields filters" }, field("Source", source), field("Label", picker.element), may("admin") && field("Record id", id)),
    h("div", { class: "fields filters" }, from.element, to.element),
    problem.element,
    h("div", { class: "row" }, submit,
      erasing && button("Erase…", () => erasing.querySelector("textarea").focus()),
      Object.keys(filters).length > 0 && h("a", { href: link(model, "history") }, "Show all")));
}

/** A day, and perhaps a minute of it. `seconds` makes that the minute's start or its end. */
function bound(name, value = "", seconds) {
  const day = h("input", { type: "date", value: value.slice(0, 10) });
  const time = h("input", { type: "time", value: value.slice(11, 16), "aria-label": `${name}, time of day` });
  return {
    element: field(`${name} (UTC)`, h("div", { class: "row bound" }, day, time)),
    read: () => (day.value && time.value ? `${day.value}T${time.value}${seconds}` : day.value),
  };
}

function counting(context, filters) {
  const { model, api, may, signal } = context;
  const results = h("div", { class: "stack" }, h("p", { class: "soft" }, "Counting…"));
  const narrowed = (more) => link(model, "history", { ...filters, ...more });
  const [problem, outcome] = [problems(), h("div", { class: "stack", role: "status" })];

  async function download() {
    const name = `${model}-history.jsonl`;
    const headers = await api.download("/history/export", filters, name);
    const lack = headers.get("Oplt-Incomplete");
    fill(outcome, notice("good", `Downloaded ${name}: ${counted(+headers.get("Oplt-Examples"), "example")}.`), lack && notice("", lack));
  }

  const { element, load } = loader(async (own) => {
    const options = { signal: own, slow: true };
    const { taught, left_out, sources, days, labels, cut, incomplete, position } = await api.get("/history/counts", { ...filters, limit: MOST_ROWS }, options);
    const named = await api.named(labels.map(({ label }) => label), options);
    const undo = (more) => () => confirmUndo(context, { ...filters, ...more }, position);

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
      h("div", { class: "row apart" },
        h("p", { role: "status" }, h("b", {}, counted(taught, "example")), " taught", left_out > 0 && `, and ${count(left_out)} left out by a rebuild`, "."),
        may("admin") && h("div", { class: "row" },
          problem.button("Export as JSON Lines", download),
          taught > 0 && Object.keys(filters).length > 0 && problem.button("Undo these…", undo()))),
      problem.element, outcome,
      taught + left_out > 0 && h("div", { class: "thirds" },
        list("sources", "Source", sources, ({ source, taught }) => [
          h("a", { href: narrowed({ source: source ?? "" }) }, sourceName(source)),
          may("admin") && taught > 0 && problem.button("Undo", undo({ source: source ?? "" }), { class: "quiet", "aria-label": `Undo ${source ?? "no source"}` }),
        ]),
        list("days", "Day", days, ({ day }) => [day ? h("a", { class: "number", href: narrowed({ from: day, to: day }) }, day) : "unknown"]),
        list("labels", "Label", labels, ({ label }) => [h("a", { href: narrowed({ label }), title: label }, h("bdi", {}, called(named(label))))])));
  }, signal);

  return { element: h("div", { class: "stack" }, element, results), load };
}

function listing({ api, signal }, filters) {
  const [results, problem] = [h("div", { class: "examples" }), problems()];
  const more = problem.button("Show older ones", () => read(next, signal), { hidden: true });
  let [rows, next] = [[], null];

  const row = ({ time, left_out, example }, named) => [
    [h("span", { class: "soft number" }, time == null ? "–" : moment(1000 * time)), left_out && h("div", {}, h("span", { class: "tag bad number" }, "left out"))],
    inputOf(example),
    labelsOf(example, named),
    h("bdi", { class: "short", title: example.source }, example.source),
    h("bdi", { class: "short soft" }, example.id),
  ];

  async function read(before, own) {
    const page = await api.get("/history", { ...filters, limit: PAGE, before }, { signal: own, slow: true });
    const named = await api.named(labelsIn(page.examples.map(({ example }) => example)), { signal: own });
    [rows, next, more.hidden] = [[...(before ? rows : []), ...page.examples.map((one) => row(one, named))], page.next, !page.next];
    const none = Object.keys(filters).length ? empty("No example matches", "Try fewer filters.") : empty("Nothing was taught yet", "Examples appear here as they are sent.");
    fill(results, rows.length ? table(["Time", "Input", "Labels", "Source", "Id"], rows) : none);
  }

  const { element, load } = loader((own) => read(null, own), signal);
  return { element: card("Examples", "The newest first.", element, results, problem.element, h("div", {}, more)), load };
}
