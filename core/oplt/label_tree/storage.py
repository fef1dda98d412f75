"""The arrays of one tree, and how they grow."""

from dataclasses import asdict
from typing import Any, cast

import numpy as np

from oplt.compiled.arena import Arena
from oplt.compiled.arrays import Array
from oplt.compiled.lanes import LANES
from oplt.compiled.records import NONE, lengthened, new_record
from oplt.compiled.table import BUCKET_BYTES, BUCKET_WORDS
from oplt.label_tree.layout import BLOCK, NODE, STATE, Arrays
from oplt.recipe import Recipe

_NARROW = 4
_BLOCK_BYTES = BLOCK.itemsize + 4 * LANES
_NODES, _BLOCKS, LEAVES, _ROWS, _ROW_BYTES, _BUCKETS, BUDGET, HEADROOM = (
    cast(Any, STATE.fields)[name][1] // 8
    for name in ("nodes", "blocks", "leaves", "rows", "row_bytes", "buckets", "budget", "headroom")
)


def initial_state(recipe: Recipe, **shape: float) -> Array:
    """The state of an empty tree. `shape` has its arities, its balance and its seed."""
    settings, tuned = recipe.settings, asdict(recipe.tree)
    exact, adagrad = settings.storage == "exact", settings.learner == "adagrad"
    width = _NARROW if shape["arity"] + (not exact) < _NARROW else LANES
    # Constants that are named after the chosen learner lose that prefix.
    tuned |= {name.removeprefix(f"{settings.learner}_"): value for name, value in tuned.items()}
    derived = {
        "exact": exact,
        "adagrad": adagrad,
        "one_label": settings.one_label,
        "width": width,
        "lanes": width if exact else width - 1,
        "row_bytes": width * (8 if exact else 2),
        "search_limit": settings.search_limit,
        "regularization": settings.regularization or tuned["regularization"],
        "rate": settings.learning_rate or tuned["rate"],
        "inner_weight": 1 if adagrad or settings.one_label else tuned["inner_weight"],
        "rows": 1,
        "buckets": 1,
    }
    return new_record(STATE, tuned | derived | shape)


class Storage:
    """`arrays` is replaced whenever one of them grows, so read it anew after any call here."""

    def __init__(self, state: Array) -> None:
        self.state = state[0]
        self.counts = state.view(np.int64).data
        """The same record as Python's integers, which is several times quicker to read."""
        self._rows, self._buckets = Arena(), Arena()
        self.arrays = Arrays(
            state,
            np.zeros(0, NODE),
            np.zeros(0, BLOCK),
            np.zeros((0, LANES), np.int32),
            np.zeros(0, np.int32),
            self._buckets.view(np.uint32),
            self._rows.view(np.uint8),
            np.zeros(0, np.uint32),
        )

    def lengths(self) -> dict[str, int]:
        """How much of each array is in use."""
        state = self.state
        return {
            "nodes": int(state["nodes"]),
            "blocks": int(state["blocks"]),
            "children": int(state["blocks"]),
            "leaves": int(state["leaves"]),
            "buckets": int(state["buckets"]) * BUCKET_WORDS,
            "rows": int(state["rows"]) * int(state["row_bytes"]),
            "free": int(state["free_rows"]),
        }

    def in_use(self) -> dict[str, Array]:
        return {name: getattr(self.arrays, name)[:n] for name, n in self.lengths().items()}

    @property
    def shape_bytes(self) -> int:
        counts = self.counts
        return counts[_NODES] * NODE.itemsize + counts[_BLOCKS] * _BLOCK_BYTES + counts[LEAVES] * 4  # type: ignore[no-any-return]

    @property
    def weight_bytes(self) -> int:
        counts = self.counts
        return counts[_ROWS] * counts[_ROW_BYTES] + counts[_BUCKETS] * BUCKET_BYTES  # type: ignore[no-any-return]

    def hold(self, name: str, length: int) -> None:
        """Make one of the small arrays at least this long."""
        old = getattr(self.arrays, name)
        if length > len(old):
            self.arrays = self.arrays._replace(**{name: lengthened(old, length)})

    def reserve(self, rows: int, buckets: int, *, keep: bool = True) -> None:
        """Make the arrays long enough for this many more rows and buckets, up to the ceiling."""
        state = self.state
        budget, row_bytes = int(state["budget"]), int(state["row_bytes"])
        used = int(state["rows"]) * row_bytes
        size = max(used, min(used + rows * row_bytes, budget))
        if self._rows.reserve(size, used * keep, budget):
            self.arrays = self.arrays._replace(rows=self._rows.view(np.uint8))
        used = int(state["buckets"]) * BUCKET_BYTES
        size = max(used, min(used + buckets * BUCKET_BYTES, budget))
        if self._buckets.reserve(size, used * keep, budget):
            self.arrays = self.arrays._replace(buckets=self._buckets.view(np.uint32))

    def release(self) -> None:
        self._rows.release(int(self.state["rows"] * self.state["row_bytes"]))
        self._buckets.release(int(self.state["buckets"]) * BUCKET_BYTES)

    def new_block(self) -> int:
        """An empty block of spare lanes."""
        block = int(self.state["blocks"])
        self.hold("blocks", block + 1)
        self.hold("children", block + 1)
        self.arrays.blocks[block] = (0, 0, 0, NONE, 0, 1, 0, 0)
        self.arrays.children[block] = NONE
        self.state["blocks"] = block + 1
        return block

    def new_node(self, parent: int, block: int, lane: int) -> int:
        """An inner node with no children yet, in a lane that is already in use."""
        node = int(self.state["nodes"])
        self.hold("nodes", node + 1)
        self.arrays.nodes[node] = (parent, block, lane, NONE, NONE, 0, 0, NONE, NONE, 0)
        self.arrays.children[block, lane] = node
        self.arrays.blocks[block]["inner"] |= 1 << lane
        self.state["nodes"] = node + 1
        return node
