"""From a planner's branches to a model's trees."""

from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from oplt.errors import ConflictError
from oplt.growth import POLICIES
from oplt.model import Model
from oplt.planning.catalogue import new_planner
from oplt.planning.history import read_history
from oplt.planning.planner import Branch, Site
from oplt.results import Label
from oplt.tree import Tree


def plant(model: Model, X: Any, Y: Any, tree: str, options: Mapping[str, Any]) -> None:
    """Whatever can fail does so before the model changes."""
    planner, labels, forest = new_planner(tree, options), model.labels, model.forest
    if labels.forms:
        raise ConflictError("tree", "can be planned only for a model that has no labels yet")
    if not forest.policy.fits_any_shape:
        fitting = " or ".join(name for name, policy in POLICIES.items() if policy.fits_any_shape)
        rule = f"{model.settings.growth} cannot go on from a planned tree; use {fitting}"
        raise ConflictError("growth", rule)
    history = read_history(model, X, Y, planner.reads_features)
    if not history.names:
        return
    build(model, history.names, [planner.plan(history, _site(model, t)) for t in forest.trees])


def build(model: Model, names: list[Label], roots: list[Branch]) -> None:
    """Give an empty model these labels, and each of its trees its root."""
    labels, forest = model.labels, model.forest
    for name in names:
        labels.add(name)
    for tree, root in zip(forest.trees, roots, strict=True):
        with tree.gate.writing:
            _fill(tree, root)
    for number in filter(labels.is_retired, range(len(names))):
        forest.show(number)
    model.share_memory()


def _site(model: Model, tree: Tree) -> Site:
    rng = np.random.default_rng(int(tree.state["seed"]))
    return Site(tree.arity, int(tree.state["root_arity"]), rng, model.settings)


def _fill(tree: Tree, root: Branch) -> None:
    """No node is sealed: growth may push any of them down, and needs its temporary classifier."""
    while len(root) == 1 and isinstance(root[0], list):
        root = root[0]
    waiting = deque([(tree.root, root)])
    while waiting:
        node, branch = waiting.popleft()
        for child in branch:
            # An only child has nothing to be told apart from, so it takes its parent's place.
            while isinstance(child, list) and len(child) == 1:
                child = child[0]
            if isinstance(child, list):
                waiting.append((tree.add_node(node), child))
            else:
                tree.add_leaf(node, leaf=child)
