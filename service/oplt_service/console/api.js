// Calls the service. Paths are relative, so the console also works under a proxy's prefix.

import { askForKey, authorization, currentKey } from "./key.js";

let declined = false;

/**
 * The reply's JSON, or an error with the service's own explanation and its `status`.
 * A `background` call does not ask for a key again once the user has declined to give one.
 */
export async function call(path, { method = "GET", body, signal, background = false } = {}) {
  for (;;) {
    const key = currentKey();
    const response = await send(method, path, body, key, signal);
    const data = await response.json().catch(() => null);
    signal?.throwIfAborted();
    if (response.ok && data) return data;
    let message = data?.detail ?? `The service gave an unexpected reply (status ${response.status}).`;
    if (response.status === 401) {
      message = key ? "The service no longer accepts this key." : "The service needs an API key for this.";
    }
    // Only a refusal with a challenge is one that another key could change.
    if (response.headers.has("WWW-Authenticate")) {
      if (key !== currentKey()) continue;
      if (!(background && declined)) {
        declined = !(await askForKey(message));
        if (!declined) continue;
      }
    }
    throw Object.assign(new Error(message), { status: response.status });
  }
}

/** The calls of one model. Reads end when `signal` does; a change, once sent, is left to finish. */
export function modelApi(name, signal) {
  const base = `v1/models/${encodeURIComponent(name)}`;
  return {
    get(path, query = {}, options = {}) {
      return call(`${base}${path}?${new URLSearchParams(query)}`, { signal, background: true, ...options });
    },
    predict: (body, options) =>
      call(`${base}/predict`, { method: "POST", body, signal, background: true, ...options }),
    change: (path, body, method = "POST") => call(base + path, { method, body }),
  };
}

async function send(method, path, body, key, signal) {
  const request = { method, headers: authorization(key), signal, cache: "no-store" };
  if (body) {
    request.body = JSON.stringify(body);
    request.headers["Content-Type"] = "application/json";
  }
  try {
    return await fetch(path, request);
  } catch {
    signal?.throwIfAborted();
    throw new Error("The service does not answer.");
  }
}
