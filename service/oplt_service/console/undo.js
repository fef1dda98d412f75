// Undoes the examples that the History page shows under some filters, by a rebuild without them.

import { h } from "./dom.js";
import { called, counted } from "./format.js";
import { forgetLessons } from "./lesson.js";
import { confirmRebuild } from "./rebuildform.js";
import { notice } from "./widgets.js";

/** `through` is the position at which they were counted. */
export async function confirmUndo(context, filters, through) {
  const { source, label, id, from, to } = filters;
  const isWholeSource = source && Object.keys(filters).length === 1;
  const named = await context.api.named(label ? [label] : []);
  const time = (text) => `${text.slice(0, 16).replace("T", " ")} UTC`;
  const conditions = [
    source != null && (source ? `from “${source}”` : "without a source"),
    label && `with the label “${called(named(label))}”`,
    id && `of the record “${id}”`,
    from && `since ${time(from)}`,
    to && `up to ${time(to)}`,
  ].filter(Boolean).join(", ");
  const started = await confirmRebuild(context, { without: isWholeSource ? { source } : { matching: { ...filters, through } } }, ({ newly_left_out }) => ({
    title: `Undo ${counted(newly_left_out, "example")}`,
    verb: "Undo",
    reason: notice("", h("b", {}, `${counted(newly_left_out, "example")} will be left out`), `, now and in every later rebuild: those ${conditions}.`,
      isWholeSource && " So will any more that it sends before you confirm."),
  }));
  if (started) forgetLessons();
}
