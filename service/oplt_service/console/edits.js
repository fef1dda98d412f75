// Renaming, merging, retiring and restoring a label. Each says what it will do, and then asks.

import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { called, counted } from "./format.js";
import { labelPicker } from "./picker.js";
import { field, toast } from "./widgets.js";

/** The edits open to a label. Each `run` resolves to whether the edit was made. */
export function editsOf(context, info) {
  const [{ label, name, examples, retired }, shown] = [info, called(info)];

  function edit({ verb, route = verb.toLowerCase(), effect, control, request = () => ({ label }), done }) {
    return ask({
      title: `${verb} “${shown}”`,
      body: [h("p", {}, effect), control],
      verb,
      danger: verb === "Merge",
      async action() {
        const reply = await context.api.change(`/labels/${route}`, await request());
        toast("label" in reply ? done(reply) : "Saved. The model has yet to apply it.");
      },
    });
  }

  /** Other systems know a vocabulary's label by its id, so only its name changes. */
  function rename(verb) {
    const input = h("input", { required: true, autocomplete: "off", dir: "auto", value: shown, onfocus: () => input.select() });
    const how = name == null
      ? { effect: "Its scores stay as they are, and feedback under the old name follows it.", request: () => ({ label, to: input.value.trim() }) }
      : { effect: `Its id stays “${label}”, and the old name still finds it. Importing its vocabulary again brings back the name in that file.`, request: () => ({ label, name: input.value.trim() }), route: "name" };
    return edit({ verb, control: field("New name", input), done: (to) => `Renamed “${shown}” to “${called(to)}”.`, ...how });
  }

  function merge(verb) {
    const picker = labelPicker(context, { offers: (other) => !other.retired && other.label !== label });
    async function request() {
      const into = await picker.chosen();
      if (!into) throw new Error("Choose the label to merge it into.");
      return { labels: [label], into: into.label };
    }
    const effect = `“${shown}” goes, and its ${counted(examples, "example")} will count for the other label. A merge cannot be undone.`;
    return edit({ verb, effect, control: field("Merge into", picker.element), request, done: (into) => `Merged “${shown}” into “${called(into)}”.` });
  }

  const toggle = (effect) => (verb) => edit({ verb, effect, done: () => `${verb}d “${shown}”.` });
  const edits = retired
    ? { Restore: toggle("It will be predicted again.") }
    : { Rename: rename, Merge: merge, Retire: toggle("It will no longer be predicted. You can restore it at any time.") };
  return Object.entries(edits).map(([verb, run]) => ({ verb, run: () => run(verb) }));
}
