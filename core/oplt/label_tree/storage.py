"""The arrays of one tree, and how they grow."""

from typing import Any, cast

import numpy as np

from oplt.compiled.arena import Arena
from oplt.compiled.arrays import Array
from oplt.compiled.lanes import LANES
from oplt.compiled.records import NONE, lengthened, new_record
from oplt.compiled.table import BUCKET_BYTES, BUCKET_CELLS
from oplt.label_tree.layout import BLOCK, COUNTS, NODE, STATE, TreeArrays
from oplt.label_tree.learners import LEARNERS
from oplt.settings import Settings

# Defaults of `search_limit`. In a large tree the long search is barely more precise, and on sampled
# examples it would slow learning by a third.
_SHORT_SEARCH, _LONG_SEARCH = 64, 300
# Unless it has a `search_limit`, the accurate preset searches in haste, as other sources find most
# of what it misses. A longer descent opens fewer nodes, and fewer features make each cheaper.
_DESCENT, _SEARCHED_FEATURES = 1.5, 64

_NARROW = 4
_BLOCK_BYTES = BLOCK.itemsize + 4 * LANES
_NODES, _BLOCKS, LEAVES, _ROWS, _ROW_BYTES, _BUCKETS, BUDGET, HEADROOM = (
    cast(Any, STATE.fields)[name][1] // 8
    for name in ("nodes", "blocks", "leaves", "rows", "row_bytes", "buckets", "budget", "headroom")
)


def initial_state(
    settings: Settings, arity: int, root_arity: int, balance: float, seed: int
) -> Array:
    """The state of an empty tree."""
    exact, learner = settings.storage == "exact", LEARNERS[settings.learner]
    width = _NARROW if arity + (not exact) < _NARROW else LANES
    return new_record(
        STATE,
        **dict.fromkeys(COUNTS, 0) | {"rows": 1, "buckets": 1},
        **search_limits(settings),
        exact=exact,
        adagrad=settings.learner == "adagrad",
        one_label=settings.one_label,
        width=width,
        lanes=width if exact else width - 1,
        row_bytes=width * (8 if exact else 2),
        seed=seed,
        arity=arity,
        root_arity=root_arity,
        balance=balance,
        regularization=settings.regularization or learner.regularization,
        rate=settings.learning_rate or learner.rate,
        unit=learner.unit,
        least_loss=learner.least_loss,
        inner_weight=1 if settings.one_label else learner.inner_weight,
    )


def search_limits(settings: Settings) -> dict[str, float]:
    """The nodes that a search opens: for a prediction, and for an example that is sampled."""
    if settings.preset == "accurate":
        # The ranker must learn from the kind of search that it is to rank.
        limit = sample_limit = settings.search_limit or _SHORT_SEARCH
    else:
        limit = settings.search_limit or _LONG_SEARCH
        sample_limit = min(limit, _SHORT_SEARCH)
    is_hasty = settings.preset == "accurate" and not settings.search_limit
    return {
        "search_limit": limit,
        "sample_search_limit": sample_limit,
        "descent": _DESCENT * is_hasty,
        "searched_features": _SEARCHED_FEATURES if is_hasty else 2**62,
    }


class Storage:
    """`arrays` is replaced whenever one of them grows, so read it anew after any call here."""

    def __init__(self, state: Array) -> None:
        self.state = state[0]
        self.counts = state.view(np.int64).data
        """The same record as Python's integers, which is several times quicker to read."""
        self._rows, self._buckets = Arena(), Arena()
        self.arrays = TreeArrays(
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
            "buckets": int(state["buckets"]) * BUCKET_CELLS,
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

    @property
    def fullness(self) -> float:
        free = self.state["free_rows"] * self.state["row_bytes"]
        return float((self.weight_bytes - free) / self.state["budget"])

    def header(self) -> dict[str, int]:
        return {name: int(self.state[name]) for name in COUNTS}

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
