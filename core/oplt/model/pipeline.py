"""A model's stages in their order: labels, features, store, sources, ranker and decisions.

Learning goes through them here, and a prediction in `predictor`.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import pairwise
from threading import RLock
from typing import IO, Any

import numpy as np

from oplt.candidates.evidence import FIRST_INPUT, LABEL_COLUMNS, Evidence, new_evidence
from oplt.candidates.forests.forest import Forest
from oplt.candidates.source import Inputs, Run
from oplt.candidates.trees import Trees
from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Answers, Vectors
from oplt.data.batch import Batch, CheckedInputs, Query
from oplt.data.edits import (
    Configure,
    Edit,
    LabelChanges,
    LabelEdit,
    Merge,
    RefitStep,
    Rename,
    Served,
    Taxonomy,
    Vocabulary,
)
from oplt.data.example import MACHINE, PERSON, Example, as_labels
from oplt.data.results import (
    MOST_DISAGREEMENTS,
    Assessment,
    Disagreement,
    Explanation,
    Label,
    Learned,
    Node,
    Progress,
    Ranking,
    Shape,
)
from oplt.errors import ConflictError, InputError
from oplt.features import inputs as given
from oplt.features.encoder import wrong_sizes
from oplt.features.vectorizer import Vectorizer
from oplt.labels.completeness import Completeness
from oplt.labels.counting import choose_samples, fair_rows
from oplt.labels.editing import apply_edit
from oplt.labels.ledger import Ledger, keys_of
from oplt.labels.registry import Labels
from oplt.labels.stored import StoredLabels
from oplt.memory import moves, rehearsal
from oplt.memory.entries import BY_MACHINE
from oplt.model import documents
from oplt.model.branches import rank_in_taxonomy
from oplt.model.fused.learning import FusedLearning
from oplt.model.fused.ranking import FusedRanking
from oplt.model.labellers import Labellers, not_outranked
from oplt.model.predictor import Predictor
from oplt.model.refit import PERIOD, Refit
from oplt.model.sources import sources_for
from oplt.model.trials import Tested
from oplt.ranking.assessment import assess
from oplt.ranking.calibration import BEST, Calibration
from oplt.ranking.network import NO_NETWORK
from oplt.ranking.pooling import Pooling
from oplt.ranking.prequential import Judged, judge, new_judged
from oplt.ranking.ranker import Ranker
from oplt.ranking.scope import Scope
from oplt.ranking.sets import SetSelector
from oplt.recipe import Recipe
from oplt.stage import Stage
from oplt.storage import contents
from oplt.threads import uninterrupted

# Stages grow, and take note of new labels, once in this many examples; sooner in a young model.
_CHECKPOINT = 128
# A stage that drops entries frees up to 15% of its budget at once, so a full one stays above this.
_FULL = 0.85

_NO_EMBEDDINGS = np.zeros((0, 0), np.int8)
_USUAL_SOURCES = ["trees", "names", "neighbours", "classifiers"]
_NOT_STORED = np.zeros(0, np.bool_), np.zeros(0, np.int64)
_NO_KEY = np.zeros(1, np.int64)


class Pipeline:
    """A `Model`. Its methods are described there."""

    def __init__(self, recipe: Recipe) -> None:
        self.labels, self.is_converted = Labels(), False
        self.age = 0
        """How many examples it has learned, with corrections and sections. It never falls."""
        self._loads = 0
        self._changing = RLock()
        """Held by whatever changes the model or needs it to stand still. Ranking never takes it."""
        self._create_stages(recipe)

    def _create_stages(self, recipe: Recipe) -> None:
        settings, labels = recipe.settings, self.labels
        self.recipe, self.vectorizer = recipe, Vectorizer(recipe)
        self.main, others, self.store = sources_for(recipe, labels)
        self.sources = [self.main, *others]
        priors = {f"label.{name}": prior for name, prior in LABEL_COLUMNS}
        for source in self.sources:
            source.first_column = FIRST_INPUT + len(priors)
            priors |= {f"{source.name}.{name}": prior for name, prior in source.columns}
        self._places = sum(source.proposals for source in self.sources)
        self._columns = FIRST_INPUT + len(priors)
        # With one source there is nothing to weigh.
        self.ranker = Ranker(settings, labels, priors) if others else None
        self.labellers, self.selector = Labellers(settings), SetSelector(settings)
        self.scope = Scope([*priors], FIRST_INPUT) if isinstance(self.main, Trees) else None
        self.refit = Refit(self.store, self.sources, self.labellers, labels) if self.store else None
        self.completeness = Completeness(settings.one_label)
        self.ledger, self.pooling = Ledger(settings, labels), Pooling()
        self.no_evidence = self.new_evidence(0)
        is_usual = [one.name for one in self.sources] == _USUAL_SOURCES and settings.trees == 1
        self.predictor = Predictor(self, FusedRanking(self) if is_usual else None)
        self._fused = FusedLearning(self) if is_usual else None
        stages = {
            "labels": StoredLabels(labels, settings),
            "ledger": self.ledger,
            "completeness": self.completeness,
            "features": self.vectorizer,
            **{source.name: source for source in self.sources},
            "store": self.store,
            "ranker": self.ranker,
            "refit": self.refit,
            "overruling": self.refit and self.refit.overruling,
            "calibration": self.labellers.of_people,
            "labellers": self.labellers,
            "scope": self.scope,
            "sets": self.selector,
            "pooling": self.pooling,
        }
        self.stages: dict[str, Stage] = {name: one for name, one in stages.items() if one}
        self._sharing = [self.vectorizer, self.ledger, *others]
        self._sharing += [self.store, self.refit.overruling] if self.store and self.refit else []
        self._per_label = sum(stage.bytes_per_label for stage in self.stages.values())
        self.share_memory()

    def new_evidence(self, rows: int) -> Evidence:
        return new_evidence(
            rows, self._places, self._columns, self.labels.shown, self.labels.counts
        )

    @property
    def calibration(self) -> Calibration:
        return self.labellers.calibration

    @property
    def n_examples(self) -> int:
        return self.age - self.ledger.uncounted - self.pooling.sections

    def save(self, file: IO[bytes]) -> None:
        with self._changing:
            contents.write(self, file)

    # Memory

    @property
    def memory_bytes(self) -> int:
        stages = sum(stage.bytes for stage in self.stages.values())
        return self.labels.bytes() + stages + self._per_label * self.main.n_labels

    @property
    def at_ceiling(self) -> bool:
        return any(stage.fullness >= _FULL for stage in self.stages.values())

    def holdings(self) -> Counter[str]:
        return sum((Counter(stage.holdings()) for stage in self.stages.values()), Counter())

    def share_memory(self, *, if_changed: bool = False) -> None:
        """Give the main source and the labels what the other stages leave of `max_memory`."""
        room = self._room_left()
        if not (if_changed and room == self._room):
            self._room: int = room
            self.main.share_memory(room, self._per_label)

    def _room_left(self) -> int:
        return self.recipe.settings.max_memory - sum([s.reserved_bytes for s in self._sharing])

    # Learning

    def learn(self, batch: Batch, *, again: bool = False, are_names: bool = False) -> Learned:
        """`are_names` marks labels' names, whose words are counted though they are no examples."""
        learned, labels = Learned({}, [], []), self.labels
        with self._changing:
            settings = self.recipe.settings
            if settings.embedding_size and isinstance(batch.inputs, list):
                learned.refused.update(wrong_sizes(settings, batch.inputs))
            counts = not (again or are_names)
            apart = {*batch.by_id, *documents.places_to_learn(batch.inputs)}
            for start, stop in self._parts(batch, apart, learned, counts=counts):
                age = self.age
                with uninterrupted:
                    lesson = start in apart and counts and documents.prepare(self, batch, start)
                    try:
                        if start not in batch.by_id:
                            places, answers = labels.resolve(batch, start, stop, settings, learned)
                            self._learn(batch, places, answers, again, are_names, learned)
                        elif not again:
                            self._learn_by_id(batch, start, learned)
                    except BaseException:
                        labels.truncate(self.main.n_labels)
                        if self.store:
                            self.store.forget_unknown_labels()
                        raise
                    if self.refit and self.age > age and self.age % PERIOD == 0:
                        self.refit.keep_up(self, may_step=not self._loads)
                    if lesson and start not in learned.refused:
                        documents.learn(self, batch, start, lesson)
        return learned

    def is_by_person(self, id: str) -> bool:
        """Whether it counts a person's example under this id."""
        stored = self.store.labeller_of(id) if self.store else None
        return self.ledger.is_by_person(keys_of([id])[0]) or stored not in (None, BY_MACHINE)

    def learn_section(
        self, vectors: Vectors, answers: Answers, id: str | None, by_machine: bool
    ) -> None:
        inputs = self.stored_inputs(vectors)
        self._learn_run(
            inputs, answers, [id], _NO_KEY, by_machine, may_sample=False, is_section=True
        )
        if self.refit and self.age % PERIOD == 0:
            self.refit.keep_up(self, may_step=not self._loads)

    def _parts(
        self, batch: Batch, apart: set[int], learned: Learned, *, counts: bool
    ) -> Iterator[tuple[int, int]]:
        """Chunks of one labeller that end where a refit may step. Each of `apart` is by itself, and
        those that are outranked are in none."""
        cuts = sorted(batch.turns.union(apart, (at + 1 for at in apart)))
        for first, end in given.chunks(batch.inputs):
            inner = cuts[bisect_right(cuts, first) : bisect_left(cuts, end)]
            for begin, finish in pairwise([first, *inner, end]):
                for part in not_outranked(batch, range(begin, finish), self.is_by_person, learned):
                    start, last = part.start, part.stop
                    while start < last:
                        most = PERIOD - self.age % PERIOD if self.refit and counts else last
                        yield start, (start := min(last, start + most))

    def _learn(
        self,
        batch: Batch,
        places: Sequence[int],
        answers: Answers,
        again: bool,
        are_names: bool,
        learned: Learned,
    ) -> None:
        """Learn a part of a batch in runs, each as long as no table has to grow."""
        vectorizer = self.vectorizer
        if not (again or are_names):
            self.completeness.estimate(answers)
        elif self.refit and places and places[0] in batch.by_machine:
            answers.weights[self.refit.overruling.doubts(answers)] = 0
        packed = given.pack(batch.inputs, places, vectorizer.reading)
        embeddings = self._embeddings(batch.inputs, places)
        ids = [batch.ids[at] for at in places] if batch.ids else []
        keys = keys_of(ids) if any(ids) else np.zeros(len(places), np.int64)
        parts = [(0, *vectorizer.weigh(packed))] if again else vectorizer.count(packed)
        for first, vectors, known in parts:
            start, stop, familiar = first, first + len(known), known > 0
            while start < stop:
                inputs = Inputs(
                    packed.starting_at(start),
                    vectors.part(start - first, stop - first),
                    familiar[start - first :],
                    embeddings[start:stop],
                    known[start - first :],
                )
                own = answers.part(start, stop)
                if again or are_names:
                    run = self._unsampled_run(inputs, own, again, are_names)
                    self.main.learn(run, self.no_evidence)
                    break
                named = ids[start : min(stop, start + _CHECKPOINT)], keys[start:stop]
                by_machine = places[start] in batch.by_machine
                taken, tested = self._learn_run(_noting_embeddings(inputs), own, *named, by_machine)
                if tested and batch.wants_trials:
                    tested.report(places[start : start + taken], learned)
                start += taken

    def check_id(self, id: str, *, withdraws: bool) -> None:
        has_vector, is_stored = self.store.knows(id) if self.store else (False, False)
        if not (is_stored or self.ledger.has(keys_of([id])[0])):
            rule = "belongs to no example that the model counts"
            advice = "check it" if withdraws else "check it, or send the text or features with it"
            raise InputError("id", f"{rule}; {advice}", code="unknown_id")
        if not (withdraws or has_vector):
            cause = "the model has dropped this example's input, to stay within max_memory"
            if not self.store:
                kind = "a forest" if isinstance(self.main, Forest) else "the preset fast"
                cause = f"{kind} keeps no inputs"
            rule = f"is not enough, as {cause}; send the text or features with it"
            raise InputError("id", rule, code="input_needed")

    def _learn_by_id(self, batch: Batch, place: int, learned: Learned) -> None:
        """Withdraw an example, or learn its stored input again with another answer."""
        id, withdraws = str(batch.ids[place]), batch.by_id[place]
        try:
            self.check_id(id, withdraws=withdraws)
        except InputError as error:
            learned.refused[place] = error
            return
        if withdraws:
            self._withdraw(id)
            return
        places, answers = self.labels.resolve(
            batch, place, place + 1, self.recipe.settings, learned
        )
        if places and (store := self.store):
            number = store.entry_of(id)
            inputs = self.stored_inputs(rehearsal.recall(store.held, np.array([number]))[0])
            for source in self.sources:
                inputs = source.recall(inputs, store.entries[number]["serial"])
            self.completeness.estimate(answers)
            # Without its text it would not be ranked as it was served, so it is no sample.
            by_machine = place in batch.by_machine
            self._learn_run(inputs, answers, [id], keys_of([id]), by_machine, may_sample=False)

    def _withdraw(self, id: str) -> None:
        stored = self.unlearn(id)
        self._show(self.ledger.withdraw(keys_of([id])[0], stored))
        documents.forget(self, id)

    def unlearn(self, id: str) -> tuple[int, ...] | None:
        """Take an id's entry out of the store. Returns its labels, if it was there."""
        stored = None
        if self.refit and (store := self.store) and (number := store.entry_of(id)) != NONE:
            if not store.entries[number]["removed"]:
                stored = store.answer(number).labels
                store.remove(number, self.age)
                self.refit.count_correction()
                self.refit.overruling.count(self.labellers.has_machine)
            for source in self.sources:
                source.withdraw(store.held, number)
            if stored:
                self.refit.make(moves.after_removal(store, number, self.age))
        return stored

    def _show(self, changed: list[int]) -> None:
        """Follow labels that have lost their last example, or have one again."""
        if changed:
            self.main.follow(LabelChanges(changed, {}))

    def _unsampled_run(self, inputs: Inputs, answers: Answers, again: bool, are_names: bool) -> Run:
        self.share_memory(if_changed=True)
        rows = np.full(len(answers.partial), NONE)
        return Run(inputs, answers, self.age, rows, rows != NONE, None, again, are_names)

    def _learn_run(
        self,
        inputs: Inputs,
        answers: Answers,
        ids: Sequence[str | None],
        keys: Array,
        by_machine: bool,
        *,
        may_sample: bool = True,
        is_section: bool = False,
    ) -> tuple[int, Tested | None]:
        """Learn the first examples, at least one. Returns how many, and what ranking them found."""
        age, labellers = self.age, self.labellers
        # Stages grow only at fixed ages, so it does not matter how the stream is cut.
        period = min(_CHECKPOINT, 1 << max(0, age.bit_length() - 3))
        if by_machine:
            keys = keys[: labellers.begin_machine_run(self.n_examples, age)]
        may_fuse = len(keys) == 1 and may_sample and age % period and not labellers.has_machine
        if (
            may_fuse
            and self._fused
            # If the features have just grown, the store may grow too. A full tree must shrink once
            # for both, as in a batch: in two steps it would drop other rows.
            and self._room == self._room_left()
            and (tested := self._fused.learn(self, inputs, answers, ids, keys))
        ):
            return 1, tested
        taken = self.ledger.run_length(keys[:_CHECKPOINT] if self.store else keys, answers)
        remembered, replaced = None, None
        if self.refit:
            if age % period == 0:
                for stage in self.stages.values():
                    stage.maintain(self.main.n_labels)
            own = answers.part(0, most := min(taken, period - age % period))
            remembered, replaced = self.refit.remember(
                inputs.vectors, own, ids[:most], age, by_machine=by_machine, is_section=is_section
            )
            taken = len(remembered.schedule.in_run)
        inputs, answers = inputs.first(taken), answers.part(0, taken)
        self.share_memory(if_changed=True)

        every = self.recipe.settings.sample_every * (may_sample and self.main.can_sample)
        sampling = labellers.sampling(by_machine, every)
        if remembered and self.ranker and not is_section:
            stored_as = remembered.schedule.in_run, remembered.replaced
            chosen = choose_samples(age, answers, sampling, self.ranker.sampling, *stored_as)
        else:
            chosen = choose_samples(age, answers, sampling, (0, 0), *_NOT_STORED)
        sampled, teaches, rows, uncounted, ends = chosen
        evidence = self.no_evidence
        if len(ends):
            evidence = Evidence(*self.new_evidence(len(ends))[:-2], uncounted, ends)

        run, judged = Run(inputs, answers, age, rows, teaches, remembered), None
        for source in self.sources:
            source.learn(run, evidence)
        if len(ends):
            run = run._replace(trains=teaches & labellers.trains_ranker(by_machine))
            judged = self._learn_from_rankings(run, evidence, sampled, labellers.of(by_machine))
        if not (by_machine or is_section) and replaced is None:
            labellers.count_tests(taken)
        if self.refit and remembered:
            self.refit.follow_run(remembered, replaced, age, by_machine=by_machine)
        self.age += taken
        if is_section:
            self.pooling.sections += 1
        else:
            before = self.ledger.uncounted
            self._show(self.ledger.count(keys[:taken], answers, replaced))
            if by_machine:
                self.ledger.note_machine(keys[:taken])
            if self.ledger.uncounted > before:
                documents.forget(self, str(ids[0]))
        self.share_memory(if_changed=True)
        return taken, judged and Tested(judged, rows, sampled, answers.partial)

    def learn_from_held_out(
        self,
        inputs: Inputs,
        answers: Answers,
        evidence: Evidence,
        age: int,
        calibration: Calibration,
    ) -> None:
        """Learn from the rankings of examples that were held out. Each has its row."""
        every = np.ones(len(answers.partial), np.bool_)
        run = Run(inputs, answers, age, np.arange(len(every)), every)
        self._learn_from_rankings(run, evidence, every, calibration)

    def _learn_from_rankings(
        self, run: Run, evidence: Evidence, sampled: Array, calibration: Calibration
    ) -> Judged:
        """Teach the ranker, the calibration and the sets."""
        settings, judged = self.recipe.settings, new_judged(len(evidence.lengths))
        net = self.ranker.copy_to_train() if self.ranker else NO_NETWORK
        examples = run.answers, run.rows, run.trains, run.inputs.familiar, run.age
        options = settings.one_label, settings.sample_every > 0
        with calibration.lock:
            judge(net, calibration.state, evidence, *examples, *options, judged)
        calibration.publish()
        if self.ranker:
            self.ranker.network = net
        if self.scope:
            self.scope.learn(run, evidence, judged.scores)
        if len(rows := fair_rows(judged.weights, run.rows, sampled, run.answers.partial, run.age)):
            self.selector.learn(*(part[rows] for part in judged[:4]))
        return judged

    @property
    def needs_refit(self) -> bool:
        return bool(self.refit and self.refit.is_due())

    @property
    def refit_left(self) -> int:
        return self.refit.steps_left if self.refit else 0

    @contextmanager
    def loading(self) -> Iterator[None]:
        with self._changing:
            self._loads += 1
        try:
            yield
        finally:
            with self._changing:
                self._loads -= 1
        while self.needs_refit and not self._loads:
            self.edit(RefitStep())

    @contextmanager
    def first_training(
        self, threads: int | None = None, progress: Progress | None = None
    ) -> Iterator[None]:
        if not isinstance(forest := self.main, Forest):
            with self.loading():
                yield
            return
        forest.begin_history()
        yield
        ranked, answers = forest.grow(self.vectorizer, self.age, threads, progress)
        total = len(answers.partial)
        every, evidence = np.ones(total, np.bool_), self.new_evidence(total)
        forest.start(evidence, ranked)
        inputs = self.inputs([], range(0))._replace(familiar=every)
        self.learn_from_held_out(inputs, answers, evidence, 0, self.calibration)

    def plan(self, history: Iterable[Batch], planner: str, options: Mapping[str, Any]) -> None:
        from oplt.planning.building import plan

        if not isinstance(self.main, Trees):
            raise ConflictError("tree", "plans a label tree, and a forest has none; leave it out")
        with self._changing:
            plan(self.main.ensemble, self.recipe, history, planner, options, _planned)
            self.share_memory()

    # Predicting

    def rank(self, batch: CheckedInputs, query: Query) -> list[Ranking]:
        if self.labels.may_have_links or query.back_off:
            return rank_in_taxonomy(self, self._rank_plainly, batch, query)
        return self._rank_plainly(batch, query)

    def _rank_plainly(self, batch: CheckedInputs, query: Query) -> list[Ranking]:
        if long := documents.long_places(batch):
            return documents.rank(self, batch, query, long)
        return self.predictor.rank(self, batch, query)

    def inputs(self, batch: CheckedInputs, places: Sequence[int]) -> Inputs:
        packed = given.pack(batch, places, self.vectorizer.reading)
        vectors, known = self.vectorizer.weigh(packed)
        inputs = Inputs(packed, vectors, known > 0, self._embeddings(batch, places), known)
        return _noting_embeddings(inputs)

    def stored_inputs(self, vectors: Vectors) -> Inputs:
        """Inputs of which only the vectors are known."""
        total = len(vectors.bounds) - 1
        inputs = self.inputs([""] * total, range(total))
        return inputs._replace(vectors=vectors, familiar=np.ones(total, np.bool_))

    def _embeddings(self, batch: CheckedInputs, places: Sequence[int]) -> Array:
        if not (size := self.recipe.settings.embedding_size):
            return _NO_EMBEDDINGS
        chosen = [batch[at] if isinstance(batch, list) else None for at in places]
        return given.embedding_matrix((getattr(x, "embedding", None) for x in chosen), size)

    def assess(self) -> Assessment:
        labeller = MACHINE if self.labellers.machine_leads else PERSON
        one_label = self.recipe.settings.one_label
        # A machine is stopped by this figure, and its queue hardly checks the high scores. Unless
        # they have to sum to 1, a young model's may be far too high.
        by_checks = labeller == MACHINE and not one_label
        found = assess(self.calibration.summary, one_label, by_checks=by_checks)
        names, pairs = self.labels.names, self.refit.overruling.pairs if self.refit else []
        listed = [
            Disagreement(names[a], names[b], size) for a, b, size in pairs[:MOST_DISAGREEMENTS]
        ]
        return replace(found, labelled_by=labeller, disagreements=listed)

    def explain(self, x: str | Example, labels: Iterable[Label]) -> list[Explanation]:
        numbers = [self.labels.number(label, "labels") for label in as_labels("labels", labels)]
        return documents.explain(self, x, numbers)

    def explain_whole(self, x: str | Example, numbers: list[int]) -> list[Explanation]:
        inputs = self.inputs([x], range(1))
        explained = self.main.explain(inputs, self.vectorizer.sources(x), numbers)
        near = self.store.nearest_ids(inputs.vectors) if self.store else []
        return [
            replace(one, neighbours=documents.examples_among(near, number))
            for number, one in zip(numbers, explained, strict=True)
        ]

    @property
    def shape(self) -> Shape:
        return self.main.shape

    def node(self, id: int | None = None) -> Node:
        return self.main.node(id)

    # Editing

    def edit(self, edit: Edit) -> None:
        with self._changing, uninterrupted:
            if isinstance(edit, Served):
                for calibration in {self.calibration, self.labellers.of_people}:
                    calibration.count_served(edit.counts, self.age)
                if self.refit:
                    self.refit.count_served(int(sum(edit.counts[BEST])))
                return
            if isinstance(edit, RefitStep):
                if self.refit and self.refit.is_due():
                    self.refit.step(self)
            elif isinstance(edit, Configure):
                self._configure(self.recipe.with_settings(edit.settings))
            else:
                self._edit_labels(edit)
            self.share_memory()

    def _edit_labels(self, edit: LabelEdit) -> None:
        labels, settings = self.labels, self.recipe.settings
        unused = len(labels.unused)
        edited, names = apply_edit(labels, edit, settings, has_learned=self.main.has_learned)
        # A renamed label is still found by the name that it had, so no score moves.
        if isinstance(edit, Rename | Taxonomy) and len(labels.unused) == unused:
            return
        self.share_memory()
        self.learn(
            Batch([*names.values()], [(label,) for label in names], [False] * len(names), {}),
            are_names=True,
        )
        if self.refit:
            self.refit.count_names(len(names))
            # To the ranker, the examples of one part were mistakes for the other.
            if isinstance(edit, Merge):
                self.refit.count_correction(int(labels.counts[edited].sum()) // 2)
        embeddings = {
            labels.numbers[label]: concept.embedding
            for label, concept in (edit.concepts if isinstance(edit, Vocabulary) else {}).items()
            if concept.embedding and label in labels.numbers and not labels.is_former(label)
        }
        for stage in self.stages.values():
            stage.follow(LabelChanges(edited, embeddings))

    def _configure(self, recipe: Recipe) -> None:
        old, new = self.recipe.settings, recipe.settings
        if new.algorithm != old.algorithm:
            raise ConflictError("algorithm", "cannot change; rebuild the model, or make a new one")
        if new.max_memory < old.max_memory or new.trees > old.trees:
            self.labels.check_room("max_memory", 0, 0, new)
        fixed = (setting.name for setting in fields(new) if not setting.metadata["live"])
        if changed := [name for name in fixed if getattr(old, name) != getattr(new, name)]:
            if self.age or self.labels.names or not self.main.can_sample:
                rule = "cannot change once the model has learned; rebuild it"
                raise ConflictError(changed[0], rule)
            self._create_stages(recipe)
        # The main source may refuse, so it goes first.
        for stage in (self.main, *self.stages.values()):
            stage.resize(new)
        self.recipe = recipe


def _noting_embeddings(inputs: Inputs) -> Inputs:
    """An input with an embedding is familiar, whatever its words."""
    if not len(inputs.embeddings):
        return inputs
    return inputs._replace(familiar=inputs.familiar | inputs.embeddings.any(axis=1))


def _planned(recipe: Recipe, names: list[Label], root: list[Any]) -> Pipeline:
    """A new model with one given tree, for a planner that tries trees out."""
    from oplt.planning.building import build

    model = Pipeline(recipe)
    assert isinstance(model.main, Trees)
    build(model.main.ensemble, names, [root])
    model.share_memory()
    return model
