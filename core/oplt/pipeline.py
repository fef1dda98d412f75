"""The label tree model: labels, features, candidates, ranking and decisions, run in order."""

import math
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from itertools import chain
from threading import RLock
from typing import IO, Any

import numpy as np

from oplt.compiled.jit import Array
from oplt.compiled.records import NONE, Shortlists, Targets, Vectors, new_shortlists
from oplt.decisions.calibration import Calibration, calibrate, cost_bound
from oplt.decisions.sets import SetSelector
from oplt.edits import Configure, Edit, Vocabulary
from oplt.errors import ConflictError, InputError
from oplt.example import Example, as_labels
from oplt.features import inputs
from oplt.features.vectorizer import Vectorizer
from oplt.label_tree import inspection
from oplt.label_tree.ensemble import Ensemble
from oplt.labels.editing import apply_edit
from oplt.labels.registry import Labels, Resolved
from oplt.labels.stored import StoredLabels
from oplt.labels.targets import choose_samples
from oplt.model import Batch, CheckedInputs, Query
from oplt.modelfile import contents
from oplt.ranking import order
from oplt.ranking.ranker import LEAF_BYTES, Ranker
from oplt.ranking.rarity import Rarity
from oplt.recipe import Recipe
from oplt.results import Explanation, Label, Learned, Node, Ranking, Shape, Trial
from oplt.threads import cores, uninterrupted

# Threads take the GIL in turns between searches, so they pay only where a search is long.
_THREADED_LABELS = 500
# Inputs ranked in one go. Learning waits for that long.
_RUN = 64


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
        }

    def save(self, file: IO[bytes]) -> None:
        with self._changing:
            contents.write(self, file)

    @property
    def memory_bytes(self) -> int:
        return self.labels.bytes() + self.ensemble.bytes + self._reserved_bytes()

    def _reserved_bytes(self) -> int:
        return self.vectorizer.bytes + (self.ranker.bytes if self.ranker else 0)

    def share_memory(self) -> None:
        """Give the trees and the labels what the other stages leave of `max_memory`."""
        self.ensemble.share_memory(self.recipe.settings.max_memory - self._reserved_bytes())

    # Learning

    def learn(self, batch: Batch, *, again: bool = False, are_names: bool = False) -> Learned:
        """`are_names` marks labels' names, whose words are counted though they are no examples."""
        learned, labels = Learned({}, [], []), self.labels
        with self._changing:
            for start, stop in inputs.chunks(batch.inputs):
                with uninterrupted:
                    resolved = labels.resolve(batch, start, stop, self.recipe.settings, learned)
                    try:
                        self._learn(batch, resolved, again, not (again or are_names), learned)
                    except BaseException:
                        labels.truncate(max(tree.n_leaves for tree in self.ensemble.trees))
                        raise
        return learned

    def _learn(
        self, batch: Batch, resolved: Resolved, again: bool, counted: bool, learned: Learned
    ) -> None:
        packed, vectorizer = inputs.pack(batch.inputs, resolved.places), self.vectorizer
        runs = [(0, *vectorizer.weigh(packed))] if again else vectorizer.count(packed)
        for first, vectors, known in runs:
            done = 0
            while done < len(known):
                if self.ensemble.pool != self.recipe.settings.max_memory - self._reserved_bytes():
                    self.share_memory()
                stop = len(known)
                if self.ranker and counted:
                    stop = min(stop, done + self.ranker.longest_run(self.n_examples))
                places = resolved.places[first + done : first + stop]
                targets, sampled = self._targets(resolved, first + done, first + stop, counted)
                part, rejected = vectors.part(done, stop), self._rejected(batch, places, targets)
                if self.ranker and counted:
                    ids = [batch.ids[place] for place in places] if batch.ids else ()
                    targets, lists = self.ranker.learn(
                        part, targets, rejected, ids, self.n_examples
                    )
                else:
                    lists = self._no_shortlists
                    lists = new_shortlists(sampled, lists.labels.shape[1]) if sampled else lists
                    self.ensemble.learn(part, targets, lists, rejected)
                start, done = done, done + len(targets.partial)
                if counted:
                    self.labels.tally(targets.leaves, targets.bounds)
                    self.n_examples += len(targets.partial)
                if len(lists.done):
                    learned.trials.extend(
                        self._learn_decisions(targets, lists, known[start:done], places)
                    )

    def _targets(
        self, resolved: Resolved, start: int, stop: int, counted: bool
    ) -> tuple[Targets, int]:
        """Those of some examples, and how many of them are predicted before they are learned."""
        every, partial = self.recipe.settings.sample_every * counted, resolved.partial[start:stop]
        always = self.recipe.decisions.always_sampled
        sample, sampled = choose_samples(self.n_examples, every, always, partial)
        return Targets(resolved.leaves, resolved.bounds[start : stop + 1], partial, sample), sampled

    def _rejected(
        self, batch: Batch, places: Sequence[int], targets: Targets
    ) -> dict[int, list[int]]:
        """The labels that were turned down, by the example's index among the targets."""
        rejected = {}
        for index, place in enumerate(places if batch.rejected else ()):
            if place in batch.rejected:
                # After a merge, one label may be both given and rejected, under two names.
                given = targets.leaves[targets.bounds[index] : targets.bounds[index + 1]]
                rejected[index] = sorted(self.labels.known(batch.rejected[place]).difference(given))
        return rejected

    def _learn_decisions(
        self, targets: Targets, shortlists: Shortlists, known: Array, places: Sequence[int]
    ) -> Iterable[Trial]:
        scores, hits = self.calibration.observe(shortlists, targets, known)
        (sampled,) = (targets.sample != NONE).nonzero()
        lengths = (shortlists.labels != NONE).sum(axis=1)
        true = self.labels.counts_per_example(targets.leaves, targets.bounds)[sampled]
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
        vectors, known = self.vectorizer.weigh(inputs.pack(batch, places))
        k = min(int(query.k or 2**62), len(self.labels.forms))
        threshold = query.threshold or 0.0
        if query.select is None or query.select == "rare":
            return self._best(vectors, known, query, k, threshold)
        chosen = []
        for best in self._best(vectors, known, query, self.recipe.decisions.shortlist, 0.0):
            kept = self.selector.choose(query.select, [score for _, score in best])
            chosen.append([best[at] for at in kept if best[at][1] >= threshold][:k])
        return chosen

    def _best(
        self, vectors: Vectors, known: Array, query: Query, k: int, threshold: float
    ) -> list[Ranking]:
        labels, ensemble, mapped = self.labels, self.ensemble, self.calibration.map
        excluded = labels.known(chain(query.exclude or (), query.known or ()))
        rare = self.rarity.penalties(ensemble, self.n_examples) if query.select == "rare" else None
        if query.include is not None:
            allowed = labels.known(query.include) - excluded
            listed = np.array([n for n in allowed if not labels.is_retired(n)], np.int64)
            bounds = np.append(0, np.cumsum(known)) * len(listed)
            candidates = ensemble.score(vectors, np.tile(listed, known.sum()), bounds)
        elif self.ranker and not rare and k + len(excluded) <= self.ranker.tuned.tree_candidates:
            candidates = None
        else:
            # Any label above a threshold may be among the best once it is weighted.
            wanted = len(labels.forms) if rare and threshold else k + len(excluded)
            wanted += self.ranker.tuned.other_candidates if self.ranker else 0
            penalties = rare.by_node if rare and not threshold else None
            bound = cost_bound(mapped, threshold)
            candidates = ensemble.propose(vectors, known, wanted, bound, penalties)
        if self.ranker:
            candidates = self.ranker.rank(vectors, known, candidates, self.n_examples)
        assert candidates is not None
        scores = calibrate(mapped, candidates.costs)
        keys = candidates.costs + rare.of(candidates.labels) if rare else candidates.costs
        if threshold:
            keys[scores < threshold] = math.inf
        if self.ranker and query.include is not None:
            keys[~np.isin(candidates.labels, listed)] = math.inf
        if excluded:
            keys[np.isin(candidates.labels, list(excluded))] = math.inf
        return order.best(candidates, keys, scores, k, labels.forms)

    def explain(self, x: str | Example, labels: Iterable[Label]) -> list[Explanation]:
        numbers = [self.labels.number(label, "labels") for label in as_labels("labels", labels)]
        vectors, _ = self.vectorizer.weigh(inputs.pack_list([x]))
        sources = self.vectorizer.sources(x)
        return [inspection.explain(self.ensemble, vectors, sources, n) for n in numbers]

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
            changed, names = apply_edit(
                self.labels, edit, self.recipe.settings, has_learned=has_learned
            )
            for number in changed:
                self.ensemble.update_label(number)
            self.share_memory()
            labels = [(label,) for label in names]
            self.learn(Batch([*names.values()], labels, [False] * len(names), {}), are_names=True)
            if self.ranker:
                renamed = self.labels.known(edit.names) if isinstance(edit, Vocabulary) else ()
                self.ranker.update_labels(changed, renamed)
                self.share_memory()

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
        self.share_memory()
