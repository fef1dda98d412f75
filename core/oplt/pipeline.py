"""The label tree model: labels, features, candidates, ranking and decisions, run in order."""

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields, replace
from itertools import chain
from threading import RLock
from typing import IO, Any, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Candidates, Shortlists, Targets, Vectors, new_shortlists
from oplt.decisions.calibration import Calibration, calibrate, cost_bound
from oplt.decisions.sets import SetSelector
from oplt.edits import Configure, Edit, Rename
from oplt.embeddings.stage import Embeddings
from oplt.errors import ConflictError, InputError
from oplt.example import Example, as_labels
from oplt.features import inputs
from oplt.features.vectorizer import Vectorizer
from oplt.features.weigh import Inputs
from oplt.label_tree import inspection
from oplt.label_tree.ensemble import Ensemble
from oplt.labels.editing import apply_edit
from oplt.labels.registry import Labels, Resolved
from oplt.labels.stored import StoredLabels
from oplt.labels.targets import choose_samples
from oplt.model import Batch, CheckedInputs, Query
from oplt.modelfile import contents
from oplt.ranking import order
from oplt.ranking.known import KnownLabels
from oplt.ranking.ranker import LEAF_BYTES, Ranker
from oplt.ranking.rarity import Rarity
from oplt.recipe import Recipe
from oplt.results import Explanation, Label, Learned, Node, Ranking, Shape, Trial
from oplt.threads import cores, uninterrupted

# Threads take the GIL in turns between searches, so they pay only where a search is long.
_THREADED_LABELS = 500
# Inputs ranked in one go. Learning waits for that long.
_RUN = 64


class _Run(NamedTuple):
    """Examples that are still to be learned, from this one of the resolved on."""

    vectors: Vectors
    familiar: Array
    """Whether the model had seen any feature of the input."""
    texts: Inputs
    start: int


class Pipeline:
    """A `Model`. Its methods are described there."""

    def __init__(self, recipe: Recipe) -> None:
        self.labels = Labels()
        self.n_examples = 0
        self._changing = RLock()
        """Held by whatever changes the model or needs it to stand still. Ranking never takes it."""
        self._create_stages(recipe)

    def _create_stages(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.vectorizer = Vectorizer(recipe)
        is_accurate = recipe.settings.preset == "accurate"
        self.ensemble = Ensemble(recipe, self.labels, LEAF_BYTES * is_accurate)
        self.ranker = Ranker(recipe, self.ensemble) if is_accurate else None
        has_embeddings = recipe.settings.embedding_size is not None
        self.embeddings = Embeddings(recipe, self.labels) if has_embeddings else None
        self.rarity = Rarity(recipe)
        self.calibration = Calibration(recipe)
        self.selector = SetSelector(recipe)
        self._no_shortlists = new_shortlists(0, recipe.decisions.shortlist)
        self.share_memory()

    def stages(self) -> dict[str, contents.Stage]:
        return {
            "labels": StoredLabels(self.labels, self.recipe.settings.max_memory),
            "calibration": self.calibration,
            "sets": self.selector,
            "features": self.vectorizer,
            "trees": self.ensemble,
            **(self.ranker.stages() if self.ranker else {}),
            **({"embeddings": self.embeddings} if self.embeddings else {}),
        }

    def save(self, file: IO[bytes]) -> None:
        with self._changing:
            contents.write(self, file)

    @property
    def memory_bytes(self) -> int:
        unused = self.embeddings.budget - self.embeddings.bytes if self.embeddings else 0
        return self.labels.bytes() + self.ensemble.bytes + self._reserved_bytes() - unused

    def _reserved_bytes(self) -> int:
        embeddings = self.embeddings.budget if self.embeddings else 0
        return self.vectorizer.bytes + (self.ranker.bytes if self.ranker else 0) + embeddings

    def share_memory(self) -> None:
        """Give the trees and the labels what the other stages leave of `max_memory`."""
        self.ensemble.share_memory(self.recipe.settings.max_memory - self._reserved_bytes())

    # Learning

    def learn(self, batch: Batch, *, again: bool = False, are_names: bool = False) -> Learned:
        """`are_names` marks labels' names, whose words are counted though they are no examples."""
        learned, labels = Learned({}, [], []), self.labels
        with self._changing:
            if self.embeddings:
                learned.refused.update(self.embeddings.refusals(batch.inputs))
            for start, stop in inputs.chunks(batch.inputs):
                with uninterrupted:
                    resolved = labels.resolve(batch, start, stop, self.recipe.settings, learned)
                    try:
                        self._learn(batch, resolved, again, not (again or are_names), learned)
                    except BaseException:
                        labels.truncate(max(tree.n_leaves for tree in self.ensemble.trees))
                        if self.ranker:
                            self.ranker.memory.forget_unknown_labels()
                        raise
        return learned

    def _learn(
        self, batch: Batch, resolved: Resolved, again: bool, counted: bool, learned: Learned
    ) -> None:
        vectorizer = self.vectorizer
        packed = inputs.pack(batch.inputs, resolved.places, vectorizer.reading)
        runs = [(0, *vectorizer.weigh(packed))] if again else vectorizer.count(packed)
        for first, vectors, familiar in runs:
            done = 0
            while done < len(familiar):
                texts = packed._replace(field_bounds=packed.field_bounds[first + done :])
                run = _Run(vectors.part(done, len(familiar)), familiar[done:], texts, first + done)
                done += self._learn_first(batch, resolved, run, counted, learned)

    def _learn_first(
        self, batch: Batch, resolved: Resolved, run: _Run, counted: bool, learned: Learned
    ) -> int:
        """Learn the first examples of a run, as far as no table has to grow. Returns how many."""
        settings, tuned, age = self.recipe.settings, self.recipe.decisions, self.n_examples
        if self.ensemble.pool != settings.max_memory - self._reserved_bytes():
            self.share_memory()
        ranker, (vectors, familiar, texts, start) = self.ranker if counted else None, run
        stop = start + (min(len(familiar), ranker.longest_run(age)) if ranker else len(familiar))
        places, partial = resolved.places[start:stop], resolved.partial[start:stop]
        every = settings.sample_every * counted
        sample, sampled = choose_samples(age, every, tuned.always_sampled, partial)
        targets = Targets(resolved.leaves, resolved.bounds[start : stop + 1], partial, sample)
        rejected = self._rejected(batch, places, targets)
        if ranker:
            ids = [batch.ids[place] for place in places] if batch.ids else ()
            vectors = vectors.part(0, len(places))
            targets, lists = ranker.learn(vectors, texts, targets, rejected, ids, age)
            familiar = familiar[: len(targets.partial)]
            if self.embeddings:
                embedded = self.embeddings.vectors(batch.inputs, places)
                lists = self.embeddings.learn(embedded, targets, rejected, ids, lists)
                familiar = familiar | embedded[: len(familiar)].any(axis=1)
        else:
            lists = new_shortlists(sampled, tuned.shortlist) if sampled else self._no_shortlists
            self.ensemble.learn(vectors, targets, lists, rejected)
        if counted:
            self.labels.tally(targets.leaves, targets.bounds)
            self.n_examples += len(familiar)
        if len(lists.done):
            learned.trials.extend(self._learn_decisions(targets, lists, familiar, places))
        return len(familiar)

    def _rejected(
        self, batch: Batch, places: Sequence[int], targets: Targets
    ) -> dict[int, list[int]]:
        """The labels that were turned down, by the example's index among the targets."""
        rejected = {}
        for index, place in enumerate(places if batch.rejected else ()):
            if place in batch.rejected:
                # After a merge, one label may be both given and rejected, under two names.
                given = targets.leaves[targets.bounds[index] : targets.bounds[index + 1]]
                numbers = self.labels.known(batch.rejected[place], self.recipe.settings)
                # The registry already has the labels that later examples of the batch bring.
                met = targets.leaves[targets.bounds[0] : targets.bounds[index]].max(initial=-1)
                leaves = max(self.ensemble.trees[0].n_leaves, met + 1)
                rejected[index] = sorted(n for n in numbers.difference(given) if n < leaves)
        return rejected

    def _learn_decisions(
        self, targets: Targets, shortlists: Shortlists, familiar: Array, places: Sequence[int]
    ) -> Iterable[Trial]:
        scores, hits = self.calibration.observe(shortlists, targets, familiar)
        (sampled,) = (targets.sample != NONE).nonzero()
        lengths = (shortlists.labels != NONE).sum(axis=1)
        _, bounds = self.labels.first_leaves(targets.leaves, targets.bounds)
        true = (bounds[1:] - bounds[:-1])[sampled]
        self.selector.learn(scores, hits, lengths, true)
        rows = zip(*(part.tolist() for part in (sampled, lengths, scores, hits, true)), strict=True)
        return (Trial(places[i], score[:n], hit[:n], count) for i, n, score, hit, count in rows)

    def plan(self, history: Iterable[Batch], planner: str, options: Mapping[str, Any]) -> None:
        from oplt.planning.building import plan

        with self._changing:
            plan(self, history, planner, options)

    # Predicting

    def rank(self, batch: CheckedInputs, query: Query) -> list[Ranking]:
        if query.select not in (None, "rare", *self.selector.costs):
            learned = ", ".join(("rare", *self.selector.costs))
            raise InputError("select", f"must be one of {learned}; the setting `costs` adds others")
        places = range(inputs.count(batch))
        if not self.labels.forms:
            return [[] for _ in places]
        if len(places) <= _RUN:
            return self._rank(batch, places, query)

        def rank_run(start: int) -> list[Ranking]:
            return self._rank(batch, places[start : start + _RUN], query)

        threads = query.threads or (cores() if len(self.labels.forms) >= _THREADED_LABELS else 1)
        with ThreadPoolExecutor(threads) as pool:
            runs = (pool.map if threads > 1 else map)(rank_run, places[::_RUN])
            return list(chain.from_iterable(runs))

    def _rank(self, batch: CheckedInputs, places: range, query: Query) -> list[Ranking]:
        k = min(int(query.k or 2**62), len(self.labels.forms))
        threshold = query.threshold or 0.0
        if query.select is None or query.select == "rare":
            return self._best(batch, places, query, k, threshold)
        chosen = []
        for best in self._best(batch, places, query, self.recipe.decisions.shortlist, 0.0):
            kept = self.selector.choose(query.select, [score for _, score in best])
            chosen.append([best[at] for at in kept if best[at][1] >= threshold][:k])
        return chosen

    def _best(
        self, batch: CheckedInputs, places: range, query: Query, k: int, threshold: float
    ) -> list[Ranking]:
        labels, ensemble, ranker = self.labels, self.ensemble, self.ranker
        mapped = self.calibration.map
        packed = inputs.pack(batch, places, self.vectorizer.reading)
        vectors, familiar = self.vectorizer.weigh(packed)
        if ranker:
            mentions = ranker.names.find(packed, np.ones_like(familiar))
            familiar |= mentions.coverages[:, 0] > 0.5  # A name, in a form that was never seen.
        excluded = labels.known(chain(query.exclude or (), query.known or ()))
        rare = self.rarity.penalties(ensemble, self.n_examples) if query.select == "rare" else None
        known, wanted = self._known_labels(query), k + len(excluded)
        if query.include is not None:
            allowed = labels.known(query.include) - excluded
            listed = np.array([n for n in allowed if not labels.is_retired(n)], np.int64)
            candidates = self._score(vectors, familiar, listed)
        elif ranker and not rare and wanted <= ranker.tuned.tree_candidates:
            candidates = self._score(vectors, familiar, known.best if known else None)
        else:
            # Any label above a threshold may be among the best once it is weighted.
            wanted = len(labels.forms) if rare and threshold else wanted
            wanted += ranker.tuned.other_candidates if ranker else 0
            penalties = rare.by_node if rare and not threshold else None
            bound = math.inf if known else cost_bound(mapped, threshold)
            candidates = ensemble.propose(vectors, familiar, wanted, bound, penalties)
        if ranker:
            candidates = ranker.rank(vectors, familiar, mentions, candidates, self.n_examples)
        if self.embeddings:
            candidates = self.embeddings.rank(self.embeddings.vectors(batch, places), candidates)
        if known:
            candidates = known.apply(candidates)
        scores = calibrate(mapped, candidates.costs)
        keys = candidates.costs + rare.of(candidates.labels) if rare else candidates.costs
        if threshold:
            keys[scores < threshold] = math.inf
        if ranker and query.include is not None:
            keys[~np.isin(candidates.labels, listed)] = math.inf
        if excluded:
            keys[np.isin(candidates.labels, list(excluded))] = math.inf
        return order.best(candidates, keys, scores, k, labels.forms)

    def _score(self, vectors: Vectors, familiar: Array, numbers: Array | None) -> Candidates:
        """The trees' costs of the same labels for each input that is not wholly new."""
        if numbers is None:
            return order.no_candidates(len(familiar))
        bounds = np.append(0, np.cumsum(familiar)) * len(numbers)
        return self.ensemble.score(vectors, np.tile(numbers, familiar.sum()), bounds)

    def _known_labels(self, query: Query) -> KnownLabels | None:
        if not (query.known and self.ranker) or self.recipe.settings.one_label:
            return None
        numbers, store = self.labels.known(query.known), self.ranker.memory.store.arrays
        return KnownLabels.of(numbers, store, self.labels, self.ranker.tuned) if numbers else None

    def explain(self, x: str | Example, labels: Iterable[Label]) -> list[Explanation]:
        numbers = [self.labels.number(label, "labels") for label in as_labels("labels", labels)]
        vectors, _ = self.vectorizer.weigh(inputs.pack_list([x], self.vectorizer.reading))
        sources = self.vectorizer.sources(x)
        near = self.ranker.memory.ids(vectors) if self.ranker else []
        return [
            replace(
                inspection.explain(self.ensemble, vectors, sources, number),
                neighbours=[(id, cosine) for id, cosine, own in near if number in own],
            )
            for number in numbers
        ]

    @property
    def shape(self) -> Shape:
        return inspection.shape(self.ensemble)

    def node(self, id: int | None = None) -> Node:
        return inspection.node(self.ensemble, id)

    # Editing

    def edit(self, edit: Edit) -> None:
        with self._changing, uninterrupted:
            if isinstance(edit, Configure):
                self._configure(self.recipe.with_settings(edit.settings))
                return
            has_learned = bool(self.ensemble.trees[0].state["updates"])
            changed, names = edited = apply_edit(
                self.labels, edit, self.recipe.settings, has_learned=has_learned
            )
            for number in changed:
                self.ensemble.update_label(number)
            self.share_memory()
            labels = [(label,) for label in names]
            self.learn(Batch([*names.values()], labels, [False] * len(names), {}), are_names=True)
            # A renamed label is still found by the name that it had, so no score moves.
            if self.ranker and not isinstance(edit, Rename):
                self.ranker.update_labels(changed)
                self.share_memory()
            if self.embeddings:
                self.embeddings.update_labels(edit, edited)

    def _configure(self, recipe: Recipe) -> None:
        old, new = self.recipe.settings, recipe.settings
        if new.algorithm != old.algorithm:
            raise ConflictError("algorithm", "cannot change; rebuild the model, or make a new one")
        if new.max_memory < old.max_memory or new.trees > old.trees:
            self.labels.check_room("max_memory", 0, 0, new)
        fixed = (setting.name for setting in fields(new) if not setting.metadata["live"])
        if changed := [name for name in fixed if getattr(old, name) != getattr(new, name)]:
            if self.n_examples or self.labels.forms:
                rule = "cannot change once the model has learned; rebuild it"
                raise ConflictError(changed[0], rule)
            self._create_stages(recipe)
        self.recipe = self.ensemble.recipe = recipe
        self.selector = SetSelector(recipe, self.selector)
        for tree in self.ensemble.trees:
            tree.state["search_limit"] = new.search_limit
        self.vectorizer.fit(new.max_memory)
        if self.ranker:
            self.ranker.fit(new.max_memory)
        if self.embeddings:
            self.embeddings.fit(new.max_memory)
        self.share_memory()
