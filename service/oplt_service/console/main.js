// The frame: picks the model and the page that the address names, and ends the page before.

import { here, link } from "./address.js";
import { apiKey, call, modelApi, service } from "./api.js";
import { ask, closeDialogs } from "./dialog.js";
import { fill, h, update } from "./dom.js";
import { filesPage } from "./files.js";
import { watchHealth } from "./health.js";
import { historyPage } from "./history.js";
import { allows, askForKey } from "./key.js";
import { labelsPage } from "./labels.js";
import { qualityPage } from "./quality.js";
import { rebuildPage } from "./rebuild.js";
import { reviewPage } from "./review.js";
import { createModel, settingsPage } from "./settings.js";
import { loader } from "./tasks.js";
import { poll } from "./timing.js";
import { treePage } from "./tree.js";
import { tryPage } from "./try.js";
import { button, empty } from "./widgets.js";

const PAGES = new Map([
  ["try", { title: "Try", build: tryPage }],
  ["review", { title: "Review", build: reviewPage, scope: "write" }],
  ["files", { title: "Files", build: filesPage }],
  ["quality", { title: "Quality", build: qualityPage }],
  ["history", { title: "History", build: historyPage }],
  ["labels", { title: "Labels", build: labelsPage }],
  ["tree", { title: "Tree", build: treePage }],
  ["rebuild", { title: "Rebuild", build: rebuildPage }],
  ["settings", { title: "Settings", build: settingsPage }],
]);
const [nav, picker, newButton, keyButton, main] = ["pages", "model", "new", "key", "page"].map((id) => document.getElementById(id));
const links = new Map([...PAGES].map(([page, { title }]) => [page, h("a", {}, title)]));
const forever = new AbortController().signal;

/** The models' `names` and the key's `rights`, once the service has told them. */
let known = null;
let isLocked = false;
let health = null;
let shown = null;

const listing = loader(async (signal) => {
  try {
    const [rights, { models, unavailable }] = await Promise.all(["v1/key", "v1/models"].map((path) => call(path, { signal })));
    const isNew = JSON.stringify(rights) !== JSON.stringify(known?.rights);
    [known, isLocked] = [{ rights, names: [...models.map(({ name }) => name), ...Object.keys(unavailable)].sort() }, false];
    if (isNew) show();
    else offerModels();
  } catch (error) {
    if (!known && !isLocked) throw error; // Otherwise the page says what is wrong.
  }
}, forever);

function show() {
  if (!known) return;
  const address = here();
  const model = address.model || (known.names.includes("default") ? "default" : (known.names[0] ?? "default"));
  const page = PAGES.has(address.page) ? address.page : "try";
  if (health?.model !== model) {
    health?.stop();
    health = watchHealth(model, (scope) => allows(known.rights, scope, model));
    // A model that was emptied, deleted or made anew is another one, and gets a clean page.
    health.addEventListener("replaced", show);
  }
  endPage();
  shown = { model, page, ending: new AbortController(), isUnsaved: () => false };

  const { title, build, scope = "read" } = PAGES.get(page);
  document.title = `${title} · ${model} · oplt`;
  for (const [name, anchor] of links) {
    anchor.href = link(model, name);
    anchor.ariaCurrent = name === page ? "page" : null;
    anchor.hidden = !health.may(PAGES.get(name).scope ?? "read");
  }
  offerModels();
  if (health.isAbsent) return say(`There is no model “${model}”`, "It may have been deleted. Choose another one above.");
  if (!health.info) return fill(main);
  if (!health.may(scope)) return say("Your key does not open this page", button("Enter another key", () => changeKey(), { class: "quiet" }));

  const { signal } = shown.ending;
  const warnOfUnsaved = (isUnsaved) => (shown.isUnsaved = isUnsaved);
  const context = { model, api: modelApi(model, signal), may: health.may, health, signal, query: address.query, listModels: listing.load, warnOfUnsaved };
  fill(main, h("h1", { class: "unseen" }, title), build(context));
  // On arrival, and after a link inside a page, the focus has nowhere else to be.
  if (document.activeElement === document.body) main.querySelector("[data-start]")?.focus();
}

function endPage() {
  closeDialogs();
  shown?.ending.abort();
  shown = null;
}

const say = (...message) => fill(main, h("div", { class: "card" }, empty(...message)));

function offerModels() {
  const { names, rights } = known;
  update(picker, [...new Set([...names, shown.model])].map((name) => h("option", {}, name)));
  picker.value = shown.model;
  const absent = Object.keys(rights.models).filter((name) => !names.includes(name));
  newButton.hidden = ![undefined, ...absent].some((name) => allows(rights, "admin", name));
  keyButton.hidden = !apiKey.get() && allows(rights, "admin");
}

/** Nothing that was read with the old key stays in view. */
function forget() {
  endPage();
  health?.stop();
  known = health = null;
  fill(picker);
  fill(main, listing.element);
}

function lock() {
  if (isLocked) return;
  isLocked = true;
  forget();
  keyButton.hidden = false;
  say("This service needs an API key", button("Enter a key", () => changeKey(), { class: "quiet" }));
  changeKey(apiKey.get() && "The service no longer accepts your key.");
}

async function changeKey(reason) {
  if (!(await askForKey(reason))) return;
  isLocked = false;
  forget();
  listing.load();
}

async function leave({ oldURL }) {
  if (shown?.isUnsaved()) {
    const asking = shown;
    const body = h("p", {}, "Your changes on this page are not saved.");
    if (!(await ask({ title: "Leave without saving?", body, verb: "Leave", decline: "Stay", danger: true }))) {
      if (shown !== asking) return;
      history.pushState(null, "", oldURL);
      return offerModels();
    }
  }
  show();
}

fill(nav, [...links.values()]);
fill(main, listing.element);
service.addEventListener("locked", lock);
keyButton.addEventListener("click", () => changeKey());
picker.addEventListener("change", () => (location.hash = link(picker.value, shown.page)));
newButton.addEventListener("click", () => createModel(listing.load));
addEventListener("hashchange", leave);
addEventListener("beforeunload", (event) => shown?.isUnsaved() && event.preventDefault());
// A file that is dropped beside its place must not replace the console.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
poll(listing.load, 10_000, forever);
