"""How good a model now is on all traffic: its calibrated scores, averaged over recent inputs."""

import math
from dataclasses import replace

import numpy as np

from oplt.compiled.arrays import Array
from oplt.data.results import Assessment, AtThreshold
from oplt.ranking import calibration
from oplt.ranking.calibration import BEST, LONGEST_GAP, TOP, WARM_UP, Summary
from oplt.ranking.habits import BIN_SCORES, IF_RIGHT, IF_WRONG, OFFSETS
from oplt.ranking.isotonic import KNOTS

# Thresholds are the multiples of `1 / _STEPS`.
_STEPS = 20
# Feedback is selective if one outcome is believed to get less than this share of the other's.
_SELECTIVE = 0.8
# Under corrections alone, scores are about as sure as this many fair examples would make them.
_LEAST_CHECKS = 100


def assess(state: Summary, one_label: bool) -> Assessment:
    tally = state.tally[0]
    waiting = min(state.waiting[BEST].sum(), LONGEST_GAP)
    traffic = state.recent + state.waiting * waiting / max(1, state.waiting[BEST].sum())
    total = traffic[BEST].sum()
    is_served = calibration.knows_traffic(tally, waiting)
    if_right, if_wrong = state.selection @ IF_RIGHT, state.selection @ IF_WRONG
    is_selective = bool(min(if_right, if_wrong) < _SELECTIVE * max(if_right, if_wrong))
    basis = Assessment(int(tally["samples"]), round(tally["fair"]), is_served, is_selective)
    if calibration.is_unchecked(tally):
        return replace(basis, is_unchecked=True)
    if tally["samples"] < WARM_UP or not total or (is_selective and not is_served):
        return basis

    plain = BIN_SCORES if one_label else np.interp(BIN_SCORES, KNOTS, state.values)
    odds = plain / (1 - np.minimum(plain, 1 - 1e-9)) * np.exp(OFFSETS)[:, None]
    by_offset, (best, listed) = odds / (1 + odds), traffic / total
    chances = plain if one_label else 1 / (1 + np.exp(-tally["offset"]) * (1 - plain) / plain)
    # Variance comes from the offset, from the few examples that the scores were lately checked by,
    # and from the few inputs that the traffic is known by.
    checks = max(2 * tally["recent_examples"], _LEAST_CHECKS)
    asked = state.asked / state.asked.sum() if state.asked.any() else best
    inputs = total if is_served else 2 * tally["recent_examples"]

    def mean_of(weights: Array) -> tuple[float, tuple[float, float]]:
        shares, count = weights / weights.sum(), max(1.0, inputs * weights.sum())
        mean = float(shares @ chances)
        variance = state.offset @ (by_offset @ shares - state.offset @ by_offset @ shares) ** 2
        # A review queue checks few of the high scores.
        checked = min(weights.sum(), asked[weights > 0].sum())
        variance += shares @ (chances * (1 - chances)) / max(1.0, checks * checked)
        spread = 1.96 * math.sqrt(variance + shares @ (chances - mean) ** 2 / count)
        return mean, (max(0.0, mean - spread), min(1.0, mean + spread))

    true_labels = tally["labels"] / tally["complete"] if tally["labels"] else None

    def recall(weights: Array) -> float | None:
        return min(1.0, float(weights @ chances / true_labels)) if true_labels else None

    thresholds = []
    for step in range(_STEPS):
        reaches = chances >= step / _STEPS
        precision, interval = mean_of(listed * reaches) if listed @ reaches else (None, None)
        coverage = float(best @ reaches)
        thresholds.append(
            AtThreshold(step / _STEPS, precision, interval, recall(listed * reaches), coverage)
        )
    p_at_1, interval = mean_of(best)
    rates = None
    if is_served and tally["served"]:
        share = tally["answered"] / tally["served"] / (if_right * p_at_1 + if_wrong * (1 - p_at_1))
        rates = min(1.0, float(share * if_right)), min(1.0, float(share * if_wrong))
    figures = p_at_1, interval, float(listed @ chances / TOP), recall(listed), thresholds, rates
    return Assessment(basis.examples, basis.fair_examples, is_served, is_selective, *figures)
