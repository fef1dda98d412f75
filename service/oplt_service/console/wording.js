// The service words its problems for programmers. These are for the person at the page.

import { capital, titleOf } from "./format.js";

const BY_CODE = {
  no_answer: "The service does not answer.",
  stale_file: "The file has changed, or cannot be read. Choose it again.",
  unauthorized: "The service needs an API key for this.",
  unknown_model: "This model does not exist, or your key does not open it.",
  behind: "The model has a backlog, and takes nothing more just now.",
  overloaded: "The service is too busy just now.",
  internal: "The service failed. Whoever runs it can find the cause in its log.",
  rebuild_running: "Another rebuild is running, or waits for consent. The Rebuild page shows it.",
  record_taken: "That record went to another reviewer, or has been answered already.",
  unknown_record: "That record is no longer in the queue. It may have been removed or erased.",
  not_answered: "That record has no answer to take back.",
};
const SUBJECTS = {
  body: "The file", into: "The other label", label: "This label", labels: "A label", name: "That name", to: "That name",
  after: "The model", "without.matching": "The filter", "without.source": "The source",
};
const VERB = /^(is|was|has|must|needs|cannot|belongs|fits|matches|unpacks) /;
// Advice that only a program or the command could follow.
const FOR_PROGRAMS = /\b(GET|POST|PUT|PATCH|DELETE)\b|\/v1\/|\/docs\b|`oplt |\baccept_[a-z]+|\braise timeout/;

/** `changes` says that the call may have had an effect, though no reply came. */
export function explain({ status, code, detail, field }, changes) {
  const doubt = changes && (code === "no_answer" || (!code && status >= 500)) ? " It may or may not have done this." : "";
  if (code in BY_CODE) return BY_CODE[code] + doubt;
  if (field === "to" && /before from/.test(detail)) return "“To” must not be before “From”.";
  if (/ needs a key with the /.test(detail)) return "Your key does not allow this.";
  if (typeof detail !== "string") {
    return status === 413 ? "That is more than the service takes at once." : `The service cannot be reached (status ${status}).${doubt}`;
  }
  if (!field || !detail.startsWith(`${field}: `) || /[ ,]/.test(field.replace(/\[.*/, ""))) return plain(detail);
  const [name, rule] = [field.replace(/\[.*/, ""), detail.slice(field.length + 2)];
  const quoted = /\[(['"].*['"])\]$/.exec(field)?.[1];
  const subject = quoted ?? SUBJECTS[name] ?? (/^\w+$/.test(name) ? titleOf(name) : name);
  return plain(/^['"]/.test(rule) ? rule : `${subject}${VERB.test(rule) ? "" : ":"} ${rule}`);
}

/** A remark of the service without its routes and commands, and with its flags as the form names them. */
export function plain(remark) {
  const [first, ...clauses] = remark.split(/(?<=[;.]) (?=\S)/);
  const text = [first, ...clauses.filter((clause) => !FOR_PROGRAMS.test(clause))].join(" ")
    .replace(/(?<=^|[ (])--([a-z][a-z-]+)/g, (_, flag) => `“${titleOf(flag)}”`)
    .replace(/[;.]?$/, ".");
  return /^[a-z]+ /.test(text) ? capital(text) : text; // A file's name keeps its case.
}
