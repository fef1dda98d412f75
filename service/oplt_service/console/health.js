// The line above every page: the model's state, size and quality, and what an operator should read.

import { link } from "./address.js";
import { modelApi } from "./api.js";
import { fill, h, update } from "./dom.js";
import { bytes, count, counted, noun, percent } from "./format.js";
import { sourceFlag } from "./sources.js";
import { problems } from "./tasks.js";
import { poll } from "./timing.js";
import { notice } from "./widgets.js";
import { plain } from "./wording.js";

const EVERY = 2000;
const READINGS_KEPT = 450;
const FLAGS_SHOWN = 3;
// The model's menu may cut a longer name.
const LONG_NAME = 16;
const facts = h("div", { class: "facts" });
const notices = h("div", { class: "stack", role: "status", hidden: true });
const flags = h("div", { class: "stack", role: "status", hidden: true });
fill(document.getElementById("health"), facts, notices, flags);

/**
 * Follows a model until `stop()`. `info` is its latest description, and `refresh()` reads that at
 * once. It fires "reading" whenever `lags` has grown, since the service keeps no history of lag.
 * It fires "replaced" when the model is first read, is gone, or has started anew.
 */
export function watchHealth(model, may) {
  const ending = new AbortController();
  const { signal } = ending;
  const api = modelApi(model, signal);
  const health = Object.assign(new EventTarget(), { model, may, info: null, isAbsent: false, lags: [], refresh, stop });
  const problem = problems();
  let [flagged, asked, answered] = [null, 0, 0];

  function stop() {
    ending.abort();
    show([], []);
    flags.hidden = true;
  }

  function showFlags(sources) {
    flags.hidden = !sources.length;
    if (flagged === JSON.stringify(sources)) return;
    flagged = JSON.stringify(sources);
    fill(flags, sources.map((source) => sourceFlag({ model, api, may }, source, problem)), problem.element);
  }

  function adopt(info) {
    const isReplaced = info?.started !== health.info?.started || health.isAbsent !== !info;
    Object.assign(health, { info, isAbsent: !info });
    if (isReplaced) health.dispatchEvent(new Event("replaced"));
  }

  async function read() {
    const info = await api.get("");
    const { sources = [] } = info.flagged_sources ? await api.get("/quality") : {};
    return { info, sources: sources.filter((source) => source.flagged).slice(0, FLAGS_SHOWN) };
  }

  async function refresh() {
    const turn = ++asked;
    const { info, sources = [], error } = await read().catch((error) => ({ error }));
    if (signal.aborted || turn < answered) return;
    answered = turn;
    const isAbsent = error?.code === "unknown_model";
    if (info) describe(info);
    else if (isAbsent) show([], []);
    else show(pulse("down", "Unavailable"), [notice("bad", error.message, error.isPassing && " Trying again.")]);
    showFlags(sources);
    if (info || isAbsent) adopt(info ?? null);
    health.lags.push({ time: Date.now(), lag: info?.lag ?? null });
    if (health.lags.length > READINGS_KEPT) health.lags.shift();
    health.dispatchEvent(new Event("reading"));
  }

  poll(refresh, EVERY, signal);
  return health;
}

function describe({ name, flagged_sources, examples, labels, quality, lag, skipped, memory_bytes, at_ceiling, refit, stopped, refusing, warnings }) {
  let state = lag ? pulse("behind", `${counted(lag, "event")} behind`) : pulse("", "Up to date");
  if (refit === "running" && lag <= 1) state = pulse("", "Refitting");
  if (refusing) state = pulse("down", "Refusing feedback");
  if (stopped) state = pulse("down", "Not learning");
  const faults = [stopped?.detail, refusing].filter(Boolean);
  const others = warnings.slice(0, warnings.length - flagged_sources).filter((warning) => warning !== refusing);
  show(
    [
      name.length > LONG_NAME && h("b", {}, name),
      state,
      fact(count(examples), noun(examples, "example")),
      fact(count(labels), noun(labels, "label")),
      quality?.["p@1"] != null && h("a", { href: link(name, "quality"), title: quality.explanation }, fact(percent(quality["p@1"]), quality.labelled_by === "machine" ? "of best labels agree with a machine" : "of best labels right")),
      skipped > 0 && fact(count(skipped), "skipped"),
      fact(bytes(memory_bytes), at_ceiling ? "in memory, at its ceiling" : "in memory"),
    ],
    // Only an operator can mend a fault, and needs all of its words.
    [...faults.map((fault) => notice("bad", fault)), ...others.map((warning) => notice("", plain(warning)))],
  );
}

function show(figures, messages) {
  update(facts, figures);
  update(notices, messages);
  notices.hidden = !messages.length;
}

const pulse = (kind, text) => h("span", { class: `pulse ${kind}` }, text);
const fact = (value, name) => h("span", {}, h("b", { class: "number" }, value), ` ${name}`);
