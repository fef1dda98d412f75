"""Logistic regression under an L1 penalty, by steps that never raise the loss."""

import numpy as np
from scipy.special import expit

from oplt.compiled.arrays import Array
from oplt.planning.matrices import Matrix


class Logistic:
    """One model over fixed examples, whose targets may change between fits.

    The method is monotone FISTA (Beck and Teboulle, 2009), with a step size for each feature.
    """

    def __init__(self, features: Matrix, penalty: float) -> None:
        self._features, self._columns, self._penalty = features, features.T, penalty
        self.weights = np.zeros(features.shape[1], np.float32)
        self.margins = np.zeros(features.shape[0], np.float32)
        # A diagonal that bounds the curvature from above, so a step from `weights` is safe.
        sizes = abs(features)
        curvature = sizes.T @ (sizes @ np.ones_like(self.weights)) / 4
        self._steps = 1 / curvature.clip(min=1e-6)

    def loss(self, targets: Array) -> float:
        return self._loss(self.weights, self.margins, targets)

    def fit(self, targets: Array, steps: int) -> None:
        """Go on from the present weights."""
        wanted, least = targets.astype(np.float32), self.loss(targets)
        shrinkage = self._steps * np.float32(self._penalty)
        ahead, margins_ahead, run = self.weights, self.margins, 0
        for _ in range(steps):
            weights = ahead - self._steps * (self._columns @ (expit(margins_ahead) - wanted))
            weights -= weights.clip(-shrinkage, shrinkage)
            margins = self._features @ weights
            loss = self._loss(weights, margins, targets)
            if loss < least:
                momentum, run = np.float32(run / (run + 3)), run + 1
                ahead = weights + momentum * (weights - self.weights)
                margins_ahead = margins + momentum * (margins - self.margins)
                self.weights, self.margins, least = weights, margins, loss
            elif run:
                ahead, margins_ahead, run = self.weights, self.margins, 0
            else:
                return

    def _loss(self, weights: Array, margins: Array, targets: Array) -> float:
        wrong = np.where(targets, -margins, margins)
        losses = np.maximum(wrong, 0) + np.log1p(np.exp(-np.abs(wrong)))
        size = np.abs(weights).sum(dtype=np.float64)
        return float(losses.sum(dtype=np.float64) + self._penalty * size)
