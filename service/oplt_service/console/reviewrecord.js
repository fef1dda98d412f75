// A record under review: its input, and the labels that the reviewer has marked so far.

import { fill, h } from "./dom.js";
import { called, percent } from "./format.js";
import { labelName, meter } from "./widgets.js";

const LIKELY = 0.5;
const KEYS = 9;

export class Answer {
  /** Each label on offer. `applies` is true, false once rejected, or else null. */
  rows;

  /** It starts as the answer that was taken back, or else as the model's own. */
  constructor({ suggestions, taken_back: earlier }, oneLabel) {
    this.oneLabel = oneLabel;
    const isLikely = ({ score }, at) => !earlier.length && (oneLabel ? at === 0 : score >= LIKELY);
    this.rows = suggestions.map((item, at) => ({ ...item, likely: isLikely(item, at), applies: isLikely(item, at) || null }));
    for (const item of earlier) this.confirm(item);
  }

  marked = (applies) => this.rows.filter((row) => row.applies === applies);
  suggestedAtFirst = () => this.rows.filter(({ likely, applies }) => likely || applies === false);

  confirm(item) {
    if (!this.rows.some(({ label }) => label === item.label)) this.rows.push({ ...item });
    this.#tick(this.rows.find(({ label }) => label === item.label));
  }

  clear() {
    for (const row of this.marked(true)) row.applies = row.likely ? false : null;
  }

  /** To undo the model's own choice is to reject it. */
  toggle(at, applies) {
    const row = this.rows[at];
    if (row?.applies === applies) row.applies = row.likely ? !applies : null;
    else if (row) row.applies = applies;
    if (row?.applies) this.#tick(row);
  }

  #tick(row) {
    if (this.oneLabel) this.clear();
    row.applies = true;
  }
}

export function drawInput(element, { id, text, features = {}, source }) {
  const fields = typeof text === "string" ? [["", text]] : Object.entries(text ?? {});
  const numbers = Object.entries(features).map(([name, value]) => h("bdi", { class: "tag" }, value === 1 && name.includes("=") ? name : `${name}: ${value}`));
  fill(element,
    fields.map(([name, value]) => value && h("div", {}, name && h("h2", { class: "soft" }, name), h("p", { dir: "auto" }, value))),
    numbers.length > 0 && h("div", { class: "row" }, numbers),
    h("p", { class: "soft origin" }, !id.startsWith("row-") && h("bdi", {}, id), source != null && h("bdi", {}, source)));
  element.scrollTop = 0;
}

/** `change(edit)` makes an edit of the answer, and draws it again. */
export function drawAnswer(list, answer, change) {
  const isAmbiguous = (row) => answer.rows.some((other) => other !== row && called(other) === called(row));
  fill(list, answer.rows.map((row, at) => {
    const { label, score, applies, isNew, notation } = row;
    const mark = (kind, value, ...content) => h("button", {
      type: "button",
      class: kind,
      tabindex: at < KEYS && -1,
      "aria-label": `${value ? "Confirm" : "Reject"} ${called(row)}`,
      "aria-pressed": String(applies === value),
      onclick: () => change(() => answer.toggle(at, value)),
    }, ...content);
    return h("li", { "data-label": label, class: { true: "yes", false: "no" }[applies] },
      mark("pick", true,
        h("kbd", { class: at >= KEYS && "spare" }, String(at + 1)),
        h("span", { class: "tick" }),
        h("span", { class: "name", title: label },
          notation && h("bdi", { class: "soft number" }, notation), " ",
          isAmbiguous(row) ? labelName(row) : h("bdi", {}, called(row)), " ",
          isNew && h("span", { class: "tag" }, "new label")),
        score != null && [meter(score), h("span", { class: "soft number" }, percent(score))]),
      mark("quiet refuse", false, "✕"));
  }), !answer.rows.length && h("li", { class: "soft" }, "The model has no suggestion. Type a label."));
}
