"""The label trees as a source of candidates. `oplt.label_tree` has the trees themselves."""

from itertools import chain
from typing import Any

import numpy as np

from oplt.candidates.evidence import Evidence
from oplt.candidates.main_source import MainSource, Search
from oplt.candidates.source import Inputs, Run
from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Answers, Candidates, Vectors
from oplt.data.edits import LabelChanges
from oplt.data.results import Explanation, Node, Shape
from oplt.label_tree import checks, inspection
from oplt.label_tree.ensemble import Ensemble
from oplt.label_tree.targets import Targets, new_shortlists
from oplt.labels import counting
from oplt.labels.registry import Labels
from oplt.memory import rehearsal
from oplt.settings import Settings


class Trees(MainSource):
    name = "trees"

    def __init__(self, settings: Settings, labels: Labels, shortlist: int) -> None:
        """A sampled example is searched for its `shortlist` best labels."""
        super().__init__(settings, labels)
        self.ensemble, self._shortlist = Ensemble(settings, labels), shortlist
        self._no_shortlists = new_shortlists(0, shortlist)
        self._spread: tuple[Array | None, list[Array]] = None, []

    @property
    def bytes(self) -> int:
        return self.ensemble.bytes

    @property
    def fullness(self) -> float:
        return max(tree.storage.fullness for tree in self.ensemble.trees)

    def holdings(self) -> dict[str, int]:
        return {"rows of tree weights": self.shape.rows}

    @property
    def n_labels(self) -> int:
        return max(tree.n_leaves for tree in self.ensemble.trees)

    @property
    def has_learned(self) -> bool:
        return bool(self.ensemble.trees[0].state["updates"])

    def search(self, inputs: Inputs, wanted: Search) -> Candidates:
        vectors, familiar = inputs.vectors, inputs.familiar
        if wanted.among is not None:
            bounds = np.append(0, np.cumsum(familiar)) * len(wanted.among)
            return self.ensemble.score(vectors, np.tile(wanted.among, familiar.sum()), bounds)
        by_node = None
        if wanted.penalties is not None:
            by_label, by_node = self._spread
            if by_label is not wanted.penalties:
                by_node = self.ensemble.spread(wanted.penalties)
                self._spread = wanted.penalties, by_node
        return self.ensemble.search(vectors, familiar, wanted.k, wanted.bound, by_node)

    def learn(self, run: Run, evidence: Evidence) -> None:
        vectors, sampled = run.inputs.vectors, len(evidence.lengths)
        answers = run.remembered.answers if run.remembered else run.answers
        targets = Targets(
            answers.labels, answers.bounds, answers.completeness, answers.weights, run.rows
        )
        # Where there is a store, it holds a rejection against that input alone.
        rejecting = [] if run.remembered else answers.rejecting()
        rejected = {index: answers.rejected_at(index).tolist() for index in rejecting}
        needs_sorting = bool(self.labels.merged)
        if remembered := run.remembered:
            order, in_run, skipped, _ = remembered.schedule
            answers = answers._replace(weights=answers.weights * ~skipped)
            targets = targets._replace(weights=answers.weights)
            if rehearses := in_run.any():
                parts = rehearsal.lay_out(remembered.neighbours.store, vectors, answers, order)
                vectors = Vectors(*parts[:3])
                targets = Targets(*parts[3:], np.full(len(order), NONE))
                targets.sample[order >= 0] = run.rows
            # An amended answer has its own labels first, whether it comes now or is rehearsed.
            needs_sorting |= bool(rehearses or remembered.replaced[0] != NONE)
        if needs_sorting:
            targets = self._sorted_leaves(targets)
        lists = new_shortlists(sampled, self._shortlist) if sampled else self._no_shortlists
        self.ensemble.learn(vectors, targets, lists, rejected)
        if sampled:
            self.start(evidence, Candidates.of_rows(lists.labels, lists.costs))

    def rehearse(self, vectors: Vectors, answers: Answers) -> None:
        """Learn stored examples once more."""
        unsampled = np.full(len(answers.partial), NONE)
        targets = Targets(*answers[:2], answers.completeness, answers.weights, unsampled)
        self.ensemble.learn(vectors, self._sorted_leaves(targets), self._no_shortlists, {})

    def _sorted_leaves(self, targets: Targets) -> Targets:
        """A label's number is that of its first leaf. A merged label has further ones."""
        first, stop = targets.bounds[0], targets.bounds[-1]
        groups = list(map(self.labels.leaves_of, targets.leaves[first:stop].tolist()))
        leaves = np.fromiter(chain.from_iterable(groups), np.int64)
        bounds = np.cumsum([0, *map(len, groups)])[targets.bounds - first]
        return targets._replace(leaves=leaves[: counting.sort(leaves, bounds)], bounds=bounds)

    def explain(
        self, inputs: Inputs, words: dict[int, str], labels: list[int]
    ) -> list[Explanation]:
        return [inspection.explain(self.ensemble, inputs.vectors, words, one) for one in labels]

    @property
    def shape(self) -> Shape:
        return inspection.shape(self.ensemble)

    def node(self, id: int | None) -> Node:
        return inspection.node(self.ensemble, id)

    def share_memory(self, room: int, per_label: int) -> None:
        self.ensemble.share_memory(room, per_label)

    def resize(self, settings: Settings) -> None:
        self.settings = settings
        self.ensemble.configure(settings)

    def follow(self, changes: LabelChanges) -> None:
        for number in changes.edited:
            self.ensemble.update_label(number)

    # The model file

    def header(self) -> Any:
        return [tree.storage.header() for tree in self.ensemble.trees]

    def restore(self, header: Any) -> None:
        self.ensemble.restore(header)

    def arrays(self) -> dict[str, Array]:
        return {
            f"{index}.{name}": array
            for index, tree in enumerate(self.ensemble.trees)
            for name, array in tree.storage.in_use().items()
        }

    def check(self) -> None:
        for tree in self.ensemble.trees:
            checks.check_shape(tree.storage, self.labels)
            checks.check_rows(tree.storage)
