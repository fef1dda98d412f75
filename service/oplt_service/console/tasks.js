// Runs what calls the service: shows that it is busy, says why it failed, and tries reads again.

import { fill, h, update } from "./dom.js";
import { latest } from "./timing.js";
import { button, form, notice } from "./widgets.js";

// The pause before a retry doubles from the first to the longest.
const [FIRST_PAUSE, LONGEST_PAUSE] = [1000, 8000];

/** A place for errors, to put beside the controls that can cause them. */
export function problems() {
  const element = h("div", { role: "alert" });

  /** Shows a task's failure until a later one succeeds. Resolves to the error, if any. */
  async function guard(task) {
    try {
      await task();
      fill(element);
    } catch (error) {
      if (error.name !== "AbortError") update(element, notice("bad", error.message));
      return error;
    }
  }

  /** For what a person asked for, whose failure must be seen. A second press meanwhile does nothing. */
  async function run(control, task) {
    if (control.ariaBusy) return;
    control.ariaDisabled = control.ariaBusy = "true";
    const error = await guard(task);
    control.ariaDisabled = control.ariaBusy = null;
    if (error) element.scrollIntoView({ block: "nearest" });
  }

  return {
    element,
    guard,
    clear: () => fill(element),
    button(text, task, attributes) {
      const control = button(text, ({ detail }) => detail > 1 || run(control, task), attributes);
      return control;
    },
    /** `submit` is the button among the `children`. */
    form: (submit, task, attributes, ...children) => form(() => run(submit, task), attributes, ...children),
  };
}

/**
 * For a read: `load(delay)` runs `task(signal)` and ends the run before. While the service is away,
 * `element` says so, and it is run again until it succeeds.
 */
export function loader(task, signal) {
  const { element, guard } = problems();
  let failures = 0;
  const load = latest(async (own) => {
    const error = await guard(() => task(own));
    if (own.aborted) return;
    if (error?.isPassing) load(Math.min(FIRST_PAUSE * 2 ** failures++, LONGEST_PAUSE));
    else failures = 0;
  }, signal);
  return { element, load };
}
