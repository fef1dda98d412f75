"""CraftML's split: cluster a node's examples by their labels, and route by the clusters' features.

Each cluster has a lane, so one step compares an example with all of them.
"""

import numpy as np

from oplt.candidates.forests.level import Entries, Level, Split, best_lane, end_of_column
from oplt.candidates.forests.rows import Rows, hashed
from oplt.compiled.arrays import Array, Float32Matrix, UInt8s
from oplt.compiled.jit import f32, inline, kernel, step, u64
from oplt.compiled.lanes import (
    LANES,
    Lanes,
    below,
    count_bits,
    everywhere,
    lowest_bit,
    square_root,
    where,
)
from oplt.compiled.simd import load_16_floats, store_16_floats

_ROW = 4 * LANES
# The cluster of an example that is not in the sample.
LEFT_OUT = LANES


@kernel
def project(rows: Rows, salt: int, dimensions: int) -> Rows:
    """Signed feature hashing. Collisions are not summed, so a row may have a column twice."""
    columns, values = np.empty(len(rows.values), np.int32), np.empty(len(rows.values), np.float32)
    for at in range(len(values)):
        columns[at], sign = hashed(rows.columns[at], salt, dimensions)
        values[at] = sign * rows.values[at]
    return Rows(columns, values, rows.bounds.copy())


@inline
def _increase(table: Array, row: int, change: Lanes) -> None:
    store_16_floats(table, row * _ROW, load_16_floats(table, row * _ROW) + change)


@kernel
def cluster(
    level: Level, labels: Rows, width: int, shape: tuple[int, int, int], random: Float32Matrix
) -> Array:
    """Spherical k-means from a k-means++ start. Returns each example's cluster.

    `shape` is k, the rounds and the size of a sample. `random` has three numbers for each example.
    """
    k, rounds, most = shape
    clusters = np.empty(len(random), np.uint8)
    centres, scores = np.zeros((width + 1, LANES), np.float32), np.zeros((2, LANES), np.float32)
    sample, distances = np.zeros(len(random), np.int32), np.zeros(len(random), np.float32)
    for node in range(len(level.starts)):
        examples, size = level.examples[level.bounds[node] : level.bounds[node + 1]], 0
        for example in examples:
            clusters[example], sample[size] = LEFT_OUT, example
            size += random[example, 0] * len(examples) < most
        chosen = sample[:size]
        found = _seed(labels, chosen, k, random, distances, centres)
        for _ in range(rounds):
            for example in chosen:
                total = everywhere(0)
                for at in range(labels.bounds[example], labels.bounds[example + 1]):
                    total += load_16_floats(centres, labels.columns[at] * _ROW) * labels.values[at]
                store_16_floats(scores, 0, total * load_16_floats(centres, width * _ROW))
                best = best_lane(scores, 0, found)
                # One that shares no label with any centre goes anywhere, to keep the sizes even.
                clusters[example] = best if scores[0, best] > 0 else random[example, 2] * found
            _clear(labels, chosen, centres)
            store_16_floats(scores, _ROW, 1e-12)
            _recentre(labels, chosen, clusters, centres, scores[1])
        _clear(labels, chosen, centres)
    return clusters


@step
def _seed(
    labels: Rows, sample: Array, k: int, random: Array, distances: Array, centres: Array
) -> int:
    """k-means++ seeding. Returns the number of distinct centres."""
    total = float(len(sample))
    for example in sample:
        distances[example] = 1
    for index in range(min(k, len(sample))):
        if total < 1e-6:
            return index
        left, drawn = random[sample[index], 1] * total, sample[0]
        for example in sample:
            if left >= 0 and distances[example] > 0:
                left, drawn = left - distances[example], example
        for at in range(labels.bounds[drawn], labels.bounds[drawn + 1]):
            centres[labels.columns[at], index] = labels.values[at]
        centres[-1, index], total = 1, 0.0
        for example in sample:
            cosine = f32(0)
            for at in range(labels.bounds[example], labels.bounds[example + 1]):
                cosine += centres[u64(labels.columns[u64(at)]), index] * labels.values[u64(at)]
            distances[example] = min(distances[example], (1 - cosine) ** 2 * (cosine < 0.9999))
            total += distances[example]
    return min(k, len(sample))


@step
def _clear(labels: Rows, sample: Array, centres: Array) -> None:
    for example in sample:
        for at in range(labels.bounds[example], labels.bounds[example + 1]):
            store_16_floats(centres, labels.columns[u64(at)] * _ROW, 0)


@step
def _recentre(labels: Rows, sample: Array, clusters: Array, centres: Array, squares: Array) -> None:
    """Sum each cluster's labels. The last row of `centres` gets each sum's `1 / norm`."""
    for example in sample:
        own = clusters[example]
        for at in range(labels.bounds[example], labels.bounds[example + 1]):
            column, value = u64(labels.columns[u64(at)]), labels.values[u64(at)]
            squares[own] += value * (f32(2) * centres[column, own] + value)
            centres[column, own] += value
    store_16_floats(centres, (len(centres) - 1) * _ROW, 1 / square_root(load_16_floats(squares, 0)))


@kernel
def route_by_means(level: Level, clusters: UInt8s, k: int, width: int, per_example: float) -> Split:
    """A child's weights are its cluster's mean at norm 1.

    A node keeps its largest weights: `per_example` for each of its examples.
    """
    entries, nodes = level.entries, len(level.starts)
    means, bounds = np.zeros((width + 1, LANES), np.float32), np.zeros(width + 1, np.int64)
    scores = np.zeros((len(clusters), LANES), np.float32)
    choices = np.zeros(len(clusters), np.uint8)
    room, used, marks = len(entries.values), 0, np.zeros((LANES + 1, LANES), np.float32)
    # A row for each cluster, with 1 in its lane; and one of zeros, for those left out.
    for index in range(LANES):
        marks[index, index] = 1
    kept = Rows(np.empty(room, np.int32), np.empty(room, np.float32), np.zeros(nodes + 1, np.int64))
    for node in range(nodes):
        examples = level.examples[level.bounds[node] : level.bounds[node + 1]]
        count = _sum(entries, level.starts[node], level.stops[node], clusters, marks, means, bounds)
        least = _least_kept(means[:count], per_example * len(examples))
        for column in range(count):
            mean = load_16_floats(means, column * _ROW)
            large = below(least, mean) | below(mean, -least)
            if large:
                mean = where(large, mean, 0)
                for at in range(bounds[column], bounds[column + 1]):
                    _increase(scores, entries.examples[u64(at)], mean * entries.values[u64(at)])
            while large:
                child, large = lowest_bit(large), large & (large - 1)
                kept.columns[used] = entries.columns[bounds[column]] * LANES + child
                kept.values[used], used = means[column, child], used + 1
        kept.bounds[node + 1] = used
        for example in examples:
            choices[example] = best_lane(scores, example, k)
    return Split(choices, Rows(kept.columns[:used], kept.values[:used], kept.bounds))


@step
def _sum(
    entries: Entries,
    start: int,
    stop: int,
    clusters: Array,
    marks: Array,
    means: Array,
    bounds: Array,
) -> int:
    """Write the means, a row for each of the node's columns. Returns how many those are."""
    count, squares = 0, everywhere(1e-12)
    while start < stop:
        end, total = end_of_column(entries.columns, start, stop), everywhere(0)
        for at in range(start, end):
            own = clusters[u64(entries.examples[u64(at)])]
            total += load_16_floats(marks, own * _ROW) * entries.values[u64(at)]
        store_16_floats(means, count * _ROW, total)
        squares += total * total
        bounds[count], start, count = start, end, count + 1
    bounds[count], scale = stop, 1 / square_root(squares)
    for column in range(count):
        store_16_floats(means, column * _ROW, load_16_floats(means, column * _ROW) * scale)
    return count


@step
def _least_kept(means: Array, most: float) -> float:
    """A threshold that at most `most` weights exceed in magnitude, found by bisection."""
    low, high = 0.0, 1.0
    for turn in range(12):
        size, larger = f32(((low + high) / 2) ** 2 if turn else 0), 0
        for column in range(len(means)):
            mean = load_16_floats(means, column * _ROW)
            larger += count_bits(below(size, mean) | below(mean, -size))
        if larger <= most and not turn:
            return 0.0
        if turn:
            low, high = (low, (low + high) / 2) if larger <= most else ((low + high) / 2, high)
    return high**2
