// The past example that is nearest to a text, for each label. The model knows only its id.

import { fill, h, update } from "./dom.js";
import { textOf } from "./examples.js";
import { percent } from "./format.js";
import { loader } from "./tasks.js";

// Finding a text takes the service through the whole history. Past this size, it waits to be asked.
const FEW_EXAMPLES = 20_000;
const PAUSE = 300;

/** `show(place, neighbour)` fills an element. The service gives neighbours only to an admin key. */
export function nearestExamples({ api, health, signal }) {
  const examples = new Map();
  /** By element: the `id` that it shows, and whether its text `isWanted`. */
  const places = new Map();

  const { element, load } = loader(async (own) => {
    for (const place of places.keys()) if (!place.isConnected) places.delete(place);
    const id = [...new Set([...places.values()].filter((one) => one.isWanted && !examples.has(one.id)).map((one) => one.id))];
    if (!id.length) return;
    const found = await api.get("/history", { id, status: "taught", limit: 1000 }, { signal: own, slow: true });
    // The newest come first, and a correction by id alone has no input.
    for (const one of id) examples.set(one, found.examples.map(({ example }) => example).find((example) => example.id === one && textOf(example)));
    for (const { draw } of places.values()) draw();
  }, signal);

  function show(place, neighbour) {
    if (places.get(place)?.id === neighbour?.id) return;
    places.delete(place);
    if (!neighbour) return fill(place);
    const { id, similarity } = neighbour;
    const [summary, more] = [h("summary", {}), h("p", {})];
    const shown = { id, isWanted: health.info.examples <= FEW_EXAMPLES, draw };

    function draw() {
      const example = examples.get(id);
      update(summary, example ? ["Like “", h("bdi", {}, textOf(example)), "”"] : "Like an earlier example");
      const state = examples.has(id) ? !example && " The history no longer has its text." : " Looking for its text…";
      update(more, `${percent(similarity)} alike. Record `, h("bdi", {}, id), example?.source && [", from ", h("bdi", {}, example.source)], ".", state);
    }

    places.set(place, shown);
    fill(place, h("details", { ontoggle: () => ((shown.isWanted = true), load()) }, summary, more));
    draw();
    load(PAUSE);
  }

  return { element, show };
}
