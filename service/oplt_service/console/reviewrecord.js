// A record under review: its input, and the labels that the reviewer has marked so far.

import { places } from "./documents.js";
import { fill, h } from "./dom.js";
import { called, noun, percent } from "./format.js";
import { areOnOnePath, areRivals, byFamily, crumbs, familyHeading, isLikely, LIKELY, shortName } from "./rules.js";
import { labelName, meter } from "./widgets.js";

const KEYS = 9;

export class Answer {
  /** Each label on offer. `applies` is true, false once rejected, or else null. */
  rows;

  /** Whether the reviewer has said that no label applies. */
  isNone = false;

  /**
   * It starts as a machine's proposal, or without one as the model's own. One that was taken back
   * starts blank, with its labels on offer.
   */
  constructor({ text, suggestions, proposed, taken_back: earlier, was_taken_back }, settings) {
    [this.text, this.proposed, this.settings] = [text, proposed, settings];
    this.isUnranked = suggestions.length > 0 && suggestions[0].score == null;
    const proposals = (proposed ?? []).map((item) => ({ ...suggestions.find(({ label }) => label === item.label), ...item, isProposed: true }));
    const others = suggestions.filter(({ label }) => !proposals.some((item) => item.label === label));
    // The queue picks the proposals that the model doubts, and an Enter by habit must not confirm those.
    const isDisputed = (item) => others.some((other) => other.score >= LIKELY && areRivals(item, other, settings));
    this.isDisputed = proposals.some(isDisputed);
    this.rows = byFamily([...proposals, ...others], settings).map((item) => {
      const likely = !was_taken_back && (proposed ? item.isProposed && !item.isNew && !isDisputed(item) : isLikely(item, suggestions, settings));
      return { ...item, likely, applies: likely || null };
    });
    for (const item of earlier) this.#row(item).wasGiven = true;
  }

  marked = (applies) => this.rows.filter((row) => row.applies === applies);
  suggestedAtFirst = () => this.rows.filter(({ likely, applies }) => likely || applies === false);

  marks = () => this.rows.map(({ applies }) => applies);

  restore(marks) {
    this.rows.forEach((row, at) => (row.applies = marks[at] ?? null));
    this.isNone = false;
  }

  confirm(item) {
    this.#tick(this.#row(item));
  }

  markNone() {
    this.#untick(this.marked(true));
    this.isNone = true;
  }

  /** To undo a mark that it started with is to reject it. */
  toggle(at, applies) {
    const row = this.rows[at];
    if (row?.applies === applies) row.applies = row.likely ? !applies : null;
    else if (row) row.applies = applies;
    if (row?.applies) this.#tick(row);
  }

  #row(item) {
    if (!this.rows.some(({ label }) => label === item.label)) this.rows = byFamily([...this.rows, { ...item, applies: null }], this.settings);
    return this.rows.find(({ label }) => label === item.label);
  }

  #tick(row) {
    // To choose a broader label is not to say that the narrower one is wrong.
    for (const other of this.marked(true)) if (areOnOnePath(row, other)) other.applies = null;
    this.#untick(this.marked(true).filter((other) => areRivals(row, other, this.settings)));
    [row.applies, this.isNone] = [true, false];
  }

  #untick(rows) {
    for (const row of rows) row.applies = row.likely ? false : null;
  }
}

export function drawInput(element, { id, text, features = {}, source }) {
  const fields = typeof text === "string" ? [["", text]] : Object.entries(text ?? {});
  const numbers = Object.entries(features).map(([name, value]) => h("bdi", { class: "tag" }, value === 1 && name.includes("=") ? name : `${name}: ${value}`));
  fill(element,
    fields.map(([name, value]) => value && h("div", {}, name && h("h2", { class: "soft" }, name), h("p", { dir: "auto", "data-field": name }, value))),
    numbers.length > 0 && h("div", { class: "row" }, numbers),
    h("p", { class: "soft origin" }, !id.startsWith("row-") && h("bdi", {}, id), source != null && h("bdi", {}, source)));
  element.scrollTop = 0;
}

/** Marks a part of the input that `drawInput` has put in the element, and scrolls to it. */
function reveal(element, start, end, field = "") {
  for (const part of element.querySelectorAll("[data-field]")) {
    const whole = part.textContent;
    if (part.dataset.field !== field) fill(part, whole);
    else fill(part, whole.slice(0, start), h("mark", {}, whole.slice(start, end)), whole.slice(end));
  }
  element.querySelector("mark").scrollIntoView({ block: "nearest" });
}

/** `change(edit)` makes an edit of the answer, and draws it again. `input` is the element of `drawInput`. */
export function drawAnswer(list, answer, change, input) {
  const isAmbiguous = (row) => answer.rows.some((other) => other !== row && called(other) === called(row));
  fill(list, answer.rows.map((row, at) => {
    const { label, score, applies, isNew, isProposed, wasGiven, notation } = row;
    const mark = (kind, value, ...content) => h("button", {
      type: "button",
      class: kind,
      tabindex: at < KEYS && -1,
      "aria-label": `${value ? "Confirm" : "Reject"} ${called(row)}`,
      "aria-pressed": String(applies === value),
      onclick: () => change(() => answer.toggle(at, value)),
    }, ...content);
    const heading = familyHeading(answer.rows, at, answer.settings);
    const details = [
      ...crumbs(row, (broader) => change(() => answer.confirm(broader))),
      ...places(row.sections?.slice(0, 1), answer.text, (...range) => reveal(input, ...range)),
    ];
    return [heading && h("li", { class: "heading" }, heading), h("li", { "data-label": label, class: { true: "yes", false: "no" }[applies] },
      mark("pick", true,
        h("kbd", { class: at >= KEYS && "spare" }, String(at + 1)),
        h("span", { class: "tick" }),
        h("span", { class: "name", title: label },
          notation && h("bdi", { class: "soft number" }, notation), " ",
          isAmbiguous(row) ? labelName(row) : h("bdi", {}, shortName(row, answer.settings)), " ",
          isProposed && h("span", { class: "tag machine" }, "proposed"),
          isNew && h("span", { class: "tag new" }, "new label"),
          wasGiven && h("span", { class: "tag" }, "taken back")),
        score != null && [meter(score), h("span", { class: "soft number" }, percent(score))]),
      mark("quiet refuse", false, "✕"),
      details.length > 0 && h("div", { class: "details" }, details))];
  }), hint(answer) && h("li", { class: "soft hint", role: "status" }, hint(answer)));
}

function hint({ isNone, rows, proposed, isDisputed, isUnranked }) {
  if (isNone) return "No label applies. Press Enter to save that.";
  if (isDisputed) return "A machine proposed the tagged label, but this model expects another. Choose the right one.";
  if (proposed?.length) return `A machine proposed the tagged ${noun(proposed.length, "label")}.${rows.some(({ score }) => score != null) ? " The percentages are this model's." : ""}`;
  if (proposed) return "A machine proposed that no label applies.";
  if (!rows.length) return "The model has no labels yet. Type the first one.";
  return isUnranked && "The model has no suggestion for this record, so its most used labels are listed.";
}
