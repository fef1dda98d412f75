"""A model's trees, as one: they learn side by side, and their raw scores are averaged."""

from concurrent.futures import ThreadPoolExecutor
from itertools import chain, filterfalse
from typing import Any

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import Candidates, Vectors
from oplt.label_tree import ceiling, checks, learn, search
from oplt.label_tree.growth import POLICIES
from oplt.label_tree.layout import COUNTS
from oplt.label_tree.shortlists import average_shortlists
from oplt.label_tree.storage import Storage, initial_state, search_limits
from oplt.label_tree.targets import Shortlists, Targets, new_shortlists
from oplt.label_tree.tree import Tree
from oplt.labels.registry import Labels
from oplt.settings import Settings
from oplt.storage.checks import count, require
from oplt.threads import cores

# With fewer features than this in a run, threads cost more than they save.
_THREADED_FEATURES = 2000
_NO_PENALTY = np.zeros(0, np.float32)
# The most children that one compact block holds beside its spare lane and its accumulator.
_ARITY = 14
# A root of several blocks saves a level, and with it a classifier that can err, but sees every
# example.
_ROOT_BLOCKS = 4
# How much an even tree counts against putting a label where its input scores best. Less gives
# truer clusters, but a deeper and larger tree.
_BALANCE, _BINARY_BALANCE = 0.35, 0.5
# A rejected label's cost is raised to `max(cost, c) + c`, in up to so many steps. c = 0.7 halves
# its raw score.
_REJECTION_COST, _REJECTION_STEPS = 0.7, 12
# But not past this cost, as each step also lowers it for other inputs.
_REJECTED = 4.0
# With several trees, each proposes this many labels more than were asked for.
_EXTRA_CANDIDATES = 3


def new_tree(settings: Settings, index: int) -> Tree:
    """Each tree has its own arity, so that even a policy that makes no choices grows it apart."""
    policy = POLICIES[settings.growth]
    arity = settings.arity or (2 if policy.is_binary else _ARITY)
    arity += -index if 2 * index < arity - 1 else index
    is_wide = policy.has_wide_root and not settings.arity
    root_arity = (arity + 1) * _ROOT_BLOCKS - 1 if is_wide else arity
    balance = _BINARY_BALANCE if policy.is_binary else _BALANCE
    return Tree(Storage(initial_state(settings, arity, root_arity, balance, settings.seed + index)))


class Ensemble:
    def __init__(self, settings: Settings, labels: Labels) -> None:
        self.settings, self.labels = settings, labels
        self.trees = [new_tree(settings, index) for index in range(settings.trees)]
        self.policy = POLICIES[settings.growth]
        self._room = self._per_leaf = 0

    def configure(self, settings: Settings) -> None:
        self.settings = settings
        for tree in self.trees:
            for name, limit in search_limits(settings).items():
                tree.state[name] = limit

    @property
    def bytes(self) -> int:
        parts = (tree.storage for tree in self.trees)
        sizes = (p.shape_bytes + p.weight_bytes + 4 * int(p.state["free_rows"]) for p in parts)
        return sum(sizes)

    def share_memory(self, room: int, per_leaf: int) -> None:
        """The trees and the labels have `room` bytes, less `per_leaf` for each leaf."""
        self._room, self._per_leaf = room, per_leaf
        for tree in self.trees:
            with tree.lock.writing:
                self._set_allowance(tree)

    def _set_allowance(self, tree: Tree) -> None:
        taken = self.labels.bytes(tree.n_leaves) + self._per_leaf * tree.n_leaves
        allowance = (self._room - taken) // len(self.trees)
        ceiling.set_allowance(tree.storage, allowance, tree.lock.writing.pause)

    def update_label(self, number: int) -> None:
        """Make searches report a label's leaves as it now is: retired, or under its number."""
        reported = self.labels.shown[number]
        for tree in self.trees:
            with tree.lock.writing:
                arrays = tree.storage.arrays
                arrays.nodes["label"][arrays.leaves[self.labels.leaves_of(number)]] = reported

    # Learning

    def forget(self) -> None:
        """Make each tree as if it had its shape, and had learned nothing."""
        for tree in self.trees:
            with tree.lock.writing:
                state, arrays = tree.state, tree.storage.arrays
                arrays.rows[: int(state["rows"] * state["row_bytes"])] = 0
                arrays.nodes["positives"][: int(state["nodes"])], state["updates"] = 0, 0

    def learn(
        self, inputs: Vectors, targets: Targets, lists: Shortlists, rejected: dict[int, list[int]]
    ) -> None:
        """Learn examples, and fill in the shortlists of those that are sampled.

        `rejected` has the labels that were turned down, by the example's index, in order.
        """
        done = 0
        for index, numbers in rejected.items():
            self._learn_run(inputs, targets, lists, done, index)
            self._learn_rejecting(inputs, targets, lists, index, numbers)
            done = index + 1
        self._learn_run(inputs, targets, lists, done, len(targets.weights))

    def _learn_run(
        self, inputs: Vectors, targets: Targets, shortlists: Shortlists, start: int, stop: int
    ) -> None:
        if len(self.trees) == 1:
            self._learn(self.trees[0], inputs, targets, shortlists, start, stop)
            return
        lists = [new_shortlists(*shortlists.labels.shape) for _ in self.trees]

        def learn_tree(tree: Tree, own: Shortlists) -> None:
            self._learn(tree, inputs, targets, own, start, stop)

        if inputs.bounds[stop] - inputs.bounds[start] < _THREADED_FEATURES:
            list(map(learn_tree, self.trees, lists))
        else:
            with ThreadPoolExecutor(min(len(self.trees), 2 * cores() - 1)) as threads:
                list(threads.map(learn_tree, self.trees, lists))
        labels, costs = (np.hstack([own[part] for own in lists]) for part in range(2))
        average_shortlists(labels, costs, lists[0].done, shortlists)

    def _learn(
        self,
        tree: Tree,
        inputs: Vectors,
        targets: Targets,
        shortlists: Shortlists,
        index: int,
        stop: int,
    ) -> None:
        storage, writing, force = tree.storage, tree.lock.writing, False
        with writing:
            while index < stop:
                arrays = storage.arrays
                workspace = search.workspace(arrays)
                index, reason, needed, buckets = learn.learn(
                    arrays, workspace, inputs, targets, shortlists, index, stop, force
                )
                force = reason == learn.NO_ROOM
                if reason == learn.NEW_LABEL:
                    self._grow(tree, needed, inputs, index)
                elif force:
                    ceiling.make_room(storage, needed, buckets, writing.pause)
                elif reason == learn.TOO_MANY_GAPS:
                    ceiling.pack_tables(storage, writing.pause)
                if index < stop and tree.lock.has_waiters():
                    writing.pause()

    def _grow(self, tree: Tree, count: int, inputs: Vectors, index: int) -> None:
        self.policy(tree).place(count, inputs, index)
        if self.labels.retired:
            for leaf in range(tree.n_leaves - count, tree.n_leaves):
                tree.storage.arrays.nodes[tree.node_of(leaf)]["label"] = self.labels.shown[leaf]
        self._set_allowance(tree)

    def _learn_rejecting(
        self, inputs: Vectors, targets: Targets, lists: Shortlists, index: int, numbers: list[int]
    ) -> None:
        """Learn one example, then push the rejected labels below the scores that they had before.

        A leaf learns only where its parent is positive, so its own lane is stepped directly.
        """
        x = inputs.part(index, index + 1)
        leaves = np.array([leaf for n in numbers for leaf in self.labels.leaves_of(n)], np.int64)
        leaves = leaves[leaves < self.trees[0].n_leaves]
        before = [tree.leaf_costs(x, leaves) for tree in self.trees]
        self._learn_run(inputs, targets, lists, index, index + 1)
        for tree, costs in zip(self.trees, before, strict=True):
            goals = np.minimum(np.maximum(costs, _REJECTION_COST) + _REJECTION_COST, _REJECTED)
            for leaf, goal in zip(leaves.reshape(-1, 1), goals, strict=True):
                node, rows = tree.node_of(leaf[0]), int(x.bounds[1] - x.bounds[0])
                for _ in range(_REJECTION_STEPS):
                    if tree.leaf_costs(x, leaf)[0] >= goal:
                        break
                    with tree.lock.writing:
                        ceiling.make_room_in(tree.storage, node, rows, tree.lock.writing.pause)
                        learn.reject(tree.storage.arrays, x, 0, node)

    # Scoring

    def search(
        self,
        inputs: Vectors,
        wanted: Array,
        k: int,
        bound: float,
        penalties: list[Array] | None,
    ) -> Candidates:
        """For each `wanted` input, labels that hold the best `k` of cost up to `bound`.

        With `penalties`, as `spread` gives them, the best are those of least cost plus penalty.
        """
        found = []
        k += _EXTRA_CANDIDATES * (len(self.trees) > 1)
        for place, tree in enumerate(self.trees):
            with tree.lock.reading:
                penalty = _NO_PENALTY if penalties is None else penalties[place]
                if 0 < len(penalty) < tree.state["nodes"]:
                    # Nodes that have come since are bounded by the least penalty there is.
                    penalty = np.pad(penalty, (0, tree.state["nodes"] - len(penalty)))
                arrays = tree.storage.arrays
                workspace = search.workspace(arrays)
                found.append(search.search(arrays, workspace, inputs, wanted, k, bound, penalty))
        sums_leaves = self.labels.merged and self.settings.one_label
        if len(found) == 1 and not sums_leaves:
            return Candidates(*found[0])
        # An input's index above a label's number, so that one sort joins the lists of all inputs.
        rows: Array = np.arange(len(wanted) + 1) << 32
        pairs: list[Array] = [
            np.repeat(rows[:-1], np.diff(bounds)) | labels for labels, _, bounds in found
        ]
        if sums_leaves:
            merged = np.fromiter(filterfalse(self.labels.is_retired, self.labels.merged), np.int64)
            pairs.append((rows[:-1][wanted, None] | merged).ravel())
        joined = np.unique(np.concatenate(pairs))
        return self.score(inputs, joined & 0xFFFFFFFF, joined.searchsorted(rows))

    def score(self, inputs: Vectors, numbers: Array, bounds: Array) -> Candidates:
        """The costs of given labels.

        A merged label scores as its best leaf or, with `one_label`, as all of them together.
        """
        leaves, leaf_bounds, by_tree = numbers, bounds, []
        if self.labels.merged and len(numbers):
            groups = list(map(self.labels.leaves_of, numbers.tolist()))
            starts = np.cumsum([0, *map(len, groups)])
            leaves, leaf_bounds = np.fromiter(chain.from_iterable(groups), np.int64), starts[bounds]
        for tree in self.trees:
            with tree.lock.reading:
                by_tree.append(tree.leaf_costs(inputs, leaves, leaf_bounds))
        costs = np.array(by_tree)
        if len(leaves) > len(numbers):
            join = np.logaddexp if self.settings.one_label else np.maximum
            costs = -join.reduceat(-costs, starts[:-1], axis=1)
        mean = costs[0] if len(costs) == 1 else np.log(len(costs)) - np.logaddexp.reduce(-costs)
        return Candidates(numbers, mean, bounds)

    def spread(self, by_leaf: Array) -> list[Array]:
        """For each tree, the least of the leaves' penalties under each node."""
        penalties = []
        for tree in self.trees:
            with tree.lock.reading:
                padded = np.pad(by_leaf, (0, max(0, tree.n_leaves - len(by_leaf))))
                penalties.append(search.least_under(tree.storage.arrays, padded))
        return penalties

    def restore(self, header: Any) -> None:
        """Take over each tree's counts from a model file, and give its arrays their sizes."""
        require(len(header) == len(self.trees), "the number of trees is wrong")
        for index, counts in enumerate(header):
            state = self.trees[index].storage.arrays.state
            for name in COUNTS:
                state[name] = count(counts[name])
            storage = Storage(state)
            checks.check_counts(storage, self.settings.max_memory // len(self.trees))
            storage.reserve(0, 0, keep=False)
            for name, length in storage.lengths().items():
                storage.hold(name, length)
            self.trees[index] = Tree(storage)
