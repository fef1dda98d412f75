"""The learned ranker, with the memory and the names that propose candidates beside the tree.

A small network adds to each candidate's log odds from the tree. It sees the tree's score and order,
the neighbours' votes, which labels they have together, the label's frequency, its own classifier
and its name. It learns from predictions that are made before learning, but not while the stream is
sorted by label. Labels that nothing proposed follow the candidates, in the tree's order. No score
depends on `k` or on a filter.
"""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import chain
from typing import Any

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.lanes import LANES
from oplt.compiled.records import (
    NONE,
    Candidates,
    Shortlists,
    Targets,
    Vectors,
    lengthened,
    new_record,
    new_shortlists,
)
from oplt.features.weigh import Inputs
from oplt.label_tree.ensemble import Ensemble
from oplt.labels.targets import choose_samples, sort
from oplt.memory import remember
from oplt.memory.examples import Memory
from oplt.memory.mentions import Mentions
from oplt.memory.names import Names
from oplt.modelfile.checks import require, within
from oplt.modelfile.contents import Stage
from oplt.ranking import evidence
from oplt.ranking.classifiers import Classifiers
from oplt.ranking.evidence import INPUTS, Sources
from oplt.ranking.network import CONSTANTS, LABEL, SQUARES, WEIGHTS, Network
from oplt.ranking.order import no_candidates
from oplt.ranking.rerank import Feedback, rerank
from oplt.recipe import Recipe

LEAF_BYTES = LABEL.itemsize + remember.LABEL.itemsize
"""What the ranker and the memory keep of each label."""
_NO_LABELS, _NO_FLAGS = np.zeros(0, np.int64), np.zeros(0, np.bool_)


class Ranker:
    """It learns from what the trees predicted for an example just before they learned it."""

    def __init__(self, recipe: Recipe, ensemble: Ensemble) -> None:
        self.tuned, self._recipe, self._ensemble = recipe.ranker, recipe, ensemble
        self._labels = labels = ensemble.labels
        self.memory, self.names = Memory(recipe, labels), Names(recipe, labels)
        tuned = asdict(self.tuned) | recipe.settings.to_dict()
        constants = new_record(CONSTANTS, tuned)
        for name in (name for name in tuned if name.startswith("weight_")):
            column = getattr(evidence, name.removeprefix("weight_").upper())
            constants["prior"][0, column] = tuned[name]
        layers = np.zeros((2, INPUTS + 1, LANES), np.float32)
        # Legacy seeding, as NumPy promises that its numbers never change.
        random = np.random.RandomState(recipe.settings.seed)
        layers[WEIGHTS, :INPUTS, 1:] = random.uniform(-0.4, 0.4, (INPUTS, LANES - 1))
        layers[WEIGHTS, INPUTS, 0] = 1
        self._network = Network(constants, layers, np.zeros(0, LABEL))
        self.classifiers = Classifiers(recipe)
        self._hidden, self._looked_at = _NO_LABELS, 0

    @property
    def bytes(self) -> int:
        return self.memory.store.bytes + self.names.bytes + self.classifiers.bytes

    def stages(self) -> dict[str, Stage]:
        return {
            "memory": self.memory,
            "names": self.names,
            "classifiers": self.classifiers,
            "ranker": self,
        }

    def rank(
        self, inputs: Vectors, familiar: Array, mentions: Mentions, asked: Candidates, age: int
    ) -> Candidates:
        """The candidates of the trees, the neighbours and the names, and those `asked` for.

        No cost depends on which were asked for, and none of those only asked for is lowered.
        """
        wanted, rows = self.tuned.tree_candidates, np.arange(len(familiar))
        tree = self._ensemble.propose(inputs, familiar, wanted, np.inf, None, briefly=True)
        with self.memory.lock.reading:
            examples = self.memory.store.arrays
            found = self.memory.store.find(inputs, familiar, self._recipe.memory.neighbours)
        sources = Sources(examples, found, mentions, self._hidden)
        unknown = Targets(_NO_LABELS, np.zeros(len(familiar) + 1, np.int64), _NO_FLAGS, rows)
        parts = self._network, self.classifiers.table, inputs, tree, asked, sources
        return Candidates(*rerank(*parts, Feedback(unknown, _NO_FLAGS, _NO_LABELS), age))

    def longest_run(self, age: int) -> int:
        """How many examples `learn` may take: tables grow at fixed counts of examples."""
        every = min(self._recipe.memory.names_every, 1 << max(0, age.bit_length() - 3))
        return every - age % every

    def learn(
        self,
        inputs: Vectors,
        texts: Inputs,
        targets: Targets,
        rejected: dict[int, list[int]],
        ids: Sequence[str | None],
        age: int,
    ) -> tuple[Targets, Shortlists]:
        """Remember the first examples, at least one, and let the trees and the network learn them.

        Returns their targets, and the rankings that those which are sampled had beforehand.
        """
        ensemble, tuned, before = self._ensemble, self.tuned, self.bytes
        if age == 0 or self.longest_run(age - 1) == 1:
            self.classifiers.grow()
            self.names.update(ensemble.trees[0].n_leaves, ())
        numbers = Targets(*self._labels.first_leaves(targets.leaves, targets.bounds), *targets[2:])
        schedule = self.memory.take(inputs, numbers, rejected, ids, age)
        if self.bytes != before:
            ensemble.share_memory(ensemble.pool + before - self.bytes)
        taken = len(schedule.rows)
        targets, numbers = targets.first(taken), numbers.first(taken)
        trains = choose_samples(age, tuned.sample_every, tuned.always_sampled, targets.partial)[0]
        # In a run of one label the trees expect that label, and are right for the wrong reason.
        trains = (trains != NONE) & ~schedule.in_run
        (rows,) = (trains | (targets.sample != NONE)).nonzero()
        numbers = numbers._replace(sample=np.full(taken, NONE))
        numbers.sample[rows] = schedule.targets.sample[schedule.rows[rows]] = np.arange(len(rows))
        lists = new_shortlists(len(rows), tuned.tree_candidates)
        rejected = {schedule.rows[at]: rejected[at] for at in rejected if at < taken}
        leaves = _as_leaves(schedule.targets, self._labels.merged)
        ensemble.learn(schedule.vectors, leaves, lists, rejected)

        self._find_retired()
        mentions = self.names.find(texts, numbers.sample != NONE)
        sources = Sources(self.memory.store.arrays, schedule.neighbours, mentions, self._hidden)
        bounds = np.arange(len(rows) + 1) * tuned.tree_candidates
        tree = Candidates(lists.labels.ravel(), lists.costs.ravel(), bounds)
        # A copy, so that another thread's ranking sees a whole network.
        net = self._network._replace(layers=self._network.layers.copy(), labels=self._by_label())
        feedback = Feedback(numbers, trains, schedule.order)
        ranked = rerank(
            net,
            self.classifiers.table,
            inputs,
            tree,
            no_candidates(len(rows)),
            sources,
            feedback,
            age,
        )
        self._network = net
        sampled = numbers.sample[targets.sample != NONE]
        return targets, _shortlists(Candidates(*ranked), sampled, self._recipe.decisions.shortlist)

    def _by_label(self) -> Array:
        """What the network keeps of each label, with room for all."""
        kept = lengthened(self._network.labels, len(self._labels.forms))
        if kept is not self._network.labels:
            self._network = self._network._replace(labels=kept)
        return kept

    def update_labels(self, changed: list[int]) -> None:
        """Follow an edit: `changed` as `apply_edit` gives them."""
        for number in changed:
            self.memory.update_label(number)
            self._by_label()["examples"][number] = self._labels.examples[number]
        self.names.update(len(self._labels.forms), changed)
        if changed:
            self.classifiers.follow_merges(self._labels.merged, len(self._labels.forms))
            self._looked_at = 0
            self._find_retired()

    def _find_retired(self) -> None:
        """A label may be retired before it comes, so each new one is looked at."""
        labels, start = self._labels, self._looked_at
        self._looked_at = len(labels.forms)
        if labels.retired or not start:
            new = range(start, self._looked_at if labels.retired else 0)
            kept = self._hidden if start else ()
            self._hidden = np.fromiter([*kept, *(n for n in new if labels.is_retired(n))], np.int64)

    def fit(self, max_memory: int) -> None:
        self.memory.fit(max_memory)
        self.names.fit(max_memory)
        self.classifiers.fit(max_memory)

    def header(self) -> None:
        return None

    def restore(self, header: Any) -> None:
        require(header is None, "a bad ranker")
        self.classifiers.follow_merges(self._labels.merged, len(self._labels.forms))
        self._find_retired()

    def arrays(self) -> list[Array]:
        return [self._network.layers, self._by_label()[: len(self._labels.forms)]]

    def check(self) -> None:
        _, layers, labels = self._network
        sums = layers[SQUARES], labels["examples"], labels["squares"]
        weights = layers[WEIGHTS], labels["bias"], labels["name"]
        sound = all(within(one, 0, 1e30) for one in sums)
        require(sound and all(within(one, -1e4, 1e4) for one in weights), "a bad ranker")


def _as_leaves(targets: Targets, merged: dict[int, list[int]]) -> Targets:
    if not merged:
        return targets
    groups = [merged.get(number) or [number] for number in targets.leaves.tolist()]
    leaves = np.fromiter(chain.from_iterable(groups), np.int64)
    bounds = np.cumsum([0, *map(len, groups)])[targets.bounds]
    return targets._replace(leaves=leaves[: sort(leaves, bounds)], bounds=bounds)


def _shortlists(ranked: Candidates, rows: Array, length: int) -> Shortlists:
    best = new_shortlists(len(rows), length)
    if len(rows):
        places = ranked.bounds[rows, None] + np.arange(length)
        places[places >= ranked.bounds[rows + 1, None]] = -1
        best.labels[:] = np.append(ranked.labels, NONE)[places]
        best.costs[:] = np.append(ranked.costs, np.inf)[places]
    return best
