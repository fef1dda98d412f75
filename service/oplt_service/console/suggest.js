// An input for a label, which offers the model's own labels as the user types.

import { fill, h } from "./dom.js";
import { latest, TYPING } from "./timing.js";

let lists = 0;

/** Returns the input, and the list that must be placed beside it. */
export function labelInput({ api, signal }, attributes = {}) {
  const list = h("datalist", { id: `suggestions-${++lists}` });
  const input = h("input", { list: list.id, autocomplete: "off", required: true, dir: "auto", ...attributes });
  const suggest = latest(async (own) => {
    // Suggestions are a convenience. If the service is in trouble, sending the label will say so.
    const reply = await api.get("/labels", { search: input.value, limit: 12 }, { signal: own }).catch(() => null);
    const labels = reply?.labels.filter(({ retired }) => !retired) ?? [];
    if (!own.aborted) fill(list, labels.map(({ label, name }) => h("option", { value: label }, name)));
  }, signal);
  input.addEventListener("input", () => suggest(TYPING));
  return [input, list];
}

/**
 * The label that the user means, or null if the model has none such. People type the display
 * names that they are shown, and those must not become labels of their own.
 */
export async function findLabel(api, typed) {
  // Exact matches come first, so one page holds them.
  const { labels } = await api.get("/labels", { search: typed }, { background: false });
  const exact = labels.find(({ label }) => label === typed);
  if (exact) return exact;
  const named = labels.filter(({ name }) => name?.toLowerCase() === typed.toLowerCase());
  if (named.length > 1) throw new Error(`Several labels are named “${typed}”. Choose one from the list.`);
  return named[0] ?? null;
}
