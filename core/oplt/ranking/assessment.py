"""How good a model now is on all traffic: its calibrated scores, averaged over recent inputs."""

import math
from dataclasses import replace

import numpy as np

from oplt.compiled.arrays import Array
from oplt.data.results import Assessment, AtThreshold
from oplt.ranking import calibration
from oplt.ranking.calibration import BEST, LONGEST_GAP, TOP, WARM_UP, Summary
from oplt.ranking.checks import corrected
from oplt.ranking.habits import BIN_SCORES, IF_RIGHT, IF_WRONG, OFFSETS
from oplt.ranking.isotonic import KNOTS

# Thresholds are the multiples of `1 / _STEPS`.
_STEPS = 20
# Feedback is selective if one outcome is believed to get less than this share of the other's.
_SELECTIVE = 0.8
# Under corrections alone, scores are about as sure as this many fair examples would make them.
_LEAST_CHECKS = 100
# Past this rate of feedback, the examples answer something other than the served predictions.
_MOST_RATE = 1.5

_Interval = tuple[float, float]


def assess(state: Summary, one_label: bool, *, by_checks: bool = False) -> Assessment:
    """With `by_checks`, P@1 rests on `checks` as the thresholds do, and not on the scores alone."""
    tally = state.tally[0]
    waiting = min(state.waiting[BEST].sum(), LONGEST_GAP)
    traffic = state.recent + state.waiting * waiting / max(1, state.waiting[BEST].sum())
    total = traffic[BEST].sum()
    is_served = calibration.knows_traffic(tally, waiting)
    if_right, if_wrong = state.selection @ IF_RIGHT, state.selection @ IF_WRONG
    is_selective = bool(min(if_right, if_wrong) < _SELECTIVE * max(if_right, if_wrong))
    # Without served scores, a few errors in a row look like corrections. It has to last.
    memory = calibration.recent_memory(tally["samples"])
    is_selective &= is_served or bool(tally["recent_examples"] < _SELECTIVE * memory)
    basis = Assessment(int(tally["samples"]), round(tally["fair"]), is_served, is_selective)
    if calibration.is_unchecked(tally):
        return replace(basis, is_unchecked=True)
    if tally["samples"] < WARM_UP or not total or (is_selective and not is_served):
        return basis

    plain = BIN_SCORES if one_label else np.interp(BIN_SCORES, KNOTS, state.values)
    odds = plain / (1 - np.minimum(plain, 1 - 1e-9)) * np.exp(OFFSETS)[:, None]
    by_offset, (best, listed) = odds / (1 + odds), traffic / total
    chances = plain if one_label else 1 / (1 + np.exp(-tally["offset"]) * (1 - plain) / plain)
    inputs = total if is_served else 2 * tally["recent_examples"]

    def mean_of(weights: Array, values: Array, covariance: Array) -> tuple[float, _Interval]:
        """Variance also comes from the offset, and from the few inputs that the traffic has."""
        shares, count = weights / weights.sum(), max(1.0, inputs * weights.sum())
        mean, shifted = float(shares @ values), by_offset @ shares
        variance = state.offset @ (shifted - state.offset @ shifted) ** 2
        variance += shares @ covariance @ shares + shares @ (values - mean) ** 2 / count
        return mean, _interval(mean, variance)

    true_labels = tally["labels"] / tally["complete"] if tally["labels"] else None

    def recall(right: Array) -> float | None:
        return min(1.0, float(right.sum() / true_labels)) if true_labels else None

    thresholds, (checked, covariance) = [], corrected(state.checks, chances)
    for step in range(_STEPS):
        reaches = chances >= step / _STEPS
        given, coverage = listed * reaches, float(best @ reaches)
        precision, interval = mean_of(given, checked, covariance) if given.any() else (None, None)
        thresholds.append(
            AtThreshold(step / _STEPS, precision, interval, recall(given * checked), coverage)
        )
    # All scores err together, by as much as the examples that lately checked them leave open.
    examples = max(2 * tally["recent_examples"], _LEAST_CHECKS)
    error = best @ (chances * (1 - chances)) / examples
    p_at_1, interval = mean_of(best, chances, np.full(covariance.shape, error))
    if by_checks:
        p_at_1, interval = mean_of(best, checked, covariance)
    rates = None
    if is_served and tally["served"]:
        share = tally["answered"] / tally["served"] / (if_right * p_at_1 + if_wrong * (1 - p_at_1))
        if share * max(if_right, if_wrong) < _MOST_RATE:
            rates = min(1.0, float(share * if_right)), min(1.0, float(share * if_wrong))
    right = listed * chances
    figures = p_at_1, interval, float(right.sum() / TOP), recall(right), thresholds, rates
    return Assessment(basis.examples, basis.fair_examples, is_served, is_selective, *figures)


def _interval(share: float, variance: float) -> _Interval:
    """Of 95%, and even in log odds: a high share may be far lower, but not far higher."""
    factor = math.exp(min(20.0, 1.96 * math.sqrt(variance) / max(1e-9, share * (1 - share))))
    return share / (share + (1 - share) * factor), share / (share + (1 - share) / factor)
