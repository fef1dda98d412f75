// The first page: type a text, see its labels, and correct them.

import { fill, h, refill } from "./dom.js";
import { called, counted } from "./format.js";
import { Lesson } from "./lesson.js";
import { drawRanking } from "./ranking.js";
import { findLabel, labelInput } from "./suggest.js";
import { latest, TYPING } from "./timing.js";
import { button, empty, field, form, problems, toast } from "./widgets.js";

const SHOWN = 5;
const FURTHER = 3;
// The latest lesson of each model, so that its text survives a visit to another page.
const lessons = new Map();

export function tryPage(context) {
  const { model, api, health, signal } = context;
  const text = h("textarea", { rows: 5, dir: "auto", placeholder: "Type or paste a text", "data-start": true });
  const [added, suggestions] = labelInput(context, { "aria-label": "Add a label", placeholder: "Known or new label" });
  const list = h("ol", { class: "ranking", "aria-label": "Ranked labels" });
  const [blank, taught] = [h("div", {}), h("section", { class: "card stack taught" })];
  const further = h("div", { class: "row further" });
  const [ranking, teaching] = [problems(), problems()];
  let lesson = lessons.get(model) ?? new Lesson(api, "");
  let ranked = null;

  const rank = latest((own) => ranking.guard(async () => {
    const about = lesson;
    let [labels, more] = [[], []];
    try {
      if (about.text.trim()) {
        const query = { text: about.text, k: SHOWN, explain: true, after: about.position, timeout: 5 };
        ({ labels } = await api.predict(query, { signal: own }));
      }
      fill(blank, !labels.length && (await whyEmpty(api, about.text, own)));
      more = await goWithConfirmed(api, about, own);
    } finally {
      // After a failure too: another text's labels must not stay beside this one.
      if (!own.aborted) {
        const before = ranked?.about === about && ranked.scores.size > 0 && ranked.scores;
        ranked = { about, scores: new Map(labels.map(({ label, score }) => [label, score])) };
        drawRanking(list, { model, labels, before, lesson: about, judge, fallback: added });
        refill(further, added, more.length > 0 && [
          h("span", { class: "soft" }, "With those, consider"),
          ...more.map((item) => button(h("bdi", {}, called(item)), ({ detail }) => detail > 1 || judge(about, item, true), {
            "data-key": `further ${item.label}`,
            "aria-label": `Also ${called(item)}`,
          })),
        ]);
      }
    }
  }), signal);

  /** `send` resolves to whether it is learned by now, and to what the model has then learned. */
  function teach(send) {
    return teaching.guard(async () => {
      const [learned, what] = await send();
      toast(learned ? `Learned that ${what}.` : "Saved. The model has yet to learn it.");
      showVerdicts();
      health.refresh();
      await rank();
    });
  }

  function judge(about, item, applies) {
    return teach(async () => [await about.judge(item, applies), `“${called(item)}” ${applies ? "applies" : "does not apply"}`]);
  }

  function add() {
    const [about, typed] = [lesson, added.value.trim()];
    teach(async () => {
      if (!about.text.trim()) throw new Error("First type the text that the label applies to.");
      const known = typed && (await findLabel(api, typed));
      const item = known || { label: typed };
      const learned = await about.judge(item, true);
      if (added.value.trim() === typed) added.value = "";
      return [learned, `${known ? "" : "the new label "}“${called(item)}” applies${item.retired ? ", but it is retired, and so not predicted" : ""}`];
    });
  }

  function showVerdicts() {
    const finish = () => lesson.complete || teach(async () => [await lesson.finish(), "no other label applies"]);
    refill(taught, added, lesson.verdicts.size > 0 && [
      h("h2", {}, "You taught"),
      h("ul", { class: "row" }, [...lesson.verdicts.values()].map(({ applies, ...item }) =>
        h("li", { class: `tag ${applies ? "good" : "bad"}` }, applies ? "✓ " : "✕ not ", h("bdi", {}, called(item))))),
      further,
      h("p", { class: "soft" }, lesson.complete ? "No other label applies." : "Nothing was taught about other labels."),
      h("div", {}, button("No other label applies", finish, { "data-key": "finish", "aria-disabled": String(lesson.complete) })),
    ]);
  }

  text.value = lesson.text;
  text.addEventListener("input", () => {
    lessons.set(model, (lesson = new Lesson(api, text.value)));
    fill(teaching.element);
    showVerdicts();
    rank(TYPING);
  });
  health.addEventListener("reading", () => ranking.element.hasChildNodes() && rank());
  showVerdicts();
  rank();

  return h("div", { class: "try" },
    h("section", { class: "card stack" },
      field("Text", text, "Labels are ranked as you type. The model learns only what you confirm, reject or add.")),
    h("section", { class: "card stack results" },
      h("div", { class: "row apart" }, h("h2", {}, "Labels"), h("span", { class: "soft" }, "with the words that raised them")),
      ranking.element, blank, list,
      form(add, { class: "row" }, added, suggestions, h("button", { class: "primary" }, "Add label")),
      teaching.element),
    taught);
}

/** The best labels that have no verdict yet, given those that are confirmed. */
async function goWithConfirmed(api, lesson, signal) {
  const known = lesson.judged(true);
  if (lesson.complete || !known.length) return [];
  const query = { text: lesson.text, k: FURTHER, known, exclude: lesson.judged(false) };
  return (await api.predict(query, { signal })).labels;
}

async function whyEmpty(api, text, signal) {
  const { total, labels } = await api.get("/labels", { limit: 8 }, { signal });
  if (!total) return empty("This model has learned nothing yet", "Type a text and add its first label below.");
  if (text.trim()) return empty("No label for this text", "The model knows none of its words. Add a label to teach it.");
  const names = labels.filter(({ retired }) => !retired).map((item) => h("bdi", { class: "tag" }, called(item)));
  return empty("Type a text to see its labels", `This model has ${counted(total, "label")}. The most used:`,
    h("span", { class: "row centred" }, names));
}
