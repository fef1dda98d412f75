// The frame: picks the model and the page that the address names, and ends the page before.

import { here, link } from "./address.js";
import { call, modelApi } from "./api.js";
import { fill, h, update } from "./dom.js";
import { filesPage } from "./files.js";
import { watchHealth } from "./health.js";
import { historyPage } from "./history.js";
import { askForKey, currentKey } from "./key.js";
import { labelsPage } from "./labels.js";
import { qualityPage } from "./quality.js";
import { rebuildPage } from "./rebuild.js";
import { reviewPage } from "./review.js";
import { createModel, settingsPage } from "./settings.js";
import { poll } from "./timing.js";
import { treePage } from "./tree.js";
import { tryPage } from "./try.js";
import { button, empty } from "./widgets.js";

const PAGES = new Map([
  ["try", { title: "Try", build: tryPage }],
  ["review", { title: "Review", build: reviewPage }],
  ["files", { title: "Files", build: filesPage }],
  ["quality", { title: "Quality", build: qualityPage }],
  ["history", { title: "History", build: historyPage }],
  ["labels", { title: "Labels", build: labelsPage }],
  ["tree", { title: "Tree", build: treePage }],
  ["rebuild", { title: "Rebuild", build: rebuildPage }],
  ["settings", { title: "Settings", build: settingsPage }],
]);
const [nav, picker, keyButton, main] = ["pages", "model", "key", "page"].map((id) => document.getElementById(id));
const links = new Map([...PAGES].map(([page, { title }]) => [page, h("a", {}, title)]));

let names = null; // Until the service has listed its models.
let shown = null;

function show() {
  if (!names) return;
  const address = here();
  const model = address.model || (names.includes("default") ? "default" : (names[0] ?? "default"));
  const page = PAGES.has(address.page) ? address.page : "try";
  shown?.ending.abort();
  shown = { model, page, ending: new AbortController() };

  const { title, build } = PAGES.get(page);
  document.title = `${title} · ${model} · oplt`;
  for (const [name, anchor] of links) {
    anchor.href = link(model, name);
    anchor.ariaCurrent = name === page ? "page" : null;
  }
  offerModels();
  const { signal } = shown.ending;
  const api = modelApi(model, signal);
  const health = watchHealth(model, api, signal);
  fill(main, h("h1", { class: "unseen" }, title), build({ model, api, health, signal, query: address.query, listModels }));
  // On arrival, and after a link inside a page, the focus has nowhere else to be.
  if (document.activeElement === document.body) main.querySelector("[data-start]")?.focus();
}

function offerModels() {
  update(picker, [...new Set([...names, shown.model])].map((name) => h("option", {}, name)));
  picker.value = shown.model;
}

async function listModels() {
  try {
    const { models, unavailable } = await call("v1/models", { background: true });
    names = [...models.map(({ name }) => name), ...Object.keys(unavailable)].sort();
  } catch (error) {
    if (shown) return; // The page reports its own calls.
    const locked = error.status === 401;
    update(main, h("div", { class: "card" }, empty(
      locked ? "This service needs an API key" : "The models could not be listed",
      locked ? button("Enter a key", changeKey, { class: "quiet" }) : `${error.message} Trying again.`)));
    return;
  }
  if (shown) offerModels();
  else show();
  return names;
}

async function changeKey() {
  if (await askForKey()) location.reload(); // Nothing read with the old key stays in view.
}

fill(nav, [...links.values()]);
keyButton.hidden = !currentKey();
keyButton.addEventListener("click", changeKey);
picker.addEventListener("change", () => (location.hash = link(picker.value, shown.page)));
document.getElementById("new").addEventListener("click", () => createModel(listModels));
addEventListener("hashchange", show);
// A file that is dropped beside its place must not replace the console.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
poll(listModels, 10_000, new AbortController().signal);
