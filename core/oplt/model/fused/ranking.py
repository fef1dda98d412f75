"""A prediction of the best few labels. Its twin is `predictor._by_stages`."""

from typing import TYPE_CHECKING

import numpy as np

from oplt.candidates import main_source, neighbours
from oplt.candidates.evidence import new_evidence
from oplt.candidates.names import describe
from oplt.candidates.names.mentions import NameIndex
from oplt.compiled.arrays import Float64Matrix, Int64s, UInt32s
from oplt.compiled.jit import i64, kernel
from oplt.compiled.records import NONE, Candidates, Vectors
from oplt.data.batch import CheckedInputs
from oplt.features import characters
from oplt.features.inputs import pack
from oplt.features.weigh import Packed, Statistics, weigh
from oplt.label_tree import search
from oplt.label_tree.layout import TreeArrays
from oplt.memory import sparse_index
from oplt.memory.entries import Neighbours, StoreArrays
from oplt.model.fused.stages import Fused, Layout, entry_point
from oplt.ranking import classifiers, ranker, scope
from oplt.ranking.calibration import Scale
from oplt.ranking.label_weights import Weights
from oplt.ranking.network import Network
from oplt.ranking.order import Choice, Chosen, choose

if TYPE_CHECKING:
    from oplt.model.pipeline import Pipeline


class FusedRanking(Fused):
    def choose(
        self, model: "Pipeline", batch: CheckedInputs, places: range, choice: Choice
    ) -> Chosen | None:
        """None where the cost of a merged label has to be put together from its leaves."""
        labels, store, (tree,) = model.labels, self._store, self._ensemble.trees
        if labels.merged and (self._layout.one_label or len(choice.gains.raised)):
            return None
        packed = pack(batch, places, model.vectorizer.reading)
        with tree.lock.reading, store.lock.reading:
            arrays, held = tree.storage.arrays, store.held
            chosen: Chosen = entry_point(_choose)(
                packed,
                choice,
                self._layout,
                model.age,
                model.vectorizer.statistics,
                characters.TABLE,
                arrays,
                search.workspace(arrays),
                held,
                sparse_index.workspace(held),
                self._names.index,
                self._classifiers.weights,
                self._ranker.network,
                self._scope.counts,
                model.calibration.scale,
                labels.shown,
                labels.counts,
            )
        return chosen


@kernel
def _choose(
    packed: Packed,
    choice: Choice,
    layout: Layout,
    age: int,
    statistics: Statistics,
    table: UInt32s,
    tree: TreeArrays,
    tree_room: Int64s,
    store: StoreArrays,
    store_room: UInt32s,
    names: NameIndex,
    weights: Weights,
    network: Network,
    likenesses: Float64Matrix,
    scale: Scale,
    shown: Int64s,
    counts: Int64s,
) -> Chosen:
    # Numba would compile a kernel anew for a literal argument, so each is given its type.
    total, no = len(packed.field_bounds) - 1, bool(i64(0))
    keys, values, bounds, known, _, _ = weigh(statistics, table, packed, i64(0), total, no, no)
    vectors, rows = Vectors(keys, values, bounds), np.arange(total)
    familiar, k = np.empty(total, np.bool_), layout.shortlist
    for row in rows:
        familiar[row] = known[row] > 0
    evidence = new_evidence(total, layout.places, layout.columns, shown, counts)

    found = search.search(tree, tree_room, vectors, familiar, k, np.inf, np.empty(0, np.float32))
    main_source.start_rows(evidence, layout.trees, Candidates(*found), k, layout.one_label)
    describe.propose(names, table, packed, evidence, layout.names, rows, rows[:0], store.entries)
    near = Neighbours(store, *sparse_index.find_all(store, store_room, vectors, familiar))
    neighbours.describe(evidence, layout.neighbours, near, rows)
    classifiers.describe_all(weights, evidence, layout.classifiers, vectors)

    tail = Candidates(*search.label_costs(tree, tree_room, vectors, familiar, choice.gains.raised))
    ranked = Candidates(*ranker.rank(network, evidence, tail, age, layout.one_label))
    nearest = layout.neighbours + neighbours.NEAREST_OF_ALL
    signals = scope.Signals(known, packed.text_bounds, packed.field_bounds, nearest, i64(NONE))
    return choose(ranked, scope.chances(likenesses, signals, evidence), scale, choice)
