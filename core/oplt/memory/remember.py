"""The store's pass over a run of examples: find each one's neighbours, and then store it."""

from typing import NamedTuple

from oplt.compiled.arrays import Array, Int64s, UInt32s
from oplt.compiled.jit import inline, kernel, step
from oplt.compiled.records import NONE, Answers, Vectors, holds
from oplt.memory import entries, holdout, rehearsal, sparse_index
from oplt.memory.entries import Neighbours, StoreArrays, labels_of, rejected_of
from oplt.memory.rehearsal import Schedule
from oplt.memory.stream import Stream

# Inputs are nearly identical from this cosine up. `moves` looks at once at an example that has
# `COPIES` such neighbours and contradicts them.
ALIKE, COPIES = 0.5, 8
# A longer run of one label in a sorted stream says nothing about time.
_LONGEST_RUN = 8
# An entry with more labels that its neighbours lack is no witness of a move, as any of them could
# be the one that came instead.
_MOST_UNEXPECTED = 2


class Arrivals(NamedTuple):
    """A run of examples, as they are to be stored."""

    vectors: Vectors
    given: Answers
    answers: Answers
    """The same, each as amended if its id is known."""
    ids: UInt32s
    id_bounds: Int64s


@kernel
def remember(
    stream: Stream,
    arrivals: Arrivals,
    force: bool,
    room: UInt32s,
    found: Neighbours,
    replaced: Int64s,
    schedule: Schedule,
) -> tuple[int, int, int]:
    """Take examples until one has no room. With `force`, the first is taken even if it has none.

    An example that replaces an entry is taken alone. One that contradicts its copies ends the run.

    Returns how many it took, the length of the schedule's order, and the cells lacked, or 0.
    """
    vectors, given, answers, _, _ = arrivals
    store, scratch, length = found.store, sparse_index.new_scratch(room), 0
    for index in range(len(answers.partial)):
        start, stop = vectors.bounds[index], vectors.bounds[index + 1]
        keys, values = vectors.keys[start:stop], vectors.values[start:stop]
        labels = answers.labels[answers.bounds[index] : answers.bounds[index + 1]]
        id = arrivals.ids[arrivals.id_bounds[index] : arrivals.id_bounds[index + 1]]
        cells = cells_of(arrivals, index)
        fits = entries.has_room(store, cells)
        if not (fits or (force and index == 0)):
            return index, length, cells
        now, earlier = stream.age + index, entries.with_id(store, id)
        if index and earlier != NONE:
            return index, length, 0
        replaced[index] = earlier
        if earlier != NONE and not store.entries[earlier].removed:
            store.entries[earlier].removed = now + 1
        sparse_index.find(keys, values, scratch, found, index)

        share = rehearsal.count_runs(stream, store, given, index, schedule)
        rejects = given.rejected_bounds[index + 1] > given.rejected_bounds[index]
        length = rehearsal.plan(stream, store, index, share, rejects, schedule, length)
        if not fits:
            return 1, length, 0
        number = _append(store, arrivals, index, now)
        is_fair = stream.holds_out or schedule.in_run[index]
        if not answers.partial[index] and holdout.draw(store, number, earlier, is_fair):
            schedule.drawn[index] = number
        if not (schedule.in_run[index] and _longest_run(stream, labels) > _LONGEST_RUN):
            _note_expected(found, index, number)
        is_urgent = store.entries[number].instead and found.cosines[index, COPIES - 1] >= ALIKE
        if earlier != NONE or is_urgent:
            return index + 1, length, 0
    return len(answers.partial), length, 0


@inline
def cells_of(arrivals: Arrivals, index: int) -> int:
    """How many cells an example takes."""
    answers, cells = arrivals.answers, 0
    for bounds in (
        arrivals.vectors.bounds,
        answers.bounds,
        answers.rejected_bounds,
        arrivals.id_bounds,
    ):
        cells += bounds[index + 1] - bounds[index]
    return cells


@inline
def _longest_run(stream: Stream, labels: Array) -> float:
    longest = 0.0
    for label in labels:
        longest = max(longest, stream.labels[label].run)
    return longest


@step
def _note_expected(found: Neighbours, row: int, number: int) -> None:
    """Of the labels that most of an entry's neighbours have, note one; a wrong one if any is."""
    store, instead, least, unexpected = found.store, 0, 0.5, 0
    entry, own = store.entries[number], labels_of(store, number)
    rejected = rejected_of(store, number)
    for label in own[: entry.given]:
        vote = _vote(found, row, label)
        if vote < least:
            instead, least = label + 1, vote
        unexpected += vote < 0.5
    instead *= unexpected <= _MOST_UNEXPECTED
    for other in found.entries[row, :3]:
        if other == NONE:
            break
        labels = labels_of(store, other)
        for label in labels:
            if _vote(found, row, label) <= 0.5:
                continue
            if holds(own, label):
                entry.expected = entry.expected or label + 1
            elif entry.completeness > 0.5 or holds(rejected, label):
                entry.expected, entry.instead = label + 1, instead
                return


@step
def _vote(found: Neighbours, row: int, label: int) -> float:
    """`Σ cosine²` over the neighbours that have the label, as a share of that over all."""
    votes, total = 0.0, 1e-9
    for place, other in enumerate(found.entries[row]):
        if other != NONE:
            weight = found.cosines[row, place] ** 2
            votes += weight * holds(labels_of(found.store, other), label)
            total += weight
    return votes / total


@step
def _append(store: StoreArrays, arrivals: Arrivals, index: int, serial: int) -> int:
    vectors, given, answers, ids, id_bounds = arrivals
    entry, start = store.entries[store.used[0].entries], vectors.bounds[index]
    entry.start, entry.serial = store.used[0].cells, serial
    entry.given = given.bounds[index + 1] - given.bounds[index]
    entry.partial = answers.partial[index]
    entry.completeness, entry.weight = answers.completeness[index], answers.weights[index]
    entry.features = entries.append_cells(store, vectors.keys[start : vectors.bounds[index + 1]])
    for at in range(entry.features):
        store.values[entry.start + at] = entries.in_units(vectors.values[start + at])
    labels = answers.labels[answers.bounds[index] : answers.bounds[index + 1]]
    rejected = answers.rejected[answers.rejected_bounds[index] : answers.rejected_bounds[index + 1]]
    entry.labels = entries.append_cells(store, labels)
    entry.rejected = entries.append_cells(store, rejected)
    entry.id = entries.append_cells(store, ids[id_bounds[index] : id_bounds[index + 1]])
    number = entries.publish(store)
    sparse_index.add(store, number)
    return number
