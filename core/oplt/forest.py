"""A model's trees, as one: they learn side by side, and their raw scores are averaged."""

import os
from concurrent.futures import ThreadPoolExecutor
from itertools import filterfalse

import numpy as np

from oplt.growth import POLICIES
from oplt.kernels import learn, rank, search
from oplt.kernels.jit import Array
from oplt.kernels.layout import NONE, Shortlists, Targets, Vectors
from oplt.labels import Labels
from oplt.settings import Settings
from oplt.tree import Tree, ceiling
from oplt.tree.storage import Storage, initial_state

# How many labels are kept of a sampled prediction. Longer lists cost learning speed.
SHORTLIST = 8
# With fewer features than this in a run, threads cost more than they save.
_THREADED_FEATURES = 2000
# With several trees, each proposes this many labels more than were asked for.
_EXTRA_CANDIDATES = 3
_NO_PENALTY = np.zeros(0, np.float32)


def cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def new_tree(settings: Settings, index: int) -> Tree:
    """Each tree has its own arity, so that even a policy that makes no choices grows it apart."""
    policy = POLICIES[settings.growth]
    arity = settings.arity or policy.default_arity
    arity += -index if 2 * index < arity - 1 else index
    root_arity = arity if settings.arity else (arity + 1) * policy.root_blocks - 1
    tuned = {"root_arity": root_arity, "balance": policy.balance, "seed": settings.seed + index}
    return Tree(Storage(initial_state(settings, arity, **tuned)))


def no_shortlists(count: int) -> Shortlists:
    shape = (count, SHORTLIST)
    return Shortlists(np.empty(shape, np.int64), np.empty(shape), np.zeros(count, np.bool_))


def leaf_costs(tree: Tree, inputs: Vectors, index: int, leaves: Array) -> Array:
    """Infinite for a leaf that the tree has not placed yet."""
    with tree.gate.reading:
        arrays = tree.storage.arrays
        placed = leaves < tree.n_leaves
        costs = np.full(len(leaves), np.inf)
        nodes = arrays.leaves[leaves[placed]].astype(np.int64)
        costs[placed] = tree.path_costs(nodes, inputs, index)
    return costs


class Forest:
    def __init__(self, trees: list[Tree], growth: str, labels: Labels) -> None:
        self.trees = trees
        self.policy = POLICIES[growth]
        self.labels = labels
        self.pool = 0
        """The bytes that the trees and the labels share."""

    @property
    def bytes(self) -> int:
        parts = (tree.storage for tree in self.trees)
        return sum(p.shape_bytes + p.weight_bytes + 4 * int(p.state["free_rows"]) for p in parts)

    @property
    def is_plain(self) -> bool:
        """Whether a label's raw score is that of one leaf, so that one search settles it."""
        return len(self.trees) == 1 and not self._sums_leaves

    @property
    def _sums_leaves(self) -> bool:
        return bool(self.labels.merged and self.trees[0].state["one_label"])

    def share_memory(self, pool: int) -> None:
        self.pool = pool
        for tree in self.trees:
            with tree.gate.writing:
                self.set_allowance(tree)

    def set_allowance(self, tree: Tree) -> None:
        allowance = (self.pool - self.labels.bytes(tree.n_leaves)) // len(self.trees)
        ceiling.set_allowance(tree.storage, allowance, tree.gate.writing.pause)

    def learn(
        self, inputs: Vectors, targets: Targets, shortlists: Shortlists, start: int, stop: int
    ) -> None:
        """Learn a run of examples, and fill in the shortlists of those that are sampled."""
        if len(self.trees) == 1:
            self._learn(self.trees[0], inputs, targets, shortlists, start, stop)
            return
        lists = [no_shortlists(len(shortlists.done)) for _ in self.trees]

        def learn_tree(tree: Tree, own: Shortlists) -> None:
            self._learn(tree, inputs, targets, own, start, stop)

        if inputs.bounds[stop] - inputs.bounds[start] < _THREADED_FEATURES:
            list(map(learn_tree, self.trees, lists))
        else:
            with ThreadPoolExecutor(min(len(self.trees), 2 * cores() - 1)) as threads:
                list(threads.map(learn_tree, self.trees, lists))
        labels, costs = (np.hstack([own[part] for own in lists]) for part in range(2))
        rank.average_shortlists(labels, costs, lists[0].done, shortlists)

    def _learn(
        self,
        tree: Tree,
        inputs: Vectors,
        targets: Targets,
        shortlists: Shortlists,
        index: int,
        stop: int,
    ) -> None:
        storage, writing, squeeze = tree.storage, tree.gate.writing, False
        with writing:
            while index < stop:
                arrays = storage.arrays
                room = search.workspace(arrays)
                index, reason, needed, buckets = learn.learn(
                    arrays, room, inputs, targets, shortlists, index, stop, squeeze
                )
                squeeze = reason == learn.NO_ROOM
                if reason == learn.NEW_LABEL:
                    self._grow(tree, needed, inputs, index)
                elif squeeze:
                    ceiling.make_room(storage, needed, buckets, writing.pause)
                elif reason == learn.UNTIDY:
                    ceiling.pack_tables(storage, writing.pause)
                if index < stop and tree.gate.is_wanted():
                    writing.pause()

    def _grow(self, tree: Tree, count: int, inputs: Vectors, index: int) -> None:
        self.policy(tree).place(count, inputs, index)
        if self.labels.retired:
            for leaf in filter(self.labels.is_retired, range(tree.n_leaves - count, tree.n_leaves)):
                tree.storage.arrays.nodes[tree.node_of(leaf)]["label"] = NONE
        self.set_allowance(tree)

    def show(self, number: int) -> None:
        """Make searches report a label's leaves as it now is: retired, or under its number."""
        reported = NONE if self.labels.is_retired(number) else number
        for tree in self.trees:
            with tree.gate.writing:
                arrays = tree.storage.arrays
                arrays.nodes["label"][arrays.leaves[self.labels.leaves_of(number)]] = reported

    def costs(self, inputs: Vectors, index: int, numbers: list[int]) -> Array:
        """Minus the log of each label's raw score.

        A merged label scores as its best leaf or, where scores sum to 1, as all of them together.
        """
        groups = [self.labels.leaves_of(number) for number in numbers]
        leaves = np.array([leaf for group in groups for leaf in group], np.int64)
        costs = np.array([leaf_costs(tree, inputs, index, leaves) for tree in self.trees])
        if len(leaves) > len(numbers):
            starts = np.cumsum([0] + [len(group) for group in groups[:-1]])
            join = np.logaddexp if self._sums_leaves else np.maximum
            costs = -join.reduceat(-costs, starts, axis=1)
        if len(costs) == 1:
            return costs[0]  # type: ignore[no-any-return]
        return np.log(len(costs)) - np.logaddexp.reduce(-costs)  # type: ignore[no-any-return]

    def search(
        self,
        inputs: Vectors,
        index: int,
        k: int,
        bound: float,
        penalties: list[Array] | None = None,
    ) -> tuple[Array, Array]:
        """Labels and their costs, among them the best `k` up to `bound`. Exact for one tree.

        With `penalties`, as `spread` gives them, the best are those of least cost plus penalty.
        """
        several = len(self.trees) > 1
        found = []
        for place, tree in enumerate(self.trees):
            with tree.gate.reading:
                penalty = _NO_PENALTY if penalties is None else penalties[place]
                if 0 < len(penalty) < tree.state["nodes"]:
                    # Nodes that have come since are bounded by the least penalty there is.
                    penalty = np.pad(penalty, (0, tree.state["nodes"] - len(penalty)))
                wanted = k + several * _EXTRA_CANDIDATES
                found.append(tree.search(inputs, index, wanted, bound, penalty))
        if self.is_plain:
            return found[0]
        candidates = [labels for labels, _ in found]
        if self._sums_leaves:
            merged = filterfalse(self.labels.is_retired, self.labels.merged)
            candidates.append(np.fromiter(merged, np.int64))
        numbers = np.unique(np.concatenate(candidates))
        return numbers, self.costs(inputs, index, numbers.tolist())

    def spread(self, by_leaf: Array) -> list[Array]:
        """For each tree, the least of the leaves' penalties under each node."""
        penalties = []
        for tree in self.trees:
            with tree.gate.reading:
                padded = np.pad(by_leaf, (0, max(0, tree.n_leaves - len(by_leaf))))
                penalties.append(rank.least_under(tree.storage.arrays, padded))
        return penalties
