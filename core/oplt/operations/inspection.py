"""Looking into a model: its labels, its tree, and the reasons for a score."""

import math
from collections import defaultdict
from collections.abc import Iterable
from operator import itemgetter

import numpy as np

from oplt.errors import InputError
from oplt.example import Example
from oplt.features import characters, inputs
from oplt.kernels import blocks, words
from oplt.kernels.jit import Array
from oplt.kernels.layout import NONE, Vectors
from oplt.labels import Labels, as_collection
from oplt.model import Model
from oplt.results import Explanation, Label, LabelInfo, Node, Shape
from oplt.tree import Tree

_TOP_LABELS, _TOP_FEATURES = 5, 10


def list_labels(
    model: Model, text: str, offset: int, limit: int | None
) -> tuple[int, list[LabelInfo]]:
    if offset < 0 or (limit is not None and limit < 0):
        raise InputError("offset" if offset < 0 else "limit", "must not be negative")
    labels = model.labels
    owners = labels.owners()[: model.forest.trees[0].n_leaves]
    numbers = np.flatnonzero(owners == np.arange(len(owners)))
    order = numbers[np.argsort(-labels.example_counts()[numbers], kind="stable")].tolist()
    if wanted := text.casefold():
        places = ((_match(labels, number, wanted), number) for number in order)
        order = [n for _, n in sorted((one for one in places if one[0]), key=itemgetter(0))]
    stop = None if limit is None else offset + limit
    return len(order), [labels.info(number) for number in order[offset:stop]]


def _match(labels: Labels, number: int, wanted: str) -> int:
    """1 if the label or its display name is the text, 2 if one starts so, 3 if one holds it."""
    label = str(labels.forms[number])
    names = label.casefold(), labels.vocabulary.get(label, "").casefold()
    if wanted not in names[0] and wanted not in names[1]:
        return 0
    return 1 if wanted in names else 2 if any(name.startswith(wanted) for name in names) else 3


def vocabulary(model: Model) -> dict[str, str | None]:
    labels = model.labels
    entries = labels.vocabulary | dict.fromkeys(labels.withdrawn)
    return {label: entries[label] for label in sorted(entries) if not labels.is_former(label)}


def shape(model: Model) -> Shape:
    counts, depths = np.zeros(5, np.int64), []
    for tree in model.forest.trees:
        with tree.gate.reading:
            state = tree.state
            records = tree.storage.arrays.blocks[: state["blocks"]]
            rows, spares = records["rows"].sum(), records["spare"].sum()
            counts += (state["nodes"], state["blocks"], rows, spares, state["evicted"])
            depths.append(tree.depths())
    nodes, *others = counts.tolist()
    depth = np.concatenate(depths)
    return Shape(nodes, int(depth.max(initial=0)), float(depth.sum() / max(1, len(depth))), *others)


def node(model: Model, number: int | None) -> Node:
    """A node of the first tree."""
    tree, labels = model.forest.trees[0], model.labels
    with tree.gate.reading:
        number = tree.root if number is None else number
        if not 0 <= number < tree.state["nodes"]:
            raise InputError("node", f"must be from 0 to {tree.state['nodes'] - 1}")
        parent, children, leaves = (
            tree.parent(number),
            tree.children(number),
            tree.leaves_under(number),
        )
        listed, is_leaf = children.tolist(), tree.is_leaf(number)
    owners = np.unique(labels.owners()[leaves])
    top = owners[np.argsort(-labels.example_counts()[owners], kind="stable")[:_TOP_LABELS]]
    forms = [labels.forms[owner] for owner in top.tolist()]
    label = forms[0] if is_leaf else None
    return Node(number, None if parent == NONE else parent, label, len(leaves), listed, forms)


def explain(model: Model, x: object, given: Iterable[Label]) -> list[Explanation]:
    """Paths are those of the first tree; what a feature adds is averaged over all."""
    checked = inputs.check_input(x)
    numbers = [model.labels.number(label, "labels") for label in as_collection("labels", given)]
    vectors, _ = model.vectorizer.weigh(inputs.pack_list([checked]))
    keys, values = vectors.keys[: vectors.bounds[1]], vectors.values[: vectors.bounds[1]]
    sources = _sources(model, checked)
    explanations = []
    for number in numbers:
        leaves = model.labels.leaves_of(number)
        traced = [_trace(tree, vectors, keys, leaves) for tree in model.forest.trees]
        added: defaultdict[str, float] = defaultdict(float)
        effects = values * np.mean([weights for _, weights in traced], axis=0)
        for key, effect in zip(keys.tolist(), effects.tolist(), strict=True):
            if key in sources:
                added[sources[key]] += effect
        raised = sorted((pair for pair in added.items() if pair[1] > 0), key=lambda pair: -pair[1])
        explanations.append(Explanation(raised[:_TOP_FEATURES], traced[0][0]))
    return explanations


def _trace(
    tree: Tree, vectors: Vectors, keys: Array, leaves: list[int]
) -> tuple[list[tuple[int, float]], Array]:
    """The path to the best of the leaves, and each feature's weight summed along it."""
    with tree.gate.reading:
        arrays = tree.storage.arrays
        nodes = np.array([tree.node_of(leaf) for leaf in leaves if leaf < tree.n_leaves], np.int64)
        if not len(nodes):
            return [], np.zeros(len(keys))
        best = int(nodes[tree.path_costs(nodes, vectors, 0).argmin()])
        path = list(tree.path(best))[::-1]
        costs = np.diff(tree.path_costs(np.array(path), vectors, 0), prepend=0)
        weights = np.sum([blocks.lane_weights(arrays, step, keys) for step in path], axis=0)
    return [(step, math.exp(-cost)) for step, cost in zip(path, costs, strict=True)], weights


def _sources(model: Model, x: str | Example) -> dict[int, str]:
    """The word, pair of words or feature name behind each key. A stem stands for its word."""
    named = {} if isinstance(x, str) else x.features or {}
    sources = {inputs.feature_key(name): name for name in named}
    for text in map(characters.fold, inputs.text_fields(x)):
        codes, _ = characters.encode([text])
        tokens, count = words.tokens_of(model.vectorizer.recipe, characters.TABLE, codes)
        for key, _, start, stop in zip(*(part[:count].tolist() for part in tokens), strict=True):
            sources.setdefault(key, text[start:stop])
    return sources
