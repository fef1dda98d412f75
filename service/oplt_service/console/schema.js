// Fields made from the API's own description of settings and options.

import { h } from "./dom.js";
import { titleOf } from "./format.js";
import { field } from "./widgets.js";

/**
 * A field for each [name, JSON Schema], showing its entry in `values`. `changes()` gives those
 * that the user has changed.
 */
export function schemaFields(schemas, values = {}) {
  const controls = schemas.map(([name, schema]) => {
    const { control, read, help = schema.description } = controlFor({ ...schema, ...schema.anyOf?.[0] }, values[name]);
    return { name, read, before: JSON.stringify(read()), element: field(titleOf(name), control, help) };
  });
  const changes = () => Object.fromEntries(
    controls.filter(({ read, before }) => JSON.stringify(read()) !== before).map(({ name, read }) => [name, read()]));
  return { elements: controls.map(({ element }) => element), changes };
}

function controlFor({ type, enum: choices, description, minimum, maximum }, value) {
  const types = [type].flat();
  if (types.includes("boolean")) {
    const control = h("input", { type: "checkbox", checked: value === true });
    return { control, read: () => control.checked };
  }
  if (choices) {
    const control = h("select", {}, choices.map((choice) => h("option", { selected: choice === value }, choice)));
    return { control, read: () => control.value };
  }
  if (types.includes("array")) {
    const control = h("textarea", { rows: 1 });
    const help = description.replace("May be repeated.", "Put several on separate lines.");
    return { control, help, read: () => control.value.split("\n").filter((line) => line.trim()) };
  }
  const [isText, isNumber] = [types.includes("string"), types.includes("integer") || types.includes("number")];
  const range = !isText && { type: "number", min: minimum, max: maximum, step: types.includes("number") ? "any" : 1, required: !types.includes("null") };
  const control = h("input", { value, autocomplete: "off", ...range });
  function read() {
    if (!control.value) return types.includes("null") ? null : "";
    if (isNumber && Number.isFinite(+control.value)) return +control.value;
    return control.value === "''" ? "" : control.value; // As an empty value is given to the command.
  }
  return { control, read };
}
