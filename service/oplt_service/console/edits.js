// Renaming, merging, retiring and restoring a label. Each says what it will do, and then asks.

import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { called } from "./format.js";
import { findLabel, labelInput } from "./suggest.js";
import { field, toast } from "./widgets.js";

/** The edits open to a label. Each `run` resolves to whether the edit was made. */
export function editsOf(context, info) {
  const [{ label, retired }, shown] = [info, called(info)];

  function edit(verb, effect, control, request, done) {
    return ask({
      title: `${verb} “${shown}”`,
      body: [h("p", {}, effect), control],
      verb,
      async action() {
        const reply = await context.api.change(`/labels/${verb.toLowerCase()}`, await request());
        toast("label" in reply ? done(reply) : "Saved. The model has yet to apply it.");
      },
    });
  }

  function rename(verb) {
    const input = h("input", { required: true, autocomplete: "off", dir: "auto", value: label, onfocus: () => input.select() });
    return edit(verb, "Its scores stay as they are, and feedback under the old name follows it.",
      field("New name", input), () => ({ label, to: input.value.trim() }), (to) => `Renamed “${label}” to “${to.label}”.`);
  }

  function merge(verb) {
    const [input, suggestions] = labelInput(context);
    async function request() {
      const into = await findLabel(context.api, input.value.trim());
      if (!into || into.label === label) throw new Error("Name another label of this model. For a new name, use Rename.");
      return { labels: [label], into: into.label };
    }
    return edit(verb, "The other label will be predicted wherever either was. A merge cannot be undone.",
      [field("Merge into", input), suggestions], request, (into) => `Merged “${shown}” into “${called(into)}”.`);
  }

  const toggle = (effect) => (verb) => edit(verb, effect, null, () => ({ label }), () => `${verb}d “${shown}”.`);
  const edits = retired
    ? { Restore: toggle("It will be predicted again.") }
    : { Rename: rename, Merge: merge, Retire: toggle("It will no longer be predicted. You can restore it at any time.") };
  return Object.entries(edits).map(([verb, run]) => ({ verb, run: () => run(verb) }));
}
