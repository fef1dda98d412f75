// Labels, numbers and times as people read them.

export const called = ({ label, name }) => name ?? label;
export const capital = (text) => text.replace(/^./, (letter) => letter.toUpperCase());
/** A setting or an option, as its field is called. */
export const titleOf = (name) => capital(name.replace(/[_-]/g, " ").replace(/\bhtml\b/, "HTML"));
export const randomWord = () => crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
export const count = (n) => n.toLocaleString("en");
export const compact = (n) => n.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const noun = (n, word) => (n === 1 ? word : `${word}s`);
export const counted = (n, word) => `${count(n)} ${noun(n, word)}`;
export const percent = (share, digits = 0) => (share == null ? "–" : `${(100 * share).toFixed(digits)}%`);
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: "h23" });
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export function bytes(n) {
  const power = Math.min(3, Math.floor(Math.log10(n || 1) / 3));
  return `${+(n / 1000 ** power).toPrecision(3)} ${["bytes", "kB", "MB", "GB"][power]}`;
}

/** A size as it would be typed, with nothing rounded away. */
export function exactBytes(n) {
  const units = [["GB", 1e9, 1e7], ["MB", 1e6, 1e4], ["GiB", 2 ** 30, 2 ** 29], ["MiB", 2 ** 20, 2 ** 19]];
  const [unit, size] = units.find(([, size, step]) => n >= size && n % step === 0) ?? ["", 1];
  return `${n / size}${unit}`;
}
