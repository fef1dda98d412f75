// Draws ranked labels with their scores and the words behind them, and shows how they moved.

import { link } from "./address.js";
import { h, refill } from "./dom.js";
import { called, percent } from "./format.js";
import { button, labelName, meter } from "./widgets.js";

const WORDS = 5;
// Words with less than this share of the strongest one's weight would be noise.
const FAINT = 0.1;

/** `before` holds the scores that the same text had before the latest feedback, if there was any. */
export function drawRanking(list, { model, labels, before, lesson, judge, fallback }) {
  const tops = new Map([...list.children].map((row) => [row.dataset.label, row.offsetTop]));
  refill(list, fallback, labels.map((item) => {
    const verdict = lesson.verdicts.get(item.label)?.applies;
    // By the second click of a double click, another label may have moved under the pointer.
    const choice = (verb, applies) => button(verb, ({ detail }) => detail > 1 || judge(lesson, item, applies), {
      class: verb.toLowerCase(),
      "data-key": `${verb} ${item.label}`,
      "aria-label": `${verb} ${called(item)}`,
      "aria-pressed": String(verdict === applies),
    });
    return h("li", { "data-label": item.label },
      h("div", { class: "name" }, inTree(model, item), before && movement(item.score, before.get(item.label))),
      h("b", { class: "score number" }, percent(item.score)),
      meter(item.score),
      words(item.features, item.neighbours ?? []),
      h("div", { class: "row choices" }, choice("Confirm", true), choice("Reject", false)));
  }));
  if (!before || matchMedia("(prefers-reduced-motion)").matches) return;
  for (const row of list.children) {
    const shift = (tops.get(row.dataset.label) ?? row.offsetTop) - row.offsetTop;
    if (shift) row.animate({ translate: [`0 ${shift}px`, "0 0"] }, { duration: 300, easing: "ease-out" });
  }
}

function inTree(model, item) {
  if (!item.path.length) return labelName(item);
  const href = link(model, "tree", { node: item.path.at(-1).node });
  const title = `Show in the tree. Along its path: ${item.path.map(({ score }) => score.toFixed(2)).join(" × ")}`;
  return h("a", { href, title, "data-key": `Show ${item.label}` }, labelName(item));
}

function movement(score, former) {
  if (former === undefined) return h("span", { class: "tag good" }, "entered");
  const points = Math.round(100 * score) - Math.round(100 * former);
  if (!points) return null;
  return h("span", { class: `tag number ${points > 0 ? "good" : "bad"}` }, `${points > 0 ? "▲" : "▼"} from ${percent(former)}`);
}

function resembles(neighbours) {
  if (!neighbours.length) return null;
  return h("span", { class: "soft" }, "Like example ",
    h("bdi", { title: `Similarity ${neighbours[0].similarity.toFixed(2)}` }, neighbours[0].id));
}

function words(features, neighbours) {
  const strong = features.filter(({ weight }) => weight >= FAINT * features[0].weight).slice(0, WORDS);
  return h("div", { class: "words" }, strong.length
    ? strong.map(({ feature, weight }) => h("bdi", { class: "tag", title: `Adds ${weight.toFixed(2)}` }, feature))
    : h("span", { class: "soft" }, "No word of the text raised it."),
    resembles(neighbours));
}
