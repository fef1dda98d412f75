// The line above every page: the model's size, its lag, and whatever an operator should read.

import { fill, h, update } from "./dom.js";
import { bytes, count, counted, noun } from "./format.js";
import { poll } from "./timing.js";
import { notice } from "./widgets.js";

const EVERY = 2000;
const READINGS_KEPT = 450;
const facts = h("div", { class: "facts" });
const notices = h("div", { class: "stack", role: "status", hidden: true });
fill(document.getElementById("health"), facts, notices);

// The service keeps no history of lag, so it is gathered here, from page to page of one model.
let watched = { model: null, lags: [] };

/** Fires "reading" whenever `lags` has grown. `refresh` reads at once, as after a change. */
export function watchHealth(model, api, signal) {
  if (watched.model !== model) {
    watched = { model, lags: [] };
    show([], []);
  }
  const { lags } = watched;
  const health = Object.assign(new EventTarget(), { lags, refresh });

  async function refresh() {
    let lag = null;
    try {
      const info = await api.get("");
      describe(info);
      lag = info.lag;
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

function describe({ examples, labels, lag, skipped, memory_bytes, stopped, warnings }) {
  let state = lag ? pulse("behind", `${counted(lag, "event")} behind`) : pulse("", "Up to date");
  if (stopped) state = pulse("down", "Not learning");
  show(
    [
      state,
      fact(count(examples), noun(examples, "example")),
      fact(count(labels), noun(labels, "label")),
      skipped > 0 && fact(count(skipped), "skipped"),
      fact(bytes(memory_bytes), "in memory"),
    ],
    [...(stopped ? [notice("bad", stopped.detail)] : []), ...warnings.map((warning) => notice("", warning))],
  );
}

function show(figures, messages) {
  update(facts, figures);
  update(notices, messages);
  notices.hidden = !messages.length;
}

const pulse = (kind, text) => h("span", { class: `pulse ${kind}` }, text);
const fact = (value, name) => h("span", {}, h("b", { class: "number" }, value), ` ${name}`);
