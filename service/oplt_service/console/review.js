// The review queue: one record at a time, labelled by keyboard.

import { LONG_TEXT, LONG_TEXT_LABELS } from "./documents.js";
import { fill, h, update } from "./dom.js";
import { called, count, counted } from "./format.js";
import { labelPicker } from "./picker.js";
import { journalOf, reviewer } from "./reviewer.js";
import { Answer, drawAnswer, drawInput } from "./reviewrecord.js";
import { queueTools } from "./reviewtools.js";
import { familiesLacking, hasFamilies } from "./rules.js";
import { loader } from "./tasks.js";
import { poll } from "./timing.js";
import { button, empty, meter, notice } from "./widgets.js";
import { plain } from "./wording.js";

const SUGGESTED = 7;
const SUGGESTED_OF_FAMILY = 3;
// A long text is also offered every further label with this score.
const WORTH_A_LOOK = 0.2;
// Well within the five minutes for which a claim lasts.
const RENEWAL = 20_000;
// Nobody has read a record sooner than this, so an earlier press was meant for the one before.
const GLANCE = 500;
const GONE = ["record_taken", "unknown_record", "not_answered"];

export function reviewPage(context) {
  const { api, health, signal } = context;
  const journal = journalOf(health.info);
  const k = hasFamilies(health.info.settings) ? SUGGESTED_OF_FAMILY : SUGGESTED;
  const [progress, blank] = [h("div", { class: "progress" }), h("div", { class: "card" })];
  const text = h("article", { class: "card record", tabindex: 0, "aria-label": "Record" });
  const list = h("ol", { class: "answer", "aria-label": "Labels" });
  const [said, fault] = [h("p", { class: "soft", role: "status" }), h("div", { role: "alert" })];
  let [record, answer] = [null, null];
  /** From a step until the next record is on screen, and for a glance after that. */
  let [isBusy, glance] = [Boolean(journal.step), null];
  let lastRoute = null;
  /** The digits that were typed in a row, and the marks from before them. */
  let digits = null;

  const toRecord = () => text.focus({ preventScroll: true });
  const picker = labelPicker(context, { name: "Add a label", choose: (item) => change(() => answer.confirm(item)), isReady: () => !isBusy, leave: toRecord });
  const tools = queueTools(context, { changed: () => renew(), done: comeBack });

  const advance = loader(async (own) => {
    const isDone = journal.step && (await finish(journal.step));
    if (isDone) record = null;
    const claim = await api.ask("/queue/claim", { reviewer, k, after: api.after, timeout: 5 }, { signal: own });
    const isOther = !record || claim.record?.id !== record.id || claim.record.version !== record.version;
    if (isOther && claim.record) await complete(api, claim.record, own);
    if (isOther && record && !isBusy) complain("Your record was removed, or went to another reviewer while you were away.");
    isBusy = false;
    showTotals(claim.queue, claim.record);
    if (isOther) show(claim.record);
    showControls();
  }, signal);
  const renew = () => journal.step || advance.load();

  /** Resolves to whether the step took effect. One that may yet do so throws, and is tried again. */
  async function finish(step) {
    const { route, body } = step;
    try {
      const reply = await api.change(`/queue/${route}`, { reviewer, ...body }, { query: { timeout: route === "skip" ? null : 5 } });
      journal.end(step, "done");
      if (reply.skipped?.length) complain(`The model did not learn your answer. ${plain(reply.skipped[0].reason)}`);
      tell(route, reply.note);
      health.refresh();
      return true;
    } catch (error) {
      if (error.isPassing) throw Object.assign(error, { message: `${error.message} Trying again; nothing will count twice.` });
      journal.end(step, GONE.includes(error.code) ? "gone" : "refused");
      complain(`Nothing was changed. ${error.message}`);
      tell();
      return false;
    }
  }

  function tell(route, note) {
    const names = journal.last && h("bdi", {}, journal.last.names.join(" · ") || "no label applies");
    fill(said, {
      answer: ["Saved: ", names, "."],
      skip: "Skipped. It comes again once no other record waits.",
      "take-back": "Taken back. Choose its labels, and save again.",
    }[route] ?? (names && ["Your last answer: ", names, "."]), note && ` ${note}`);
  }

  function complain(message) {
    fill(fault, notice("bad", message)).scrollIntoView({ block: "nearest" });
  }

  function show(next) {
    [record, digits] = [next, null];
    desk.hidden = !record;
    if (!record) return;
    answer = new Answer(record, health.info.settings);
    drawInput(text, record);
    drawAnswer(list, answer, change, text);
    startGlance();
    // What was typed while the last one was saved is for this one.
    if (picker.typed()) picker.open();
    else if (!document.activeElement.matches("dialog *, .queue-tools :is(input, select)")) text.focus();
  }

  /** From elsewhere on the page, where a second Enter was not meant for the record. */
  function comeBack() {
    text.focus();
    startGlance();
  }

  function startGlance() {
    clearTimeout(glance);
    glance = setTimeout(endGlance, GLANCE);
    showControls();
  }

  function endGlance() {
    clearTimeout(glance);
    glance = null;
    showControls();
  }

  const mayLeave = () => record && !isBusy && !glance;
  const mayTakeBack = () => journal.last && !isBusy && !(glance && lastRoute === "take-back");

  function showControls() {
    desk.ariaBusy = isBusy ? "true" : null;
    for (const control of leaving) control.ariaDisabled = String(!mayLeave());
    [back.hidden, back.ariaDisabled] = [!journal.last, String(!mayTakeBack())];
  }

  function showTotals(totals, held) {
    const done = totals.answered + totals.accepted;
    const left = totals.waiting + totals.proposed + totals.claimed + totals.skipped;
    // The service counts a record that a reviewer holds as claimed, whatever it has.
    const proposed = totals.proposed + (held?.proposed ? 1 : 0);
    const parts = [[left, "to do"], [totals.answered, "answered"], [proposed, "with a machine's proposal to check"], [totals.accepted, "accepted from the model"], [totals.skipped, "skipped"]];
    update(progress, left + done > 0 && [
      h("div", { class: "facts" }, parts.map(([n, what], at) => (n > 0 || at < 2) && h("span", {}, h("b", { class: "number" }, count(n)), ` ${what}`))),
      meter(done / (left + done)),
    ]);
    let note = empty("The queue is empty", "Add records below. They come one at a time, the most useful to label first.");
    if (left) note = empty("No record is free", `Other reviewers have the last ${counted(left, "record")}. One that they leave comes here.`);
    else if (done) note = empty("Every record is done", context.may("admin") && "Download the result below.");
    update(blank, !held && note);
    tools.show(totals);
  }

  function change(edit) {
    if (!record || isBusy) return;
    edit();
    fill(fault);
    drawAnswer(list, answer, change, text);
    endGlance();
  }

  function begin(route, body, names) {
    journal.begin({ route, body, names });
    [isBusy, lastRoute] = [true, route];
    fill(fault);
    fill(said, { answer: "Saving…", skip: "Skipping…", "take-back": "Taking it back…" }[route]);
    showControls();
    advance.load();
  }

  function save(none = answer?.isNone) {
    if (!mayLeave()) return;
    if (picker.typed()) {
      complain("Choose the label that you typed from the list, or press Esc to drop it.");
      return picker.open();
    }
    const [labels, rejected] = none ? [[], answer.suggestedAtFirst()] : [answer.marked(true), answer.marked(false)];
    if (!labels.length && !none) return complain("Choose a label, or press 0 and Enter if none applies.");
    const [lacking] = familiesLacking(labels, ["exactly_one"], answer.settings);
    if (lacking) return complain(`Choose a label for “${lacking}”.`);
    const keys = (items) => items.map(({ label }) => label);
    begin("answer", { id: record.id, version: record.version, labels: keys(labels), rejected: keys(rejected) }, labels.map(called));
  }

  /** What was typed for the record that goes is not for the next. */
  function leave(route, id) {
    picker.input.value = "";
    begin(route, { id });
  }

  const skip = () => mayLeave() && leave("skip", record.id);
  const takeBack = () => mayTakeBack() && leave("take-back", journal.last.id);

  /** Digits mark suggestions, unless the labels are codes and they are as many as one has. */
  function onDigit(digit, confirms) {
    if (isBusy) return picker.open(String(digit));
    if (!record) return;
    digits ??= { typed: "", marks: answer.marks() };
    const typed = (digits.typed += confirms ? digit : "");
    const isCode = ({ label }) => /^\d\d/.test(label) && typed.length >= Math.max(3, label.replace(/\D/g, "").length);
    if (record.suggestions.some(isCode)) {
      change(() => answer.restore(digits.marks));
      digits = null;
      picker.open(typed);
    } else {
      change(() => (digit ? answer.toggle(digit - 1, confirms) : answer.markNone()));
    }
  }

  function onKey(event) {
    const { key, code, target, shiftKey } = event;
    if (event.defaultPrevented || event.altKey || target.closest("dialog, input, select, textarea")) return;
    if (target.matches("a, button, summary") && ["Enter", " "].includes(key)) return;
    // By the key's place, since Shift changes its character, and so do some layouts.
    const digit = key !== "/" && Number(/^Digit(\d)$/.exec(code)?.[1] ?? /^\d$/.exec(key)?.[0]);
    let step = { Enter: () => save(), ArrowRight: skip, ArrowLeft: takeBack }[key];
    if (event.ctrlKey || event.metaKey) step = key === "z" && takeBack;
    else if (Number.isInteger(digit)) step = () => onDigit(digit, !shiftKey);
    else if (key === "/" || /^\p{L}$/u.test(key)) step = () => desk.hidden || picker.open(key === "/" ? "" : key);
    if (!step || (key.startsWith("Arrow") && shiftKey)) return;
    event.preventDefault();
    if (!Number.isInteger(digit)) digits = null;
    if (!work.contains(target) && record) comeBack();
    if (!event.repeat) step();
  }

  const keyed = (name, key, step, attributes) =>
    button([name, " ", h("kbd", { "aria-hidden": "true" }, key)], ({ detail }) => detail > 1 || (toRecord(), step()), attributes);
  const back = keyed("Take back", "←", takeBack, { class: "quiet", hidden: true });
  const leaving = [keyed("Save", "Enter", () => save(), { class: "primary" }), keyed("None applies", "0, Enter", () => save(true)), keyed("Skip", "→", skip)];
  const desk = h("div", { class: "desk", hidden: true },
    text,
    h("section", { class: "card stack" },
      list,
      picker.element,
      h("div", { class: "row" }, leaving),
      h("p", { class: "soft keys" },
        h("kbd", {}, "1"), "–", h("kbd", {}, "9"), " confirm, or with ", h("kbd", {}, "Shift"), " reject. Type to find another label. ",
        h("kbd", {}, "/"), " lists them all.")));
  const work = h("div", { class: "stack" }, progress, blank, desk, advance.element, fault, h("div", { class: "row apart last" }, said, back));

  tell();
  context.warnOfUnsaved(() => journal.step && advance.element.hasChildNodes());
  list.addEventListener("click", toRecord);
  document.addEventListener("keydown", onKey, { signal });
  new MutationObserver(() => isBusy && advance.element.scrollIntoView({ block: "nearest" })).observe(advance.element, { childList: true });
  if (journal.step) advance.load();
  poll(renew, RENEWAL, signal);
  return h("div", { class: "stack review" }, work, tools.element);
}

/** Adds to a record what the page shows beyond the claim. */
async function complete(api, record, signal) {
  const named = await api.named((record.proposed ?? []).map(({ label }) => label), { signal });
  record.proposed &&= record.proposed.map((item) => ({ ...item, isNew: named(item.label).isNew }));
  record.suggestions = await offered(api, record, signal);
}

/** The model's suggestions, with their places in a long text. Without any, the most used labels. */
async function offered(api, { text, features, suggestions }, signal) {
  if (!suggestions.length) return (await api.get("/queue/labels", { limit: SUGGESTED }, { signal })).labels;
  if ((typeof text === "string" ? text : Object.values(text ?? {}).join("")).length <= LONG_TEXT) return suggestions;
  const { labels } = await api.ask("/predict", { text, features, k: LONG_TEXT_LABELS, explain: true, reviewed: false }, { signal, slow: true });
  const explained = new Map(labels.map((item) => [item.label, item]));
  const further = labels.filter((item) => item.score >= WORTH_A_LOOK && !suggestions.some(({ label }) => label === item.label));
  return [...suggestions.map((item) => ({ ...item, sections: explained.get(item.label)?.sections })), ...further];
}
