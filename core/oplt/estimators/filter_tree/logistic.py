"""The base learner of a filter tree that is trained in rounds: weighted logistic regression."""

from typing import Any, NamedTuple

import numpy as np
from scipy import optimize, special

from oplt.compiled.arrays import Array


class Nodes(NamedTuple):
    """What a level is trained on. Nodes share the rows of a matrix, which is never repeated."""

    matrix: Any
    rows: Array
    """Each node's row of the matrix."""
    earlier: Array
    """Each node's decisions so far, as numbers."""
    gains: Array
    """The sign is the decision to teach, and the size its weight."""


def slopes(margins: Array, gains: Array) -> Array:
    """The negative derivative of the weighted logistic loss by each margin."""
    result: Array = gains * special.expit(-np.sign(gains) * margins)
    return result


def fit(nodes: Nodes, l2: float, start: Array) -> Array:
    """The weights of the matrix's columns, then of the earlier decisions."""
    matrix, rows, earlier, gains = nodes
    height, width = matrix.shape
    transposed, signs, sizes = matrix.T, np.sign(gains), np.abs(gains)

    def objective(weights: Array) -> tuple[float, Array]:
        margins = (matrix @ weights[:width])[rows] + earlier @ weights[width:]
        loss = l2 / 2 * (weights @ weights) - sizes @ special.log_expit(signs * margins)
        slope = slopes(margins, gains)
        descent = np.concatenate([transposed @ np.bincount(rows, slope, height), slope @ earlier])
        return loss, l2 * weights - descent

    found = optimize.minimize(objective, start, jac=True, method="L-BFGS-B", options={"ftol": 1e-7})
    weights: Array = found.x
    return weights


def squared_gradients(nodes: Nodes, weights: Array) -> Array:
    """Each weight's sum over the nodes, from which AdaGrad can go on."""
    matrix, rows, earlier, gains = nodes
    height, width = matrix.shape
    margins = (matrix @ weights[:width])[rows] + earlier @ weights[width:]
    squares = slopes(margins, gains) ** 2
    by_row = np.bincount(rows, squares, height)
    return np.concatenate([(matrix * matrix).T @ by_row, squares @ earlier])
