"""Scores that mean what they say, learned from predictions made before learning."""

import math

import numpy as np

from oplt.kernels import calibrate
from oplt.kernels.calibrate import KNOTS, MAP
from oplt.kernels.jit import Array
from oplt.kernels.layout import Shortlists, Targets


class Calibration:
    """A strictly increasing map of the raw score, so it never changes a ranking.

    It starts as the identity, and stays that in a one-label model, whose scores sum to 1.
    """

    def __init__(self, fixed: bool) -> None:
        self.fixed = fixed
        self.table = np.zeros((3, len(KNOTS)))
        self.table[MAP] = KNOTS
        self.samples = 0

    @property
    def map(self) -> Array:
        """The map as it is now. It stays whole while learning goes on."""
        return KNOTS if self.fixed else self.table[MAP]

    def observe(
        self, shortlists: Shortlists, targets: Targets, known: Array
    ) -> tuple[Array, Array]:
        """Learn from sampled predictions. Returns their scores as they stood, and their hits."""
        table = self.table.copy()
        scores, hits, self.samples = calibrate.observe(
            table, self.samples, shortlists, targets, known
        )
        self.table = table
        return np.exp(-shortlists.costs) if self.fixed else scores, hits


def cost_bound(mapped: Array, threshold: float) -> float:
    """A cost above which no label reaches the threshold, with a little slack for rounding."""
    raw = float(np.interp(threshold, mapped, KNOTS))
    return 1e-4 - math.log(raw) if raw > 0 else math.inf
