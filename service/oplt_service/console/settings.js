// A model as a whole: creating it, its settings, and deleting it.

import { link } from "./address.js";
import { described, modelApi } from "./api.js";
import { ask } from "./dialog.js";
import { fill, h } from "./dom.js";
import { counted } from "./format.js";
import { confirmRebuild } from "./rebuildform.js";
import { schemaFields } from "./schema.js";
import { button, card, checkbox, field, form, once, problems, toast } from "./widgets.js";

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
      if ((await listModels())?.includes(name.value)) throw new Error("There is a model of this name already.");
      await modelApi(name.value).change("", { one_label: one.checked }, "PUT");
      await listModels();
      location.hash = link(name.value, "files");
    },
  });
}

export function settingsPage(context) {
  const { model, api, health } = context;
  const { element: problem, guard } = problems();
  const [live, fixed] = [h("div", { class: "fields" }), h("div", { class: "fields" })];
  const save = h("button", { class: "primary" }, "Save changes");
  let groups = [];

  async function load() {
    const [{ settings }, { components }] = await Promise.all([api.get(""), described()]);
    const { properties, "x-live": names } = components.schemas.SettingChanges;
    const schemas = Object.entries(properties).map(([name, schema]) => [name, { ...schema, description: schema.description.replace(/ Once anything.*/, "") }]);
    groups = [true, false].map((isLive) => schemaFields(schemas.filter(([name]) => names.includes(name) === isLive), { values: settings }));
    fill(live, groups[0].elements);
    fill(fixed, groups[1].elements);
  }

  const submit = once(save, () => guard(async () => {
    const changes = Object.assign({}, ...groups.map((group) => group.changes()));
    if (!Object.keys(changes).length) return toast("Nothing was changed.");
    try {
      await change(changes);
    } catch (error) {
      if (error.code === "loss_not_accepted") return confirmLoss(changes, error.message);
      if (error.status !== 409 || !/\brebuild\b/.test(error.message)) throw error;
      const listed = Object.entries(changes).map(([name, value]) => `${name} to ${JSON.stringify(value)}`).join(", ");
      return confirmRebuild(context, changes, `It takes a rebuild to set ${listed}.`);
    }
  }));

  async function change(changes, query = "") {
    const reply = await api.change(query, changes, "PATCH");
    toast("settings" in reply ? "Saved." : "Saved. The model has yet to apply it.");
    await Promise.all([load(), health.refresh()]);
  }

  function confirmLoss(changes, detail) {
    const [, loss] = detail.match(/^max_memory: (.*);/);
    const consent = h("input", { type: "checkbox", required: true });
    ask({
      title: "Lower the model's memory",
      body: [h("p", {}, `A ceiling of ${loss}.`), checkbox(consent, "Drop them")],
      verb: "Lower it",
      danger: true,
      action: () => change(changes, "?accept_loss=true"),
    });
  }

  const verb = model === "default" ? "Empty" : "Delete";
  guard(load);
  return h("div", { class: "stack" },
    form(submit, { class: "stack" },
      card("Settings", "These can change at any time.", live),
      card("How it learns", "Once the model has learned, changing one of these starts a rebuild.", fixed),
      h("div", { class: "card stack save" }, problem, h("div", {}, save))),
    card(`${verb} this model`, `All that it has learned goes, with its history and its review queue.${model === "default" ? " The default model itself always stays." : ""}`,
      h("div", {}, button(`${verb} the model`, () => guard(() => deleteModel(context, verb)), { class: "danger" }))));
}

async function deleteModel({ model, api, listModels }, verb) {
  const { examples } = await api.get("");
  const name = h("input", { required: true, autocomplete: "off" });
  await ask({
    title: `${verb} “${model}”`,
    body: [h("p", {}, `It has learned ${counted(examples, "example")}. This cannot be undone.`), field("Type its name to confirm", name)],
    verb,
    danger: true,
    async action() {
      if (name.value.trim() !== model) throw new Error(`That is not “${model}”.`);
      await api.change("", null, "DELETE");
      toast(`“${model}” is ${verb === "Empty" ? "empty" : "deleted"}.`);
      await listModels();
      location.hash = "#/";
    },
  });
}
