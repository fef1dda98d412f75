"""How often labels applied, by the score that they were given, over a long time.

The calibration must follow the model, so it soon forgets, and where feedback is scarce it trusts
the ranker. A review queue hardly checks high scores, which may then be far too high. A promised
precision therefore rests on these counts, through a Bayesian logistic regression:

    P(right) = σ(x + a + b x + c max(0, x - logit(0.8))),    x = logit(score)

The last term keeps the checks of lower scores from vouching for the highest ones.
"""

import math

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.jit import step
from oplt.ranking.habits import BIN_SCORES, BINS, bin_of

# The rows of the counts.
SEEN, HITS = range(2)
# Counts fade over so many samples, or over so many that were no test, as in a sorted file.
_MEMORY, _UNTESTED_MEMORY = 2000, 100
# Lower scores are many, and say little of the high ones. They get the correction of the first.
_LEAST_SCORE, _HIGH_SCORE = 0.3, 0.8
# Log odds count up to this, so that the last digits of a score decide nothing.
_MOST_LOG_ODDS = 5.0
# The prior's standard deviations of a, b and c. Less promises sooner, and more often wrongly.
_PRIOR = np.array([0.5, 0.5, 0.3])
# Those of their change since the checks were made, which no number of checks lessens.
_CHANGE = np.array([0.15, 0, 0])
_NEWTON_STEPS = 20


def new_checks() -> Array:
    return np.zeros((2, BINS))


@step
def fade(checks: Array, is_test: bool) -> None:
    keep = 1 - 1 / (_MEMORY if is_test else _UNTESTED_MEMORY)
    for bin in range(BINS):
        checks[SEEN, bin] *= keep
        checks[HITS, bin] *= keep


@step
def count(checks: Array, score: float, hit: float, weight: float) -> None:
    """`hit` is the chance that the label applied."""
    if score >= _LEAST_SCORE:
        bin = bin_of(-math.log(score))
        checks[SEEN, bin] += weight
        checks[HITS, bin] += weight * hit


def corrected(checks: Array, scores: Array) -> tuple[Array, Array]:
    """The chance that each score's label applies, and the covariance of those chances."""
    (seen, hits), (log_odds, design), mode = checks, _terms(BIN_SCORES), np.zeros(3)
    for _ in range(_NEWTON_STEPS):
        fitted = 1 / (1 + np.exp(-log_odds - design @ mode))
        information = design.T * (seen * fitted * (1 - fitted)) @ design + np.diag(_PRIOR**-2)
        gradient = design.T @ (hits - seen * fitted) - mode / _PRIOR**2
        change = np.linalg.solve(information, gradient)
        # A full step can overshoot where scores are far off.
        mode += change / max(1.0, 2 * abs(change).max())
        if abs(change).max() < 1e-4:
            break
    log_odds, design = _terms(scores)
    chances = 1 / (1 + np.exp(-log_odds - design @ mode))
    slopes = design * (chances * (1 - chances))[:, None]
    return chances, slopes @ (np.linalg.inv(information) + np.diag(_CHANGE**2)) @ slopes.T


def _terms(scores: Array) -> tuple[Array, Array]:
    """x for each score, and its row of the design matrix."""
    clipped = np.clip(scores, 1e-9, 1 / (1 + math.exp(-_MOST_LOG_ODDS)))
    x, least, high = (np.log(one / (1 - one)) for one in (clipped, _LEAST_SCORE, _HIGH_SCORE))
    return x, np.column_stack([np.ones(len(x)), np.maximum(x, least), np.maximum(x - high, 0)])
