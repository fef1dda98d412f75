// The review queue: one record at a time, labelled by keyboard.

import { call } from "./api.js";
import { fill, h, update } from "./dom.js";
import { called, count, counted } from "./format.js";
import { labelFinder } from "./reviewfinder.js";
import { Answer, drawAnswer, drawInput } from "./reviewrecord.js";
import { queueTools } from "./reviewtools.js";
import { poll } from "./timing.js";
import { button, empty, meter, problems } from "./widgets.js";

const SUGGESTED = 7;
// Well within the five minutes for which a claim lasts.
const RENEWAL = 20_000;
const ANSWERS_KEPT = 100;
const GONE = ["record_taken", "unknown_record", "not_answered"];

export function reviewPage(context) {
  const { model, api, health, signal } = context;
  // A tab is a reviewer. After a reload it has the same record, and can take back the same answers.
  const stored = `review ${model}`;
  // A duplicated tab gets a copy of the storage while it is marked as open, and is a new reviewer.
  const earlier = JSON.parse(sessionStorage.getItem(stored));
  const { reviewer, answered } = earlier && !earlier.open ? earlier : {
    reviewer: `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`,
    answered: [],
  };
  const keep = (open = !signal.aborted) => sessionStorage.setItem(stored, JSON.stringify({ reviewer, open, answered: answered.slice(-ANSWERS_KEPT) }));
  window.addEventListener("pagehide", () => keep(false), { signal });
  signal.addEventListener("abort", () => keep(false));
  const [progress, blank] = [h("div", { class: "progress" }), h("div", { class: "card" })];
  const text = h("article", { class: "card record", tabindex: 0, "aria-label": "Record" });
  const list = h("ol", { class: "answer", "aria-label": "Labels" });
  const said = h("p", { class: "soft", role: "status" });
  const [acting, loading] = [problems(), problems()];
  let [settings, record, answer, position] = [null, null, null, undefined];
  /** The digits that were typed in a row, and whether 0 was the last key to mark anything. */
  let [typed, isNone] = ["", false];
  let [running, isActing] = [Promise.resolve(), false];

  const finder = labelFinder(context, {
    mayBeNew: () => !settings.closed_vocabulary,
    choose: (item) => change(() => answer.confirm(item)),
    leave: () => text.focus({ preventScroll: true }),
  });
  const tools = queueTools(context, () => inTurn(load));

  /** One call at a time, so that a renewal never brings back the record that was just answered. */
  const inTurn = (task) => (running = running.then(task));

  const load = (background = false) => loading.guard(async () => {
    settings ??= (await api.get("")).settings;
    const body = { reviewer, k: SUGGESTED, after: position, timeout: 5 };
    const claim = await call(`v1/models/${model}/queue/claim`, { method: "POST", body, signal, background });
    showTotals(claim.queue, claim.record);
    if (claim.record?.id !== record?.id) show(claim.record);
  });

  function show(next) {
    [record, typed, isNone] = [next, "", false];
    desk.hidden = !record;
    finder.clear();
    if (!record) return;
    answer = new Answer(record, settings.one_label);
    drawInput(text, record);
    drawAnswer(list, answer, change);
    if (!document.activeElement.matches(".queue-tools :is(input, select)")) text.focus();
  }

  function showTotals(totals, held) {
    const done = totals.answered + totals.accepted;
    const left = totals.waiting + totals.claimed + totals.skipped;
    const parts = [[left, "to do"], [totals.answered, "answered"], [totals.accepted, "accepted from the model"], [totals.skipped, "skipped"]];
    update(progress, left + done > 0 && [
      h("div", { class: "facts" }, parts.map(([n, what], at) => (n > 0 || at < 2) && h("span", {}, h("b", { class: "number" }, count(n)), ` ${what}`))),
      meter(done / (left + done)),
    ]);
    let note = empty("The queue is empty", "Add records below. They come one at a time, the most useful to label first.");
    if (left) note = empty("No record is free", `Other reviewers have the last ${counted(left, "record")}. One that they leave comes here.`);
    else if (done) note = empty("Every record is done", "Download the result below.");
    update(blank, !held && note);
    back.hidden = !answered.length;
    tools.show(totals);
  }

  function change(edit) {
    if (!record) return;
    isNone = false;
    edit();
    fill(acting.element);
    drawAnswer(list, answer, change);
  }

  /** Keys that come while a step is under way would be for a record that nobody has seen. */
  async function act(step) {
    if (isActing) return;
    await finder.settled();
    if (isActing) return;
    isActing = true;
    await inTurn(() => acting.guard(async () => {
      try {
        if (!(await step())) return;
      } catch (error) {
        if (!GONE.includes(error.code)) throw error;
        await load();
        throw new Error(`Nothing was changed, as that record ${error.message.replace(/^id: /, "")}.`);
      } finally {
        keep();
      }
      record = null;
      await load();
      if (!record) show(null);
      health.refresh();
    }));
    isActing = false;
  }

  async function teach(route, body) {
    const reply = await api.change(`/queue/${route}?timeout=5`, { reviewer, ...body });
    if (reply.skipped) position = reply.position;
    return reply.skipped?.[0] ? ` The model did not learn it: ${reply.skipped[0].reason}` : "";
  }

  const save = (none = isNone) => act(async () => {
    if (!record || finder.isOpen()) return false;
    const [labels, rejected] = none ? [[], answer.suggestedAtFirst()] : [answer.marked(true), answer.marked(false)];
    if (!labels.length && !none) {
      throw new Error("Choose a label, or press 0 and Enter if none applies.");
    }
    const keys = (items) => items.map(({ label }) => label);
    const remark = await teach("answer", { id: record.id, labels: keys(labels), rejected: keys(rejected) });
    answered.push(record.id);
    fill(said, "Saved: ", h("bdi", {}, labels.map(called).join(" · ") || "no label applies"), `.${remark}`);
    return true;
  });

  const skip = () => act(async () => {
    if (!record) return false;
    await api.change("/queue/skip", { reviewer, id: record.id });
    fill(said, "Skipped. It comes again once no other record waits.");
    return true;
  });

  const takeBack = () => act(async () => {
    if (!answered.length) return false;
    const id = answered.pop();
    await teach("take-back", { id }).catch((error) => {
      if (!GONE.includes(error.code)) answered.push(id);
      throw error;
    });
    fill(said, "Taken back. Correct the labels, and save again.");
    return true;
  });

  /** Digits mark suggestions, unless the labels are codes and they are as many as one has. */
  function onDigit(digit, confirms) {
    if (isActing || !record) return;
    typed += confirms ? digit : "";
    const isCode = ({ label }) => /^\d\d/.test(label) && typed.length >= Math.max(3, label.replace(/\D/g, "").length);
    if (record.suggestions.some(isCode)) {
      const code = typed;
      show(record);
      finder.open(code);
    } else if (digit) {
      change(() => answer.toggle(digit - 1, confirms));
    } else {
      change(() => answer.clear());
      isNone = true;
      fill(said, "No label applies. Press Enter to save that.");
    }
  }

  function onKey(event) {
    const { key, code, target, shiftKey } = event;
    if (target !== document.body && !work.contains(target)) return;
    if (target.matches("input") || event.altKey || (target.matches("button") && ["Enter", " "].includes(key))) return;
    const isCommand = event.ctrlKey || event.metaKey;
    // By the key's place, since Shift changes its character, and so do some layouts.
    const digit = key !== "/" && Number(/^Digit(\d)$/.exec(code)?.[1] ?? /^\d$/.exec(key)?.[0]);
    let step = { Enter: () => save(), ArrowRight: skip, ArrowLeft: takeBack }[key];
    if (isCommand) step = key === "z" && takeBack;
    else if (Number.isInteger(digit)) step = () => onDigit(digit, !shiftKey);
    else if (key === "/" || /^\p{L}$/u.test(key)) step = () => isActing || finder.open(key === "/" ? "" : key);
    if (!step || (key.startsWith("Arrow") && shiftKey)) return;
    event.preventDefault();
    if (!Number.isInteger(digit)) typed = "";
    if (!event.repeat) step();
  }

  const keyed = (name, key, step, attributes) => button([name, " ", h("kbd", { "aria-hidden": "true" }, key)], () => step(), attributes);
  const back = keyed("Take back", "←", takeBack, { class: "quiet", hidden: true });
  const none = keyed("None applies", "0, Enter", () => save(true));
  const desk = h("div", { class: "desk", hidden: true },
    text,
    h("section", { class: "card stack" },
      list,
      finder.element,
      h("div", { class: "row" }, keyed("Save", "Enter", () => save(), { class: "primary" }), none, keyed("Skip", "→", skip)),
      h("p", { class: "soft" },
        h("kbd", {}, "1"), "–", h("kbd", {}, "9"), " confirm, or with ", h("kbd", {}, "Shift"), " reject. Type to find another label; start with ",
        h("kbd", {}, "/"), " for a number.")));
  const work = h("div", { class: "stack" },
    progress, loading.element, blank, desk, acting.element, h("div", { class: "row apart last" }, said, back));

  keep();
  list.addEventListener("click", () => text.focus({ preventScroll: true }));
  document.addEventListener("keydown", onKey, { signal });
  poll(() => inTurn(() => load(true)), RENEWAL, signal);
  return h("div", { class: "stack review" }, work, tools.element);
}
