// What the user has taught about one text. All of it goes under one id, so that a repeated click
// counts once, and a change of mind is a correction.

export class Lesson {
  /** For each label that was judged: its display `name`, and whether it `applies`. */
  verdicts = new Map();
  complete = false;
  /** The position of the latest feedback, which a prediction on any replica can wait for. */
  position;
  #id = `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

  constructor(api, text) {
    this.api = api;
    this.text = text;
  }

  judged(applies) {
    return [...this.verdicts.values()].filter((verdict) => verdict.applies === applies).map(({ label }) => label);
  }

  /** Says nothing of any other label. Like `finish`, resolves to whether it is learned by now. */
  async judge({ label, name }, applies) {
    const learned = await this.#send({ partial: true, [applies ? "labels" : "rejected"]: [label] });
    this.verdicts.set(label, { label, name, applies });
    this.complete = false;
    return learned;
  }

  /** Says that the confirmed labels are all that apply. */
  async finish() {
    const learned = await this.#send({ labels: this.judged(true), rejected: this.judged(false) });
    this.complete = true;
    return learned;
  }

  async #send(fields) {
    const example = { id: this.#id, text: this.text, source: "console", ...fields };
    const { position, skipped } = await this.api.change("/feedback?wait=true&timeout=5", example);
    if (skipped?.length) throw new Error(`This was not learned: ${skipped[0].reason}`);
    if (skipped) this.position = position;
    return Boolean(skipped);
  }
}
