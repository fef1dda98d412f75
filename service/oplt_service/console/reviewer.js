// A tab is a reviewer. After a reload it has the same record, and can take back the same answers.

import { randomWord } from "./format.js";
import { stored } from "./storage.js";

const ANSWERS_KEPT = 100;
const storage = stored("oplt.reviewer");
// A duplicated tab gets a copy of the storage while it is marked as open, and is a new reviewer.
const tab = storage.get()?.isOpen === false ? storage.get() : { name: `console-${randomWord()}`, journals: {} };

function markOpen(isOpen) {
  storage.set(Object.assign(tab, { isOpen }));
}

markOpen(true);
addEventListener("pageshow", () => markOpen(true));
addEventListener("pagehide", () => markOpen(false));

export const reviewer = tab.name;

/**
 * What this tab has done to a model's queue. A `step` is noted before it is sent, and stays until
 * the service has answered. Each is safe to repeat, so an outage or a reload cannot leave it in doubt.
 */
export function journalOf({ name, started }) {
  const entry = (tab.journals[`${name} ${started}`] ??= { step: null, answers: [] });
  return {
    get step() {
      return entry.step;
    },
    /** The latest answer that stands: the record's `id`, and the `names` of its labels. */
    get last() {
      return entry.answers.at(-1);
    },
    begin(step) {
      entry.step = step;
      storage.set(tab);
    },
    /** `outcome` is "done", "refused", or "gone" if the record is no longer this reviewer's. */
    end(step, outcome) {
      if (entry.step !== step) return;
      if (step.route === "answer" && outcome === "done") entry.answers.push({ id: step.body.id, names: step.names });
      if (step.route === "take-back" && outcome !== "refused") entry.answers.pop();
      Object.assign(entry, { step: null, answers: entry.answers.slice(-ANSWERS_KEPT) });
      storage.set(tab);
    },
  };
}
