// The one way to call the service. Each request has a time limit, shows that it is under way, and
// fails with words for the person at the page. Paths are relative, to work under a proxy's prefix.

import { h } from "./dom.js";
import { stored } from "./storage.js";
import { explain } from "./wording.js";

// In seconds. The service waits up to 30 for a change. A `slow` call reads a file, a history or all labels.
const LIMITS = { read: 10, change: 40, slow: 600 };
const PASSING = [408, 429, 500, 502, 503, 504];
// Proxies refuse an address of over 8 kB.
const LONGEST_QUERY = 6000;

/** Fires "locked" when the service asks for a key, or for another one. */
export const service = new EventTarget();
/** It is kept for this tab only, and never put in an address. */
export const apiKey = stored("oplt.key");

let underWay = 0;
let schema = null;

/**
 * The reply's JSON. A failure has the problem's `status`, `code` and `field`, and `isPassing` if
 * the same call may succeed later.
 */
export function call(path, options = {}) {
  return request(path, options, (response) => (response.status === 204 ? {} : response.json()));
}

/** The service's OpenAPI document. Forms are made from it, so they offer what the service has. */
export async function described(signal) {
  return (schema ??= await call("openapi.json", { signal, slow: true }));
}

/** The calls of one model. Reads end when `signal` does; a change, once sent, is left to finish. */
export function modelApi(name, signal) {
  const base = `v1/models/${encodeURIComponent(name)}`;
  const api = {
    /** The position of the latest change. With `after`, a read on any replica reflects it. */
    after: undefined,
    get: (path, query, options) => call(base + path, { query, signal, ...options }),
    /** A POST that changes nothing. */
    ask: (path, body, options) => call(base + path, { method: "POST", body, signal, ...options }),
    change: (path, body, options) => request(base + path, { method: "POST", body, changes: true, ...options }, readChange),
    download: (path, query, fileName, file) =>
      request(base + path, { method: file ? "POST" : "GET", query, body: file, slow: true }, (response) => save(response, fileName)),
    named,
  };

  async function readChange(response) {
    const reply = response.status === 204 ? {} : await response.json();
    if (response.status === 200) api.after = reply.position ?? api.after;
    return reply;
  }

  /** Resolves to a function that gives any of these labels as it is now: its `label`, its `name`, and whether it `isNew`. */
  async function named(labels, options) {
    const batches = [];
    let length = Infinity;
    for (const label of new Set(labels)) {
      const more = `&label=${encodeURIComponent(label)}`.length;
      if (length + more > LONGEST_QUERY) length = 0;
      if (!length) batches.push([]);
      batches.at(-1).push(label);
      length += more;
    }
    const replies = await Promise.all(batches.map((label) => api.get("/labels/names", { label, after: api.after }, options)));
    const [names, present] = ["names", "former_names"].map((key) => new Map(replies.flatMap((reply) => Object.entries(reply[key]))));
    const unknown = new Set(replies.flatMap((reply) => reply.unknown));
    return (label) => ({ label: present.get(label) ?? label, name: names.get(label), isNew: unknown.has(label) });
  }

  return api;
}

async function request(path, { method = "GET", query, body, signal, slow, changes, key = apiKey.get() }, read) {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), 1000 * LIMITS[slow ? "slow" : changes ? "change" : "read"]);
  const init = { method, headers: {}, cache: "no-store", signal: AbortSignal.any([limit.signal, signal].filter(Boolean)) };
  if (key) init.headers.Authorization = `Bearer ${key}`;
  if (body) {
    const isFile = body instanceof Blob;
    init.body = isFile ? body : JSON.stringify(body);
    init.headers["Content-Type"] = isFile ? "application/octet-stream" : "application/json";
  }

  let problem;
  countUnderWay(+1);
  try {
    const response = await fetch(withQuery(path, query), init);
    if (response.ok) {
      const reply = await read(response);
      signal?.throwIfAborted();
      return reply;
    }
    problem = { ...(await response.json().catch(() => null)), status: response.status };
  } catch {
    problem = { code: (await isStale(body)) ? "stale_file" : "no_answer" };
  } finally {
    clearTimeout(timer);
    countUnderWay(-1);
  }
  signal?.throwIfAborted();
  if (problem.status === 401 && key === apiKey.get()) service.dispatchEvent(new Event("locked"));
  const isPassing = problem.code === "no_answer" || PASSING.includes(problem.status);
  const { status, code, field } = problem;
  throw Object.assign(new Error(explain(problem, changes)), { status, code, field, isPassing });
}

/** An array repeats its parameter, and null leaves it out. */
function withQuery(path, query = {}) {
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((one) => [name, one]));
  return pairs.length ? `${path}?${new URLSearchParams(pairs)}` : path;
}

function countUnderWay(step) {
  document.body.classList.toggle("waiting", (underWay += step) > 0);
}

/** A browser refuses to send a file that was saved again after it was chosen. */
const isStale = (body) => body instanceof Blob && body.slice(0, 1).arrayBuffer().then(() => false, () => true);

/** Resolves to the reply's headers. */
async function save(response, fileName) {
  const href = URL.createObjectURL(await response.blob());
  h("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  return response.headers;
}
