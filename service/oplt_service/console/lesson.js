// What the user has taught about one text. Its id is made from the text, so it is one example
// however often and from whichever tab it is taught, and a change of mind is a correction.

import { areRivals, familiesLacking } from "./rules.js";
import { stored } from "./storage.js";
import { plain } from "./wording.js";

const LESSONS_KEPT = 200;
/** The latest lessons of this tab, oldest first and without their texts. */
const taught = stored("oplt.lessons");
const current = stored("oplt.text");

/** After an undo or an erasure, the model may no longer have them. */
export function forgetLessons() {
  for (const storage of [taught, current]) storage.set(null);
}

/** A model's lessons, which outlast a reload. `about(text)` gives one, and makes it the `latest()`. */
export function lessonsOf({ name, started }) {
  const model = `${name} ${started}`;
  const about = (text) => (current.set({ model, text }), new Lesson(model, text));
  return { about, latest: () => about(current.get()?.model === model ? current.get().text : "") };
}

class Lesson {
  #key;

  constructor(model, text) {
    this.text = text;
    this.id = `console-${fnv1a(text).toString(36)}`;
    this.#key = `${model} ${this.id}`;
  }

  get #kept() {
    return taught.get()?.find(({ key }) => key === this.#key) ?? { verdicts: [], complete: false };
  }

  /** For each label that was judged: its display `name`, and whether it `applies`. */
  get verdicts() {
    return byLabel(this.#kept.verdicts);
  }

  /** Whether the confirmed labels are all that apply. */
  get complete() {
    return this.#kept.complete;
  }

  /** Labels may have been renamed or merged since. Resolves to the `others` as they are now, too. */
  async followEdits(api, others = [], options) {
    const named = await api.named([...this.verdicts.values(), ...others].map(({ label }) => label), options);
    const present = (item) => ({ ...item, label: named(item.label).label, name: named(item.label).name ?? item.name });
    // Of two that were merged, the model has the confirmed one.
    const verdicts = [...this.verdicts.values()].map(present);
    if (verdicts.length) this.#keep(byLabel([...verdicts, ...verdicts.filter(({ applies }) => applies)]), this.complete);
    return others.map(present);
  }

  judged(applies, verdicts = this.verdicts) {
    return [...verdicts.values()].filter((verdict) => verdict.applies === applies).map(({ label }) => label);
  }

  /** A confirmation takes the place of its rivals. Like the others, resolves to a remark, if any. */
  async judge(api, shown, applies, settings) {
    const [item] = await this.followEdits(api, [shown], { signal: null }); // It is taught even if the page is left.
    const kept = [...this.verdicts].filter(([, other]) => !(applies && other.applies && areRivals(item, other, settings)));
    const verdicts = new Map(kept).set(item.label, { label: item.label, name: item.name, paths: item.paths, applies });
    // As in the service, rejecting the last label does not say that none applies.
    const lostAll = this.judged(true).length > 0 && !this.judged(true, verdicts).length;
    return this.#teach(api, verdicts, this.complete && !lostAll, settings);
  }

  finish(api, settings) {
    return this.#teach(api, this.verdicts, true, settings);
  }

  async withdraw(api) {
    const remark = await this.#send(api, { withdrawn: true });
    this.#keep(new Map(), false);
    return remark;
  }

  async #teach(api, verdicts, complete, settings) {
    const [labels, rejected] = [this.judged(true, verdicts), this.judged(false, verdicts)];
    // Feedback says nothing of a family that it does not name. Its bare prefix says that none applies.
    if (complete) labels.push(...familiesLacking(labels.map((label) => ({ label })), ["at_most_one", "any"], settings).map((name) => `${name}:`));
    const remark = await this.#send(api, { text: this.text, labels, rejected, partial: !complete });
    this.#keep(verdicts, complete);
    return remark;
  }

  #keep(verdicts, complete) {
    const others = (taught.get() ?? []).filter(({ key }) => key !== this.#key);
    taught.set([...others, { key: this.#key, verdicts: [...verdicts.values()], complete }].slice(-LESSONS_KEPT));
  }

  async #send(api, fields) {
    const example = { id: this.id, source: "console", ...fields };
    const { skipped, erased, note } = await api.change("/feedback", example, { query: { wait: true, timeout: 5 } });
    if (erased) throw new Error("This text was erased, so it is not learned again.");
    if (skipped?.length) throw new Error(`This was not learned. ${plain(skipped[0].reason.replace(/^\w+: /, ""))}`);
    return skipped ? note : "Saved. The model has yet to learn it.";
  }
}

const byLabel = (verdicts) => new Map(verdicts.map((verdict) => [verdict.label, verdict]));

/** The 64-bit FNV-1a hash. The browser's own digests are not offered over plain HTTP. */
function fnv1a(text) {
  const step = (hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return new TextEncoder().encode(text).reduce(step, 0xcbf29ce484222325n);
}
