// A modal form. It stays open, with the cause shown, until its action succeeds or it is cancelled.

import { h } from "./dom.js";
import { button, form, once, problems } from "./widgets.js";

/** Resolves to whether the action was carried out. */
export function ask({ title, body, verb, action, danger = false }) {
  const { element: problem, guard } = problems();
  const confirm = h("button", { class: danger ? "primary danger" : "primary" }, verb);
  let done = false;

  const submit = once(confirm, () => guard(async () => {
    await action();
    done = true;
    dialog.close();
  }));

  const dialog = h("dialog", { class: "card", "aria-label": title },
    form(submit, { class: "stack" },
      h("h2", {}, title),
      body,
      problem,
      h("div", { class: "row end" }, button("Cancel", () => dialog.close()), confirm)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(done);
    });
  });
}
