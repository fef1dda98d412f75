// The API key, and the prompt for it. It is kept for this tab only, and never put in an address.

import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { field } from "./widgets.js";

const ITEM = "oplt.key";
let key = stored((storage) => storage.getItem(ITEM));
let prompt = null;

export const currentKey = () => key;
export const authorization = (given) => (given ? { Authorization: `Bearer ${given}` } : {});

/** Resolves to whether a key was given. Calls that are refused together share one prompt. */
export function askForKey(reason) {
  document.getElementById("key").hidden = false;
  const input = h("input", { type: "password", autocomplete: "off", required: !key });
  const help = "It is kept until you close this tab." + (key ? " Leave it empty to forget the present key." : "");
  prompt ??= ask({
    title: "Enter an API key",
    body: [reason && h("p", {}, reason), field("API key", input, help)],
    verb: "Use key",
    action: () => adopt(input.value.trim()),
  }).finally(() => (prompt = null));
  return prompt;
}

async function adopt(given) {
  const wrong = new Error("That is not one of this service's keys.");
  if (/[^!-~]/.test(given)) throw wrong;
  if (given && (await fetch("v1/models", { headers: authorization(given) })).status === 401) throw wrong;
  key = given || null;
  stored((storage) => (key ? storage.setItem(ITEM, key) : storage.removeItem(ITEM)));
}

function stored(use) {
  try {
    return use(sessionStorage);
  } catch {
    return null; // The browser blocks storage, so the key lasts until the page is loaded again.
  }
}
