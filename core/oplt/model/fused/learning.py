"""Learning one example that needs nothing to grow. Its twin is the rest of `_learn_run`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import numpy as np

from oplt.candidates import main_source, neighbours
from oplt.candidates.evidence import Evidence, new_evidence
from oplt.candidates.names import describe
from oplt.candidates.names.mentions import NameIndex
from oplt.candidates.source import Inputs
from oplt.compiled.arrays import Array, Bools, Float32s, Float64Matrix, Int64s, UInt32s
from oplt.compiled.jit import i64, kernel
from oplt.compiled.records import NONE, Answers, Candidates, Vectors
from oplt.features import characters
from oplt.features.weigh import Packed
from oplt.label_tree import learn, search
from oplt.label_tree.layout import TreeArrays
from oplt.label_tree.targets import Targets, new_shortlists
from oplt.labels import counting, ledger
from oplt.memory import entries, moves, rehearsal, remember, sparse_index
from oplt.memory.entries import StoreArrays
from oplt.memory.store import pack_ids
from oplt.memory.stream import Stream
from oplt.model import refit
from oplt.model.fused.stages import Fused, Layout, entry_point
from oplt.model.trials import Tested
from oplt.ranking import classifiers, scope
from oplt.ranking.calibration import CalibrationState
from oplt.ranking.label_weights import Weights
from oplt.ranking.network import Network
from oplt.ranking.prequential import Judged, judge, new_judged

if TYPE_CHECKING:
    from oplt.model.pipeline import Pipeline

_FIRST_ROW = np.zeros(1, np.int64)


class FusedLearning(Fused):
    def learn(
        self,
        model: "Pipeline",
        inputs: Inputs,
        answers: Answers,
        ids: Sequence[str | None],
        keys: Array,
    ) -> Tested | None:
        labels, calibration, age = model.labels, model.calibration, model.age
        store, (tree,) = self._store, self._ensemble.trees
        if labels.merged or len(labels.names) > tree.n_leaves:
            return None
        network, likenesses, judged = (
            self._ranker.copy_to_train(),
            self._scope.counts.copy(),
            new_judged(1),
        )
        with tree.lock.writing, store.lock.writing, calibration.lock:
            arrays, held = tree.storage.arrays, store.held
            is_learned, is_drawn, sampled, cosines = entry_point(_learn)(
                (inputs.packed, inputs.vectors, inputs.familiar, inputs.known),
                (answers, *pack_ids(ids, 1), keys),
                self._layout,
                (model.recipe.settings.sample_every, calibration.always_sampled),
                self._ranker.sampling,
                characters.TABLE,
                store.stream(age, self._refit.holds_out),
                labels.shown,
                model.ledger.held,
                arrays,
                search.workspace(arrays),
                held,
                sparse_index.workspace(held),
                self._names.index,
                self._classifiers.weights,
                network,
                calibration.state,
                likenesses,
                self._refit.record,
                judged,
            )
        if not is_learned:
            return None
        calibration.publish()
        self._ranker.network, self._scope.counts = network, likenesses
        if is_drawn:
            model.selector.learn(*judged[:4])
        self._refit.make(moves.after_run(store, age + 1, cosines))
        model.age += 1
        return Tested(judged, _FIRST_ROW, sampled, answers.partial)


@kernel
def _learn(
    x: tuple[Packed, Vectors, Bools, Float32s],
    y: tuple[Answers, UInt32s, Int64s, Int64s],
    layout: Layout,
    of_calibration: tuple[int, int],
    of_ranker: tuple[int, int],
    table: UInt32s,
    stream: Stream,
    shown: Int64s,
    counted: ledger.LedgerArrays,
    tree: TreeArrays,
    tree_room: Int64s,
    store: StoreArrays,
    store_room: UInt32s,
    names: NameIndex,
    weights: Weights,
    network: Network,
    calibration: CalibrationState,
    likenesses: Float64Matrix,
    refits: Annotated[Array, refit.STATE],
    judged: Judged,
) -> tuple[bool, bool, Array, Array]:
    """Whether it was learned, whether it teaches the sets, whether it was sampled, and its
    neighbours' cosines."""
    (packed, vectors, familiar, known), (answers, id, id_bounds, keys) = x, y
    # Numba would compile a kernel anew for a literal argument, so each is given its type.
    age, k, no = stream.age, layout.shortlist, bool(i64(0))
    in_run, replaced = np.zeros(1, np.bool_), np.full(1, NONE)
    near, schedule = sparse_index.new_neighbours(store, 1), rehearsal.new_schedule(1)
    arrivals = remember.Arrivals(vectors, answers, answers, id, id_bounds)
    sampled, teaches, rows, uncounted, ends = counting.choose_samples(
        age, answers, of_calibration, of_ranker, in_run, replaced
    )
    lists = new_shortlists(1, k)
    targets = Targets(answers.labels, answers.bounds, answers.completeness, answers.weights, rows)
    # The tree changes nothing unless it learns the example, so it is the last that may decline.
    if (
        not ledger.count_plain(counted, keys, answers, stream.counts, shown)
        or not entries.has_room(store, remember.cells_of(arrivals, 0))
        or entries.with_id(store, id) != NONE
        or rehearsal.look_at_runs(stream, store, answers, 0)[0]
        or not learn.learn(tree, tree_room, vectors, targets, lists, i64(0), i64(1), no)[0]
    ):
        return False, False, sampled, near.cosines[0]
    remember.remember(stream, arrivals, no, store_room, near, replaced, schedule)

    blank = new_evidence(1, layout.places, layout.columns, shown, stream.counts)
    evidence = Evidence(*blank[:-2], uncounted, ends)
    found = Candidates(lists.labels[0], lists.costs[0], np.arange(0, k + 1, k))
    main_source.start_rows(evidence, layout.trees, found, k, layout.one_label)
    describe.propose(
        names, table, packed, evidence, layout.names, rows, schedule.drawn, store.entries
    )
    neighbours.describe(evidence, layout.neighbours, near, rows)
    examples = vectors, rows, teaches, age, replaced
    classifiers.learn_run(weights, evidence, layout.classifiers, *examples, near, schedule.order)

    options = layout.one_label, of_calibration[0] > 0
    judge(network, calibration, evidence, answers, rows, teaches, familiar, age, *options, judged)
    nearest = layout.neighbours + neighbours.NEAREST_OF_ALL
    signals = scope.Signals(known, packed.text_bounds, packed.field_bounds, nearest, i64(NONE))
    scope.learn_run(likenesses, signals, evidence, answers, rows, judged.scores)
    refit.count(refits, in_run)
    counting.tally(stream.counts, answers.labels, answers.bounds)
    ledger.enter(counted, keys, answers)
    drawn = counting.fair_rows(judged.weights, rows, sampled, answers.partial, age)
    return True, len(drawn) > 0, sampled, near.cosines[0]
