"""The arrays that make up a tree."""

from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Int32s, UInt8s, UInt32s

TOP_BLOCK = 0
"""Its first lane is the root's classifier, and it sees every example."""

NODE = np.dtype(
    [
        ("parent", "<i4"),
        # Where the node's own classifier is.
        ("block", "<i4"),
        ("lane", "<i4"),
        # The chain of blocks that hold its children and its spare lane.
        ("first_block", "<i4"),
        ("last_block", "<i4"),
        ("children", "<i4"),
        ("leaves", "<i4"),
        # A leaf's number, and the label that a search reports there: NONE if that is retired.
        ("leaf", "<i4"),
        ("label", "<i4"),
        # The updates in which a leaf was positive, if its goal follows them.
        ("positives", "<i4"),
    ]
)

BLOCK = np.dtype(
    [
        # Its hash table, in buckets, and the rows that it holds.
        ("start", "<i4"),
        ("size", "<i4"),
        ("rows", "<i4"),
        ("next", "<i4"),
        # The lanes that children have claimed, and 1 if the rest are spares.
        ("used", "<i4"),
        ("spare", "<i4"),
        # A bit for each lane whose node is no leaf.
        ("inner", "<i4"),
        # A bit for each lane that the example in hand is positive for; 0 between examples.
        ("positive", "<i4"),
    ]
)

# What a tree has learned beside its arrays, and a model file stores.
COUNTS = (
    # Bytes that rows and tables may take, and the part of it that rows leave to the rest.
    *("budget", "headroom"),
    # How much of each array is in use.
    *("nodes", "blocks", "leaves", "rows", "free_rows", "buckets", "free_buckets"),
    *("root", "updates"),
    # The next block that clock eviction visits, and the rows evicted so far.
    *("hand", "evicted"),
)
# What follows from the settings.
_INTEGERS = (
    *("exact", "adagrad", "one_label", "width", "lanes", "row_bytes", "seed"),
    *("arity", "root_arity", "search_limit", "sample_search_limit", "searched_features"),
)
_FLOATS = ("balance", "regularization", "rate", "unit", "least_loss", "inner_weight", "descent")
STATE = np.dtype(
    [(name, "<i8") for name in COUNTS + _INTEGERS] + [(name, "<f4") for name in _FLOATS],
    align=True,
)


class TreeArrays(NamedTuple):
    """One tree. Row 0 and bucket 0 stay empty: they stand for every missing row and table."""

    state: Annotated[Array, STATE]
    nodes: Annotated[Array, NODE]
    blocks: Annotated[Array, BLOCK]
    children: Annotated[Array, np.int32, 2]
    """The node in each lane of each block."""
    leaves: Int32s
    """The node of each leaf."""
    buckets: UInt32s
    rows: UInt8s
    free: UInt32s
    """A stack of evicted rows."""
