"""A bound on scores that hardly any right answer checks: no more errors are reported than made.

Over the latest predictions, with s for each best score, the offset of the log odds is at most

    -(reported errors - Σ (1 - s) - √v) / v,    v = Σ s (1 - s)

which is one Newton step toward the offset at which the scores expect those errors, within chance.
It binds only where people report nearly every error, and never raises a score.
"""

import math

import numpy as np

from oplt.compiled.arrays import Record
from oplt.compiled.jit import inline

# Sums that fade by predictions, so that it does not matter whether feedback comes in batches.
REPORTED = np.dtype([(name, "<f8") for name in ("errors", "expected", "variance")])
_MEMORY = 1500
# Predictions that were not counted look like further errors, so the bound goes no lower than this.
_LOWEST = -0.7


@inline
def count_served(sums: Record, served: float, expected: float, variance: float) -> None:
    keep = math.exp(-served / _MEMORY)
    sums.errors *= keep
    sums.expected, sums.variance = keep * sums.expected + expected, keep * sums.variance + variance


@inline
def most_offset(sums: Record) -> float:
    excess = sums.errors - sums.expected - math.sqrt(sums.variance)
    return max(_LOWEST, min(0.0, -excess / sums.variance)) if sums.variance > 1 else 0.0
