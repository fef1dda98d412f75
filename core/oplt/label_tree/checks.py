"""Kernels trust their arrays, so every index of a loaded tree is checked before one sees it."""

import numpy as np

from oplt.compiled.records import NONE
from oplt.compiled.table import BUCKET_CELLS, FULL
from oplt.label_tree import audit
from oplt.label_tree.layout import TOP_BLOCK
from oplt.label_tree.storage import Storage
from oplt.labels.registry import Labels
from oplt.storage.checks import require, within

_PIECE = 1 << 20


def check_counts(storage: Storage, max_memory: int) -> None:
    """The counts of a tree, before memory is set aside for them."""
    state = storage.state
    sizes = ("nodes", "blocks", "leaves", "rows", "free_rows", "buckets", "free_buckets")
    require(all(state[field] < 2**32 for field in sizes), "an array is too long")
    require(min(state["nodes"], state["rows"], state["buckets"]) >= 1, "an array is missing")
    require(state["root"] < state["nodes"] and state["hand"] < state["blocks"], "a bad index")
    require(state["free_rows"] < state["rows"], "too many rows are free")
    taken = storage.shape_bytes + max(storage.weight_bytes, state["budget"])
    require(taken <= max_memory + 4096, "a tree passes max_memory")
    require(
        storage.weight_bytes <= state["budget"] >= state["headroom"], "a tree passes its budget"
    )


def check_shape(storage: Storage, labels: Labels) -> None:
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
    require(all(within(*limits) for limits in ranges), "an index is out of range")
    root, top = nodes[state["root"]], blocks[TOP_BLOCK]
    at_top = (root["parent"], root["block"], root["lane"], root["leaf"], top["used"], top["next"])
    require(at_top == (NONE, TOP_BLOCK, 0, NONE, 1, NONE), "the root is out of place")
    require(audit.is_tree(storage.arrays), "the nodes do not form a tree")
    is_leaf = nodes["leaf"] != NONE
    in_place = np.array_equal(nodes["leaf"][leaves], np.arange(len(labels.names)))
    require(in_place and is_leaf.sum() == len(leaves), "the leaves do not match the labels")
    reported = np.array_equal(nodes["label"][leaves], labels.shown[: len(leaves)])
    require(reported and (nodes["label"][~is_leaf] == NONE).all(), "a leaf has the wrong label")


def check_rows(storage: Storage) -> None:
    state, parts = storage.state, storage.in_use()
    blocks = np.sort(parts["blocks"], order="start")
    start, size = blocks["start"].astype(np.int64), blocks["size"].astype(np.int64)
    apart = (size >= 0).all() and (start[:-1] + size[:-1] <= start[1:]).all()
    inside = start[0] >= 0 and start[-1] + size[-1] <= state["buckets"]
    require(apart and inside and ((start > 0) == (size > 0)).all(), "tables overlap")
    require(1 + size.sum() + state["free_buckets"] == state["buckets"], "buckets are missing")
    require((blocks["rows"] <= size * FULL).all(), "a table is too full")
    empty = not (parts["buckets"][:BUCKET_CELLS].any() or parts["rows"][: state["row_bytes"]].any())
    require(empty and audit.rows_add_up(storage.arrays), "the tables do not match the rows")
    if state["exact"]:
        rows = parts["rows"].view(np.float32).reshape(-1, 2, state["width"])
        for at in range(0, len(rows), _PIECE // 16):
            piece = rows[at : at + _PIECE // 16]
            require(within(piece[:, 0], -1e9, 1e9) and within(piece[:, 1], 0, 1e30), "bad weights")
