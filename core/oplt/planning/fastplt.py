"""FastPLT (Jasinska et al., 2017): each split lowers the loss of its own two classifiers.

A split alternates between fitting an L1 logistic model for each side, and moving the labels whose
move lowers the loss. Unlike in the paper, each side keeps at least half of its share of the labels,
because the loss is least with all on one side. Partial examples are left out, because they give no
negatives.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy import sparse

from oplt.compiled.arrays import Array
from oplt.data.checked import checked
from oplt.planning.halving import Halving
from oplt.planning.logistic import Logistic
from oplt.planning.matrices import Matrix, shared_columns
from oplt.planning.planner import Branch, Context

if TYPE_CHECKING:
    from oplt.planning.history import History

# Steps of each fit. Later rounds go on from the same weights, so few are needed.
_STEPS = 15
# A side keeps this fraction of its share of the labels: the loss is least with all on one.
_LEAST_SHARE = 0.5


@dataclass(frozen=True)
class FastPLT(Halving):
    start: str = checked("sorted", choices=("sorted", "random"))
    """How each node's labels are split before any of them moves."""
    penalty: float = checked(1.0, low=0, high=1000)
    """The weight of the L1 norm beside the summed log loss."""
    rounds: int = checked(8, low=0, high=1000)
    """The most rounds of fitting and moving in a split."""

    @property
    def reads_features(self) -> bool:
        return True

    def plan(self, history: "History", context: Context) -> Branch:
        if self.start == "sorted":
            order = history.by_frequency(context.rng)
        else:
            order = context.rng.permutation(len(history.names))
        # A partial example cannot say that a side has none of its labels.
        full = np.flatnonzero(~history.partial)
        bias = sparse.csr_array(np.ones((len(history.partial), 1), np.float32))
        features = sparse.hstack([history.features, bias], format="csr")
        examples = history.labels[full].T.tocsr()[order]
        return self.tree_of(_Node(self, order, examples, features, full), context)


class _Node(NamedTuple):
    options: FastPLT
    labels: Array
    examples: Matrix
    """The node's labels by its parent's examples."""
    features: Matrix
    rows: Array
    """Where those examples are in `features`."""

    def halve(self, size: int) -> tuple["_Node", "_Node"]:
        reached = np.unique(self.examples.indices)
        examples, features = self.examples[:, reached], self.features[self.rows[reached]]
        features = shared_columns(features)
        split = Split(examples, features, size, self.options.penalty)
        for _ in range(self.options.rounds):
            split.fit()
            if not split.move():
                break
        rows = np.arange(len(reached))
        left, right = (
            _Node(self.options, self.labels[side], examples[side], features, rows)
            for side in (split.sides == 0, split.sides == 1)
        )
        return left, right


class Split:
    """Labels on two sides, each with a model of "has a label here". No step raises the loss."""

    def __init__(self, examples: Matrix, features: Matrix, size: int, penalty: float) -> None:
        count = examples.shape[0]
        self.sides = (np.arange(count) >= size).astype(np.int64)
        self._examples = examples
        self._models = [Logistic(features, penalty) for _ in range(2)]
        self._least = [max(1, int(share * _LEAST_SHARE)) for share in (size, count - size)]
        # By side, how many labels each example has there.
        self._held = [examples.T @ (self.sides == side).astype(np.float32) for side in range(2)]

    def fit(self) -> None:
        for model, held in zip(self._models, self._held, strict=True):
            model.fit(held > 0, _STEPS)

    def move(self) -> int:
        """Move each label whose move lowers the loss, the best first. Returns how many moved."""
        examples, sides, held = self._examples, self.sides, self._held
        everyone = slice(None)
        changes = np.where(sides, *(examples @ self._changes(side, everyone) for side in (1, 0)))
        sizes, moved = np.bincount(sides, minlength=2).tolist(), 0
        for label in np.argsort(changes, kind="stable")[: np.count_nonzero(changes < 0)].tolist():
            side = sides[label]
            own = examples.indices[examples.indptr[label] : examples.indptr[label + 1]]
            # Labels share examples, so earlier moves may have changed what this one is worth.
            if sizes[side] > self._least[side] and self._changes(side, own).sum() < 0:
                held[side][own] -= 1
                held[1 - side][own] += 1
                sizes[side], sizes[1 - side] = sizes[side] - 1, sizes[1 - side] + 1
                sides[label], moved = 1 - side, moved + 1
        return moved

    def _changes(self, side: int, examples: Array | slice) -> Array:
        """What each example's loss would gain if one of its labels left this side.

        At margin z, `loss(target 0) = loss(target 1) + z`.
        """
        here, there = (self._models[one].margins[examples] for one in (side, 1 - side))
        last, first = self._held[side][examples] == 1, self._held[1 - side][examples] == 0
        changes: Array = here * last - there * first
        return changes


PLANNER = FastPLT
