// The small pieces that the pages share.

import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { plain } from "./wording.js";

let fields = 0;
let toastTimer;

export function button(text, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, text);
}

export function form(onsubmit, attributes, ...children) {
  const submit = (event) => {
    event.preventDefault();
    onsubmit();
  };
  return h("form", { onsubmit: submit, ...attributes }, ...children);
}

/** `content` is a control, or an element whose first input is the one to name. */
export function field(name, content, help) {
  const control = content.querySelector("input") ?? content;
  const id = (control.id = `field-${++fields}`);
  if (help) control.setAttribute("aria-describedby", `${id}-help`);
  return h("div", { class: "field" },
    h("label", { for: id }, name),
    content,
    help && h("p", { class: "soft", id: `${id}-help` }, help));
}

export const checkbox = (control, ...text) => h("label", { class: "check" }, control, h("span", {}, ...text));
export const notice = (kind, ...text) => h("p", { class: `notice ${kind}` }, ...text);

export const listNotes = (notes) => h("ul", { class: "notes" }, notes.map((note) => h("li", {}, plain(note))));

/** A card with a heading, and a line that says what it is for. */
export function card(title, about, ...children) {
  return h("section", { class: "card stack", "aria-label": title },
    h("div", {}, h("h2", {}, title), about && h("p", { class: "soft" }, about)), ...children);
}

/** A head that starts with # is over numbers. Each row is a list of cells. */
export function table(heads, rows) {
  const kinds = heads.map((head) => head.startsWith("#") && "count number");
  return h("div", { class: "scroll" }, h("table", { class: "table" },
    h("thead", {}, h("tr", {}, heads.map((head, at) => h(head ? "th" : "td", { class: kinds[at] }, head.replace(/^#/, ""))))),
    h("tbody", {}, rows.map((cells) => h("tr", {}, cells.map((cell, at) => h("td", { class: kinds[at] }, cell)))))));
}

export function empty(title, ...advice) {
  return h("p", { class: "empty" }, h("b", {}, title), ...advice);
}

export function meter(share) {
  const bar = h("span", {});
  bar.style.width = `${100 * Math.min(share, 1)}%`;
  return h("span", { class: "meter", "aria-hidden": "true" }, bar);
}

/** A label by its display name, where it has one. `bdi` keeps right-to-left text in its place. */
export function labelName({ label, name }) {
  if (name == null || name === label) return h("bdi", {}, label);
  return h("span", {}, h("bdi", {}, name), " ", h("bdi", { class: "soft" }, label));
}

export function toast(message) {
  const element = fill(document.getElementById("toast"), message);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(element), Math.max(3500, 60 * message.length));
}

/** Buttons for the page before and after. They stay focusable at either end. */
export function pager({ offset, size, total }, turnTo) {
  if (total <= size) return null;
  const turn = (text, to, possible) =>
    button(text, () => possible && turnTo(to), { "data-key": text, "aria-disabled": String(!possible) });
  const [first, last, all] = [offset + 1, Math.min(offset + size, total), total].map(count);
  return h("div", { class: "row apart" },
    h("span", { class: "soft number" }, `${first}–${last} of ${all}`),
    h("div", { class: "row" },
      turn("Previous", offset - size, offset > 0),
      turn("Next", offset + size, offset + size < total)));
}
