"""One pass of the memory over a run of examples: find neighbours, choose rehearsals, and store."""

import math
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Bools, Float64s, Int64s, Record, UInt32s
from oplt.compiled.jit import f32, kernel, step
from oplt.compiled.records import NONE, Targets, Vectors, holds
from oplt.compiled.table import mix
from oplt.memory import entries, neighbours
from oplt.memory.entries import UNIT, Arrays, labels_of, rejected_of
from oplt.memory.neighbours import Neighbours
from oplt.memory.runs import RUN_FIELDS, count_example

CONSTANTS = np.dtype(
    [(name, "<i8") for name in ("seed", "one_label", "rehearsals")]
    + [(name, "<f8") for name in ("run_surprise", "sorted_share", "long_run")]
    + [(name, "<f8") for name in ("change_evidence", "change_share", "rare_examples")]
)
# Also how often neighbours agreed on a label, and wrongly; and the evidence that its meaning has
# changed.
LABEL = np.dtype([(name, "<f8") for name in (*RUN_FIELDS, "voted", "missed", "evidence")])


class Details(NamedTuple):
    """The rejected labels and the id of each example, bounded as in `Vectors`."""

    rejected: Int64s
    rejected_bounds: Int64s
    ids: UInt32s
    id_bounds: Int64s


@kernel
def remember(
    constants: Annotated[Array, CONSTANTS],
    store: Arrays,
    counts: Annotated[Array, LABEL],
    run_share: Float64s,
    inputs: Vectors,
    targets: Targets,
    details: Details,
    serial: int,
    force: bool,
    found: Neighbours,
) -> tuple[Array, Array, Array, int]:
    """Take examples until one has no room. With `force`, the first is taken, if only to count it.

    Returns the order in which to learn: an example's index, or minus one minus the number of an
    entry to rehearse. Also which examples are in a run of one label, which of those the trees are
    to skip, and the words lacked, or 0.
    """
    tuned, scratch, total = constants[0], neighbours.new_scratch(store), len(targets.partial)
    most = tuned.rehearsals + 1
    order, length, in_run = np.empty(total * most, np.int64), 0, np.zeros(total, np.bool_)
    skipped = np.zeros(total, np.bool_)
    for index in range(total):
        start, stop = inputs.bounds[index], inputs.bounds[index + 1]
        keys, values = inputs.keys[start:stop], inputs.values[start:stop]
        labels = targets.leaves[targets.bounds[index] : targets.bounds[index + 1]]
        rejected = details.rejected[
            details.rejected_bounds[index] : details.rejected_bounds[index + 1]
        ]
        id = details.ids[details.id_bounds[index] : details.id_bounds[index + 1]]
        earlier = entries.with_id(store, id)
        words = len(keys) + len(labels) + len(rejected) + len(id)
        if earlier != NONE:
            words += store.entries[earlier].labels + store.entries[earlier].rejected
        if not entries.has_room(store, words) and not (force and index == 0):
            return order[:length], in_run[:index], skipped, words
        now, partial = serial + index, targets.partial[index]
        if earlier != NONE:
            store.entries[earlier].removed = 1
        neighbours.find(store, keys, values, scratch, found, index)
        in_run[index] = _count(tuned, counts, labels, now)
        # Between the runs of a sorted file, each first example is of a label that none expects.
        run_share[0] += (in_run[index] - run_share[0]) / 32
        in_run[index] |= run_share[0] > tuned.sorted_share
        if not (partial or in_run[index] or earlier != NONE):
            _forget_if_changed(tuned, store, counts, labels, found, index)
        # A rejection is about one input, and its effect is best judged with nothing beside it.
        share = _share_to_learn(tuned, counts, labels) if in_run[index] else 1.0
        skipped[index] = mix(now) >= share * 2**32 and not len(rejected)
        draws = int(tuned.rehearsals * math.sqrt(share) + mix(-now) / 2**32)
        for draw in range(draws if in_run[index] and not len(rejected) else 0):
            number = mix(mix(now * 64 + draw) + tuned.seed) * store.state[0].entries >> 32
            if number < store.state[0].entries and not store.entries[number].removed:
                order[length], length = -1 - number, length + 1
        order[length], length = index, length + 1
        if entries.has_room(store, words):
            entries.begin(store, keys, values, now)
            _write_labels(tuned, store, labels, rejected, partial, earlier)
            for word in id:
                entries.append_word(store, word)
            store.entries[store.state[0].entries].id = len(id)
            entries.finish(store)
    return order[:length], in_run, skipped, 0


@step
def _write_labels(
    tuned: Record, store: Arrays, labels: Array, rejected: Array, partial: bool, earlier: int
) -> None:
    """A partial example amends the earlier one of its id. Where they differ, it is right."""
    state = store.state[0]
    entry, amends = store.entries[state.entries], partial and earlier != NONE
    for kind in range(2):
        first = state.words
        for label in rejected if kind else labels:
            entries.append_word(store, label)
        if amends and (kind or not (tuned.one_label and len(labels))):
            for word in rejected_of(store, earlier) if kind else labels_of(store, earlier):
                if not (holds(labels, word) or holds(rejected, word)):
                    entries.append_word(store, word)
        if kind:
            entry.rejected = state.words - first
        else:
            entry.labels, entry.given = state.words - first, len(labels)
    entry.partial = partial and (not amends or store.entries[earlier].partial)
    entry.partial |= tuned.one_label and not entry.labels


@step
def _count(tuned: Record, counts: Array, labels: Array, now: int) -> bool:
    """Count an example. True if one of its labels has come too often in a row for chance."""
    in_run = False
    for label in labels:
        in_run |= count_example(counts[label], now) > tuned.run_surprise
    return in_run


@step
def _share_to_learn(tuned: Record, counts: Array, labels: Array) -> float:
    """A long run would fill the trees' recent past with its label, so they learn only some."""
    longest = 1.0
    for label in labels:
        longest = max(longest, counts[label].run)
    for label in labels:
        longest = min(longest, counts[label].examples)
    return min(1.0, tuned.long_run / longest)


@step
def _forget_if_changed(
    tuned: Record, store: Arrays, counts: Array, labels: Array, found: Neighbours, row: int
) -> None:
    """Forget a label's examples once neighbours agree on it wrongly far more often than before.

    The evidence is a CUSUM test of the usual rate of such errors against one halfway to 1.
    """
    numbers, cosines = found.entries[row], found.cosines[row]
    for label in labels_of(store, numbers[0]) if numbers[0] != NONE else store.words[:0]:
        votes, total = 0.0, 0.0
        for at in range(len(numbers)):
            if numbers[at] != NONE:
                total += cosines[at] ** 2
                votes += cosines[at] ** 2 * holds(labels_of(store, numbers[at]), label)
        if votes < tuned.change_share * total:
            continue
        own, missed = counts[label], not holds(labels, label)
        usual = (own.missed + 1) / (own.voted + 3)
        own.evidence = max(0, own.evidence + math.log((1 + usual) / 2 / usual if missed else 0.5))
        own.voted, own.missed = own.voted + 1, own.missed + missed
        if own.evidence > tuned.change_evidence:
            own.voted = own.missed = own.evidence = 0
            for number in range(store.state[0].entries):
                store.entries[number].removed |= holds(labels_of(store, number), label)


@kernel
def lay_out(
    store: Arrays, inputs: Vectors, targets: Targets, order: Int64s, skipped: Bools
) -> tuple[Array, Array, Array, Array, Array, Array]:
    """The parts of the `Vectors` and the `Targets` that are to be learned in this order."""
    size, label_count = inputs.bounds[-1] - inputs.bounds[0], targets.bounds[-1] - targets.bounds[0]
    for place in order:
        if place < 0:
            size += store.entries[-1 - place].features
            label_count += store.entries[-1 - place].labels
    keys, values = np.empty(size, np.uint32), np.empty(size, f32)
    labels, partial = np.empty(label_count, np.int64), np.empty(len(order), np.bool_)
    bounds, label_bounds = np.zeros(len(order) + 1, np.int64), np.zeros(len(order) + 1, np.int64)
    end, label_end = 0, 0
    for row in range(len(order)):
        place = order[row]
        if place >= 0:
            for at in range(inputs.bounds[place], inputs.bounds[place + 1]):
                keys[end], values[end], end = inputs.keys[at], inputs.values[at], end + 1
            for label in targets.leaves[targets.bounds[place] : targets.bounds[place + 1]]:
                labels[label_end], label_end = label, label_end + (not skipped[place])
            partial[row] = targets.partial[place] or skipped[place]
        else:
            entry = store.entries[-1 - place]
            for at in range(entry.start, entry.start + entry.features):
                keys[end], values[end], end = store.words[at], store.values[at] * UNIT, end + 1
            for word in labels_of(store, -1 - place):
                labels[label_end], label_end = word, label_end + 1
            partial[row] = entry.partial != 0
        bounds[row + 1], label_bounds[row + 1] = end, label_end
    return keys, values, bounds, labels[:label_end], label_bounds, partial


@kernel
def eviction_keys(
    constants: Annotated[Array, CONSTANTS], store: Arrays, counts: Annotated[Array, LABEL]
) -> Array:
    """Entries with the highest keys go first.

    Each has a random key for life, which makes the memory an even sample of the whole stream. It
    is lowered for rare labels and rejections, and is 0 for the newest entries.
    """
    tuned, total = constants[0], store.state[0].entries
    keys = np.zeros(total)
    for number in range(total - total // 16):
        entry, rarest = store.entries[number], tuned.rare_examples
        for label in labels_of(store, number):
            rarest = min(rarest, counts[label].examples)
        keys[number] = mix(entry.serial + (tuned.seed << 32)) * (1 if entry.rejected else rarest)
    return keys
