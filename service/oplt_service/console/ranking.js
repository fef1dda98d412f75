// A text's labels, with their scores and the words and examples behind them. Once one is judged
// the rows keep their places, so that none leaves the screen or moves under the pointer.

import { link } from "./address.js";
import { places } from "./documents.js";
import { fill, h, update } from "./dom.js";
import { called, percent } from "./format.js";
import { nearestExamples } from "./nearest.js";
import { byFamily, crumbs, familyHeading, shortName } from "./rules.js";
import { problems } from "./tasks.js";
import { labelName, meter } from "./widgets.js";

const WORDS = 5;
// Words with less than this share of the strongest one's weight would be noise.
const FAINT = 0.1;

/** `judge(lesson, label, applies)` teaches. Without it, the rows have no buttons. `reveal` shows a part of the text. */
export function rankingList(context, judge, reveal) {
  const { settings } = context.health.info;
  const list = h("ol", { class: "ranking", "aria-label": "Ranked labels" });
  const nearest = nearestExamples(context);
  /** The lesson that the rows are about, and the row that was judged last. */
  let [lesson, rows, anchor] = [null, new Map(), null];

  function makeRow(first) {
    const [about, problem] = [lesson, problems()];
    const [name, score, bar, reasons, where, like] = ["name", "score number", "share", "words", "places", "like"].map((kind) => h("div", { class: kind }));
    const choices = judge ? [["Confirm", true], ["Reject", false]].map(([verb, applies]) => problem.button(verb, () => {
      anchor = row.element;
      return judge(about, row.item, applies);
    }, { class: verb.toLowerCase(), "aria-label": `${verb} ${called(first)}` })) : [];

    const row = {
      item: first,
      element: h("li", { "data-label": first.label }, name, score, bar, reasons, where, like, judge && h("div", { class: "row choices" }, choices), problem.element),
      /** Without `item`, the label is no longer predicted for this text. */
      show(item, isLater) {
        update(name, crumbs(item ?? row.item), inTree(context.model, item ?? row.item, settings), isLater && item && movement(item.score, row.score));
        [row.item, row.score] = [item ?? row.item, item?.score];
        update(score, percent(row.score));
        fill(bar, meter(row.score ?? 0));
        update(reasons, item ? words(item) : h("span", { class: "soft" }, "It is not among the answers now."));
        fill(where, places(item?.sections, about.text, reveal));
        nearest.show(like, item?.neighbours?.find(({ id }) => id !== about.id));
      },
      showVerdict() {
        const verdict = about.verdicts.get(first.label)?.applies;
        choices.forEach((choice, at) => (choice.ariaPressed = String(verdict === !at)));
      },
    };
    return row;
  }

  /** The labels that need a row, whatever their scores. */
  function keptFor(about) {
    return [...new Set([...(about === lesson ? rows.keys() : []), ...about.verdicts.keys()])];
  }

  function draw(about, scored) {
    const isLater = about === lesson && rows.size > 0;
    if (about !== lesson) {
      [lesson, rows, anchor] = [about, new Map(), null];
      fill(list);
    }
    const top = anchor?.getBoundingClientRect().top;
    for (const item of [...scored, ...about.verdicts.values()]) if (!rows.has(item.label)) rows.set(item.label, makeRow(item));
    arrange(byFamily([...rows.values()].map(({ item }) => item), settings));
    for (const [label, row] of rows) row.show(scored.find((item) => item.label === label), isLater);
    list.inert = false;
    showVerdicts();
    if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - top);
  }

  /** Puts each new row at the end of its family. The others stay as they are, with the focus. */
  function arrange(items) {
    let previous = null;
    for (const [at, { label }] of items.entries()) {
      const { element } = rows.get(label);
      const heading = familyHeading(items, at, settings);
      const parts = [heading && h("li", { class: "heading" }, heading), element].filter(Boolean);
      if (element.parentElement !== list) previous ? previous.after(...parts) : list.prepend(...parts);
      previous = element;
    }
  }

  const showVerdicts = () => rows.forEach((row) => row.showVerdict());

  return {
    element: h("div", { class: "stack" }, list, nearest.element),
    draw,
    keptFor,
    showVerdicts,
    /** The text has changed, and these rows are still the old one's. */
    markStale: () => (list.inert = true),
    /** The next drawing ranks the rows anew. */
    forget: () => (lesson = null),
  };
}

function inTree(model, item, settings) {
  const name = item.name == null ? h("bdi", {}, shortName(item, settings)) : labelName(item);
  if (!item.path?.length) return name;
  const href = link(model, "tree", { node: item.path.at(-1).node });
  const title = `Show in the tree. Along its path: ${item.path.map(({ score }) => score.toFixed(2)).join(" × ")}`;
  return h("a", { href, title }, name);
}

function movement(score, former) {
  if (former === undefined) return h("span", { class: "tag good" }, "entered");
  const points = Math.round(100 * score) - Math.round(100 * former);
  if (!points) return null;
  return h("span", { class: `tag number ${points > 0 ? "good" : "bad"}` }, `${points > 0 ? "▲" : "▼"} from ${percent(former)}`);
}

function words({ features, path }) {
  const strong = features.filter(({ weight }) => weight >= FAINT * features[0].weight).slice(0, WORDS);
  if (!strong.length) return path.length > 0 && h("span", { class: "soft" }, "No word of the text raised it.");
  return strong.map(({ feature, weight }) => h("bdi", { class: "tag", title: `Adds ${weight.toFixed(2)}` }, feature));
}
