"""Pruning a hierarchy by a meta-classifier (Babbar, Partalas, Gaussier and Amini, 2013).

Small models of sub-hierarchies, with and without one node, show where pruning helps. From those
trials the meta-classifier learns to tell by a node's sizes and word distributions.

It tries up to 400 nodes on a held-out third of the examples. AdaBoost over random forests learns
from those trials, and then decides for every node, from the top down.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier

from oplt.compiled.arrays import Array
from oplt.data.batch import Batch, Query
from oplt.features.inputs import check_batch
from oplt.planning.hierarchy import Hierarchy
from oplt.planning.history import History
from oplt.planning.node_features import NodeFeatures
from oplt.planning.planner import Context

# The most nodes to try, and the most examples of a trial. Both trade time for surer verdicts.
_TRIALS, _EXAMPLES = 400, 6000
_HELD_OUT = 1 / 3
_RANKED = 5


def prune(hierarchy: Hierarchy, history: History, context: Context) -> None:
    """From the top down, as a node's siblings depend on what was pruned above it."""
    features = NodeFeatures(hierarchy, history)
    gains = {node: gain for node, gain in _trials(hierarchy, history, context) if gain}
    if not gains:
        return
    helps = _meta_classifier(features.of(list(gains)), np.array(list(gains.values())) > 0, context)
    level = hierarchy.inner_children([hierarchy.root])
    while level:
        chosen = np.compress(helps(features.of(level)), level).tolist()
        level = hierarchy.inner_children(level)
        for node in chosen:
            hierarchy.prune(node)


def _meta_classifier(features: Array, helped: Array, context: Context) -> Callable[[Array], Any]:
    if helped.all() or not helped.any():
        return lambda others: np.full(len(others), helped[0])
    seed = int(context.rng.integers(2**31))
    forest = RandomForestClassifier(20, max_depth=3, min_samples_leaf=3)
    boosted = AdaBoostClassifier(forest, n_estimators=10, random_state=seed)
    try:
        boosted.fit(features, helped)
    except ValueError:
        # AdaBoost refuses a first forest that is no better than chance.
        return lambda others: np.zeros(len(others), np.bool_)
    return boosted.predict  # type: ignore[no-any-return]


def _trials(
    hierarchy: Hierarchy, history: History, context: Context
) -> Iterator[tuple[int, float]]:
    """Nodes, and what the subtree of each one's parent gained on held-out examples without it."""
    by_parent: dict[int, list[int]] = {}
    for node in context.rng.permutation(hierarchy.prunable)[:_TRIALS].tolist():
        by_parent.setdefault(hierarchy.parents[node], []).append(node)
    for parent, nodes in by_parent.items():
        trial = _Trial(hierarchy.under(parent).labels, history, context)
        whole = trial.score(hierarchy.under(parent))
        for node in nodes:
            pruned = hierarchy.under(parent)
            pruned.prune(node)
            yield node, trial.score(pruned) - whole


class _Trial:
    """The examples of some labels, cut into a part to learn and a part to hold out."""

    def __init__(self, labels: list[int], history: History, context: Context) -> None:
        self._numbers = {label: number for number, label in enumerate(labels)}
        plain = {"preset": "fast", "trees": 1, "sample_every": 0, "closed_vocabulary": False}
        # The history's features have been weighed, and must not be taken for measurements.
        features = replace(context.recipe.features, measurement_weight=0.0, cross_weight=0.0)
        recipe = replace(context.recipe.with_settings(plain), features=features)
        self._new_model = partial(context.new_model, recipe)
        targets = history.labels[:, labels]
        rows = np.flatnonzero((np.diff(targets.indptr) > 0) & ~history.partial)
        rows = context.rng.permutation(rows)[:_EXAMPLES]
        self._held_out, self._learned = (
            (check_batch(history.features[part]), targets[part].tolil().rows.tolist())
            for part in np.split(rows, [int(len(rows) * _HELD_OUT)])
        )

    def score(self, hierarchy: Hierarchy) -> float:
        """The summed reciprocal rank of the first true label. Accuracy would mostly tie."""
        model = self._new_model(list(self._numbers.values()), hierarchy.branch(self._numbers))
        batch, labels = self._learned
        model.learn(Batch(batch, labels, [False] * len(labels), {}))
        batch, labels = self._held_out
        rankings = model.rank(batch, Query(_RANKED, threads=1))
        return sum(
            next((1 / rank for rank, (label, _) in enumerate(ranking, 1) if label in true), 0)
            for ranking, true in zip(rankings, labels, strict=True)
        )
