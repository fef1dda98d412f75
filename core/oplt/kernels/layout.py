"""The arrays that make up a tree, and those that carry examples to it."""

from typing import NamedTuple

import numpy as np

from oplt.kernels.jit import Array

NONE = -1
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

STATE = np.dtype(
    [
        # Fixed by the settings.
        ("exact", "<i8"),
        ("adagrad", "<i8"),
        ("one_label", "<i8"),
        ("width", "<i8"),
        ("lanes", "<i8"),
        ("row_bytes", "<i8"),
        ("search_limit", "<i8"),
        ("seed", "<i8"),
        # Tuned, and so stored: a model keeps the values that it was made with.
        ("arity", "<i8"),
        ("root_arity", "<i8"),
        ("balance", "<f4"),
        ("regularization", "<f4"),
        ("rate", "<f4"),
        ("unit", "<f4"),
        ("least_loss", "<f4"),
        ("smoothing", "<f4"),
        ("inner_weight", "<f4"),
        ("head_start", "<f4"),
        # Bytes that rows and tables may take, and the part of it that rows leave to the rest.
        ("budget", "<i8"),
        ("headroom", "<i8"),
        # How much of each array is in use.
        ("nodes", "<i8"),
        ("blocks", "<i8"),
        ("leaves", "<i8"),
        ("rows", "<i8"),
        ("free_rows", "<i8"),
        ("buckets", "<i8"),
        ("free_buckets", "<i8"),
        ("root", "<i8"),
        ("updates", "<i8"),
        # The next block to evict from, and the rows evicted so far.
        ("hand", "<i8"),
        ("evicted", "<i8"),
    ],
    align=True,
)


class Arrays(NamedTuple):
    """One tree. Row 0 and bucket 0 stay empty: they stand for every missing row and table."""

    state: Array
    nodes: Array
    blocks: Array
    children: Array
    """The node in each lane of each block."""
    leaves: Array
    """The node of each leaf."""
    buckets: Array
    rows: Array
    free: Array
    """A stack of evicted rows."""


class Vectors(NamedTuple):
    """Weighted features. Those of input `i` lie from `bounds[i]` to `bounds[i + 1]`."""

    keys: Array
    values: Array
    bounds: Array


class Targets(NamedTuple):
    """The leaves that each example is positive for, bounded as in `Vectors`."""

    leaves: Array
    bounds: Array
    partial: Array
    sample: Array
    """The example's row in `Shortlists`, or NONE if it is not predicted first."""


class Shortlists(NamedTuple):
    """The best labels for sampled examples, best first, padded with NONE."""

    labels: Array
    costs: Array
    done: Array
