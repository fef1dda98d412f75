// A table's columns, each with a few of its cells and a choice of what it holds.

import { fill, h } from "./dom.js";
import { table } from "./widgets.js";

/** By the query parameter that gives a column the role. */
export const ROLES = {
  text_column: "Text", category_column: "Category", number_column: "Number", id_column: "Record id",
  label_column: "Labels", indicators: "A label, as 0 or 1", weight_column: "Weight",
};
const INPUTS = ["text_column", "category_column", "number_column"];
const LABELS = ["label_column", "indicators"];
const SINGLE = ["id_column", "weight_column"];

/**
 * The service's guesses stand until a role is chosen. `query()` then names each column that has one.
 * Inputs are not `labelled`, but have labels too while `hasLabels()`.
 */
export function columnChoices(labelled, hasLabels) {
  const element = h("div", { class: "columns" });
  /** `held` has each role that a column has had. */
  let [selects, held, isChosen] = [new Map(), new Set(), false];

  const having = (...roles) => [...selects].filter(([, { value }]) => roles.includes(value)).map(([name]) => name);

  function choose({ target }) {
    isChosen = true;
    held.add(target.value);
    if (!SINGLE.includes(target.value)) return;
    for (const other of selects.values()) if (other !== target && other.value === target.value) other.value = "";
  }

  function choice({ name, role }) {
    if (role === "other") return h("span", { class: "soft" }, "Read as it is");
    const offered = Object.keys(ROLES).filter((one) => labelled || one !== "weight_column");
    const select = h("select", { "aria-label": `Role of ${name}`, onchange: choose },
      h("option", { value: "" }, "Not used"), offered.map((one) => h("option", { value: one, selected: one === role }, ROLES[one])));
    selects.set(name, select);
    return select;
  }

  /** `isRead` says that the file could be read, so that its columns have their roles. */
  function show(columns, isRead) {
    const names = columns.filter(({ role }) => role !== "other").map(({ name }) => name);
    if (!isChosen || (names.length && String(names) !== String([...selects.keys()]))) {
      reset();
      fill(element, columns.length > 0 && table(["Column", "Holds", "Such as"], columns.map((column) => [
        h("bdi", {}, column.name), choice(column), h("span", { class: "excerpt soft", dir: "auto" }, column.values.join(" · ")),
      ])));
    }
    for (const { name, role } of columns.filter(({ name }) => selects.has(name))) {
      const select = selects.get(name);
      held.add(role);
      if (isRead) select.value = role ?? ""; // One choice may let the service guess the others.
      for (const option of select.options) option.hidden = option.disabled = LABELS.includes(option.value) && !hasLabels() && !option.selected;
    }
  }

  function reset() {
    [selects, held, isChosen] = [new Map(), new Set(), false];
    fill(element);
  }

  /** What has yet to be chosen, if anything. */
  function lack() {
    const lacking = [!having(...INPUTS).length && "the text", hasLabels() && !having(...LABELS).length && "the labels"].filter(Boolean);
    return selects.size > 0 && lacking.length > 0 && `Choose which column holds ${lacking.join(", and which ")}.`;
  }

  // An empty value says that no column has the role. The model remembers that for later files, so
  // it is said only of a role that was taken away.
  const query = () => isChosen && Object.fromEntries(Object.keys(ROLES).filter((role) => held.has(role)).map((role) => [role, having(role).length ? having(role) : ""]));
  return { element, show, reset, query, lack, hasUnused: () => having("").length > 0 };
}
