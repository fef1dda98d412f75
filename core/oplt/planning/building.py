"""From a planner's branches to a model's trees."""

from collections import deque
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from oplt.errors import ConflictError
from oplt.label_tree.growth import POLICIES
from oplt.label_tree.tree import Tree
from oplt.model import Batch
from oplt.planning.catalogue import new_planner
from oplt.planning.history import read_history
from oplt.planning.planner import Branch, Context
from oplt.results import Label

if TYPE_CHECKING:
    from oplt.pipeline import Pipeline


def plan(
    model: "Pipeline", batches: Iterable[Batch], name: str, options: Mapping[str, Any]
) -> None:
    """Whatever can fail does so before the model changes."""
    planner = new_planner(name, options)
    if model.labels.forms:
        raise ConflictError("tree", "can be planned only for a model that has no labels yet")
    if not model.ensemble.policy.fits_any_shape:
        fitting = " or ".join(name for name, policy in POLICIES.items() if policy.fits_any_shape)
        rule = f"{model.recipe.settings.growth} cannot go on from a planned tree; use {fitting}"
        raise ConflictError("growth", rule)
    history, roots = read_history(model, batches, planner.reads_features), []
    if not history.names:
        return
    for tree in model.ensemble.trees:
        rng, root_arity = np.random.default_rng(int(tree.state["seed"])), tree.state["root_arity"]
        context = Context(tree.arity, int(root_arity), rng, model.recipe, type(model))
        roots.append(planner.plan(history, context))
    build(model, history.names, roots)


def build(model: "Pipeline", names: list[Label], roots: list[Branch]) -> None:
    """Give an empty model these labels, and each of its trees its root."""
    for name in names:
        model.labels.add(name)
    for tree, root in zip(model.ensemble.trees, roots, strict=True):
        with tree.lock.writing:
            _fill(tree, root)
    for number in filter(model.labels.is_retired, range(len(names))):
        model.ensemble.update_label(number)
    model.share_memory()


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
