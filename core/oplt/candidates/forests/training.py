"""Growing a forest's trees, on all cores."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from oplt.candidates.forests import clusters, logistic, ndcg
from oplt.candidates.forests.grow import Tree, grow, root_of
from oplt.candidates.forests.leaves import Leaves
from oplt.candidates.forests.level import Level, Split
from oplt.candidates.forests.rows import Rows
from oplt.candidates.forests.space import Space
from oplt.candidates.forests.splits import Splits
from oplt.compiled.arrays import Array
from oplt.compiled.lanes import LANES
from oplt.data.results import Progress
from oplt.errors import ConflictError
from oplt.recipe import Recipe
from oplt.threads import cores

# The most rounds of ranking labels and moving examples. Few nodes need more.
_NDCG_ROUNDS = 10
# A rough separator is quick, and the other trees make up for its errors.
_SOLVER_ROUNDS, _SOLVER_PASSES = 3, 4
# CraftML's k-means, as published: its rounds, and its sample.
_CLUSTER_ROUNDS, _SAMPLE_SIZE = 2, 20_000
_ENTRY_BYTES = 8
# CraftML hashes a few columns into this many times more, so that they seldom collide.
_SPREAD = 16


class Training:
    """Examples that each have a label. `weights` are by label, and `room` is in bytes."""

    def __init__(
        self, recipe: Recipe, space: Space, inputs: Rows, labels: Rows, weights: Array, room: int
    ) -> None:
        self._recipe, self._options, self._room = recipe, recipe.forest, room
        self._space, self._labels, self._n_labels = space, labels, len(weights)
        algorithm, self._dimensions = recipe.settings.algorithm, 0
        if algorithm == "craftml":
            self._dimensions = max(1, min(self._options.dimensions, _SPREAD * space.n_features))
            self._inputs = inputs
            return
        self._width = space.width_with_known if algorithm == "swiftxml" else len(space.keys)
        if self._width * LANES >= 2**31:
            raise ConflictError("X", f"has too many features for a forest: {space.n_features:,}")
        self._gains = ndcg.gains(labels, weights)
        if algorithm == "swiftxml":
            inputs = space.with_known(inputs, labels)
        self._root = root_of(inputs.matrix(self._width))

    def run(
        self, counted: Array, threads: int | None, progress: Progress | None
    ) -> tuple[Splits, Leaves]:
        """Each tree has its own seed, so the number of threads changes nothing.

        `counted` is how much each example counts in the leaves.
        """
        total, used = self._recipe.settings.forest_trees, 0
        salts = np.random.default_rng(self._recipe.settings.seed).integers(2**31, size=total)
        trees, leaves = [], []
        report = progress or (lambda done, total: None)
        report(0, total)
        pool = ThreadPoolExecutor(threads or cores())
        try:
            for tree, filled in pool.map(partial(self._tree, counted), salts.tolist()):
                trees.append(tree)
                leaves.append(filled)
                used += Splits.of([tree], salts[:1], 0).bytes + filled.bytes
                if (expected := used * total // len(trees)) > self._room:
                    rule = (
                        f"leaves {max(0, self._room):,} bytes for the trees, and {total} of them "
                        f"need about {expected:,}; raise it, or lower forest_trees"
                    )
                    raise ConflictError("max_memory", rule)
                report(len(trees), total)
        finally:
            pool.shutdown(cancel_futures=True)
        return Splits.of(trees, salts, self._dimensions), Leaves.joined(leaves)

    def _tree(self, counted: Array, salt: int) -> tuple[tuple[Array, Rows], Leaves]:
        rng = np.random.default_rng(salt)
        tree = self._by_clusters(salt, rng) if self._dimensions else self._by_ndcg(rng)
        return tree[:2], Leaves.of_tree(tree.children, tree.reached, self._labels, counted)

    def _by_ndcg(self, rng: np.random.Generator) -> Tree:
        options, discount = self._options, ndcg.discounts(self._n_labels)
        known = len(self._space.keys), options.known_weight
        solver = logistic.Solver(options.loss_weight, _SOLVER_ROUNDS, _SOLVER_PASSES, *known)

        def split(level: Level) -> Split:
            sides = rng.integers(2, size=len(self._root.examples), dtype=np.uint8)
            ndcg.choose_sides(level, self._gains, discount, _NDCG_ROUNDS, sides)
            turned = solver._replace(first_column=int(rng.integers(len(self._space.keys))))
            return logistic.separate(level, sides, turned, self._width)

        # A column with `Σ|value| <= least` has `|gradient| <= 1`, so L1 keeps its weight at 0.
        least = 1 / (options.loss_weight * logistic.MOST_WEIGHT)
        return grow(self._root, split, options.leaf_size, least)

    def _by_clusters(self, salt: int, rng: np.random.Generator) -> Tree:
        options, count = self._options, len(self._labels.bounds) - 1
        width = min(options.dimensions, _SPREAD * self._n_labels)
        labels = Rows.from_matrix(_projected(self._labels, salt + 1, width)).unit()
        shape = options.clusters, _CLUSTER_ROUNDS, _SAMPLE_SIZE
        # Means are far denser than separators, so they are cut to fit in half of the room.
        trees = self._recipe.settings.forest_trees
        depth = max(1.0, math.log(count, options.clusters))
        per_example = self._room / (2 * trees * _ENTRY_BYTES * count * depth)

        def split(level: Level) -> Split:
            found = clusters.cluster(
                level, labels, width, shape, rng.random((count, 3), np.float32)
            )
            return clusters.route_by_means(level, found, shape[0], self._dimensions, per_example)

        root = root_of(_projected(self._inputs, salt, self._dimensions))
        return grow(root, split, options.leaf_size)


def _projected(rows: Rows, salt: int, dimensions: int) -> Any:
    return clusters.project(rows, salt, dimensions).matrix(dimensions)
