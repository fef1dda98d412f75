"""From a planner's branches to a model's trees."""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from oplt.data.batch import Batch
from oplt.data.results import Label
from oplt.errors import ConflictError
from oplt.label_tree.ensemble import Ensemble
from oplt.label_tree.growth import POLICIES
from oplt.label_tree.tree import Tree
from oplt.planning.catalogue import new_planner
from oplt.planning.history import read_history
from oplt.planning.planner import Branch, Context, NewModel
from oplt.recipe import Recipe


def plan(
    ensemble: Ensemble,
    recipe: Recipe,
    batches: Iterable[Batch],
    name: str,
    options: Mapping[str, Any],
    new_model: NewModel,
) -> None:
    """Whatever can fail does so before the trees change."""
    planner = new_planner(name, options)
    if ensemble.labels.names:
        raise ConflictError("tree", "can be planned only for a model that has no labels yet")
    if not ensemble.policy.fits_any_shape:
        fitting = " or ".join(name for name, policy in POLICIES.items() if policy.fits_any_shape)
        rule = f"{recipe.settings.growth} cannot go on from a planned tree; use {fitting}"
        raise ConflictError("growth", rule)
    history, roots = read_history(recipe, ensemble.labels, batches, planner.reads_features), []
    if not history.names:
        return
    for tree in ensemble.trees:
        rng, root_arity = np.random.default_rng(int(tree.state["seed"])), tree.state["root_arity"]
        roots.append(
            planner.plan(history, Context(tree.arity, int(root_arity), rng, recipe, new_model))
        )
    build(ensemble, history.names, roots)


def build(ensemble: Ensemble, names: list[Label], roots: list[Branch]) -> None:
    """Give empty trees these labels, and each its root."""
    for name in names:
        ensemble.labels.add(name)
    for tree, root in zip(ensemble.trees, roots, strict=True):
        with tree.lock.writing:
            _fill(tree, root)
    for number in filter(ensemble.labels.is_retired, range(len(names))):
        ensemble.update_label(number)


def _fill(tree: Tree, root: Branch) -> None:
    """No node is sealed: growth may push any of them down, and needs its temporary classifier."""
    while len(root) == 1 and isinstance(root[0], list):
        root = root[0]
    waiting = deque([(tree.root, root)])
    while waiting:
        node, branch = waiting.popleft()
        for child in branch:
            # An only child needs no classifier, so it replaces its parent.
            while isinstance(child, list) and len(child) == 1:
                child = child[0]
            if isinstance(child, list):
                waiting.append((tree.add_node(node), child))
            else:
                tree.add_leaf(node, leaf=child)
