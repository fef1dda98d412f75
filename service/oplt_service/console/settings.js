// A model as a whole: creating it, its settings, and deleting it.

import { link } from "./address.js";
import { call, described, modelApi } from "./api.js";
import { ask } from "./dialog.js";
import { fill, h, update } from "./dom.js";
import { counted, exactBytes, titleOf } from "./format.js";
import { confirmRebuild } from "./rebuildform.js";
import { schemaFields } from "./schema.js";
import { loader, problems } from "./tasks.js";
import { card, checkbox, field, toast } from "./widgets.js";

export function createModel(listModels) {
  const name = h("input", { required: true, autocomplete: "off", maxlength: 64, pattern: "[A-Za-z0-9]([\\w.\\-]*[\\w\\-])?" });
  const one = h("input", { type: "checkbox" });
  ask({
    title: "New model",
    body: [
      field("Name", name, "Letters, digits, dots, dashes and underscores."),
      checkbox(one, "Each example has at most one label"),
      h("p", { class: "soft" }, "Its other settings can be changed under Settings."),
    ],
    verb: "Create",
    async action() {
      const { models, unavailable } = await call("v1/models");
      if (models.some((model) => model.name === name.value) || Object.hasOwn(unavailable, name.value)) throw new Error("There is a model of this name already.");
      await modelApi(name.value).change("", { one_label: one.checked }, { method: "PUT" }).catch((error) => {
        throw error.code === "unknown_model" ? new Error("Your key cannot create a model of this name.") : error;
      });
      await listModels();
      location.hash = link(name.value, "files");
    },
  });
}

export function settingsPage(context) {
  const { model, api, may, health, signal, warnOfUnsaved } = context;
  const [live, fixed] = [1, 2].map(() => h("fieldset", { class: "fields", disabled: !may("admin") }));
  const [problem, save, unsaved] = [problems(), h("button", { class: "primary" }, "Save changes"), h("span", { class: "soft", role: "status" })];
  let groups = [];

  const changed = () => Object.assign({}, ...groups.map((group) => group.changes()));
  const showUnsaved = () => update(unsaved, Object.keys(changed()).length > 0 && `Not saved: ${Object.keys(changed()).map(titleOf).join(", ")}`);

  const reading = loader(async (own) => {
    const [{ settings }, { components }] = await Promise.all([api.get("", { after: api.after }, { signal: own }), described(own)]);
    const { properties, "x-live": names } = components.schemas.SettingChanges;
    const schemas = Object.entries(properties).map(([name, schema]) => [name, { ...schema, description: schema.description.replace(/ Once anything.*/, "") }]);
    const values = { ...settings, max_memory: exactBytes(settings.max_memory) };
    groups = [true, false].map((isLive) => schemaFields(schemas.filter(([name]) => names.includes(name) === isLive), values));
    fill(live, groups[0].elements);
    fill(fixed, groups[1].elements);
    showUnsaved();
  }, signal);

  async function submit() {
    const changes = changed();
    if (!Object.keys(changes).length) return toast("Nothing was changed.");
    try {
      await change(changes);
    } catch (error) {
      if (error.code === "loss_not_accepted") return confirmLoss(changes, error.message);
      if (error.status !== 409 || !/\brebuild\b/.test(error.message)) throw error;
      const listed = Object.entries(changes).map(([name, value]) => `${titleOf(name)} to ${{ true: "on", false: "off", null: "its default" }[value] ?? value}`);
      if (await confirmRebuild(context, changes, () => ({ reason: h("p", {}, `It takes a rebuild to set ${listed.join(", ")}.`) }))) groups = [];
    }
  }

  async function change(changes, query) {
    const reply = await api.change("", changes, { method: "PATCH", query, slow: true });
    toast("settings" in reply ? "Saved." : "Saved. The model has yet to apply it.");
    groups = [];
    await Promise.all([reading.load(), health.refresh()]);
  }

  function confirmLoss(changes, loss) {
    ask({
      title: "Lower the model's memory",
      body: [h("p", {}, loss), checkbox(h("input", { type: "checkbox", required: true }), "Drop them")],
      verb: "Lower it",
      danger: true,
      action: () => change(changes, { accept_loss: true }),
    });
  }

  const [verb, deleting] = [model === "default" ? "Empty" : "Delete", problems()];
  warnOfUnsaved(() => Object.keys(changed()).length > 0);
  reading.load();
  return h("div", { class: "stack" },
    reading.element,
    problem.form(save, submit, { class: "stack", oninput: showUnsaved },
      card("Settings", may("admin") ? "These can change at any time." : "Your key cannot change them.", live),
      card("How it learns", may("admin") && "Once the model has learned, changing one of these starts a rebuild.", fixed),
      may("admin") && h("div", { class: "card stack save" }, problem.element, h("div", { class: "row" }, save, unsaved))),
    may("admin") && card(`${verb} this model`, `All that it has learned goes, with its history and its review queue.${model === "default" ? " The default model itself always stays." : ""}`,
      h("div", {}, deleting.button(`${verb} the model`, () => deleteModel(context, verb), { class: "danger" })), deleting.element));
}

async function deleteModel({ model, api, listModels, warnOfUnsaved }, verb) {
  const [{ examples, labels }, queue] = await Promise.all([api.get(""), api.get("/queue")]);
  const queued = queue.waiting + queue.proposed + queue.claimed + queue.skipped + queue.answered + queue.accepted;
  const name = h("input", { required: true, autocomplete: "off" });
  await ask({
    title: `${verb} “${model}”`,
    body: [
      h("p", {}, `This removes its ${counted(examples, "example")} and ${counted(labels, "label")}, its history and vocabulary`,
        queued > 0 && `, and the ${counted(queued, "record")} in its review queue`, ". It cannot be undone."),
      field("Type its name to confirm", name),
    ],
    verb,
    danger: true,
    async action() {
      if (name.value.trim() !== model) throw new Error(`That is not “${model}”.`);
      await api.change("", null, { method: "DELETE", slow: true });
      toast(`“${model}” is ${verb === "Empty" ? "empty" : "deleted"}.`);
      warnOfUnsaved(() => false);
      await listModels();
      location.hash = "#/";
    },
  });
}
