// Labels, numbers and times as people read them.

export const called = ({ label, name }) => name ?? label;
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
