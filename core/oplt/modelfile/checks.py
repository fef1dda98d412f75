"""Kernels trust their arrays, so every index in a model file is checked before one sees it."""

from typing import Any

import numpy as np

from oplt.errors import ModelFileError
from oplt.example import check_name
from oplt.kernels import audit
from oplt.kernels.calibrate import HITS, MAP, SEEN
from oplt.kernels.jit import Array
from oplt.kernels.layout import NONE, TOP_BLOCK
from oplt.kernels.table import BUCKET_WORDS, FULL
from oplt.labels import Labels
from oplt.model import Model
from oplt.settings import Settings
from oplt.tree.storage import Storage, initial_state

_FIXED = ("exact", "adagrad", "one_label", "width", "lanes", "row_bytes", "search_limit")
_PIECE = 1 << 20


def require(holds: Any, what: str) -> None:
    if not holds:
        raise ModelFileError(f"the model file is not valid: {what}")


def count(value: Any) -> int:
    require(type(value) is int and 0 <= value < 2**62, "a count is out of range")
    return int(value)


def name(value: Any) -> str:
    require(isinstance(value, str), "a name is not a string")
    return check_name("name", value)


def check_state(storage: Storage, settings: Settings) -> None:
    """The counts of a tree, before memory is set aside for them."""
    state = storage.state
    require(all(state[field] >= 0 for field in state.dtype.names), "a count is negative")
    require(2 <= state["arity"] <= state["root_arity"] <= 20_000, "the arity is out of range")
    expected = initial_state(settings, int(state["arity"]))[0]
    require(all(state[field] == expected[field] for field in _FIXED), "a tree's layout is wrong")
    require(min(state["regularization"], state["rate"], state["unit"]) >= 1e-6, "a rate is 0")
    require(state["balance"] <= 1, "the balance is out of range")
    sizes = ("nodes", "blocks", "leaves", "rows", "free_rows", "buckets", "free_buckets")
    require(all(state[field] < 2**32 for field in sizes), "an array is too long")
    require(min(state["nodes"], state["rows"], state["buckets"]) >= 1, "an array is missing")
    require(state["root"] < state["nodes"] and state["hand"] < state["blocks"], "a bad index")
    require(state["free_rows"] < state["rows"], "too many rows are free")
    taken = storage.shape_bytes + max(storage.weight_bytes, state["budget"])
    require(taken <= settings.max_memory // settings.trees + 4096, "a tree passes max_memory")
    require(
        storage.weight_bytes <= state["budget"] >= state["headroom"], "a tree passes its budget"
    )


def check_model(model: Model) -> None:
    _check_labels(model.labels)
    require(0 <= model.labels.bytes() <= model.settings.max_memory // 2, "labels pass max_memory")
    recipe, counts = model.vectorizer.recipe[0], model.vectorizer.counts
    require(3 <= recipe["stem_length"] <= recipe["word_length"], "the stems are too short")
    require(recipe["texts"] >= 0 and recipe["kind_weights"].min() >= 1e-6, "bad text weights")
    fits = 0 <= recipe["keys"] <= len(counts) // BUCKET_WORDS * FULL
    require(fits and audit.count_keys(counts) == recipe["keys"], "the counts are out of order")
    table = model.calibration.table
    sane = _within(table, 0, 1e12) and (table[HITS] <= table[SEEN]).all()
    require(
        sane and table[MAP, -1] <= 1 + 1e-9 and (np.diff(table[MAP]) > 0).all(), "bad calibration"
    )
    require(_within(model.selector.state, -1e30, 1e30), "bad set weights")
    for tree in model.forest.trees:
        _check_shape(tree.storage, model.labels)
        _check_rows(tree.storage)


def _within(values: Array, low: float, high: float) -> bool:
    return bool(((values >= low) & (values <= high)).all())


def _check_labels(labels: Labels) -> None:
    leaves = len(labels.forms)
    grouped = [leaf for group in labels.merged.values() for leaf in group]
    require(len(set(grouped)) == len(grouped) and max(grouped, default=-1) < leaves, "bad merges")
    require(all(number in group for number, group in labels.merged.items()), "bad merges")
    require(labels.withdrawn <= labels.retired, "a withdrawn label is not retired")
    owners = labels.owners().tolist()
    require(all(n < leaves and owners[n] == n for n in labels.numbers.values()), "bad names")
    require([labels.numbers[form] for form in labels.forms] == owners, "a label is there twice")
    require(_within(labels.example_counts(), 0, 2**62), "a label's count is negative")


def _check_shape(storage: Storage, labels: Labels) -> None:
    state, parts = storage.state, storage.in_use()
    nodes, blocks, leaves = parts["nodes"], parts["blocks"], parts["leaves"]
    n, b = len(nodes), len(blocks)
    ranges = (
        (nodes["parent"], NONE, n - 1),
        (nodes["block"], 0, b - 1),
        (nodes["lane"], 0, state["lanes"] - 1),
        (nodes["first_block"], NONE, b - 1),
        (nodes["leaf"], NONE, len(leaves) - 1),
        (nodes["positives"], 0, 2**31 - 1),
        (blocks["next"], NONE, b - 1),
        (blocks["spare"], 0, 1),
        (blocks["used"], 0, state["lanes"]),
        (blocks["used"] + blocks["spare"], 0, state["lanes"]),
        (blocks["positive"], 0, 0),
        (parts["children"], NONE, n - 1),
        (leaves, 0, n - 1),
    )
    require(all(_within(*limits) for limits in ranges), "an index is out of range")
    root, top = nodes[state["root"]], blocks[TOP_BLOCK]
    at_top = (root["parent"], root["block"], root["lane"], root["leaf"], top["used"], top["next"])
    require(at_top == (NONE, TOP_BLOCK, 0, NONE, 1, NONE), "the root is out of place")
    require(audit.is_tree(storage.arrays), "the nodes do not form a tree")
    is_leaf = nodes["leaf"] != NONE
    in_place = np.array_equal(nodes["leaf"][leaves], np.arange(len(labels.forms)))
    require(in_place and is_leaf.sum() == len(leaves), "the leaves do not match the labels")
    shown = labels.owners()
    shown[np.isin(shown, [labels.numbers.get(name, NONE) for name in labels.retired])] = NONE
    reported = np.array_equal(nodes["label"][leaves], shown)
    require(reported and (nodes["label"][~is_leaf] == NONE).all(), "a leaf has the wrong label")


def _check_rows(storage: Storage) -> None:
    state, parts = storage.state, storage.in_use()
    blocks = np.sort(parts["blocks"], order="start")
    start, size = blocks["start"].astype(np.int64), blocks["size"].astype(np.int64)
    apart = (size >= 0).all() and (start[:-1] + size[:-1] <= start[1:]).all()
    inside = start[0] >= 0 and start[-1] + size[-1] <= state["buckets"]
    require(apart and inside and ((start > 0) == (size > 0)).all(), "tables overlap")
    require(1 + size.sum() + state["free_buckets"] == state["buckets"], "buckets are missing")
    require((blocks["rows"] <= size * FULL).all(), "a table is too full")
    empty = not (parts["buckets"][:BUCKET_WORDS].any() or parts["rows"][: state["row_bytes"]].any())
    require(empty and audit.rows_add_up(storage.arrays), "the tables do not match the rows")
    if state["exact"]:
        rows = parts["rows"].view(np.float32).reshape(-1, 2, state["width"])
        for at in range(0, len(rows), _PIECE // 16):
            piece = rows[at : at + _PIECE // 16]
            require(
                _within(piece[:, 0], -1e9, 1e9) and _within(piece[:, 1], 0, 1e30), "bad weights"
            )
