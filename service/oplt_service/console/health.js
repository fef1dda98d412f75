// The line above every page: the model's size, its lag, and whatever an operator should read.

import { fill, h, update } from "./dom.js";
import { bytes, count, counted, noun } from "./format.js";
import { sourceFlag } from "./sources.js";
import { poll } from "./timing.js";
import { notice, problems } from "./widgets.js";

const EVERY = 2000;
const READINGS_KEPT = 450;
const FLAGS_SHOWN = 3;
const facts = h("div", { class: "facts" });
const notices = h("div", { class: "stack", role: "status", hidden: true });
const flags = h("div", { class: "stack", role: "status", hidden: true });
fill(document.getElementById("health"), facts, notices, flags);

// The service keeps no history of lag, so it is gathered here, from page to page of one model.
let watched = { model: null, lags: [] };

/** Fires "reading" whenever `lags` has grown. `refresh` reads at once, as after a change. */
export function watchHealth(model, api, signal) {
  if (watched.model !== model) {
    watched = { model, lags: [] };
    show([], []);
    flags.hidden = true;
  }
  const { lags } = watched;
  const health = Object.assign(new EventTarget(), { lags, refresh });
  const { element: problem, guard } = problems();
  let flagged = null;

  function showFlags(sources) {
    flags.hidden = !sources.length;
    if (flagged === JSON.stringify(sources)) return;
    flagged = JSON.stringify(sources);
    fill(flags, sources.map((source) => sourceFlag({ model, api, signal }, source, guard)), problem);
  }

  async function refresh() {
    let lag = null;
    try {
      const info = await api.get("");
      describe(info);
      lag = info.lag;
      showFlags(info.flagged_sources ? (await api.get("/quality")).sources.filter((source) => source.flagged).slice(0, FLAGS_SHOWN) : []);
    } catch (error) {
      if (signal.aborted) return;
      show(pulse("down", "Unavailable"), [notice("bad", error.message)]);
    }
    lags.push({ time: Date.now(), lag });
    if (lags.length > READINGS_KEPT) lags.shift();
    health.dispatchEvent(new Event("reading"));
  }

  poll(refresh, EVERY, signal);
  return health;
}

function describe({ flagged_sources, examples, labels, lag, skipped, memory_bytes, at_ceiling, refit, stopped, refusing, warnings }) {
  let state = lag ? pulse("behind", `${counted(lag, "event")} behind`) : pulse("", "Up to date");
  if (refit === "running" && lag <= 1) state = pulse("", "Refitting");
  if (refusing) state = pulse("down", "Refusing feedback");
  if (stopped) state = pulse("down", "Not learning");
  const faults = [stopped?.detail, refusing].filter(Boolean);
  const others = warnings.slice(0, warnings.length - flagged_sources).filter((warning) => warning !== refusing);
  show(
    [
      state,
      fact(count(examples), noun(examples, "example")),
      fact(count(labels), noun(labels, "label")),
      skipped > 0 && fact(count(skipped), "skipped"),
      fact(bytes(memory_bytes), at_ceiling ? "in memory, at its ceiling" : "in memory"),
    ],
    [...faults.map((fault) => notice("bad", fault)), ...others.map((warning) => notice("", warning))],
  );
}

function show(figures, messages) {
  update(facts, figures);
  update(notices, messages);
  notices.hidden = !messages.length;
}

const pulse = (kind, text) => h("span", { class: `pulse ${kind}` }, text);
const fact = (value, name) => h("span", {}, h("b", { class: "number" }, value), ` ${name}`);
