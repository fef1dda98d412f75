"""Stochastic dual coordinate ascent (Shalev-Shwartz and Zhang, 2013), one entry at a time.

An entry's labels are set against those that it rejects, and against its *rivals*: the hard
negatives, which it keeps. With `R = NONE_ODDS + Σ e^margin` over those, the classifiers minimise

    |w|² / 2 + C Σ_entries weight / √labels Σ_labels ln(1 + R e^-margin)

For an entry with no labels the loss is `ln R`. The optimum is unique, so it depends neither on the
order of the visits nor on entries that have been taken out.
"""

import math
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Record
from oplt.compiled.jit import allocating, f32, inline, step
from oplt.compiled.records import holds
from oplt.compiled.sorting import sort_places
from oplt.memory import entries
from oplt.memory.entries import RIVALS, StoreArrays, labels_of
from oplt.ranking import label_weights
from oplt.ranking.label_weights import UNIT, Weights

# A larger C suits clean labels with few examples each, and a smaller one noisy labels.
C = 8.0
# A label must beat this as well as its rivals, so that it also beats labels that it has not met.
NONE_ODDS = 7.0
# A smaller change of a dual variable is not made, which saves most of the time.
_LEAST_CHANGE = 0.02
_NEWTON_STEPS = 8
# An entry's labels and rejections count up to this many, and so many more labels may be offered.
_MOST_JUDGED, MOST_OFFERED = 128, 24


class DualScratch(NamedTuple):
    """By place: the entry's labels, those that it rejects, and then the other negatives."""

    labels: Array
    old: Array
    new: Array
    margins: Array
    duals: Array
    odds: Array
    places: Array


@allocating
def new_scratch() -> DualScratch:
    size = _MOST_JUDGED + RIVALS + MOST_OFFERED
    return DualScratch(
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
        np.empty(size, f32),
        np.empty(size),
        np.empty(size),
        np.empty(size, np.int64),
    )


@inline
def _load(store: StoreArrays, number: int, scratch: DualScratch) -> tuple[int, int]:
    """Returns how many labels the entry judges, and how many it has with its rivals."""
    entry = store.entries[number]
    first, judged = entry.start + entry.features, min(entry.labels + entry.rejected, _MOST_JUDGED)
    for at in range(judged):
        scratch.labels[at], scratch.old[at] = store.cells[first + at], store.values[first + at]
    for at in range(entry.rivals):
        scratch.labels[judged + at] = entry.rival_labels[at]
        scratch.old[judged + at] = entry.rival_duals[at]
    return judged, judged + entry.rivals


@step
def _move(
    weights: Weights, store: StoreArrays, number: int, length: int, scratch: DualScratch
) -> None:
    """Take the weights from the `old` dual variables to the `new`."""
    entry, (labels, old, new, _, _, _, _), changed = store.entries[number], scratch, 0
    for at in range(length):
        labels[changed], old[changed], new[changed] = labels[at], old[at], new[at]
        changed += old[at] != new[at]
    start, stop = entry.start, entry.start + entry.features
    keys, values = store.cells[start:stop], store.values[start:stop]
    label_weights.move(weights, keys, values, labels[:changed], old, new)


@step
def add(weights: Weights, store: StoreArrays, number: int, sign: int, scratch: DualScratch) -> None:
    """Add an entry's part to the weights, or with a `sign` of -1 subtract it."""
    length = _load(store, number, scratch)[1]
    for at in range(length):
        dual = scratch.old[at]
        scratch.old[at], scratch.new[at] = dual * (sign < 0), dual * (sign > 0)
    _move(weights, store, number, length, scratch)


@step
def take_out(weights: Weights, store: StoreArrays, number: int, scratch: DualScratch) -> None:
    """Leave the weights as if they had never had this entry."""
    add(weights, store, number, -1, scratch)
    entry = store.entries[number]
    store.values[entry.start + entry.features :][: entry.labels + entry.rejected] = 0
    entry.rival_duals[:] = 0


@step
def visit(
    weights: Weights, store: StoreArrays, number: int, offered: Array, scratch: DualScratch
) -> None:
    """Optimise one entry's dual variables. `offered` labels may become its rivals."""
    entry, (labels, old, new, margins, duals, _, places) = store.entries[number], scratch
    # A rejection alone would lower the label for every input that shares a feature.
    if not (entry.labels or entry.completeness):
        return
    judged, length = _load(store, number, scratch)
    for label in offered[: MOST_OFFERED if entry.completeness else 0]:
        labels[length], old[length] = label, 0
        length += not (holds(labels[:length], label) or holds(labels_of(store, number), label))
    start, stop = entry.start, entry.start + entry.features
    keys, values, square = store.cells[start:stop], store.values[start:stop], 0
    label_weights.score(weights, keys, values, entries.UNIT, labels[:length], margins)
    for value in values:
        square += np.int64(value) * value
    norm = square * entries.UNIT**2
    for at in range(length):
        places[at], duals[at], new[at] = at, old[at] * UNIT, 0
        # The negated margin without this entry, which sorts the hardest negative first.
        margins[at] = norm * duals[at] - margins[at]
    sort_places(places[judged:length], margins)
    kept = min(length, judged + RIVALS)
    _solve(entry, norm, judged, places[:kept], scratch)

    for place, at in enumerate(places[:kept]):
        is_changed = abs(duals[at] - old[at] * UNIT) > _LEAST_CHANGE
        new[at] = max(-32767, min(np.rint(duals[at] / UNIT), 32767)) if is_changed else old[at]
        if place < judged:
            store.values[stop + place] = new[at]
        else:
            entry.rival_labels[place - judged] = labels[at]
            entry.rival_duals[place - judged] = new[at]
    entry.rivals = kept - judged
    _move(weights, store, number, length, scratch)


@step
def _solve(entry: Record, norm: float, judged: int, places: Array, scratch: DualScratch) -> None:
    """Damped Newton steps toward `α = -∂loss/∂margin`, where `margin = norm α - margins[at]`."""
    _, _, _, margins, duals, odds, _ = scratch
    true = min(entry.labels, judged)
    scale = C * entry.weight / math.sqrt(max(1, true))
    for _ in range(_NEWTON_STEPS):
        rest = NONE_ODDS
        for at in places:
            odds[at] = math.exp(max(-40, min(norm * duals[at] - margins[at], 40)))
            odds[at] *= 1 if at < judged else entry.completeness
            rest += odds[at] * (at >= true)
        pushed, largest = (true == 0) / rest, 0.0
        for at in places:
            pushed += (at < true) / (rest + odds[at])
            goal = scale * (rest / (rest + odds[at]) if at < true else -odds[at] * pushed)
            change = (goal - duals[at]) / (1 + 1.5 * norm * abs(goal))
            duals[at], largest = duals[at] + change, max(largest, abs(change))
        if largest < _LEAST_CHANGE:
            break
