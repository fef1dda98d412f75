// How good the model now is on all traffic, what that estimate rests on, and how far behind it is.

import { lineChart } from "./chart.js";
import { h, update } from "./dom.js";
import { clock, compact, count, counted, moment, percent } from "./format.js";
import { sourceTable } from "./sources.js";
import { loader } from "./tasks.js";
import { poll } from "./timing.js";
import { card, labelName, notice, table } from "./widgets.js";
import { plain } from "./wording.js";

const ALARMS_SHOWN = 5;
const SHARE = { max: 1, say: percent };
// With what each means by people's answers, and by a machine's.
const FIGURES = [
  ["P@1", "p@1", "The best label is right", "The best label is the machine's"],
  ["P@5", "p@5", "Right among the top five", "The machine's among the top five"],
  ["Recall@5", "recall@5", "True labels in the top five", "The machine's labels in the top five"],
];
const DISAGREEMENTS = "Where a machine keeps giving one label and people another, the model follows the people.";
const UNKNOWN = "There is no estimate to show.";

export function qualityPage({ model, api, health, signal }) {
  const [tiles, basis] = [h("dl", { class: "tiles" }), h("p", { class: "soft" })];
  const alarms = h("div", { class: "stack" });
  const [caveat, disagreements, sources] = [1, 2, 3].map(() => h("div", {}));
  const history = lineChart({
    title: "Quality over time",
    about: "The estimates, by the number of examples learned.",
    x: { of: (point) => point.examples, say: (n) => `after ${counted(n, "example")}`, tick: count },
    y: SHARE,
    series: FIGURES.map(([name, key]) => ({ name, of: (point) => point[key] })),
    whenEmpty: UNKNOWN,
  }, signal);
  const curve = lineChart({
    title: "Precision against threshold",
    about: "Coverage is the share of inputs with a label that high.",
    x: { of: (point) => point.threshold, say: (t) => `at ${t.toFixed(2)}`, tick: (t) => t.toFixed(1), rest: 0.5 },
    y: SHARE,
    series: [
      ...["Precision", "Coverage", "Recall"].map((name) => ({ name, of: (point) => point[name.toLowerCase()] })),
      { name: "Precision at least", of: (point) => point.precision_interval?.[0] },
    ],
    whenEmpty: UNKNOWN,
  }, signal);
  const lag = lineChart({
    title: "Lag over time",
    about: "Events waiting to be learned, while this console has watched.",
    x: { of: (point) => point.time, say: clock, ticks: (from, to) => [from, to] },
    y: { say: compact },
    series: [{ name: "Events", of: (point) => point.lag }],
    whenEmpty: "Waiting for the first reading.",
  }, signal);

  const { element: problem, load } = loader(async (own) => {
    const quality = await api.get("/quality", {}, { signal: own });
    const rate = quality.new_label_rate;
    const isAgreement = quality.basis.labelled_by === "machine";
    update(caveat, isAgreement && notice("", h("b", {}, "Agreement with a machine. "), plain(quality.explanation)));
    update(disagreements, quality.disagreements.length > 0 && card("Where a machine and people disagree", DISAGREEMENTS,
      table(["The machine gives", "People give", "#Examples corrected"], quality.disagreements.map(({ machine, people, examples }) => [labelName(machine), labelName(people), count(examples)]))));
    update(tiles,
      FIGURES.map(([name, key, ...meanings]) => tile(name, percent(quality[key], 1), meanings[+isAgreement], describeInterval(quality.intervals[key]))),
      tile("New labels", rate == null ? "–" : compact(1000 * rate), "For every 1,000 examples"));
    update(basis, !isAgreement && plain(quality.explanation));
    update(alarms, listAlarms(quality));
    update(sources, sourceTable(model, quality.sources));
    history.show(quality.history.some((point) => point["p@1"] != null) ? quality.history : []);
    curve.show(quality.thresholds);
  }, signal);

  health.addEventListener("reading", () => lag.show(health.lags), { signal });
  poll(load, 2000, signal);
  return h("div", { class: "stack" }, problem, caveat, tiles, basis, disagreements,
    h("div", { class: "charts" }, history.element, curve.element, lag.element,
      h("section", { class: "card stack" },
        h("div", {}, h("h2", {}, "Drift alarms"), h("p", { class: "soft" }, "Raised when predictions collapse, whatever feedback people give.")),
        alarms)),
    card("Quality by source", "How often the model's best label was among a source's own, just before it learned them. A source that sends only corrections reads low, and is not flagged for that.", sources));
}

const describeInterval = (ends) => ends && `95% interval ${percent(ends[0])} to ${percent(ends[1])}`;

function tile(name, value, meaning, basis) {
  return h("div", { class: "card" }, h("dt", {}, name), h("dd", { class: "figure number" }, value), h("dd", { class: "soft" }, meaning),
    basis && h("dd", { class: "soft" }, basis));
}

const describeAlarm = ({ before, after }) =>
  before != null && after != null && after < before ? `P@1 fell from ${percent(before)} to ${percent(after)}` : "P@1 fell sharply";

function listAlarms({ alarms, total_alarms }) {
  if (!alarms.length) return h("p", { class: "empty" }, "No alarm has been raised.");
  return [
    h("ul", { class: "stack" }, alarms.slice(-ALARMS_SHOWN).reverse().map((alarm) =>
      h("li", {}, describeAlarm(alarm), h("p", { class: "soft" }, `${moment(1000 * alarm.time)}, after ${counted(alarm.examples, "example")}`)))),
    total_alarms > ALARMS_SHOWN && h("p", { class: "soft" }, `${count(total_alarms)} in all.`),
  ];
}
