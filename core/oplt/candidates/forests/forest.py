"""A forest as a source. Its splits are grown once, and its leaves go on learning."""

from typing import Any

import numpy as np

from oplt.candidates.evidence import Evidence
from oplt.candidates.forests import inspection, scoring
from oplt.candidates.forests.history import History
from oplt.candidates.forests.leaves import LEAF_LABELS, Leaves
from oplt.candidates.forests.rows import Rows
from oplt.candidates.forests.space import Space
from oplt.candidates.forests.splits import Splits
from oplt.candidates.forests.training import Training
from oplt.candidates.main_source import MainSource, Search
from oplt.candidates.source import Inputs, Run
from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Answers, Candidates, bounds_from
from oplt.data.results import Explanation, Node, Progress, Shape
from oplt.errors import ConflictError
from oplt.features.vectorizer import MEMORY_SHARE, Vectorizer
from oplt.labels.ledger import LEDGER_SHARE
from oplt.labels.registry import Labels
from oplt.recipe import Recipe
from oplt.settings import Settings
from oplt.stage import Stage
from oplt.storage.checks import require
from oplt.threads import ReadWriteLock

# One example in `_HOLD_OUT_EVERY` is kept from the splits, to calibrate on, and then taught to the
# leaves: up to `_MOST_HELD_OUT`, and none if they would be fewer than `_LEAST_HELD_OUT`.
_HOLD_OUT_EVERY, _LEAST_HELD_OUT, _MOST_HELD_OUT = 20, 20, 1000


class Forest(MainSource):
    """Until it is grown it is one leaf, which learns how frequent each label is."""

    name = "forest"
    # Inputs pass through each tree together, while it is in the processor's cache.
    run_length = 256

    def __init__(self, recipe: Recipe, labels: Labels) -> None:
        super().__init__(recipe.settings, labels)
        self._recipe, self._algorithm = recipe, recipe.settings.algorithm
        self.vectorizer = Vectorizer(recipe)
        """The counts as they were when it was grown: its splits need inputs weighed as then."""
        self.space = Space(recipe.features.number_scale, self._algorithm != "craftml")
        self.splits, self.leaves = Splits.none(), Leaves.one(LEAF_LABELS)
        self._history: History | None = None
        self._lock = ReadWriteLock()

    @property
    def parts(self) -> dict[str, Stage]:
        return {
            "features": self.vectorizer,
            "space": self.space,
            "splits": self.splits,
            "leaves": self.leaves,
        }

    @property
    def bytes(self) -> int:
        return sum(part.bytes for part in self.parts.values())

    def _room(self, settings: Settings) -> int:
        """What is left, if labels, the ledger and the counts of features take all that they may."""
        return int(settings.max_memory * (1 / 2 - MEMORY_SHARE - LEDGER_SHARE)) - self.bytes

    def resize(self, settings: Settings) -> None:
        if settings.max_memory < self.settings.max_memory and self._room(settings) < 0:
            rule = "is too small: a forest cannot shrink; rebuild it with fewer forest_trees"
            raise ConflictError("max_memory", rule)
        self.settings = settings

    # Learning

    @property
    def can_sample(self) -> bool:
        return self._history is None

    def begin_history(self) -> None:
        """Keep all that it is taught from now on, until `grow`."""
        self._history = History()

    def grow(
        self, counted: Vectorizer, n_examples: int, threads: int | None, progress: Progress | None
    ) -> tuple[Candidates, Answers]:
        """Returns what it predicted for some examples that it had not seen, and their answers."""
        history, self._history = self._history, None
        assert history is not None
        self.vectorizer.copy_counts(counted)
        labels = history.labels(self.labels.owners())
        rows = history.weigh(self.vectorizer, self.space)
        held_out = self._hold_out(history.complete())
        answers = _answers(labels.take(held_out))._replace(weights=history.weights()[held_out])
        unseen, rejecting = rows.take(held_out), rows.take(np.array([*history.rejected], np.int64))
        grown = np.setdiff1d(labels.lengths.nonzero()[0], held_out)
        if not len(grown):
            return Candidates.none(0), answers.part(0, 0)
        if self.settings.one_label:
            # "None of these" is one more class, which takes its share of a leaf.
            grown = np.union1d(grown, np.setdiff1d(history.complete(), held_out))
        labels, rows = labels.take(grown), rows.take(grown)
        weights = np.ones(len(self.labels.names))
        if self._algorithm in scoring.WEIGHTED:
            weights = scoring.label_weights(self.labels.counts[: len(weights)], n_examples)
            self.space.learn_means(rows, labels, len(weights))
        room = self._room(self.settings)
        training = Training(self._recipe, self.space, rows, labels, weights, room)
        del rows
        self.splits, self.leaves = training.run(history.weights()[grown], threads, progress)
        ranked = self._score(unseen, reached := self.splits.route(unseen), n_examples)
        for index, leaves in enumerate(reached):
            self.leaves.learn(leaves, answers.labels_at(index), False, answers.weights[index])
        pairs = zip(self.splits.route(rejecting), history.rejected.values(), strict=True)
        for leaves, rejected in pairs:
            self.leaves.reject(leaves, self._leaves_of(rejected))
        return ranked, answers

    def _hold_out(self, complete: Array) -> Array:
        count = min(len(complete) // _HOLD_OUT_EVERY, _MOST_HELD_OUT)
        count *= count >= _LEAST_HELD_OUT and self.settings.sample_every > 0
        return np.random.default_rng(self.settings.seed).permutation(complete)[:count]

    def learn(self, run: Run, evidence: Evidence) -> None:
        """A leaf counts each example once, so a later epoch teaches it nothing."""
        answers, partial = run.answers, run.answers.partial | run.are_names
        if run.again:
            return
        if self._history:
            self._history.add(run.inputs.packed.first(len(partial)), answers, partial)
            return
        rows, ranked = self._rows(run.inputs)[0], []
        for index, reached in enumerate(self.splits.route(rows)):
            if run.rows[index] != NONE:
                # The registry has not yet counted the run's earlier examples.
                before = answers.labels[answers.bounds[0] : answers.bounds[index]]
                one = rows.take(np.array([index]))
                ranked.append(self._score(one, reached[None], run.age + index, before))
            with self._lock.writing:
                self.leaves.learn(
                    reached, answers.labels_at(index), partial[index], answers.weights[index]
                )
                if len(rejected := answers.rejected_at(index)):
                    self.leaves.reject(reached, self._leaves_of(rejected))
        if ranked:
            labels, costs, _ = map(np.concatenate, zip(*ranked, strict=True))
            self.start(
                evidence, Candidates(labels, costs, bounds_from(len(one[0]) for one in ranked))
            )

    def _leaves_of(self, numbers: Array) -> Array:
        """Leaves hold a merged label's parts apart."""
        return np.array(
            [leaf for n in numbers.tolist() for leaf in self.labels.leaves_of(n)], np.int32
        )

    # Predicting

    def _rows(self, inputs: Inputs) -> tuple[Rows, Array]:
        vectors, known = self.vectorizer.weigh(inputs.packed.first(len(inputs.familiar)))
        return self.space.rows(vectors), (known > 0) | inputs.familiar

    def search(self, inputs: Inputs, wanted: Search) -> Candidates:
        """All the labels in the leaves that an input reaches."""
        rows, familiar = self._rows(inputs)
        routed = rows
        if wanted.known and self._algorithm == "swiftxml":
            known = Rows.ones(np.array(sorted(wanted.known)), np.array([0, len(wanted.known)]))
            routed = self.space.with_known(rows, known.take(np.zeros(len(familiar), int)))
        found = self._score(rows, self.splits.route(routed), wanted.age)
        found.costs[np.repeat(~familiar, np.diff(found.bounds))] = np.inf
        return found

    def _score(self, rows: Rows, reached: Array, age: int, uncounted: Any = ()) -> Candidates:
        with self._lock.reading:
            shares = self.leaves.shares(reached, self.labels.shown)
        scores = shares.values.astype(np.float64)
        if self._algorithm in scoring.WEIGHTED:
            counts = self.labels.counts[shares.columns]
            if len(uncounted):
                counts += (shares.columns[:, None] == uncounted).sum(axis=1)
            cosines = self.space.cosines(rows, shares, counts > 0)
            weights = scoring.label_weights(counts, age)
            scores = scoring.rescore(shares, weights, cosines, self._recipe.forest)
        if self.settings.one_label:
            # The labels share what the leaves' examples without a label leave them.
            owners = shares.row_of_entries()
            labelled = np.minimum(np.bincount(owners, shares.values), 1)
            scores *= labelled[owners] / np.bincount(owners, scores)[owners]
        return Candidates(shares.columns.astype(np.int64), -np.log(scores), shares.bounds)

    def explain(
        self, inputs: Inputs, words: dict[int, str], labels: list[int]
    ) -> list[Explanation]:
        row = self._rows(inputs)[0]
        with self._lock.reading:
            shares = self.leaves.shares(self.splits.route(row).reshape(-1, 1), self.labels.shown)
        names = [*map(words.get, self.space.keys[row.columns].tolist())]
        effects = self.splits.effects(row)
        return [inspection.explain(shares, effects, names, label) for label in labels]

    @property
    def shape(self) -> Shape:
        return inspection.shape(self.splits)

    def node(self, id: int | None) -> Node:
        with self._lock.reading:
            return inspection.node(self.splits, self.leaves, self.labels, id or 0)

    # The model file

    def header(self) -> Any:
        if self._history:
            raise ConflictError("", "a forest cannot be saved while it is being fitted")
        return {name: part.header() for name, part in self.parts.items()}

    def restore(self, header: Any) -> None:
        for name, part in self.parts.items():
            part.restore(header[name])

    def arrays(self) -> dict[str, Array]:
        parts = self.parts.items()
        return {
            f"{name}.{own}": array for name, part in parts for own, array in part.arrays().items()
        }

    def finish_loading(self) -> None:
        self.splits.link()

    def check(self) -> None:
        for part in self.parts.values():
            part.check()
        slots, children = self.leaves.slots, self.splits.nodes.children
        require(np.array_equal(slots.lengths > 0, children == 0), "the leaves fit no trees")
        known = (slots.columns < len(self.labels.names)) | (slots.values == 0)
        require(known.all(), "a leaf has an unknown label")


def _answers(labels: Rows) -> Answers:
    """Complete ones, which reject nothing."""
    return Answers.of(labels.columns.astype(np.int64), labels.bounds, labels.lengths < 0)
