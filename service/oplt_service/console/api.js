// Calls the service. Paths are relative, so the console also works under a proxy's prefix.

import { h } from "./dom.js";
import { askForKey, authorization, currentKey } from "./key.js";

let declined = false;
let schema = null;

/**
 * The reply's JSON, or an error with the service's own explanation, its `status` and its `code`.
 * A `background` call does not ask for a key again once the user has declined to give one.
 */
export async function call(path, options = {}) {
  const response = await request(path, options);
  const data = response.status === 204 ? {} : await response.json().catch(() => null);
  options.signal?.throwIfAborted();
  if (!data) throw new Error(unexpected(response));
  return data;
}

/** The service's OpenAPI document. Forms are made from it, so they offer what the service has. */
export async function described() {
  return (schema ??= await call("openapi.json", { background: true }));
}

async function request(path, { method = "GET", body, signal, background = false }) {
  for (;;) {
    const key = currentKey();
    const response = await send(method, path, body, key, signal);
    if (response.ok) return response;
    const data = await response.json().catch(() => null);
    signal?.throwIfAborted();
    let message = data?.detail ?? unexpected(response);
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
    throw Object.assign(new Error(message), { status: response.status, code: data?.code });
  }
}

/** The calls of one model. Reads end when `signal` does; a change, once sent, is left to finish. */
export function modelApi(name, signal) {
  const base = `v1/models/${encodeURIComponent(name)}`;
  const at = (path, query) => `${base}${path}?${new URLSearchParams(query)}`;
  return {
    get(path, query = {}, options = {}) {
      return call(at(path, query), { signal, background: true, ...options });
    },
    predict: (body, options) =>
      call(`${base}/predict`, { method: "POST", body, signal, background: true, ...options }),
    change: (path, body, method = "POST") => call(base + path, { method, body }),
    upload: (path, file, query, options) => call(at(path, query), { method: "POST", body: file, ...options }),
    /** Saves the reply to a GET, or to a POST of `file`, and resolves to its headers. */
    async download(path, query, fileName, file) {
      const response = await request(at(path, query), file ? { method: "POST", body: file } : {});
      const content = await response.blob().catch(() => Promise.reject(new Error("The download broke off.")));
      const href = URL.createObjectURL(content);
      h("a", { href, download: fileName }).click();
      setTimeout(() => URL.revokeObjectURL(href), 60_000);
      return response.headers;
    },
  };
}

const unexpected = ({ status }) => `The service gave an unexpected reply (status ${status}).`;

async function send(method, path, body, key, signal) {
  const init = { method, headers: authorization(key), signal, cache: "no-store" };
  if (body) {
    const isFile = body instanceof Blob;
    init.body = isFile ? body : JSON.stringify(body);
    init.headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
  }
  try {
    return await fetch(path, init);
  } catch {
    signal?.throwIfAborted();
    // A browser refuses to send a file that was saved again after it was chosen.
    const isStale = body instanceof Blob && (await body.slice(0, 1).arrayBuffer().then(() => false, () => true));
    const message = isStale ? "The file has changed, or cannot be read. Choose it again." : "The service does not answer.";
    throw Object.assign(new Error(message), { isStale });
  }
}
