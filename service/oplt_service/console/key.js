// Asks for an API key, and knows what it may do.

import { apiKey, call } from "./api.js";
import { ask } from "./dialog.js";
import { h } from "./dom.js";
import { field } from "./widgets.js";

const SCOPES = ["read", "write", "admin"];

/** `rights` is the reply to `GET /v1/key`. Without a `model`, it goes for all of them. */
export function allows(rights, scope, model) {
  const held = Object.hasOwn(rights.models, model) ? rights.models[model] : rights.scope;
  return SCOPES.indexOf(held) >= SCOPES.indexOf(scope);
}

/** Resolves to whether the key was changed. */
export function askForKey(reason) {
  const hasKey = Boolean(apiKey.get());
  const input = h("input", { type: "password", autocomplete: "off", required: !hasKey });
  const help = `It is kept until you close this tab.${hasKey ? " Leave it empty to forget the present key." : ""}`;
  return ask({
    title: "Enter an API key",
    body: [reason && h("p", {}, reason), field("API key", input, help)],
    verb: "Use key",
    action: () => adopt(input.value.trim()),
  });
}

async function adopt(key) {
  const wrong = new Error("That is not one of this service's keys.");
  if (/[^!-~]/.test(key)) throw wrong;
  if (key) await call("v1/key", { key }).catch((error) => Promise.reject(error.status === 401 ? wrong : error));
  apiKey.set(key || null);
}
