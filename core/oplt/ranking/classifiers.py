"""A linear classifier for each label, trained only against the labels that it is confused with.

The trees judge a label along its path, and never compare two labels from different branches. These
classifiers do: they learn by a softmax over one input's candidates. All their weights lie in one
table, under a hash of label and feature. A full bucket gives up its lightest weight.
"""

import math
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Int64s, Record, UInt32s
from oplt.compiled.jit import f32, i64, inline, kernel, step, u64
from oplt.compiled.records import NONE, holds, new_record
from oplt.compiled.simd import first_of_8, prefetch
from oplt.compiled.table import BUCKET_BYTES, BUCKET_WORDS, SLOTS, mix, new_buckets
from oplt.memory.entries import UNIT, Arrays, labels_of, rejected_of
from oplt.modelfile.checks import count, require

if TYPE_CHECKING:
    from oplt.recipe import Recipe


_STATE = np.dtype(
    [(name, "<i8") for name in ("weights", "negatives", "ranked_negatives", "rehearsals")]
    + [(name, "<f4") for name in ("rate", "floor", "least_slope", "least_error", "label_power")]
)
# A slot's value is a signed weight above AdaGrad's sum of squares, each 16 bits of this unit.
_UNIT = f32(2**-11)
# Tables this small stay in the processor's cache, where asking ahead only costs time.
_CACHED_WORDS = 1 << 17


class Table(NamedTuple):
    state: Annotated[Array, _STATE]
    buckets: UInt32s
    next_parts: Int64s
    """For each leaf of a merged label the next, or NONE. Each keeps its classifier."""


class Scratch(NamedTuple):
    """Its lengths bound the labels of an update, and the features of a rehearsal."""

    labels: Array
    parts: Array
    margins: Array
    values: Array


class Classifiers:
    """Scoring needs no lock: a weight changes in one step, and a new table replaces the old."""

    def __init__(self, recipe: "Recipe") -> None:
        self._share, self._max_memory = recipe.classifiers.memory_share, recipe.settings.max_memory
        state = new_record(_STATE, asdict(recipe.classifiers))
        self.table = Table(state, new_buckets(64), np.zeros(0, np.int64))

    @property
    def bytes(self) -> int:
        return self.table.buckets.nbytes

    def grow(self) -> None:
        """Make a table that is half full larger."""
        size, weights = self.bytes // BUCKET_BYTES, int(self.table.state["weights"][0])
        self._resize(weights * 2 // 5 if weights > size * SLOTS // 2 else size)

    def fit(self, max_memory: int) -> None:
        self._max_memory = max_memory
        self._resize(self.bytes // BUCKET_BYTES)

    def _resize(self, wanted: int) -> None:
        state, buckets, _ = self.table
        size = self.bytes // BUCKET_BYTES
        wanted = min(wanted, int(self._max_memory * self._share) // BUCKET_BYTES)
        if wanted != size:
            state["weights"] = _rebuild(buckets, resized := new_buckets(wanted))
            self.table = self.table._replace(buckets=resized)

    def follow_merges(self, merged: dict[int, list[int]], labels: int) -> None:
        next_parts = np.full(labels if merged else 0, NONE)
        for number, leaves in merged.items():
            parts = [number, *(leaf for leaf in leaves if leaf != number)]
            next_parts[parts[:-1]] = parts[1:]
        self.table = self.table._replace(next_parts=next_parts)

    def header(self) -> Any:
        return [self.bytes // BUCKET_BYTES, int(self.table.state["weights"][0])]

    def restore(self, header: Any) -> None:
        size, self.table.state["weights"] = map(count, header)
        require(0 < size * BUCKET_BYTES <= self._max_memory, "the classifiers pass max_memory")
        self.table = self.table._replace(buckets=new_buckets(size))

    def arrays(self) -> list[Array]:
        return [self.table.buckets]

    def check(self) -> None:
        """Any bits are safe to use."""


@inline
def _multiplier(label: int) -> np.uint64:
    return u64(mix(label)) << u64(32) | u64(mix(-1 - label)) | u64(1)  # type: ignore[no-any-return]


@inline
def _key(multiplier: np.uint64, feature: int) -> int:
    return max(1, i64(multiplier * u64(feature) >> u64(32)))


@inline
def _bucket(buckets: Array, key: int) -> int:
    """Its first word."""
    return i64(u64(key) * u64(len(buckets) // BUCKET_WORDS) >> u64(32)) * BUCKET_WORDS  # type: ignore[no-any-return]


@inline
def _weight(value: int) -> int:
    return i64(np.int32(value)) >> 16  # type: ignore[no-any-return]


@inline
def _margin(buckets: Array, keys: Array, values: Array, label: int) -> np.float32:
    own, total = _multiplier(label), f32(0)
    for index in range(len(keys)):
        key = _key(own, keys[index])
        word = _bucket(buckets, key)
        place = first_of_8(buckets, 4 * word, key)
        weight = _weight(buckets[u64(word + SLOTS + (place & 7))]) * (place < SLOTS)
        total += f32(weight) * values[index]
    return total * _UNIT  # type: ignore[no-any-return]


@step
def score(
    table: Table, keys: Array, values: Array, labels: Array, margins: Array, parts: Array
) -> None:
    """Write each label's margin, and the part that gave it: a merged label's is its best."""
    for at in range(-1, len(labels)):
        if at + 1 < len(labels) and len(table.buckets) > _CACHED_WORDS:
            following = _multiplier(labels[at + 1])
            for feature in keys:
                prefetch(table.buckets, 4 * _bucket(table.buckets, _key(following, feature)))
        part, best = labels[at] if at >= 0 else NONE, f32(-np.inf)
        while part != NONE:
            margin = _margin(table.buckets, keys, values, part)
            if margin > best:
                best, margins[at], parts[at] = margin, margin, part
            part = table.next_parts[part] if part < len(table.next_parts) else NONE


@step
def _move(state: Record, buckets: Array, keys: Array, values: Array, label: int, by: float) -> None:
    """One AdaGrad step for a label whose error is `by`."""
    own = _multiplier(label)
    for index in range(len(keys)):
        key, slope = _key(own, keys[index]), f32(by) * values[index]
        word = _bucket(buckets, key)
        place, value = first_of_8(buckets, 4 * word, key), 0
        if place < SLOTS:
            value = i64(buckets[u64(word + SLOTS + place)])
        elif abs(slope) < state.least_slope:
            continue
        else:
            place = first_of_8(buckets, 4 * word, 0)
            state.weights += place < SLOTS
        squares = min(0xFFFF, (value & 0xFFFF) + int(slope * slope / _UNIT + f32(0.5)))
        move = state.rate * slope / np.sqrt(f32(squares) * _UNIT + state.floor)
        weight = max(-0x7FFF, min(0x7FFF, _weight(value) + int(np.rint(move / _UNIT))))
        if place == SLOTS:
            lightest = abs(weight)
            for other in range(SLOTS):
                size = abs(_weight(buckets[u64(word + SLOTS + other)]))
                place, lightest = (other, size) if size < lightest else (place, lightest)
        if place < SLOTS:
            buckets[u64(word + SLOTS + place)] = (weight & 0xFFFF) << 16 | squares
            buckets[u64(word + place)] = key


@step
def _update(
    table: Table, keys: Array, values: Array, labels: Array, true: int, scratch: Scratch
) -> None:
    """The first `true` labels apply. Each is set against all that do not, and a margin of 0."""
    state, odds, rest = table.state[0], scratch.margins, 1.0
    score(table, keys, values, labels, odds, scratch.parts)
    for at in range(len(labels)):
        odds[at] = math.exp(max(-40, min(40, odds[at])))
        rest += odds[at] * (at >= true)
    pushed, scale = (true == 0) / rest, 1 / max(1, true) ** state.label_power
    for at in range(len(labels)):
        pushed += (at < true) / (rest + odds[at])
        error = scale * (rest / (rest + odds[at]) if at < true else -odds[at] * pushed)
        if abs(error) > state.least_error:
            _move(state, table.buckets, keys, values, scratch.parts[at], error)


@inline
def _extend(labels: Array, length: int, more: Array, most: int) -> int:
    for label in more:
        if length < min(most, len(labels)) and not holds(labels[:length], label):
            labels[length], length = label, length + 1
    return length


@step
def learn(
    table: Table,
    keys: Array,
    values: Array,
    true: Array,
    rejected: Array,
    partial: bool,
    negatives: Array,
    scratch: Scratch,
) -> None:
    """`negatives` are the labels that may be wrong for the input, likeliest first."""
    labels = scratch.labels
    positive = _extend(labels, 0, true, len(labels) // 2)
    length = _extend(labels, positive, rejected, len(labels))
    length = _extend(labels, length, negatives, 0 if partial else length + table.state[0].negatives)
    _update(table, keys, values, labels[:length], positive, scratch)


@step
def list_negatives(
    store: Arrays, true: Array, ranked: Array, neighbours: Array, negatives: Array
) -> int:
    """An example's labels, which its neighbours may lack; the best ranked; the neighbours'."""
    length = _extend(
        negatives, _extend(negatives, 0, true, len(negatives) // 2), ranked, len(negatives)
    )
    for number in neighbours:
        if number != NONE:
            length = _extend(negatives, length, labels_of(store, number), len(negatives))
    return length


@step
def rehearse(table: Table, store: Arrays, number: int, negatives: Array, scratch: Scratch) -> None:
    entry = store.entries[number]
    values = scratch.values[: entry.features]
    for at in range(len(values)):
        values[at] = store.values[entry.start + at] * UNIT
    keys = store.words[entry.start : entry.start + len(values)]
    true, rejected = labels_of(store, number), rejected_of(store, number)
    learn(table, keys, values, true, rejected, entry.partial != 0, negatives, scratch)


@kernel
def _rebuild(old: UInt32s, new: UInt32s) -> int:
    """Move the weights to a table of another size, as far as they fit. Returns how many do."""
    kept = 0
    for word in range(0, len(old), BUCKET_WORDS):
        for slot in range(word, word + SLOTS):
            target = _bucket(new, old[slot])
            place = first_of_8(new, 4 * target, 0)
            if old[slot] and place < SLOTS:
                new[target + place], new[target + SLOTS + place] = old[slot], old[slot + SLOTS]
                kept += 1
    return kept
