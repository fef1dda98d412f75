// The first page: type a text, see its labels, and correct them.

import { modelApi } from "./api.js";
import { DOCUMENT_TYPES, LONG_TEXT, LONG_TEXT_LABELS, readDocument } from "./documents.js";
import { fill, h, refill } from "./dom.js";
import { called, counted, percent } from "./format.js";
import { lessonsOf } from "./lesson.js";
import { labelPicker } from "./picker.js";
import { rankingList } from "./ranking.js";
import { hasFamilies } from "./rules.js";
import { loader, problems } from "./tasks.js";
import { TYPING } from "./timing.js";
import { fileButton } from "./upload.js";
import { checkbox, empty, field, listNotes, toast } from "./widgets.js";

const SHOWN = 5;
const SHOWN_OF_FAMILY = 3;
const FURTHER = 3;
const THRESHOLDS = [0.8, 0.9, 0.95, 0.99];

export function tryPage(context) {
  const { model, api, may, health, signal } = context;
  const { started, settings, has_taxonomy } = health.info;
  const text = h("textarea", { rows: 5, dir: "auto", placeholder: "Type or paste a text", "data-start": true });
  const [blank, taught] = [h("div", {}), h("section", { class: "card stack taught", "aria-label": "You taught" })];
  const [adding, finishing] = [problems(), problems()];
  const ranking = rankingList(context, may("write") && judge, reveal);
  const backing = backOffChoice(() => (ranking.forget(), rank.load()));
  const picker = labelPicker(context, { name: "Add a label", choose: add });
  const lessons = lessonsOf(health.info);
  let lesson = lessons.latest();
  let [further, turn] = [[], Promise.resolve()];

  const rank = loader(async (own) => {
    const about = lesson;
    await about.followEdits(api, [], { signal: own });
    const predict = async (options) => (await api.ask("/predict", { text: about.text, reviewed: false, after: api.after, timeout: 5, ...options }, { signal: own })).labels;
    const best = about.text ? await predict({ explain: true, ...(backing.query() ?? { k: howMany(about.text), ...alternatives }) }) : [];
    const keptLabels = ranking.keptFor(about).filter((kept) => !best.some(({ label }) => label === kept));
    const known = about.judged(true);
    const [rescored, others, note] = await Promise.all([
      keptLabels.length ? predict({ k: keptLabels.length, explain: true, include: keptLabels, ...alternatives }) : [],
      known.length && wantsMore(about) && !alternatives ? predict({ k: FURTHER, known, exclude: about.judged(false) }) : [],
      !best.length && !keptLabels.length && whyEmpty(context, about.text, backing.query(), own),
    ]);
    further = others;
    fill(blank, note);
    ranking.draw(about, [...best, ...rescored.filter(({ label }) => keptLabels.includes(label))]);
    showVerdicts();
  }, signal);

  const alternatives = hasFamilies(settings) && { alternatives: true };
  const howMany = ({ length }) => (length > LONG_TEXT ? LONG_TEXT_LABELS : alternatives ? SHOWN_OF_FAMILY : SHOWN);
  const wantsMore = (about) => !about.complete && !(settings.one_label && !alternatives && about.judged(true).length);

  /** One at a time, since each builds on the verdicts before it. `send` resolves to a remark, if any. */
  function teach(send, outcome) {
    const teaching = turn.then(async () => {
      // The model may have been emptied since the page last heard of it.
      if ((await modelApi(model).get("")).started !== started) return health.refresh();
      toast((await send()) ?? outcome);
      ranking.showVerdicts();
      showVerdicts();
      health.refresh();
      rank.load();
    });
    turn = teaching.catch(() => {});
    return teaching;
  }

  function judge(about, item, applies) {
    const send = () => about.judge(api, item, applies, settings);
    return teach(send, `Learned that ${item.isNew ? "the new label " : ""}“${called(item)}” ${applies ? "applies" : "does not apply"}.`);
  }

  async function add(item) {
    const about = lesson;
    const error = await adding.guard(() => {
      if (!about.text) throw new Error("First type the text that the label applies to.");
      return judge(about, item, true);
    });
    if (error) adding.element.scrollIntoView({ block: "nearest" });
  }

  function showVerdicts() {
    const about = lesson;
    const offer = (name, task, attributes) => finishing.button(name, task, { "data-key": attributes?.["aria-label"] ?? name, ...attributes });
    const others = further.filter(({ label }) => !about.verdicts.has(label));
    refill(taught, picker.input, about.verdicts.size > 0 && [
      h("h2", {}, "You taught"),
      h("ul", { class: "row" }, [...about.verdicts.values()].map((item) =>
        h("li", { class: `tag ${item.applies ? "good" : "bad"}` }, item.applies ? "✓ " : "✕ not ", h("bdi", {}, called(item))))),
      wantsMore(about) && others.length > 0 && h("div", { class: "row further" }, h("span", { class: "soft" }, "With those, consider"),
        others.map((item) => offer(h("bdi", {}, called(item)), () => judge(about, item, true), { "aria-label": `Also ${called(item)}` }))),
      h("p", { class: "soft" }, wantsMore(about) ? "You said nothing of other labels." : "No other label applies."),
      finishing.element,
      h("div", { class: "row" },
        wantsMore(about) && offer("No other label applies", () => teach(() => about.finish(api, settings), "Learned that no other label applies.")),
        offer("Take it back", () => teach(() => about.withdraw(api), "Taken back."), { class: "quiet" })),
    ]);
  }

  function onText() {
    const typed = text.value.trim();
    if (typed === lesson.text) return;
    lesson = lessons.about(typed);
    further = [];
    picker.close();
    fill(notes);
    for (const problem of [adding, finishing]) problem.clear();
    ranking.markStale();
    showVerdicts();
    rank.load(TYPING);
  }

  function reveal(start, end) {
    const offset = text.value.length - text.value.trimStart().length;
    // A text box scrolls to its caret, and only as it gains the focus.
    text.blur();
    text.setSelectionRange(offset + start, offset + start);
    text.focus();
    text.setSelectionRange(offset + start, offset + end);
  }

  let file = null;
  const notes = h("div", {});
  const opening = loader(async (own) => {
    const opened = await readDocument(api, file, own);
    text.value = opened.text;
    onText();
    fill(notes, opened.notes.length > 0 && listNotes(opened.notes));
  }, signal);
  const open = ([given]) => given && ((file = given), opening.load());

  text.addEventListener("drop", ({ dataTransfer }) => open(dataTransfer.files));
  text.value = lesson.text;
  text.addEventListener("input", onText);
  showVerdicts();
  rank.load();

  const help = may("write") ? "The model learns only what you confirm, reject or add." : "Your key cannot teach the model.";
  return h("div", { class: "try" },
    h("section", { class: "card stack" }, field("Text", text, `Labels are ranked as you type. ${help}`),
      h("div", {}, fileButton("Open a document…", open, { accept: DOCUMENT_TYPES })), opening.element, notes),
    h("section", { class: "card stack results" },
      h("div", { class: "row apart" }, h("h2", {}, "Labels"), h("span", { class: "soft" }, "with the words that raised them")),
      has_taxonomy && backing.element, rank.element, blank, ranking.element, may("write") && picker.element, adding.element),
    taught);
}

function backOffChoice(onchange) {
  const box = h("input", { type: "checkbox" });
  const threshold = h("select", { "aria-label": "How sure" }, THRESHOLDS.map((share) => h("option", { value: share, selected: share === 0.9 }, `${percent(share)} sure`)));
  return {
    element: h("div", { class: "row back-off", onchange }, checkbox(box, "Back off to broader labels until it is"), threshold),
    query: () => (box.checked ? { back_off: true, threshold: Number(threshold.value) } : null),
  };
}

async function whyEmpty({ api, may }, text, backsOff, signal) {
  if (text && backsOff) return empty("No label is that sure", "Not even a broad one.");
  const { total, labels } = await api.get("/queue/labels", { limit: 8, after: api.after }, { signal });
  if (!total) return empty("This model has learned nothing yet", may("write") && "Type a text and add its first label below.");
  if (text) return empty("No label for this text", "The model knows none of its words.", may("write") && " Add a label to teach it.");
  return empty("Type a text to see its labels", `This model has ${counted(total, "label")}. The most used:`,
    h("span", { class: "row centred" }, labels.map((item) => h("bdi", { class: "tag" }, called(item)))));
}
