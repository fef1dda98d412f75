"""A bound on scores that hardly any right answer checks: no more errors are reported than made.

Over the latest predictions, with s for each best score, the offset of the log odds is at most

    -(reported errors - Σ (1 - s) - √v) / v,    v = Σ s (1 - s)

which is one Newton step toward the offset at which the scores expect those errors, within chance.
It binds only where people report nearly every error, and never raises a score.

Errors also seem too many if some predictions were not counted. But then their mean score is that of
any errors, `v / Σ (1 - s)`, while those that an offset adds have `Σ s² (1 - s) / v`. An excess that
the errors' scores do not bear out lifts the bound for a while.
"""

import math

import numpy as np

from oplt.compiled.arrays import Record
from oplt.compiled.jit import inline

# All fade by predictions, so that it does not matter whether feedback comes in batches.
REPORTED = np.dtype(
    [
        # The reported errors, and the sum of their scores.
        *((name, "<f8") for name in ("errors", "scores")),
        # Over the predictions: Σ (1 - s), Σ s (1 - s) and Σ s² (1 - s).
        ("moments", "<f8", (3,)),
        # From 0 to 1: the belief that predictions go uncounted.
        ("uncounted", "<f8"),
    ]
)
_MEMORY, _UNCOUNTED_MEMORY = 1500, 4000
# A few predictions may go uncounted unnoticed, so the bound goes no lower than this.
_LOWEST = -0.7
# The share of the errors that may be in excess with no sign in their scores, which are noisy.
_UNEXPLAINED = 0.25


@inline
def fade(sums: Record, served: float) -> None:
    keep = math.exp(-served / _MEMORY)
    sums.errors, sums.scores = keep * sums.errors, keep * sums.scores
    for power in range(len(sums.moments)):
        sums.moments[power] *= keep
    sums.uncounted *= math.exp(-served / _UNCOUNTED_MEMORY)


@inline
def count_served(sums: Record, score: float, served: float) -> None:
    for power in range(len(sums.moments)):
        sums.moments[power] += served * score**power * (1 - score)


@inline
def count_error(sums: Record, score: float, weight: float) -> None:
    sums.errors, sums.scores = sums.errors + weight, sums.scores + weight * score
    expected, variance = sums.moments[0], sums.moments[1]
    if variance > 1 and _excess(sums) > 0:
        usual, added = variance / expected, sums.moments[2] / variance
        explained = (sums.scores - usual * sums.errors) / max(added - usual, 1e-6)
        if _excess(sums) - max(0.0, explained) > _UNEXPLAINED * sums.errors:
            sums.errors, sums.scores, sums.uncounted = expected, variance, 1


@inline
def _excess(sums: Record) -> float:
    return float(sums.errors - sums.moments[0] - math.sqrt(sums.moments[1]))


@inline
def most_offset(sums: Record) -> float:
    if sums.moments[1] <= 1:
        return 0.0
    return float(max(_LOWEST, min(0.0, -_excess(sums) / sums.moments[1])) * (1 - sums.uncounted))
