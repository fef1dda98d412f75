// A modal form. It stays open, with the cause shown, until its action succeeds or it is cancelled.

import { h } from "./dom.js";
import { button, form, problems } from "./widgets.js";

/** Resolves to whether the action was carried out. */
export function ask({ title, body, verb, action }) {
  const { element: problem, guard } = problems();
  const confirm = h("button", { class: "primary" }, verb);
  let done = false;

  async function submit() {
    if (confirm.ariaDisabled === "true") return;
    confirm.ariaDisabled = "true";
    await guard(async () => {
      await action();
      done = true;
      dialog.close();
    });
    confirm.ariaDisabled = "false";
  }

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
