// The label picker. It finds a label by any of its names, lists them all while nothing is typed, and
// makes a new one only if that option is chosen.

import { fill, h } from "./dom.js";
import { called, count } from "./format.js";
import { crumbs } from "./rules.js";
import { loader } from "./tasks.js";
import { TYPING } from "./timing.js";
import { labelName } from "./widgets.js";

const PAGE = 30;
let pickers = 0;

/**
 * With `choose(label)`, each choice is handed on while `isReady()`, and may be new. Without it the
 * picker is a form's field, which starts with `value` and gives its label from `chosen()`. `offers`
 * tells the labels that can be chosen, and `leave()` takes the focus once the picker is done.
 */
export function labelPicker({ api, health, signal }, { name, choose, value, leave, isReady = () => true, offers = ({ retired }) => !retired }) {
  const list = h("ul", { id: `picker-${++pickers}`, role: "listbox", "aria-label": "Labels found", tabindex: -1, hidden: true, onmousedown: (event) => event.preventDefault() });
  const input = h("input", {
    role: "combobox", "aria-label": name, "aria-controls": list.id, "aria-autocomplete": "list", "aria-expanded": "false",
    placeholder: name, value: value && called(value), autocomplete: "off", autocapitalize: "off", spellcheck: "false", dir: "auto", maxlength: 1000,
    oninput: () => ((value = null), open()), onclick: () => isOpen || open(), onkeydown: onKey, onblur: close,
  });
  const typed = () => (value ? "" : input.value.trim());
  /** The options on offer, and the text that they are for. */
  let found = null;
  let [at, isOpen, isEntered] = [-1, false, false];

  async function find(search, offset, own) {
    const { labels, total } = await api.get("/queue/labels", { search, offset, limit: PAGE, retired: true, after: api.after }, { signal: own, slow: true });
    const left = total - offset - labels.length;
    const more = left > 0 ? [{ more: { search, offset: offset + PAGE }, left }] : [];
    return [...labels.map((item) => ({ item, isOff: !offers(item) })), ...more];
  }

  function asNew(text, options) {
    const mayBeNew = choose && text && !health.info.settings.closed_vocabulary && !options.some(({ item }) => item?.exact);
    return mayBeNew ? [{ item: { label: text, isNew: true } }] : [];
  }

  /** A comma may be part of a name, or stand between two. What follows it is then asked for next. */
  async function optionsFor(text, own) {
    const whole = await find(text, 0, own);
    const [, first, rest] = /^([^,;]+?)\s*[,;]\s*(.*)$/.exec(text) ?? [];
    if (!choose || !first || whole[0]?.item.exact) return [...whole, ...asNew(text, whole)];
    const part = (await find(first, 0, own)).filter(({ item }) => item);
    return [
      ...whole.filter(({ item }) => /[,;]/.test(item?.matched)),
      ...[...part, ...asNew(first, part)].map((option) => ({ ...option, rest })),
      ...asNew(text, whole),
    ];
  }

  const search = loader(async (own) => {
    if (!isOpen) return;
    const text = typed();
    found = { text, options: await optionsFor(text, own) };
    const [best] = found.options;
    at = text && best && !best.isOff && !best.item.isNew ? 0 : -1;
    // Enter came before the list, so only a label that was typed in full is taken unseen.
    if (isEntered && onlyExact(found.options)) take(onlyExact(found.options));
    isEntered = false;
    draw();
  }, signal);

  const paging = loader(async (own) => {
    const [before, { more }] = [found, found.options.at(-1)];
    const options = more ? await find(more.search, more.offset, own) : [];
    if (found === before && more) found.options.splice(-1, 1, ...options);
    draw();
  }, signal);

  function onlyExact(options) {
    const exact = options.filter(({ item, isOff }) => item?.exact && !isOff);
    return exact.find(({ item }) => item.label === typed()) ?? (exact.length === 1 ? exact[0] : null);
  }

  function draw() {
    list.hidden = !(isOpen && found);
    input.ariaExpanded = String(!list.hidden);
    input.setAttribute("aria-activedescendant", list.hidden || at < 0 ? "" : `${list.id}-${at}`);
    if (list.hidden) return;
    const none = h("li", { class: "soft" }, found.text ? "No label has such a name." : "The model has no labels yet.");
    fill(list, found.options.length ? found.options.map((option, index) => h("li", {
      id: `${list.id}-${index}`, role: "option", "aria-selected": String(index === at), "aria-disabled": option.isOff && "true", onclick: () => take(option),
    }, describe(option, index === at))) : none);
    list.scrollIntoView({ block: "nearest" });
    list.children[Math.max(at, 0)].scrollIntoView({ block: "nearest" });
  }

  function take({ item, rest = "", isOff, more }) {
    if (more) return paging.load();
    if (isOff || !isReady()) return;
    close();
    if (choose) input.value = rest;
    else input.value = called((value = item));
    if (rest) open();
    else leave?.();
    choose?.(item);
  }

  function open(letters = "") {
    input.focus();
    if (letters) input.value += letters;
    [isOpen, isEntered] = [true, false];
    search.load(input.value ? TYPING : 0);
  }

  function close() {
    [found, isOpen, isEntered] = [null, false, false];
    draw();
  }

  function onKey(event) {
    if (event.isComposing) return;
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const isCurrent = isOpen && found?.text === typed();
    if (event.key === "Escape" && (isOpen || choose)) {
      close();
      if (choose) input.value = "";
      leave?.();
    } else if (event.key === "Enter" && isCurrent && at >= 0) {
      if (!event.repeat) take(found.options[at]);
    } else if (event.key === "Enter" && typed()) {
      if (!isOpen) open();
      isEntered = !isCurrent && isReady();
    } else if (event.key === "Enter" && choose) {
      close();
      leave?.();
    } else if (step && isCurrent) {
      const { length } = found.options;
      at = length ? (Math.max(at, step > 0 ? -1 : 0) + step + length) % length : -1;
      draw();
    } else if (step) {
      open();
    } else {
      return;
    }
    event.preventDefault();
  }

  async function chosen() {
    if (typed()) value = onlyExact(await find(typed(), 0, signal))?.item;
    if (typed()) throw new Error("Choose a label from the list.");
    return value;
  }

  /** Shows a field's first label by its display name, once that is known. */
  function rename(label, item) {
    if (value?.label === label) input.value = called((value = item));
  }

  return { element: h("div", { class: "picker" }, h("div", {}, input, list), search.element, paging.element), input, open, close, chosen, typed, name: rename };
}

function describe({ item, more, left }, isSelected) {
  if (more) return h("span", { class: "more" }, `Show more (${count(left)} left)`);
  if (item.isNew) return [h("bdi", {}, item.label), " ", h("span", { class: "tag new" }, "new label"), " ", h("kbd", { "aria-hidden": "true" }, isSelected ? "Enter" : "↓")];
  const isOtherName = ![item.label, item.name].includes(item.matched);
  return [labelName(item), isOtherName && h("span", { class: "soft" }, " also “", h("bdi", {}, item.matched), "”"), " ", item.retired && h("span", { class: "tag" }, "retired"), ...crumbs(item)];
}
