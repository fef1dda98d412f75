// An example as the cells of a table.

import { h } from "./dom.js";

const LONGEST = 600;

export function inputOf({ text, features = {} }) {
  const named = Object.entries({ ...(typeof text === "object" && text), ...features });
  const parts = [typeof text === "string" && text, ...named.map(([name, value]) => `${name}: ${value}`)];
  const shown = parts.filter(Boolean).join(" · ").slice(0, LONGEST);
  return h("span", { class: "excerpt", dir: "auto", title: shown }, shown);
}

export function labelsOf({ labels = [], rejected = [], partial, weight }) {
  return h("span", { class: "tags" },
    labels.map((label) => h("bdi", { class: "tag good" }, label)),
    rejected.map((label) => h("span", { class: "tag bad" }, "not ", h("bdi", {}, label))),
    !labels.length && !partial && h("span", { class: "soft" }, "none applies"),
    weight != null && h("span", { class: "soft" }, `weight ${weight}`));
}
