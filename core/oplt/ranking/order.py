"""Sorting candidates, and cutting them to what a query asks for."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from oplt.compiled.arrays import Array, Float64s, Int64s
from oplt.compiled.jit import kernel
from oplt.compiled.records import Candidates
from oplt.compiled.sorting import sort_places
from oplt.data.results import Label, Ranking


def best(
    candidates: Candidates, keys: Array, scores: Array, k: int, names: Sequence[Label]
) -> list[Ranking]:
    """For each input, the `k` candidates with the least finite keys, and their scores.

    Labels with equal keys go by name, so that the order does not depend on which came first.
    """
    places, labels, kept, bounds, tied = _sort(*candidates[::2], keys, scores, k)
    pairs = list(zip(map(names.__getitem__, labels.tolist()), kept.tolist(), strict=True))
    rankings = [pairs[start:stop] for start, stop in pairwise(bounds.tolist())]
    for row in tied.tolist():
        keyed = zip(keys[places[bounds[row] : bounds[row + 1]]], rankings[row], strict=True)
        ordered = sorted(keyed, key=lambda entry: (entry[0], str(entry[1][0])))
        rankings[row] = [pair for _, pair in ordered[:k]]
    return rankings


@kernel
def _sort(
    labels: Int64s, bounds: Int64s, keys: Float64s, scores: Float64s, k: int
) -> tuple[Array, Array, Array, Array, Array]:
    """The places, labels, scores and bounds of those kept; and the inputs that have a tie.

    Any candidate that ties with the k-th is kept too.
    """
    places, ends = np.empty(len(keys), np.int64), np.zeros(len(bounds), np.int64)
    tied, ties, count = np.empty(len(bounds), np.int64), 0, 0
    for row in range(len(bounds) - 1):
        first = last = count
        for place in range(bounds[row], bounds[row + 1]):
            places[last] = place
            last += keys[place] < np.inf
        sort_places(places[first:last], keys)
        has_tie = False
        while count < last:
            equal = count > first and keys[places[count]] == keys[places[count - 1]]
            if count - first >= k and not equal:
                break
            has_tie, count = has_tie | equal, count + 1
        tied[ties], ties, ends[row + 1] = row, ties + has_tie, count
    kept_labels, kept_scores = np.empty(count, np.int64), np.empty(count)
    for at in range(count):
        kept_labels[at], kept_scores[at] = labels[places[at]], scores[places[at]]
    return places, kept_labels, kept_scores, ends, tied[:ties]
