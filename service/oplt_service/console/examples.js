// An example as the cells of a table.

import { h } from "./dom.js";
import { called } from "./format.js";

const LONGEST = 600;

/** The start of its input, on one line. */
export function textOf({ text, features }) {
  const named = Object.entries({ ...(typeof text === "object" && text), ...features });
  const whole = [typeof text === "string" && text, ...named.map(([name, value]) => `${name}: ${value}`)].filter(Boolean).join(" · ");
  return whole.length > LONGEST ? `${whole.slice(0, LONGEST)}…` : whole;
}

export function inputOf(example) {
  const { id, text, features, embedding } = example;
  if (id != null && (text ?? features ?? embedding) === undefined) return h("span", { class: "soft" }, "as sent before under this id");
  return h("span", { class: "excerpt", dir: "auto", title: textOf(example) }, textOf(example));
}

export const labelsIn = (examples) => examples.flatMap(({ labels = [], rejected = [] }) => [...labels, ...rejected]);

export const isByMachine = ({ labelled_by }) => labelled_by === "machine";

/** `named` is what `api.named` resolves to. */
export function labelsOf(example, named) {
  const { labels = [], rejected = [], partial, weight, withdrawn } = example;
  const shown = (label) => h("bdi", { title: label }, called(named(label)));
  return h("span", { class: "tags" },
    labels.map((label) => h("span", { class: "tag good" }, shown(label))),
    rejected.map((label) => h("span", { class: "tag bad" }, "not ", shown(label))),
    withdrawn ? h("span", { class: "tag bad" }, "withdrawn") : !labels.length && !partial && h("span", { class: "soft" }, "none applies"),
    isByMachine(example) && h("span", { class: "tag machine" }, "by a machine"),
    weight != null && h("span", { class: "soft" }, `weight ${weight}`));
}
