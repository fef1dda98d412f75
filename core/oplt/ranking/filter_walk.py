"""The walk through a condensed filter tree (Li and Lin, ICML 2014).

Level k decides label k. A path holds those decisions, and `own` is the input's part of a margin:

    path[k] = own[k] + Σ links[k, j] * path[j] > 0, over j < k
"""

import numpy as np

from oplt.compiled.arrays import Array, BoolMatrix, Float64Matrix, Int64s
from oplt.compiled.jit import inline, kernel

COSTS = ("f1", "jaccard", "hamming", "rank")
F1, JACCARD, HAMMING, RANK = range(4)


@inline
def margin_at(own: Array, links: Array, path: Array, level: int) -> float:
    margin: float = own[level]
    for earlier in range(level):
        margin += links[level, earlier] * path[earlier]
    return margin


@inline
def finish(own: Array, links: Array, path: Array, start: int) -> None:
    for level in range(start, len(own)):
        path[level] = margin_at(own, links, path, level) > 0


@inline
def decide(own: Array, links: Array, path: Array, level: int, take: bool, end: Array) -> None:
    """Follow a path to a level, decide there, and let the later levels finish."""
    for earlier in range(level):
        end[earlier] = path[earlier]
    end[level] = take
    finish(own, links, end, level + 1)


@inline
def cost_of(kind: int, truth: Array, path: Array, levels: int, true_labels: int) -> float:
    """`true_labels` also counts those that no level decides, which are always missed."""
    hits = taken = 0
    for level in range(levels):
        hits += path[level] & truth[level]
        taken += path[level]
    wrong, missed = taken - hits, true_labels - hits
    if kind == RANK:
        return missed * wrong + (hits * wrong + missed * (levels - taken - missed)) / 2
    if kind == HAMMING or wrong + missed == 0:
        return float(wrong + missed)
    return (wrong + missed) / (wrong + missed + (2 * hits if kind == F1 else hits))


@kernel
def follow(own: Float64Matrix, links: Float64Matrix) -> Array:
    """The predicted path of each row of `own`."""
    paths = np.zeros(own.shape, np.bool_)
    for row in range(len(own)):
        finish(own[row], links, paths[row], 0)
    return paths


@kernel
def branch(
    own: Float64Matrix, links: Float64Matrix, paths: BoolMatrix, levels: Int64s, take: bool
) -> Array:
    """Where each node leads after a decision. A node is a row of `own`, a path and a level."""
    ends = np.zeros(paths.shape, np.bool_)
    for node in range(len(paths)):
        decide(own[node], links, paths[node], levels[node], take, ends[node])
    return ends


@kernel
def costs(kind: int, truths: BoolMatrix, paths: BoolMatrix) -> Array:
    result = np.empty(len(paths))
    for row in range(len(paths)):
        true_labels = 0
        for applies in truths[row]:
            true_labels += applies
        result[row] = cost_of(kind, truths[row], paths[row], paths.shape[1], true_labels)
    return result
