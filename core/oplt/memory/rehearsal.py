"""Noticing a stream that is sorted by label, and mixing past examples into it.

A learner that sees one label many times in a row forgets the others. While that goes on, a few
random entries of the store are learned again before each new example.
"""

import math
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Bools, Int64s
from oplt.compiled.jit import allocating, f32, inline, kernel, step
from oplt.compiled.records import NONE, Answers, Vectors, occurrences
from oplt.compiled.table import mix
from oplt.memory.entries import UNIT, StoreArrays, labels_of
from oplt.memory.stream import Stream

# A label that has come n times in a row, and has the frequency p, is in a run if
# `-(n - 1) ln p > _SURPRISE`. The stream counts as sorted while `_SORTED_SHARE` of about its last
# `_RECENT` examples are in runs.
_SURPRISE, _SORTED_SHARE, _RECENT = 6.0, 0.25, 32
# Entries rehearsed for each example in a run. More protect older labels, for time.
REHEARSALS = 4
# Past the first `_LONG_RUN` examples of a run, the trees learn the n-th with the probability
# `_LONG_RUN / n`, or the run would fill their recent past.
_LONG_RUN = 200.0
# Examples to which no label applies have runs too, which are read from this many stored entries.
_LOOKED_AT = 64


class Schedule(NamedTuple):
    order: Int64s
    """What to learn, in order: an example's index, or `~entry` for a rehearsal."""
    in_run: Bools
    """By example: whether the stream looked sorted there."""
    skipped: Bools
    """By example: whether the trees pass over it, as one of a long run."""
    drawn: Int64s
    """By example: its entry if that may be held out, or else NONE."""


@allocating
def new_schedule(examples: int) -> Schedule:
    order, drawn = np.empty(examples * (REHEARSALS + 1), np.int64), np.full(examples, NONE)
    return Schedule(order, np.empty(examples, np.bool_), np.empty(examples, np.bool_), drawn)


@inline
def _has_no_label(store: StoreArrays, number: int) -> bool:
    return not (store.entries[number].labels or store.entries[number].partial)


@inline
def _surprise_of_none(store: StoreArrays) -> float:
    """`-(n - 1) ln p` for one more example to which no label applies."""
    held, run, sampled = store.used[0].entries, 0, 0
    while run < min(held, _LOOKED_AT) and _has_no_label(store, held - 1 - run):
        run += 1
    for draw in range(_LOOKED_AT if run else 0):
        sampled += _has_no_label(store, draw * held // _LOOKED_AT)
    return run * math.log((_LOOKED_AT + 1) / (sampled + 1))


@step
def look_at_runs(
    stream: Stream, store: StoreArrays, answers: Answers, index: int
) -> tuple[bool, float, float]:
    """What an example would make of `in_run` and `sorted_share`, and the probability that the trees
    learn it. It changes nothing."""
    # The stream's counts do not yet include the examples of this run.
    before = answers.labels[answers.bounds[0] : answers.bounds[index]]
    now, in_run, longest, fewest = stream.age + index, False, 1.0, np.inf
    for label in answers.labels[answers.bounds[index] : answers.bounds[index + 1]]:
        run = _run(stream, label, now)
        examples = stream.counts[label] + occurrences(before, label) + 1
        in_run |= run * math.log((now + 2) / examples) > _SURPRISE
        longest, fewest = max(longest, run), min(fewest, examples)
    if answers.bounds[index] == answers.bounds[index + 1] and not answers.partial[index]:
        in_run = _surprise_of_none(store) > _SURPRISE
    # The first example of each run in a sorted file is unexpected too, so the share also decides.
    share = stream.sorted_share[0] + (in_run - stream.sorted_share[0]) / _RECENT
    in_run |= share > _SORTED_SHARE
    return in_run, share, min(1.0, _LONG_RUN / min(longest, fewest)) if in_run else 1.0


@inline
def _run(stream: Stream, label: int, now: int) -> float:
    return stream.labels[label].run + 1 if stream.labels[label].last == now else 0.0


@step
def count_runs(
    stream: Stream, store: StoreArrays, answers: Answers, index: int, schedule: Schedule
) -> float:
    """Set `in_run` for an example, and return the probability that the trees learn it."""
    now = stream.age + index
    schedule.in_run[index], stream.sorted_share[0], chance = look_at_runs(
        stream, store, answers, index
    )
    for label in answers.labels[answers.bounds[index] : answers.bounds[index + 1]]:
        stream.labels[label].run, stream.labels[label].last = _run(stream, label, now), now + 1
    return chance


@step
def plan(
    stream: Stream,
    store: StoreArrays,
    index: int,
    share: float,
    rejects: bool,
    schedule: Schedule,
    length: int,
) -> int:
    """Append an example to the order, after its rehearsals. Returns the order's new length.

    A rejection is about one input, so it is always learned, and with nothing beside it.
    """
    now, held = stream.age + index, store.used[0].entries
    schedule.skipped[index] = mix(now) >= share * 2**32 and not rejects
    draws = int(REHEARSALS * math.sqrt(share) + mix(-now) / 2**32)
    for draw in range(draws if schedule.in_run[index] and not rejects else 0):
        number = mix(mix(now * 64 + draw) + stream.seed) * held >> 32
        if number < held and not (store.entries[number].removed or store.entries[number].set_aside):
            schedule.order[length], length = ~number, length + 1
    schedule.order[length] = index
    return length + 1


@kernel
def lay_out(
    store: StoreArrays, vectors: Vectors, answers: Answers, order: Int64s
) -> tuple[Array, Array, Array, Array, Array, Array, Array]:
    """For each place of the order: the parts of `Vectors`, and the first four of `Targets`."""
    size = vectors.bounds[-1] - vectors.bounds[0]
    label_count = answers.bounds[-1] - answers.bounds[0]
    for place in order:
        if place < 0:
            size += store.entries[~place].features
            label_count += store.entries[~place].labels
    keys, values = np.empty(size, np.uint32), np.empty(size, f32)
    labels = np.empty(label_count, np.int64)
    completeness, weights = np.empty(len(order)), np.empty(len(order))
    bounds, label_bounds = np.zeros(len(order) + 1, np.int64), np.zeros(len(order) + 1, np.int64)
    end, label_end = 0, 0
    for row in range(len(order)):
        place = order[row]
        if place >= 0:
            for at in range(vectors.bounds[place], vectors.bounds[place + 1]):
                keys[end], values[end], end = vectors.keys[at], vectors.values[at], end + 1
            for label in answers.labels[answers.bounds[place] : answers.bounds[place + 1]]:
                labels[label_end], label_end = label, label_end + 1
            completeness[row], weights[row] = answers.completeness[place], answers.weights[place]
        else:
            entry = store.entries[~place]
            for at in range(entry.start, entry.start + entry.features):
                keys[end], values[end], end = store.cells[at], store.values[at] * UNIT, end + 1
            for label in labels_of(store, ~place):
                labels[label_end], label_end = label, label_end + 1
            completeness[row], weights[row] = entry.completeness, entry.weight
        bounds[row + 1], label_bounds[row + 1] = end, label_end
    return keys, values, bounds, labels, label_bounds, completeness, weights


def recall(store: StoreArrays, numbers: Array) -> tuple[Vectors, Answers]:
    """Entries as examples, without their rejections."""
    none = Answers.of(numbers[:0], np.zeros(1, np.int64), np.zeros(0, np.bool_))
    no_vectors = Vectors(store.cells[:0], np.zeros(0, f32), none.bounds)
    keys, values, bounds, labels, ends, completeness, weights = lay_out(
        store, no_vectors, none, ~numbers
    )
    answers = Answers.of(labels, ends, store.entries["partial"][numbers] > 0)
    answers = answers._replace(completeness=completeness, weights=weights)
    return Vectors(keys, values, bounds), answers
