// An example as the cells of a table.

import { h } from "./dom.js";

const LONGEST = 600;

export function inputOf({ id, text, features, embedding }) {
  if (id != null && (text ?? features ?? embedding) === undefined) return h("span", { class: "soft" }, "as sent before under this id");
  const named = Object.entries({ ...(typeof text === "object" && text), ...features });
  const parts = [typeof text === "string" && text, ...named.map(([name, value]) => `${name}: ${value}`)];
  const shown = parts.filter(Boolean).join(" · ").slice(0, LONGEST);
  return h("span", { class: "excerpt", dir: "auto", title: shown }, shown);
}

export function labelsOf({ labels = [], rejected = [], partial, weight, withdrawn }) {
  if (withdrawn) return h("span", { class: "tag bad" }, "withdrawn");
  return h("span", { class: "tags" },
    labels.map((label) => h("bdi", { class: "tag good" }, label)),
    rejected.map((label) => h("span", { class: "tag bad" }, "not ", h("bdi", {}, label))),
    !labels.length && !partial && h("span", { class: "soft" }, "none applies"),
    weight != null && h("span", { class: "soft" }, `weight ${weight}`));
}
