"""Scoring candidates, sorting them, and cutting them to what a query asks for."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Float32s, Float64s, Int64s
from oplt.compiled.jit import inline, kernel, step
from oplt.compiled.records import Candidates
from oplt.compiled.sorting import sort_places
from oplt.data.results import Label, Ranking
from oplt.data.served import SHAPE
from oplt.ranking.calibration import Scale, calibrate, count_scores
from oplt.ranking.known import Gains, gain_of


class Choice(NamedTuple):
    """A query in the labels' numbers."""

    k: int
    threshold: float
    listed: Int64s
    """Sorted. The labels that are allowed if `includes`, and else those that are not."""
    includes: bool
    penalties: Float32s
    """Empty, or by label what is added to its cost to order it."""
    gains: Gains


Chosen = tuple[Array, Array, Array, Array, bool, Array]
"""The labels, scores, keys and bounds of those kept, whether any tie, and `count_scores`."""


@inline
def _is_allowed(choice: Choice, label: int) -> bool:
    at = np.searchsorted(choice.listed, label)
    return bool(at < len(choice.listed) and choice.listed[at] == label) == choice.includes


@step
def _judge(
    label: int, cost: float, chance: float, scale: Scale, choice: Choice
) -> tuple[float, float]:
    """A candidate's score, and the key that orders it: infinite if it is not wanted."""
    if choice.gains.prior < 1:
        cost = math.log1p(math.expm1(cost) * math.exp(-gain_of(choice.gains, label)))
    score = calibrate(scale, cost) * chance
    # A label that has come since the penalties is as rare as can be.
    key = cost + choice.penalties[label] if 0 <= label < len(choice.penalties) else cost
    return score, key if score >= choice.threshold and _is_allowed(choice, label) else math.inf


@kernel
def choose(candidates: Candidates, chances: Float64s, scale: Scale, choice: Choice) -> Chosen:
    """For each input, the `k` candidates with the least keys, and any that ties with the last.

    Each input's scores are multiplied by its chance of being in scope.
    """
    total, (labels, costs, bounds) = len(candidates.labels), candidates
    scores, keys, places = np.empty(total), np.empty(total), np.empty(total, np.int64)
    ends, counts, count, has_tie = (
        np.zeros(len(bounds), np.int64),
        np.zeros(SHAPE, np.int64),
        0,
        False,
    )
    for row in range(len(bounds) - 1):
        first = last = count
        count_scores(costs[bounds[row] : bounds[row + 1]], counts)
        for at in range(bounds[row], bounds[row + 1]):
            scores[at], keys[at] = _judge(labels[at], costs[at], chances[row], scale, choice)
            places[last], last = at, last + (keys[at] < np.inf)
        sort_places(places[first:last], keys)
        while count < last:
            equal = count > first and keys[places[count]] == keys[places[count - 1]]
            if count - first >= choice.k and not equal:
                break
            has_tie, count = has_tie | equal, count + 1
        ends[row + 1] = count
    kept_labels, kept_scores, kept_keys = (
        np.empty(count, np.int64),
        np.empty(count),
        np.empty(count),
    )
    for at, place in enumerate(places[:count]):
        kept_labels[at], kept_scores[at], kept_keys[at] = labels[place], scores[place], keys[place]
    return kept_labels, kept_scores, kept_keys, ends, has_tie, counts


def as_rankings(chosen: Chosen, k: int, names: Sequence[Label]) -> list[Ranking]:
    """Labels with equal keys go by name, so that the order does not depend on which came first."""
    labels, scores, keys, bounds, has_tie, _ = chosen
    pairs = list(zip(map(names.__getitem__, labels.tolist()), scores.tolist(), strict=True))
    if not has_tie:
        return [pairs[start:stop] for start, stop in pairwise(bounds.tolist())]
    keyed = [(key, str(pair[0]), pair) for key, pair in zip(keys.tolist(), pairs, strict=True)]
    rows = (sorted(keyed[start:stop])[:k] for start, stop in pairwise(bounds.tolist()))
    return [[pair for _, _, pair in row] for row in rows]
