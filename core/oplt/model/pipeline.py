"""A model's stages in their order: labels, features, store, sources, ranker and decisions."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import fields, replace
from itertools import chain, pairwise
from threading import RLock
from typing import IO, Any

import numpy as np

from oplt.candidates.evidence import FIRST_INPUT, LABEL_COLUMNS, Evidence
from oplt.candidates.forests.forest import Forest
from oplt.candidates.main_source import Search
from oplt.candidates.source import Inputs, Request, Run
from oplt.candidates.trees import Trees
from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Answers, Candidates, Vectors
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
    Vocabulary,
)
from oplt.data.example import Example, as_labels
from oplt.data.results import (
    Assessment,
    Explanation,
    Label,
    Learned,
    Node,
    Progress,
    Ranking,
    Shape,
    Trial,
)
from oplt.errors import ConflictError, InputError
from oplt.features import inputs as given
from oplt.features.encoder import wrong_sizes
from oplt.features.vectorizer import Vectorizer
from oplt.labels.completeness import Completeness
from oplt.labels.counting import choose_samples
from oplt.labels.editing import apply_edit
from oplt.labels.ledger import Ledger, keys_of
from oplt.labels.registry import Labels
from oplt.labels.stored import StoredLabels
from oplt.memory import moves, rehearsal
from oplt.model.refit import PERIOD, Refit
from oplt.model.sources import sources_for
from oplt.ranking import order
from oplt.ranking.assessment import assess
from oplt.ranking.calibration import (
    BEST,
    SHORTLIST,
    TOP,
    Calibration,
    calibrate,
    cost_bound,
    count_scores,
)
from oplt.ranking.known import KnownLabels
from oplt.ranking.network import NO_NETWORK
from oplt.ranking.prequential import judge, new_judged
from oplt.ranking.ranker import Ranker
from oplt.ranking.rarity import Rarity
from oplt.ranking.scope import Scope
from oplt.ranking.sets import SetSelector
from oplt.recipe import Recipe
from oplt.stage import Stage
from oplt.storage import contents
from oplt.threads import cores, uninterrupted

# Threads take the GIL in turns between searches, so they pay only where a search is long.
_THREADED_LABELS = 500
# Stages grow, and take note of new labels, once in this many examples; sooner in a young model.
_CHECKPOINT = 128
# A stage that drops entries frees up to 15% of its budget at once, so a full one stays above this.
_FULL = 0.85

_NO_LABELS, _NO_EMBEDDINGS = np.zeros(0, np.int64), np.zeros((0, 0), np.int8)


class Pipeline:
    """A `Model`. Its methods are described there."""

    def __init__(self, recipe: Recipe) -> None:
        self.labels, self.is_converted = Labels(), False
        self.age = 0
        """How many examples it has learned, corrections included. It never falls."""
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
        self.calibration, self.selector = Calibration(settings), SetSelector(settings)
        self._scope = Scope([*priors], FIRST_INPUT) if isinstance(self.main, Trees) else None
        self._refit = Refit(self.store, self.sources) if self.store else None
        self._completeness = Completeness(settings.one_label)
        self._ledger = Ledger(settings, labels)
        self._rarity, self._no_evidence = Rarity(labels), self.new_evidence(0)
        stages = {
            "labels": StoredLabels(labels, settings),
            "ledger": self._ledger,
            "completeness": self._completeness,
            "features": self.vectorizer,
            **{source.name: source for source in self.sources},
            "store": self.store,
            "ranker": self.ranker,
            "refit": self._refit,
            "calibration": self.calibration,
            "scope": self._scope,
            "sets": self.selector,
        }
        self.stages: dict[str, Stage] = {name: one for name, one in stages.items() if one}
        self._sharing = [self.vectorizer, self._ledger, *others, *filter(None, [self.store])]
        self._per_label = sum(stage.bytes_per_label for stage in self.stages.values())
        self._share_memory()

    def new_evidence(self, rows: int, answers: Answers | None = None, at: Any = ()) -> Evidence:
        """When learning, the rows are those of the examples `at` among the `answers`."""
        uncounted, ends = _NO_LABELS, np.zeros(rows, np.int64)
        if answers:
            first = answers.bounds[0]
            uncounted, ends = answers.labels[first:], answers.bounds[at] - first
        return Evidence(
            np.empty(rows, np.int64),
            np.zeros((rows, self._places), np.int64),
            np.full((rows, self._places), np.inf),
            np.empty((rows, self._places + 1, self._columns), np.float32),
            self.labels.shown,
            self.labels.counts,
            uncounted,
            ends,
        )

    @property
    def n_examples(self) -> int:
        return self.age - self._ledger.uncounted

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

    def _share_memory(self, *, if_changed: bool = False) -> None:
        """Give the main source and the labels what the other stages leave of `max_memory`."""
        room = self.recipe.settings.max_memory - sum([s.reserved_bytes for s in self._sharing])
        if not (if_changed and room == self._room):
            self._room: int = room
            self.main.share_memory(room, self._per_label)

    # Learning

    def learn(self, batch: Batch, *, again: bool = False, are_names: bool = False) -> Learned:
        """`are_names` marks labels' names, whose words are counted though they are no examples."""
        learned, labels = Learned({}, [], []), self.labels
        with self._changing:
            settings = self.recipe.settings
            if settings.embedding_size and isinstance(batch.inputs, list):
                learned.refused.update(wrong_sizes(settings, batch.inputs))
            for start, stop in self._parts(batch, counts=not (again or are_names)):
                age = self.age
                with uninterrupted:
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
                    if self._refit and self.age > age and self.age % PERIOD == 0:
                        self._refit.keep_up(self, may_step=not self._loads)
        return learned

    def _parts(self, batch: Batch, *, counts: bool) -> Iterator[tuple[int, int]]:
        """Chunks that end where a refit may step, with each example that gives only an id apart."""
        for first, end in given.chunks(batch.inputs):
            alone = [at for at in range(first, end) if at in batch.by_id] if batch.by_id else []
            for start, last in pairwise(sorted({first, end, *alone, *(at + 1 for at in alone)})):
                while start < last:
                    most = PERIOD - self.age % PERIOD if self._refit and counts else last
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
            self._completeness.estimate(answers)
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
                    self.main.learn(run, self._no_evidence)
                    break
                named = ids[start : min(stop, start + _CHECKPOINT)], keys[start:stop]
                taken, found = self._learn_run(_noting_embeddings(inputs), own, *named)
                learned.trials.extend(
                    replace(one, index=places[start + one.index]) for one in found.trials
                )
                learned.collapses.extend(places[start + index] for index in found.collapses)
                learned.places.update((places[start + at], n) for at, n in found.places.items())
                start += taken

    def check_id(self, id: str, *, withdraws: bool) -> None:
        has_vector, is_stored = self.store.knows(id) if self.store else (False, False)
        if not (is_stored or self._ledger.has(keys_of([id])[0])):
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
            self._completeness.estimate(answers)
            # Without its text it would not be ranked as it was served, so it is no sample.
            self._learn_run(inputs, answers, [id], keys_of([id]), may_sample=False)

    def _withdraw(self, id: str) -> None:
        stored = None
        if self._refit and (store := self.store) and (number := store.entry_of(id)) != NONE:
            if not store.entries[number]["removed"]:
                stored = store.answer(number).labels
                store.remove(number, self.age)
                self._refit.count_correction()
            for source in self.sources:
                source.withdraw(store.held, number)
            if stored:
                self._refit.make(moves.after_removal(store, number))
        self._show(self._ledger.withdraw(keys_of([id])[0], stored))

    def _show(self, changed: list[int]) -> None:
        """Follow labels that have lost their last example, or have one again."""
        if changed:
            self.main.follow(LabelChanges(changed, {}))

    def _unsampled_run(self, inputs: Inputs, answers: Answers, again: bool, are_names: bool) -> Run:
        self._share_memory(if_changed=True)
        rows = np.full(len(answers.partial), NONE)
        return Run(inputs, answers, self.age, rows, rows != NONE, None, again, are_names)

    def _learn_run(
        self,
        inputs: Inputs,
        answers: Answers,
        ids: Sequence[str | None],
        keys: Array,
        *,
        may_sample: bool = True,
    ) -> tuple[int, Learned]:
        """Learn the first examples, at least one. Returns how many, and what ranking them found."""
        age, remembered, stored = self.age, None, None
        taken = self._ledger.run_length(keys[:_CHECKPOINT] if self.store else keys, answers)
        if self.store and self._refit:
            # Stages grow only at fixed ages, so it does not matter how the stream is cut.
            every = min(_CHECKPOINT, 1 << max(0, age.bit_length() - 3))
            if age % every == 0:
                for stage in self.stages.values():
                    stage.maintain(self.main.n_labels)
            most = min(taken, every - age % every)
            remembered = self.store.remember(
                inputs.vectors, answers.part(0, most), ids[:most], age, self._refit.holds_out
            )
            taken = len(remembered.schedule.in_run)
            earlier = remembered.replaced[0]
            if earlier != NONE and self.store.entries[earlier]["removed"] > age:
                stored = self.store.answer(earlier).labels
        inputs, answers = inputs.first(taken), answers.part(0, taken)
        self._share_memory(if_changed=True)

        every = self.recipe.settings.sample_every * (may_sample and self.main.can_sample)
        sampled = choose_samples(age, every, self.calibration.always_sampled, answers.partial)
        teaches = is_ranked = sampled
        if remembered and self.ranker:
            is_ranked = sampled | self.ranker.choose_samples(age, answers.partial)
            # In a run of one label the sources expect that label, and are right for a wrong reason.
            # Nor is it a test to rank a record that they have learned, and that is now corrected.
            is_test = ~remembered.schedule.in_run & (remembered.replaced[:taken] == NONE)
            teaches, is_ranked = is_ranked & is_test, is_ranked & (is_test | sampled)
        (ranked,), rows = is_ranked.nonzero(), np.full(len(is_ranked), NONE)
        evidence = self._no_evidence
        if len(ranked):
            rows[ranked] = np.arange(len(ranked))
            evidence = self.new_evidence(len(ranked), answers, ranked)

        run = Run(inputs, answers, age, rows, teaches, remembered)
        for source in self.sources:
            source.learn(run, evidence)
        found = Learned({}, [], [])
        if len(ranked):
            found = self._learn_from_rankings(run, evidence, sampled)
        if self.store and self._refit and remembered:
            self._refit.count(remembered.schedule.in_run)
            if stored and not {*stored} <= {*remembered.answers.labels_at(0).tolist()}:
                self._refit.count_correction()
                self._refit.make(moves.after_removal(self.store, earlier))
            self._refit.make(moves.after_run(self.store, age + taken, remembered))
        self.age += taken
        self._show(self._ledger.count(keys[:taken], answers, stored))
        self._share_memory(if_changed=True)
        return taken, found

    def _learn_from_rankings(self, run: Run, evidence: Evidence, sampled: Array) -> Learned:
        """Teach the ranker, the calibration and the sets."""
        settings, judged = self.recipe.settings, new_judged(len(evidence.lengths))
        net = self.ranker.copy_to_train() if self.ranker else NO_NETWORK
        examples = run.answers, run.rows, run.trains, run.inputs.familiar, run.age
        options = settings.one_label, settings.sample_every > 0
        judge(net, self.calibration.state, evidence, *examples, *options, judged)
        if self.ranker:
            self.ranker.network = net
        self.calibration.publish()
        if self._scope:
            judged.scores[:] *= self._scope.learn(run, evidence)[:, None]
        (ranked,) = (run.rows != NONE).nonzero()
        places = (None if place == NONE else place for place in judged.places.tolist())
        by_index = dict(zip(ranked.tolist(), places, strict=True))
        found = Learned({}, [], [], ranked[judged.collapses].tolist(), by_index)
        (complete,) = (sampled & ~run.answers.partial).nonzero()
        if not len(complete):
            return found
        *shortlists, weights, _, _ = (part[run.rows[complete]] for part in judged)
        # Sets learn from a fair sample: each example by the chance of its weight.
        is_drawn = (run.age + complete) * math.sqrt(2) % 1 < weights
        self.selector.learn(*(part[is_drawn] for part in shortlists))
        rows = zip(*(part.tolist() for part in (complete, *shortlists)), strict=True)
        found.trials.extend(
            Trial(at, scores[:n], hits[:n], *rest) for at, scores, hits, n, *rest in rows
        )
        return found

    @property
    def needs_refit(self) -> bool:
        return bool(self._refit and self._refit.is_due())

    @property
    def refit_left(self) -> int:
        return self._refit.steps_left if self._refit else 0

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
        inputs = self._inputs([], range(0))._replace(familiar=every)
        self._learn_from_rankings(Run(inputs, answers, 0, np.arange(total), every), evidence, every)

    def plan(self, history: Iterable[Batch], planner: str, options: Mapping[str, Any]) -> None:
        from oplt.planning.building import plan

        if not isinstance(self.main, Trees):
            raise ConflictError("tree", "plans a label tree, and a forest has none; leave it out")
        with self._changing:
            plan(self.main.ensemble, self.recipe, history, planner, options, _planned)
            self._share_memory()

    # Predicting

    def rank(self, batch: CheckedInputs, query: Query) -> list[Ranking]:
        if query.select not in (None, "rare", *self.selector.trees):
            learned = ", ".join(("rare", *self.selector.trees))
            raise InputError("select", f"must be one of {learned}; the setting `costs` adds others")
        places, length = range(given.count(batch)), self.main.run_length
        if not (self.labels.names and places):
            return [[] for _ in places]
        if len(places) <= length:
            return self._rank(batch, places, query)

        def rank_run(start: int) -> list[Ranking]:
            return self._rank(batch, places[start : start + length], query)

        is_slow = len(self.labels.names) >= _THREADED_LABELS or isinstance(self.main, Forest)
        threads = query.threads or (cores() if is_slow else 1)
        with ThreadPoolExecutor(threads) as pool:
            runs = (pool.map if threads > 1 else map)(rank_run, places[::length])
            return list(chain.from_iterable(runs))

    def _rank(self, batch: CheckedInputs, places: range, query: Query) -> list[Ranking]:
        inputs, threshold = self._inputs(batch, places), query.threshold or 0.0
        k = min(int(query.k or 2**62), len(self.labels.names))
        if query.select is None or query.select == "rare":
            return self._best(inputs, query, k, threshold)
        chosen = []
        for best in self._best(inputs, query, SHORTLIST, 0.0):
            kept = self.selector.choose(query.select, [score for _, score in best])
            chosen.append([best[at] for at in kept if best[at][1] >= threshold][:k])
        return chosen

    def _inputs(self, batch: CheckedInputs, places: range) -> Inputs:
        packed = given.pack(batch, places, self.vectorizer.reading)
        vectors, known = self.vectorizer.weigh(packed)
        inputs = Inputs(packed, vectors, known > 0, self._embeddings(batch, places), known)
        return _noting_embeddings(inputs)

    def stored_inputs(self, vectors: Vectors) -> Inputs:
        """Inputs of which only the vectors are known."""
        total = len(vectors.bounds) - 1
        inputs = self._inputs([""] * total, range(total))
        return inputs._replace(vectors=vectors, familiar=np.ones(total, np.bool_))

    def _embeddings(self, batch: CheckedInputs, places: Sequence[int]) -> Array:
        if not (size := self.recipe.settings.embedding_size):
            return _NO_EMBEDDINGS
        chosen = [batch[at] if isinstance(batch, list) else None for at in places]
        return given.embedding_matrix((getattr(x, "embedding", None) for x in chosen), size)

    def _best(self, inputs: Inputs, query: Query, k: int, threshold: float) -> list[Ranking]:
        labels, mapped = self.labels, self.calibration.scale
        known = labels.known(query.known) if query.known else set()
        excluded = known | labels.known(query.exclude) if query.exclude else known
        penalties = (
            self._rarity.penalties(self.n_examples, self.age) if query.select == "rare" else None
        )
        raised = None
        if known and self.store and not self.recipe.settings.one_label:
            raised = KnownLabels.of(known, self.store.held, labels)

        served = None if excluded or query.include is not None else query.served
        wanted = Search(max(k, TOP if served else 0) + len(excluded), known=known, age=self.age)
        if query.include is not None:
            allowed = np.fromiter(labels.known(query.include) - excluded, np.int64)
            wanted = wanted._replace(among=allowed[labels.shown[allowed] != NONE])
        elif self.ranker and penalties is None and wanted.k <= self.main.proposals:
            wanted = wanted._replace(among=raised.best if raised else _NO_LABELS)
        else:
            # Any label above a threshold may be among the best once it is weighted.
            takes_all = penalties is not None and threshold > 0
            wanted = wanted._replace(
                k=len(labels.names) if takes_all else wanted.k + self._places - self.main.proposals,
                bound=math.inf if raised or served else cost_bound(mapped, threshold),
                penalties=None if takes_all else penalties,
            )
        candidates, evidence = self._candidates(inputs, wanted)

        if served:
            served.add(count_scores(candidates))
        if raised:
            candidates = raised.apply(candidates)
        scores, keys = calibrate(mapped, candidates.costs), candidates.costs
        if self._scope:
            self._scope.lower(scores, candidates.bounds, inputs, evidence)
        if penalties is not None:
            # A label that has come since is as rare as can be.
            keys = keys + np.append(penalties, 0)[np.minimum(candidates.labels, len(penalties))]
        if threshold:
            keys[scores < threshold] = math.inf
        if query.include is not None:
            keys[~np.isin(candidates.labels, allowed)] = math.inf
        if excluded:
            keys[np.isin(candidates.labels, list(excluded))] = math.inf
        return order.best(candidates, keys, scores, k, labels.names)

    def _candidates(self, inputs: Inputs, wanted: Search) -> tuple[Candidates, Evidence]:
        """Those wanted of the main source and, with a ranker, all that are proposed."""
        total = len(inputs.familiar)
        wants_none = wanted.among is not None and not len(wanted.among)
        tail = Candidates.none(total) if wants_none else self.main.search(inputs, wanted)
        if not (self.store and self.ranker):
            return tail, self._no_evidence
        neighbours = self.store.find(inputs.vectors, inputs.familiar)
        request, evidence = (
            Request(inputs, neighbours, tail, self.age),
            self.new_evidence(total),
        )
        for source in self.sources:
            source.propose(request, evidence)
        return self.ranker.rank(evidence, tail, request.age), evidence

    def assess(self) -> Assessment:
        return assess(self.calibration.summary, self.recipe.settings.one_label)

    def explain(self, x: str | Example, labels: Iterable[Label]) -> list[Explanation]:
        numbers = [self.labels.number(label, "labels") for label in as_labels("labels", labels)]
        inputs = self._inputs([x], range(1))
        explained = self.main.explain(inputs, self.vectorizer.sources(x), numbers)
        near = self.store.nearest_ids(inputs.vectors) if self.store else []
        return [
            replace(one, neighbours=[(id, cosine) for id, cosine, own in near if number in own])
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
                self.calibration.count_served(edit.counts, self.age)
                if self._refit:
                    self._refit.count_served(int(sum(edit.counts[BEST])))
                return
            if isinstance(edit, RefitStep):
                if self._refit and self._refit.is_due():
                    self._refit.step(self)
            elif isinstance(edit, Configure):
                self._configure(self.recipe.with_settings(edit.settings))
            else:
                self._edit_labels(edit)
            self._share_memory()

    def _edit_labels(self, edit: LabelEdit) -> None:
        labels, settings = self.labels, self.recipe.settings
        unused = len(labels.unused)
        edited, names = apply_edit(labels, edit, settings, has_learned=self.main.has_learned)
        # A renamed label is still found by the name that it had, so no score moves.
        if isinstance(edit, Rename) and len(labels.unused) == unused:
            return
        self._share_memory()
        self.learn(
            Batch([*names.values()], [(label,) for label in names], [False] * len(names), {}),
            are_names=True,
        )
        if self._refit:
            self._refit.count_names(len(names))
            # To the ranker, the examples of one part were mistakes for the other.
            if isinstance(edit, Merge):
                self._refit.count_correction(int(labels.counts[edited].sum()) // 2)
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
    model._share_memory()
    return model
