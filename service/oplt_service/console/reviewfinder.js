// Finds a label by a part of its name, for a typist who does not wait for the list.

import { fill, h } from "./dom.js";
import { latest, TYPING } from "./timing.js";
import { labelName, problems } from "./widgets.js";

const OFFERED = 8;

/** `choose(label)` takes the result, and `leave()` the focus. */
export function labelFinder({ api, signal }, { mayBeNew, choose, leave }) {
  const list = h("ul", { id: "found-labels", role: "listbox", "aria-label": "Labels found", hidden: true });
  const input = h("input", {
    role: "combobox", "aria-label": "Add a label", "aria-controls": list.id, "aria-autocomplete": "list",
    placeholder: "Add a label", autocomplete: "off", spellcheck: "false", dir: "auto",
    oninput: () => offer(TYPING), onkeydown: onKey, onblur: () => draw(),
  });
  const { element: problem, guard } = problems();
  let [found, at, pending] = [{ typed: "", labels: [] }, 0, null];

  async function search(typed, own) {
    const { labels } = typed ? await api.get("/queue/labels", { search: typed, limit: OFFERED }, { signal: own }) : { labels: [] };
    const fresh = typed && !labels[0]?.exact && mayBeNew() ? [{ label: typed, isNew: true }] : [];
    return { typed, labels: [...labels, ...fresh] };
  }

  const offer = latest((own) => guard(async () => {
    [found, at] = [await search(input.value.trim(), own), 0];
    draw();
  }), signal);

  function draw() {
    const isShown = document.activeElement === input && input.value.trim() !== "" && found.typed !== "";
    [list.hidden, input.ariaExpanded] = [!isShown, String(isShown)];
    input.setAttribute("aria-activedescendant", isShown && found.labels.length ? `found-${at}` : "");
    fill(list, found.labels.map((item, index) =>
      h("li", { id: `found-${index}`, role: "option", "aria-selected": String(index === at), onmousedown: (event) => take(item, event) },
        labelName(item), " ",
        ![undefined, item.label, item.name].includes(item.matched) && h("bdi", { class: "soft" }, `(${item.matched})`),
        item.isNew && h("span", { class: "tag" }, "new label"))),
      !found.labels.length && h("li", { class: "soft" }, "No label in use has this in its name."));
  }

  function clear() {
    input.value = "";
    offer();
  }

  function take(item, event) {
    event?.preventDefault();
    clear();
    leave();
    if (item) choose(item);
  }

  /** Enter came before the list. A known label is taken unseen, but a new one may be a typo. */
  function takeFirst(typed) {
    take();
    const before = pending;
    pending = guard(async () => {
      const { labels: [first] } = await search(typed, signal).catch((error) => (open(typed), Promise.reject(error)));
      await before;
      if (first && !first.isNew) choose(first);
      else open(typed);
    });
  }

  function open(typed) {
    input.focus();
    input.value += typed;
    offer(TYPING);
  }

  function onKey(event) {
    const [typed, step] = [input.value.trim(), { ArrowDown: 1, ArrowUp: -1 }[event.key]];
    if (event.isComposing) return;
    if (event.key === "Escape" || (event.key === "Enter" && !typed)) take(null, event);
    else if (event.key === "Enter" && typed !== found.typed) takeFirst(typed);
    else if (event.key === "Enter" && found.labels.length) take(found.labels[at], event);
    else if (step && found.labels.length) {
      event.preventDefault();
      at = (at + step + found.labels.length) % found.labels.length;
      draw();
    }
  }

  return {
    element: h("div", { class: "finder" }, input, list, problem),
    open,
    clear,
    settled: () => pending,
    /** Whether a label is typed but not yet chosen. It then gets the focus. */
    isOpen: () => input.value.trim() !== "" && (open(""), true),
  };
}
