// What the user has taught about one text. Its id is made from the text, so it is one example
// however often and from whichever tab it is taught, and a change of mind is a correction.

import { areRivals, familiesLacking } from "./rules.js";
import { plain } from "./wording.js";

export class Lesson {
  /** For each label that was judged: its display `name`, and whether it `applies`. */
  verdicts = new Map();
  /** Whether the confirmed labels are all that apply. */
  complete = false;

  constructor(text) {
    this.text = text;
    this.id = `console-${fnv1a(text).toString(36)}`;
  }

  judged(applies, verdicts = this.verdicts) {
    return [...verdicts.values()].filter((verdict) => verdict.applies === applies).map(({ label }) => label);
  }

  /** A confirmation takes the place of its rivals. Like the others, resolves to a remark, if any. */
  judge(api, item, applies, settings) {
    const kept = [...this.verdicts].filter(([, other]) => !(applies && other.applies && areRivals(item, other, settings)));
    const verdicts = new Map(kept).set(item.label, { ...item, applies });
    // As in the service, rejecting the last label does not say that none applies.
    const lostAll = this.judged(true).length > 0 && !this.judged(true, verdicts).length;
    return this.#teach(api, verdicts, this.complete && !lostAll, settings);
  }

  finish(api, settings) {
    return this.#teach(api, this.verdicts, true, settings);
  }

  async withdraw(api) {
    const remark = await this.#send(api, { withdrawn: true });
    [this.verdicts, this.complete] = [new Map(), false];
    return remark;
  }

  async #teach(api, verdicts, complete, settings) {
    const [labels, rejected] = [this.judged(true, verdicts), this.judged(false, verdicts)];
    // Feedback says nothing of a family that it does not name. Its bare prefix says that none applies.
    if (complete) labels.push(...familiesLacking(labels.map((label) => ({ label })), ["at_most_one", "any"], settings).map((name) => `${name}:`));
    const remark = await this.#send(api, { text: this.text, labels, rejected, partial: !complete });
    [this.verdicts, this.complete] = [verdicts, complete];
    return remark;
  }

  async #send(api, fields) {
    const example = { id: this.id, source: "console", ...fields };
    const { skipped, erased, note } = await api.change("/feedback", example, { query: { wait: true, timeout: 5 } });
    if (erased) throw new Error("This text was erased, so it is not learned again.");
    if (skipped?.length) throw new Error(`This was not learned. ${plain(skipped[0].reason.replace(/^\w+: /, ""))}`);
    return skipped ? note : "Saved. The model has yet to learn it.";
  }
}

/** The 64-bit FNV-1a hash. The browser's own digests are not offered over plain HTTP. */
function fnv1a(text) {
  const step = (hash, byte) => BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return new TextEncoder().encode(text).reduce(step, 0xcbf29ce484222325n);
}
