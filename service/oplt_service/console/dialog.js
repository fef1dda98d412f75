// A modal form. It stays open, with the cause shown, until its action succeeds or it is cancelled.

import { h } from "./dom.js";
import { problems } from "./tasks.js";
import { button } from "./widgets.js";

/**
 * Resolves to whether the action was carried out. A request that is sent cannot be called back, so
 * Cancel goes while it runs. An action that `stops` gets a signal, which the button then ends.
 */
export function ask({ title, body, verb, action = () => {}, danger = false, stops = false, decline = "Cancel" }) {
  const problem = problems();
  const confirm = h("button", { class: danger ? "primary danger" : "primary", onclick: (event) => event.detail > 1 && event.preventDefault() }, verb);
  const cancel = button(decline, ({ detail }) => detail > 1 || (running ? running.abort() : dialog.close()));
  let [running, done] = [null, false];

  function setRunning(controller) {
    running = controller;
    dialog.ariaBusy = running && "true";
    cancel.hidden = running && !stops;
    cancel.textContent = running ? "Stop" : decline;
  }

  async function submit() {
    confirm.focus();
    setRunning(new AbortController());
    try {
      await action(running.signal);
    } finally {
      setRunning(null);
    }
    done = true;
    dialog.close();
  }

  const stay = (event) => running && event.preventDefault();
  const dialog = h("dialog", { class: "card", "aria-label": title, oncancel: stay, onkeydown: (event) => event.key === "Escape" && stay(event) },
    problem.form(confirm, submit, { class: "stack" },
      h("h2", {}, title), body, problem.element, h("div", { class: "row end" }, cancel, confirm)));
  // Enter on a checkbox submits, so a repeated Enter must land on a text field or on Cancel.
  (dialog.querySelector("input:not([type=checkbox])") ?? cancel).autofocus = true;
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(done);
    });
  });
}

/** A question belongs to the page that asked it. One whose action runs is left to finish. */
export function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog:not([aria-busy])")) dialog.close();
}
