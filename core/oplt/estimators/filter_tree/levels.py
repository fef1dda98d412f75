"""The classifiers of a condensed filter tree, one a level, and the two ways to train them."""

from typing import Any

import numpy as np

from oplt.compiled.arrays import Array
from oplt.estimators.filter_tree import logistic
from oplt.estimators.filter_tree.costs import CostFunction
from oplt.ranking import filter_walk

# Added to AdaGrad's sums. With less, a new feature takes a full step however small its error.
_DAMPING = 0.1


class Levels:
    """Linear classifiers over numbered features and the decisions so far."""

    def __init__(self, features: int, levels: int) -> None:
        self.weights, self.weight_squares = np.zeros((2, features, levels))
        self.links, self.link_squares = np.zeros((2, levels, levels))
        # Gains are divided by their mean on each level, so that a cost's unit does not matter.
        self.stakes, self.nodes = np.zeros((2, levels))

    def __len__(self) -> int:
        return len(self.links)

    def grown(self, features: int, levels: int) -> "Levels":
        """These levels if they have the room, or else a larger copy."""
        room = len(self.weights)
        if features <= room and levels == len(self):
            return self
        larger = Levels(room if features <= room else max(features, 2 * room), levels)
        for name, array in vars(self).items():
            getattr(larger, name)[tuple(map(slice, array.shape))] = array
        return larger

    def predict(self, columns: Array, values: Array) -> Array:
        own = values @ self.weights[columns]
        path: Array = filter_walk.follow(own[np.newaxis], self.links)[0]
        return path

    def gains(
        self, own: Array, paths: Array, at: Array, truths: Array, cost_of: CostFunction
    ) -> Array:
        """For each node, how much less it costs to take its label than to leave it out.

        A node is a row of each array: the input's margins, a path, a level on it, the true set.
        """
        left_out, taken = (
            cost_of(truths, filter_walk.branch(own, self.links, paths, at, take))
            for take in (False, True)
        )
        gains: Array = left_out - taken
        return gains

    def learn(
        self, columns: Array, values: Array, truth: Array, cost_of: CostFunction, rate: float
    ) -> None:
        """One AdaGrad step at each node of the true path and of the predicted one."""
        size = len(self)
        own = values @ self.weights[columns]
        paths = np.stack([truth, self.predict(columns, values)])
        gains = self.gains(
            np.tile(own, (2 * size, 1)),
            paths.repeat(size, axis=0),
            np.tile(np.arange(size), 2),
            np.tile(truth, (2 * size, 1)),
            cost_of,
        ).reshape(2, size)
        # Nothing has changed so far, so an error in the user's cost leaves the levels whole.
        self.stakes += np.abs(gains).sum(axis=0)
        self.nodes += 2
        # An example's two paths together weigh one, as all its paths do in `fit`.
        gains *= self.nodes / (2 * np.where(self.stakes > 0, self.stakes, 1))
        slopes = logistic.slopes(own + paths @ self.links.T, gains)
        descent = np.outer(values, slopes.sum(axis=0))
        self.weight_squares[columns] += descent**2
        self.weights[columns] += rate * descent / np.sqrt(_DAMPING + self.weight_squares[columns])
        descent = np.tril(slopes.T @ paths, -1)
        self.link_squares += descent**2
        self.links += rate * descent / np.sqrt(_DAMPING + self.link_squares)

    def fit(
        self, matrix: Any, truths: Array, cost_of: CostFunction, rounds: int, l2: float
    ) -> None:
        """Train from the last level to the first; add the predicted paths; and do it again."""
        examples, features = matrix.shape
        rows, paths, counts = np.arange(examples), truths, np.ones(examples)
        own = matrix @ self.weights
        for done in range(rounds):
            if done:
                predicted = filter_walk.follow(own, self.links)
                rows, paths, counts = _add_paths(rows, paths, counts, predicted)
            for level in reversed(range(len(self))):
                at = np.full(len(rows), level)
                gains = counts * self.gains(own[rows], paths, at, truths[rows], cost_of)
                self.stakes[level], self.nodes[level] = np.abs(gains).sum(), counts.sum()
                # The weights sum to the number of examples, so `l2` means the same in each round.
                gains = gains / (self.stakes[level] or 1) * examples
                nodes = logistic.Nodes(matrix, rows, paths[:, :level].astype(np.float64), gains)
                start = np.concatenate([self.weights[:, level], self.links[level, :level]])
                weights = logistic.fit(nodes, l2, start)
                self.weights[:, level], self.links[level, :level] = np.split(weights, [features])
                own[:, level] = matrix @ self.weights[:, level]
                if done == rounds - 1:
                    squares = np.split(logistic.squared_gradients(nodes, weights), [features])
                    self.weight_squares[:, level], self.link_squares[level, :level] = squares


def _add_paths(rows: Array, paths: Array, counts: Array, new: Array) -> tuple[Array, Array, Array]:
    """Add one path for each example. A path that it has already is counted, not stored again."""
    again = (paths == new[rows]).all(axis=1)
    fresh = np.setdiff1d(np.arange(len(new)), rows[again])
    return (
        np.concatenate([rows, fresh]),
        np.concatenate([paths, new[fresh]]),
        np.concatenate([counts + again, np.ones(len(fresh))]),
    )
