"""Refitting a model from its store, so that it is what its examples now say, in whatever order.

A refit makes passes over the entries, which bring the classifiers near their optimum. The trees,
the ranker and the calibration learn online, and are misled if labels came in blocks or were taken
back. Then a first pass *relearns* the trees from nothing. The held-out entries are set aside for
that pass, and then ranked, which validates the ranker and the calibration.

Where a machine has taught the model, a refit begins by overruling it where people differ. People's
answers to the machine's records are held out too, and so at last become tests of the model.

It works in place and in steps, and all its state is in the model file. So examples and predictions
go on between the steps, and every replica takes the same ones.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import numpy as np

from oplt.candidates.evidence import Evidence
from oplt.candidates.source import Inputs, Request, Source
from oplt.candidates.trees import Trees
from oplt.compiled.arrays import Array, Bools
from oplt.compiled.jit import kernel
from oplt.compiled.records import NONE, Answers, Candidates, Vectors
from oplt.data.batch import Batch
from oplt.labels.editing import text_to_teach
from oplt.labels.registry import Labels
from oplt.memory import holdout, moves, rehearsal
from oplt.memory.entries import BY_MACHINE, BY_PERSON, UNTESTED
from oplt.memory.moves.move import Move
from oplt.memory.overruling import Overruling
from oplt.memory.store import ExampleStore, Remembered
from oplt.model.labellers import Labellers
from oplt.ranking.classifiers import Classifiers
from oplt.ranking.habits import SELECTIONS
from oplt.ranking.validation import recalibrate, retrain
from oplt.stage import Stage
from oplt.storage.checks import require, within

if TYPE_CHECKING:
    from oplt.model.pipeline import Pipeline

# Over the entries, and twice as many where the trees are relearned.
_PASSES = 2
# A refit is due once the changes since the last are this share of the entries. A stream that never
# pauses starts one at the second share, which bounds the cost for each example.
_DUE, _OVERDUE = 0.1, 0.6
_LEAST_CHANGES = 64
# A label that is taken back had misled every stage, so it counts as so many changes.
_CORRECTION = 10
_MOST_UNANSWERED = 1000
# A stream stops for a step of so many visits once in so many examples.
STEP, PERIOD = 4096, 256
# The trees are relearned if this share of the examples were corrected, or have an overdue label;
# but only if the store still has the second share of all that they learned.
_MISLED, _REMEMBERED = 0.03, 0.9
# They are also relearned to test so many of people's answers, or as many as have been tested.
_LEAST_UNTESTED = 50
# And when a machine has given half of the entries, beyond so many for each later one of people's.
# Scores that people checked before then are those of a weaker model.
_FOR_EACH_CHECK = 20

STATE = np.dtype(
    [
        # The changes since the last refit began. Since the trees were last new: the examples that
        # were part of a load, and the corrections.
        *((name, "<i8") for name in ("changes", "loaded", "corrections")),
        # The latest predictions, less the examples since; and the names that the trees were taught.
        *((name, "<i8") for name in ("unanswered", "names")),
        # Of the refit that is under way: its entries, and the visits that are still to be made.
        *((name, "<i8") for name in ("size", "left")),
        # 1 while examples seem a fair sample, of which some may be held out.
        ("holds_out", "<i8"),
        # People's answers to a machine's records, since the trees could last be relearned.
        ("untested", "<i8"),
        # The machine's examples that people's have not kept up with, since the trees were new.
        ("unchecked", "<i8"),
    ]
)


class Refit(Stage):
    def __init__(
        self, store: ExampleStore, sources: Sequence[Source], labellers: Labellers, labels: Labels
    ) -> None:
        trees, *_, classifiers = sources
        assert isinstance(trees, Trees)
        assert isinstance(classifiers, Classifiers)
        self._store, self._trees, self._classifiers = store, trees, classifiers
        self._labellers, self.overruling = labellers, Overruling(store, labels)
        self.record = np.zeros(1, STATE)
        self._state = self.record[0]
        self._state["holds_out"] = 1

    @property
    def holds_out(self) -> bool:
        return bool(self._state["holds_out"])

    @property
    def steps_left(self) -> int:
        return math.ceil(int(self._state["left"]) / STEP)

    def count_served(self, predictions: int) -> None:
        self._state["unanswered"] = min(self._state["unanswered"] + predictions, _MOST_UNANSWERED)

    def remember(
        self,
        vectors: Vectors,
        answers: Answers,
        ids: Sequence[str | None],
        age: int,
        *,
        by_machine: bool,
        is_section: bool,
    ) -> tuple[Remembered, tuple[int, ...] | None]:
        """Store a run. Also returns the labels of the entry that its first example replaces."""
        store, replaced = self._store, None
        remembered = store.remember(vectors, answers, ids, age, self.holds_out)
        earlier = remembered.replaced[0]
        if earlier != NONE and store.entries[earlier]["removed"] > age:
            replaced = store.answer(earlier).labels
        if self._labellers.has_machine:
            labeller = BY_MACHINE if by_machine else BY_PERSON
            was_taught = earlier != NONE and store.entries[earlier]["labeller"] != BY_PERSON
            if was_taught and not (by_machine or is_section):
                labeller = UNTESTED
                self._state["untested"] += 1
            store.note_labeller(remembered, age, labeller)
        return remembered, replaced

    def follow_run(
        self, run: Remembered, replaced: tuple[int, ...] | None, age: int, *, by_machine: bool
    ) -> None:
        """Count a run that has been learned from this age on, and make the moves that it shows."""
        store, labellers, examples = self._store, self._labellers, len(run.schedule.in_run)
        count(self.record, run.schedule.in_run)
        if labellers.has_machine:
            change = examples if by_machine else -_FOR_EACH_CHECK * examples
            self._state["unchecked"] = max(0, self._state["unchecked"] + change)
            self.overruling.count(0 if by_machine else examples)
        if replaced and not {*replaced} <= {*run.answers.labels_at(0).tolist()}:
            self.count_correction()
            if not labellers.has_machine:
                labellers.of_people.count_retraction(store.entries[run.replaced[0]]["serial"], age)
            self.make(moves.after_removal(store, run.replaced[0], age))
        self.make(moves.after_run(store, age + examples, run.neighbours.cosines[examples - 1]))

    def count_names(self, names: int) -> None:
        self._state["names"] += names

    def count_correction(self, entries: int = 1) -> None:
        self._state["changes"] += _CORRECTION * entries
        self._state["corrections"] += entries

    def make(self, due: Iterable[Move]) -> None:
        """Correct entries whose kind has moved to another label."""
        for numbers, old, new in due:
            with self._correcting(numbers):
                self._store.relabel(numbers, old, new)

    @contextmanager
    def _correcting(self, numbers: Array) -> Iterator[None]:
        """A block that changes the labels of these entries. They are then learned again."""
        self._classifiers.set_aside(numbers)
        yield
        self.count_correction(len(numbers))
        if len(numbers := self._store.learnable(numbers)):
            self._relearn(numbers)

    def is_due(self, share: float = _DUE) -> bool:
        return self._needs_passes(share) or self.overruling.is_due(share)

    def _needs_passes(self, share: float) -> bool:
        least = max(_LEAST_CHANGES, share * len(self._store.entries))
        return bool(self._state["left"] or self._state["changes"] >= least or self._needs_tests)

    @property
    def _needs_tests(self) -> bool:
        return bool(self._state["untested"] >= max(_LEAST_UNTESTED, self._labellers.tests or 0))

    def keep_up(self, model: "Pipeline", *, may_step: bool) -> None:
        """It is called once in `PERIOD` examples."""
        is_fair = model.calibration.state.habit.selection @ (SELECTIONS == 0) > 0.5
        self._state["holds_out"] = is_fair and not self._state["unanswered"]
        if may_step and self.is_due(_OVERDUE):
            self.step(model)

    def step(self, model: "Pipeline") -> None:
        """Go on with the refit that is under way, or begin one."""
        state = self._state
        if not state["left"]:
            if self._labellers.has_machine:
                self._overrule()
            if not self._needs_passes(_DUE):
                return
            self._begin(model)
        size, goal = int(state["size"]), max(0, int(state["left"]) - STEP)
        while (left := int(state["left"])) > goal:
            turn = (left - 1) // size
            places = np.arange(max(goal - turn * size, 0), left - turn * size)
            numbers = self._store.learnable(_scattered(places, size, turn))
            if turn == 2 * _PASSES - 1:
                self._teach_names(model, places[0] / size, (places[-1] + 1) / size)
                self._relearn(numbers)
            else:
                self._classifiers.rehearse(numbers, turn)
            state["left"] -= len(places)
            if state["left"] == _PASSES * size:
                self._validate(model)

    def _overrule(self) -> None:
        numbers, cells, labels = self.overruling.review()
        with self._correcting(numbers):
            self._store.rewrite(numbers, cells, labels)

    def _begin(self, model: "Pipeline") -> None:
        state, store = self._state, self._store
        size = len(store.entries)
        is_disordered = state["loaded"] >= _DUE * size and store.overdue_share(model.age) >= _MISLED
        is_misled = is_disordered or state["corrections"] >= _MISLED * size
        learned = model.n_examples + model.pooling.sections
        may_relearn = bool(size) and size >= _REMEMBERED * learned
        is_unchecked = 2 * state["unchecked"] >= size and not self._labellers.machine_leads
        relearns = may_relearn and bool(is_misled or is_unchecked or self._needs_tests)
        state["untested"] *= may_relearn and not relearns
        state["changes"], state["size"], state["left"] = 0, size, _PASSES * (1 + relearns) * size
        if relearns:
            state["loaded"] = state["corrections"] = state["unchecked"] = 0
            machine_leads = self._labellers.machine_leads
            self._classifiers.set_aside(
                holdout.set_aside(store.entries, machine_leads=machine_leads)
            )
            self._trees.ensemble.forget()

    def _relearn(self, numbers: Array) -> None:
        self._trees.rehearse(*rehearsal.recall(self._store.held, numbers))
        # Rivals that were found as the entries came lack the labels that came later.
        self._classifiers.rehearse(numbers, 2 * _PASSES, self._store.near(numbers).entries)

    def _teach_names(self, model: "Pipeline", start: float, stop: float) -> None:
        """Teach the trees this part of the vocabulary's names again."""
        labels, total = model.labels, len(model.labels.names)
        if not self._state["names"]:
            return
        numbers = _scattered(np.arange(int(start * total), int(stop * total)), total, 0)
        names = (str(labels.names[number]) for number in numbers[labels.shown[numbers] != NONE])
        concepts = {name: labels.concepts.get(name) for name in names if name in labels.vocabulary}
        texts = [text_to_teach("", one) for one in concepts.values()]
        model.learn(
            Batch(texts, [(one,) for one in concepts], [False] * len(texts), {}), again=True
        )

    def _validate(self, model: "Pipeline") -> None:
        sample, share, untested = holdout.take_back(self._store.entries)
        sample = sample[_scattered(np.arange(len(sample)), max(1, len(sample)), 0)]
        both, settings = np.append(sample, untested), model.recipe.settings
        if len(sample):
            assert model.ranker is not None
            by_machine = self._store.entries["labeller"][sample[0]] == BY_MACHINE
            calibration = self._labellers.of(by_machine)
            _, answers, evidence = self._held_out(model, sample, both)
            model.ranker.network, judged = retrain(
                model.ranker, settings, evidence, answers, share, model.age
            )
            if settings.sample_every:
                recalibrate(calibration, judged, share, settings.one_label)
                model.selector.learn(*judged[:4])
        if len(untested):
            # They may be corrections alone, so they go the way of all feedback.
            ranked = self._held_out(model, untested, both)
            model.learn_from_held_out(*ranked, model.age, self._labellers.of_people)
            self._labellers.count_tests(len(untested))
        if len(both):
            self._relearn(both)

    def _held_out(
        self, model: "Pipeline", numbers: Array, hidden: Array
    ) -> tuple[Inputs, Answers, Evidence]:
        """Rank entries, as a model would that had never met the `hidden` ones."""
        store, labels, total = self._store, model.labels, len(numbers)
        vectors, answers = rehearsal.recall(store.held, numbers)
        inputs = model.stored_inputs(vectors)
        found = store.find(vectors, inputs.familiar).without(hidden)
        counts = labels.counts - np.bincount(answers.labels, minlength=len(labels.counts))
        # A label that only they have would not be known.
        overruled = {pair.meant for pair in self.overruling.pairs}
        shown = labels.shown.copy()
        for number in np.unique(answers.labels[counts[answers.labels] <= 0]).tolist():
            if str(labels.names[number]) not in labels.vocabulary and number not in overruled:
                shown[labels.leaves_of(number)] = NONE
        evidence = model.new_evidence(total)._replace(counts=np.maximum(counts, 0), shown=shown)
        request = Request(inputs, found, Candidates.none(total), model.age)
        for source in model.sources:
            source.propose_held_out(request, numbers, evidence)
        return inputs, answers, evidence

    def arrays(self) -> dict[str, Array]:
        return {"state": self.record}

    def check(self) -> None:
        sound = within(self.record.view(np.int64), 0, 2**50) and self._state["size"] <= 2**20
        require(sound and self._state["left"] <= 2 * _PASSES * self._state["size"], "a bad refit")


@kernel
def count(record: Annotated[Array, STATE], in_run: Bools) -> None:
    """An example is live, and in the order of real time, if it may answer a prediction. The others
    are part of a load."""
    state = record[0]
    for is_in_run in in_run:
        is_live = state.unanswered > 0
        state.changes, state.unanswered = state.changes + 1, state.unanswered - is_live
        state.loaded += is_in_run or not is_live


def _scattered(places: Array, size: int, turn: int) -> Array:
    """A permutation of `range(size)` for each turn, whose stride mixes a sorted file evenly."""
    stride = int(size * (math.sqrt((2, 3, 7, 13)[turn % 4]) % 1))
    while math.gcd(stride, size) > 1:
        stride += 1
    return places * stride % size  # type: ignore[no-any-return]
