"""A prediction's way through a model's stages, which it only reads."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from oplt.candidates.forests.forest import Forest
from oplt.candidates.main_source import Search
from oplt.candidates.source import Request
from oplt.compiled.arrays import Array
from oplt.compiled.records import NONE, Candidates
from oplt.data.batch import CheckedInputs, Query
from oplt.data.results import Ranking
from oplt.errors import InputError
from oplt.features import inputs as given
from oplt.model.fused.ranking import FusedRanking
from oplt.ranking.calibration import SHORTLIST, TOP, cost_bound
from oplt.ranking.known import NO_GAINS, Cooccurrences
from oplt.ranking.order import Choice, Chosen, as_rankings, choose
from oplt.ranking.rarity import Rarity
from oplt.threads import cores

if TYPE_CHECKING:
    from oplt.model.pipeline import Pipeline

# Threads take the GIL in turns between searches, so they pay only where a search is long.
_THREADED_LABELS = 500
_NO_LABELS, _NO_PENALTIES = np.zeros(0, np.int64), np.zeros(0, np.float32)


class Predictor:
    """Any thread may call it at any time. It holds no model, which is thus freed at once."""

    def __init__(self, model: "Pipeline", fused: FusedRanking | None) -> None:
        self.rarity, self._fused = Rarity(model.labels), fused
        is_linked = model.store and not model.recipe.settings.one_label
        self._cooccurrences = model.store and is_linked and Cooccurrences(model.store, model.labels)

    def rank(self, model: "Pipeline", batch: CheckedInputs, query: Query) -> list[Ranking]:
        if query.select and query.select not in (learned := ("rare", *model.selector.trees)):
            rule = f"must be one of {', '.join(learned)}; the setting `costs` adds others"
            raise InputError("select", rule)
        places, length = range(given.count(batch)), model.main.run_length
        if not (model.labels.names and places):
            return [[] for _ in places]
        if len(places) <= length:
            return self._rank(model, batch, places, query)

        def rank_run(start: int) -> list[Ranking]:
            return self._rank(model, batch, places[start : start + length], query)

        is_slow = len(model.labels.names) >= _THREADED_LABELS or isinstance(model.main, Forest)
        threads = query.threads or (cores() if is_slow else 1)
        with ThreadPoolExecutor(threads) as pool:
            runs = (pool.map if threads > 1 else map)(rank_run, places[::length])
            return list(chain.from_iterable(runs))

    def _rank(
        self, model: "Pipeline", batch: CheckedInputs, places: range, query: Query
    ) -> list[Ranking]:
        k, threshold = min(int(query.k or 2**62), len(model.labels.names)), query.threshold or 0.0
        if query.select in (None, "rare"):
            return self._best(model, batch, places, query, k, float(threshold))
        chosen = []
        for best in self._best(model, batch, places, query, SHORTLIST, 0.0):
            kept = model.selector.choose(str(query.select), [score for _, score in best])
            chosen.append([best[at] for at in kept if best[at][1] >= threshold][:k])
        return chosen

    def _best(
        self,
        model: "Pipeline",
        batch: CheckedInputs,
        places: range,
        query: Query,
        k: int,
        threshold: float,
    ) -> list[Ranking]:
        labels, listed, penalties, gains = model.labels, _NO_LABELS, _NO_PENALTIES, NO_GAINS
        known = labels.known(query.known) if query.known else set()
        excluded = known | labels.known(query.exclude) if query.exclude else known
        if query.include is not None:
            listed = _sorted(labels.known(query.include) - excluded)
        elif excluded:
            listed = _sorted(excluded)
        if query.select == "rare":
            penalties = self.rarity.penalties(model.n_examples, model.age)
        if known and model.store and self._cooccurrences:
            # A copy of the store renumbers its entries, and the index would point past them.
            with model.store.lock.reading:
                gains = self._cooccurrences.gains(known, model.n_examples)
        choice = Choice(k, threshold, listed, query.include is not None, penalties, gains)
        # Scores are counted before any filter. But a tree by itself scores only what is included.
        served = None if choice.includes and not model.ranker else query.served

        # The labels that no source proposes come after the main source's `proposals` best.
        wanted, room = max(k, TOP if served else 0) + len(excluded), model.main.proposals
        chosen = None
        if self._fused and not (choice.includes or len(penalties)):
            may_fit = wanted <= room or (threshold and gains is NO_GAINS)
            chosen = self._fused.choose(model, batch, places, choice) if may_fit else None
            if chosen and wanted > room and np.diff(chosen[3]).max() + len(excluded) >= room:
                chosen = None
        if not chosen:
            search = Search(wanted, known=known, age=model.age)
            search = _with_tail(model, search, choice, is_counted=bool(served))
            chosen = _by_stages(model, batch, places, search, choice)
        if served:
            served.add(chosen[-1])
        return as_rankings(chosen, k, labels.names)


def _sorted(numbers: set[int]) -> Array:
    return np.array(sorted(numbers), np.int64)


def _with_tail(model: "Pipeline", wanted: Search, choice: Choice, *, is_counted: bool) -> Search:
    """What to ask of the main source, beside what the sources propose."""
    if choice.includes:
        return wanted._replace(among=choice.listed[model.labels.shown[choice.listed] != NONE])
    is_weighted = bool(len(choice.penalties))
    if model.ranker and not is_weighted and wanted.k <= model.main.proposals:
        return wanted._replace(among=choice.gains.raised)
    # Any label above a threshold may be among the best once it is weighted.
    takes_all = is_weighted and choice.threshold > 0
    others = sum(source.proposals for source in model.sources[1:])
    is_bounded = choice.gains is NO_GAINS and not is_counted
    return wanted._replace(
        k=len(model.labels.names) if takes_all else wanted.k + others,
        bound=cost_bound(model.calibration.scale, choice.threshold) if is_bounded else math.inf,
        penalties=choice.penalties if is_weighted and not takes_all else None,
    )


def _by_stages(
    model: "Pipeline", batch: CheckedInputs, places: Sequence[int], wanted: Search, choice: Choice
) -> Chosen:
    """Rank the labels wanted of the main source and, with a ranker, all that are proposed."""
    inputs, total, evidence = model.inputs(batch, places), len(places), model.no_evidence
    wants_none = wanted.among is not None and not len(wanted.among)
    candidates = Candidates.none(total) if wants_none else model.main.search(inputs, wanted)
    if model.store and model.ranker:
        neighbours = model.store.find(inputs.vectors, inputs.familiar)
        request = Request(inputs, neighbours, candidates, wanted.age)
        evidence = model.new_evidence(total)
        for source in model.sources:
            source.propose(request, evidence)
        candidates = model.ranker.rank(evidence, candidates, wanted.age)
    chances = model.scope.chances(inputs, evidence) if model.scope else np.ones(total)
    return choose(candidates, chances, model.calibration.scale, choice)
