// Which labels go together: a model's families, and the broader labels of its taxonomy.

import { h } from "./dom.js";
import { called } from "./format.js";

export const LIKELY = 0.5;
const RULES = { exactly_one: "exactly one", at_most_one: "at most one", any: "any number" };

/** Each family's rule, by name. The labels of no declared family form a last one, named "". */
function familiesOf({ families = "", one_label }) {
  const declared = families.split(",").filter(Boolean).map((entry) => entry.split("="));
  return new Map([...declared, ["", one_label ? "at_most_one" : "any"]]);
}

export const hasFamilies = (settings) => familiesOf(settings).size > 1;

function familyOf({ label }, settings) {
  const prefix = label.slice(0, Math.max(0, label.indexOf(":")));
  return familiesOf(settings).has(prefix) ? prefix : "";
}

const ruleOf = (item, settings) => familiesOf(settings).get(familyOf(item, settings));
const isBeneath = (item, other) => Boolean(item.paths?.flat().some(({ label }) => label === other.label));

export const areOnOnePath = (item, other) => isBeneath(item, other) || isBeneath(other, item);

/** Whether they are of a family that takes only one. */
export const areRivals = (item, other, settings) =>
  item.label !== other.label && familyOf(item, settings) === familyOf(other, settings) && ruleOf(item, settings) !== "any";

/** Whether the model's own answer has it. `ranked` holds it and its rivals, best first. */
export function isLikely(item, ranked, settings) {
  const [rule, family] = [ruleOf(item, settings), familyOf(item, settings)];
  if (item.score == null || rule === "any") return item.score >= LIKELY;
  const rivals = ranked.filter((other) => familyOf(other, settings) === family);
  const none = family && rule === "at_most_one" ? 1 - rivals.reduce((sum, { score }) => sum + score, 0) : 0;
  return item === rivals[0] && item.score > none;
}

/** The names of the families with one of these rules that none of the labels is in. */
export function familiesLacking(items, rules, settings) {
  const lacks = ([name, rule]) => name && rules.includes(rule) && !items.some((item) => familyOf(item, settings) === name);
  return [...familiesOf(settings)].filter(lacks).map(([name]) => name);
}

/** In the families' order, and otherwise as they are. */
export function byFamily(items, settings) {
  const names = [...familiesOf(settings).keys()];
  return items.toSorted((one, other) => names.indexOf(familyOf(one, settings)) - names.indexOf(familyOf(other, settings)));
}

/** The heading that goes above `items[at]`, if it is the first of its family. */
export function familyHeading(items, at, settings) {
  const name = familyOf(items[at], settings);
  if (!hasFamilies(settings) || (at > 0 && familyOf(items[at - 1], settings) === name)) return null;
  return h("h3", { class: "family" }, h("bdi", {}, name || "Other labels"), " ", h("span", { class: "soft" }, RULES[ruleOf(items[at], settings)]));
}

/** As it is shown under its family's heading. */
export function shortName(item, settings) {
  const family = familyOf(item, settings);
  return family && item.name == null ? item.label.slice(family.length + 1) : called(item);
}

/** A line for each path of broader labels. With `choose`, each of those is a button. */
export function crumbs({ paths = [] }, choose) {
  return paths.filter((path) => path.length).map((path) => h("div", { class: "crumbs soft" }, path.map((step, at) => {
    const name = h("bdi", {}, called(step));
    const onclick = () => choose({ ...step, paths: [path.slice(0, at)] });
    return [at > 0 && " › ", choose ? h("button", { type: "button", class: "quiet", "aria-label": `Choose ${called(step)}`, onclick }, name) : name];
  })));
}
