"""The forest model. Its splits are grown once, from many examples; its leaves go on learning."""

from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import chain
from threading import RLock
from typing import IO, Any

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Candidates
from oplt.decisions.sets import SetSelector
from oplt.edits import Configure, Edit
from oplt.errors import ConflictError, InputError
from oplt.example import Example, as_labels
from oplt.features import inputs
from oplt.features.vectorizer import Vectorizer
from oplt.features.weigh import Inputs
from oplt.forests import inspection, scoring
from oplt.forests.history import History, rejections
from oplt.forests.leaves import Leaves
from oplt.forests.rows import Rows
from oplt.forests.space import Space
from oplt.forests.splits import Splits
from oplt.forests.training import Progress, Training
from oplt.labels.editing import apply_edit
from oplt.labels.registry import Labels, Resolved
from oplt.labels.stored import StoredLabels
from oplt.labels.targets import choose_samples
from oplt.model import Batch, CheckedInputs, Query
from oplt.modelfile import contents
from oplt.modelfile.checks import require
from oplt.ranking import order
from oplt.recipe import Recipe
from oplt.recipe.version_1 import RECIPE_1
from oplt.results import Explanation, Label, Learned, Node, Ranking, Shape, Trial
from oplt.settings import LABEL_TREE_SETTINGS, Settings
from oplt.threads import ReadWriteLock, cores, uninterrupted

# Inputs ranked in one go. They pass through each tree together, while it is in the cache.
_RUN = 256


class Forest:
    """A `Model`. Until it is grown it is one leaf, which learns how frequent each label is."""

    def __init__(self, recipe: Recipe) -> None:
        for name in LABEL_TREE_SETTINGS:
            usual = getattr(Settings, name), RECIPE_1["settings"][name]
            if getattr(recipe.settings, name) not in usual:
                advice = "has forest_trees" if name == "trees" else "needs its default"
                raise ConflictError(name, f"is a setting of label trees only; a forest {advice}")
        self.recipe, self.labels, self.n_examples = recipe, Labels(), 0
        # Splits need inputs to be weighed as they were then. So later features are counted apart,
        # only to know that they have been seen.
        self.vectorizer, self._later = Vectorizer(recipe), Vectorizer(recipe)
        self.space = Space(recipe.features.number_scale, recipe.settings.algorithm != "craftml")
        self.splits, self.leaves = Splits.none(), Leaves.one(recipe.forest.leaf_labels)
        self._history: History | None = None
        self._owners = np.zeros(0, np.int64)
        """By label number: the label that it counts for; NONE if that is retired."""
        self._changing, self._lock = RLock(), ReadWriteLock()

    def stages(self) -> dict[str, contents.Stage]:
        return {
            "labels": StoredLabels(self.labels, self.recipe.settings.max_memory),
            "features": self.vectorizer,
            "later_features": self._later,
            "space": self.space,
            "splits": self.splits,
            "leaves": self.leaves,
        }

    def finish_loading(self, check: bool) -> None:
        """Each stage has checked itself. What is left is whether they fit together."""
        if check:
            slots, children = self.leaves.slots, self.splits.nodes.children
            require(np.array_equal(slots.lengths > 0, children == 0), "the leaves fit no trees")
            known = (slots.columns < len(self.labels.forms)) | (slots.values == 0)
            require(known.all(), "a leaf has an unknown label")
        self.splits.link()
        self._note_labels()

    def save(self, file: IO[bytes]) -> None:
        with self._changing:
            if self._history:
                raise ConflictError("", "a forest cannot be saved while it is being fitted")
            contents.write(self, file)

    @property
    def memory_bytes(self) -> int:
        return self.labels.bytes() + self._later.bytes + self._fixed_bytes

    @property
    def _fixed_bytes(self) -> int:
        return self.vectorizer.bytes + self.space.bytes + self.splits.bytes + self.leaves.bytes

    def _room(self, settings: Settings) -> int:
        """What is left, if labels and later features take all that they may."""
        share = 1 / 2 - self.recipe.features.memory_share
        return int(settings.max_memory * share) - self._fixed_bytes

    # Learning

    @contextmanager
    def growing(
        self, threads: int | None = None, progress: Progress | None = None
    ) -> Iterator[None]:
        """Keep all that a new forest is taught in this block, and grow its trees at the end."""
        self._history = history = History()
        yield
        recipe, space, self._history = self.recipe, self.space, None
        labels, rows = history.labels(self.labels.owners()), history.weigh(self.vectorizer, space)
        rejecting = rows.take(np.array([*history.rejected], np.int64))
        (labelled,) = labels.lengths.nonzero()
        if not len(labelled):
            return
        labels, rows, counts = labels.take(labelled), rows.take(labelled), self.labels.examples
        weights = np.ones(len(counts))
        if recipe.settings.algorithm in scoring.WEIGHTED:
            weights = scoring.label_weights(np.array(counts), self.n_examples, recipe)
            space.learn_means(rows, labels, len(counts), recipe.forest.vector_features)
        training = Training(recipe, space, rows, labels, weights, self._room(recipe.settings))
        del rows
        self.splits, self.leaves = training.run(threads, progress)
        pairs = zip(self.splits.route(rejecting), history.rejected.values(), strict=True)
        for reached, rejected in pairs:
            self.leaves.reject(reached, rejected, recipe.forest.rejected_share)
        self._note_labels()

    def learn(self, batch: Batch, *, again: bool = False, are_names: bool = False) -> Learned:
        """A leaf counts each example once, so a later epoch only adds labels that are missing.

        `are_names` marks labels' names, which are learned though they are no examples.
        """
        learned, labels = Learned({}, [], []), self.labels
        with self._changing:
            for start, stop in inputs.chunks(batch.inputs):
                with uninterrupted:
                    resolved = labels.resolve(batch, start, stop, self.recipe.settings, learned)
                    if not self._history and len(self._owners) < len(labels.forms):
                        self._note_labels()
                    if not again:
                        self._learn(batch, resolved, not are_names, learned)
        return learned

    def _learn(self, batch: Batch, resolved: Resolved, counted: bool, learned: Learned) -> None:
        packed = inputs.pack(batch.inputs, resolved.places, self.vectorizer.reading)
        rejected = dict(rejections(batch, resolved, self.labels, self.recipe.settings))
        leaves, bounds, partial = resolved[1:]
        if self._history:
            deque(self.vectorizer.count(packed), 0)
            self._history.add(packed, resolved, rejected)
            if counted:
                self._tally(leaves, bounds)
            return
        rows, is_seen = self._rows(packed)
        for start, _, seen_later in self._later.count(packed):
            is_seen[start : start + len(seen_later)] |= seen_later
        every = self.recipe.settings.sample_every if counted else 0
        sample, _ = choose_samples(
            self.n_examples, every, self.recipe.decisions.always_sampled, partial
        )
        owners = self.labels.owners() if self.labels.merged else None
        for index, reached in enumerate(self.splits.route(rows)):
            given = leaves[bounds[index] : bounds[index + 1]]
            given = given if owners is None else np.unique(owners[given])
            if sample[index] != NONE:
                one = np.array([index])
                query = Query(self.recipe.decisions.shortlist)
                [best] = self._best(rows.take(one), reached[None], is_seen[one], query)
                hits = [self.labels.numbers[label] in given.tolist() for label, _ in best]
                scores = [score for _, score in best]
                learned.trials.append(Trial(resolved.places[index], scores, hits, len(given)))
            with self._lock.writing:
                self.leaves.learn(reached, given, partial[index])
                if index in rejected:
                    self.leaves.reject(reached, rejected[index], self.recipe.forest.rejected_share)
            if counted:
                self._tally(leaves, bounds[index : index + 2])

    def _tally(self, leaves: Array, bounds: Array) -> None:
        self.labels.tally(leaves, bounds)
        self.n_examples += len(bounds) - 1

    def plan(self, history: Iterable[Batch], planner: str, options: Mapping[str, Any]) -> None:
        raise ConflictError("tree", "plans a label tree, and a forest has none; leave it out")

    # Predicting

    def rank(self, batch: CheckedInputs, query: Query) -> list[Ranking]:
        if query.select is not None:
            return self._choose_sets(batch, query, query.select)
        places = range(inputs.count(batch))
        known = np.array(sorted(self.labels.known(query.known or ())))

        def rank_run(start: int) -> list[Ranking]:
            packed = inputs.pack(batch, places[start : start + _RUN], self.vectorizer.reading)
            rows, is_seen = self._rows(packed)
            routed = rows
            if not is_seen.all():
                is_seen |= self._later.weigh(packed)[1]
            if len(known) and self.recipe.settings.algorithm == "swiftxml":
                each = Rows.ones(known, np.array([0, len(known)])).take(np.zeros(len(is_seen), int))
                routed = self.space.with_known(rows, each, self.recipe.forest.known_features)
            return self._best(rows, self.splits.route(routed), is_seen, query)

        if len(places) <= _RUN:
            return rank_run(0) if places else []
        with ThreadPoolExecutor(query.threads or cores()) as pool:
            return list(chain.from_iterable(pool.map(rank_run, places[::_RUN])))

    def _choose_sets(self, batch: CheckedInputs, query: Query, cost: str) -> list[Ranking]:
        """The selector learns nothing here: it takes the scores as probabilities."""
        if cost == "rare":
            raise ConflictError("select", "rare needs a label tree; pfastrexml favours rare labels")
        selector, least = SetSelector(self.recipe), query.threshold or 0
        if cost not in selector.costs:
            rule = f"must be one of the setting `costs`: {', '.join(selector.costs) or 'none'}"
            raise InputError("select", rule)
        chosen, k = [], self.recipe.decisions.shortlist
        for best in self.rank(batch, replace(query, k=k, threshold=None, select=None)):
            kept = selector.choose(cost, [score for _, score in best])
            chosen.append([best[at] for at in kept if best[at][1] >= least][: query.k])
        return chosen

    def _rows(self, packed: Inputs) -> tuple[Rows, Array]:
        vectors, is_seen = self.vectorizer.weigh(packed)
        return self.space.rows(vectors), is_seen

    def _best(self, rows: Rows, reached: Array, is_seen: Array, query: Query) -> list[Ranking]:
        labels, recipe = self.labels, self.recipe
        with self._lock.reading:
            shares = self.leaves.shares(reached, self._owners)
        owners, excluded = shares.row_of_entries(), chain(query.exclude or (), query.known or ())
        wanted = is_seen[owners] & ~np.isin(shares.columns, [*labels.known(excluded)])
        if query.include is not None:
            wanted &= np.isin(shares.columns, [*labels.known(query.include)])
        scores = shares.values.astype(np.float64)
        if recipe.settings.algorithm in scoring.WEIGHTED:
            counts = labels.example_counts()[shares.columns]
            weights = scoring.label_weights(counts, self.n_examples, recipe)
            cosines = self.space.cosines(rows, shares, counts > 0)
            scores = scoring.rescore(shares, weights, cosines, recipe)
        if recipe.settings.one_label:
            scores /= np.bincount(owners, scores)[owners]
        keys = np.where(wanted & (scores >= (query.threshold or 0)), -scores, np.inf)
        candidates = Candidates(shares.columns.astype(np.int64), keys, shares.bounds)
        return order.best(candidates, keys, scores, min(int(query.k or 2**62), 2**62), labels.forms)

    def explain(self, x: str | Example, labels: Iterable[Label]) -> list[Explanation]:
        numbers = [self.labels.number(label, "labels") for label in as_labels("labels", labels)]
        row, _ = self._rows(inputs.pack_list([x], self.vectorizer.reading))
        sources = self.vectorizer.sources(x)
        with self._lock.reading:
            shares = self.leaves.shares(self.splits.route(row).reshape(-1, 1), self._owners)
        names = [*map(sources.get, self.space.keys[row.columns].tolist())]
        effects = self.splits.effects(row)
        return [inspection.explain(shares, effects, names, number) for number in numbers]

    @property
    def shape(self) -> Shape:
        return inspection.shape(self.splits)

    def node(self, id: int | None = None) -> Node:
        with self._lock.reading:
            return inspection.node(self.splits, self.leaves, self.labels, id or 0)

    # Editing

    def edit(self, edit: Edit) -> None:
        with self._changing, uninterrupted:
            if isinstance(edit, Configure):
                self._configure(self.recipe.with_settings(edit.settings))
                return
            _, names = apply_edit(self.labels, edit, self.recipe.settings)
            self._note_labels()
            labels = [(label,) for label in names]
            self.learn(Batch([*names.values()], labels, [True] * len(names), {}), are_names=True)

    def _note_labels(self) -> None:
        owners = self.labels.owners()
        self._owners = np.where(
            np.isin(owners, [*self.labels.known(self.labels.retired)]), NONE, owners
        )

    def _configure(self, recipe: Recipe) -> None:
        old, new = self.recipe.settings, recipe.settings
        for name in (one.name for one in fields(new) if not one.metadata["live"]):
            if getattr(old, name) != getattr(new, name):
                raise ConflictError(name, "cannot change in a forest; rebuild it")
        if new.max_memory < old.max_memory:
            self.labels.check_room("max_memory", 0, 0, new)
            if self._room(new) < 0:
                rule = "is too small: a forest cannot shrink; rebuild it with fewer forest_trees"
                raise ConflictError("max_memory", rule)
        self.recipe = recipe
        self._later.fit(new.max_memory)
