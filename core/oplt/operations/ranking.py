"""From an input to its best labels."""

import math
import numbers
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from typing import Any

import numpy as np

from oplt.decisions.calibration import cost_bound
from oplt.errors import InputError
from oplt.example import check_name
from oplt.features import inputs
from oplt.forest import SHORTLIST, cores
from oplt.kernels import calibrate
from oplt.kernels.layout import NONE, Vectors
from oplt.kernels.rank import TIED
from oplt.kernels.weigh import Inputs
from oplt.labels import as_collection
from oplt.model import Model
from oplt.results import Label

Ranking = list[tuple[Label, float]]

# Threads take the GIL in turns between searches, so they pay only where a search is long.
_THREADED_LABELS = 500
# Inputs ranked in one go. Learning waits for that long.
_RUN = 64
# Up to this k a kernel sorts the labels too, by insertion.
_COMPILED_K = 128


class Query:
    """The checked options of a prediction, for any number of inputs."""

    def __init__(
        self,
        model: Model,
        k: int | None,
        threshold: float | None,
        include: Iterable[Label] | None,
        exclude: Iterable[Label] | None,
        select: str | None,
    ) -> None:
        if k is not None and not (_is_number(k, int, numbers.Integral) and k >= 1):
            raise InputError("k", "must be an integer of 1 or more")
        if threshold is not None and not (
            _is_number(threshold, float, numbers.Real) and 0 <= threshold <= 1
        ):
            raise InputError("threshold", "must be a number from 0 to 1")
        if select not in (None, "rare", *model.selector.costs):
            learned = ", ".join(("rare", *model.selector.costs))
            raise InputError("select", f"must be one of {learned}; the setting `costs` adds others")
        self.model, self.select = model, select
        leaves = len(model.labels.forms)
        self.k = leaves if k is None else min(int(k), leaves)
        self.threshold = threshold or 0.0
        self.map = model.calibration.map
        self.bound = cost_bound(self.map, threshold) if threshold else math.inf
        self.excluded: Collection[int] = () if exclude is None else self._known("exclude", exclude)
        self.included: list[int] | None = None
        if include is not None:
            allowed = self._known("include", include).difference(self.excluded)
            self.included = sorted(n for n in allowed if not model.labels.is_retired(n))

    def rank_one(self, x: object) -> Ranking:
        return self._rank_packed(inputs.pack_one(inputs.check_input(x)))[0]

    def rank_many(self, given: object, threads: int | None) -> list[Ranking]:
        if threads is not None and not (
            _is_number(threads, int, numbers.Integral) and threads >= 1
        ):
            raise InputError("threads", "must be an integer of 1 or more")
        batch = inputs.check_batch(given)
        count = inputs.count(batch)

        def rank_run(start: int) -> list[Ranking]:
            return self._rank_packed(inputs.pack(batch, start, min(start + _RUN, count)))

        if threads is None:
            threads = cores() if len(self.model.labels.forms) >= _THREADED_LABELS else 1
        if threads == 1 or count <= _RUN:
            return list(chain.from_iterable(map(rank_run, range(0, count, _RUN))))
        with ThreadPoolExecutor(threads) as pool:
            return list(chain.from_iterable(pool.map(rank_run, range(0, count, _RUN))))

    def _rank_packed(self, packed: Inputs) -> list[Ranking]:
        vectors, known = self.model.vectorizer.weigh(packed)
        trees, forms = self.model.forest.trees, self.model.labels.forms
        plain = self.included is None and not self.excluded and self.select is None
        if not (plain and self.model.forest.is_plain and 0 < self.k <= _COMPILED_K):
            wanted = enumerate(known.tolist())
            return [self._rank(vectors, index) if seen and self.k else [] for index, seen in wanted]
        with trees[0].gate.reading:
            labels, scores = trees[0].rank(vectors, known, self.k, self.bound, self.map)
        rankings = []
        for index, (found, scored) in enumerate(zip(labels.tolist(), scores.tolist(), strict=True)):
            if found[0] == TIED:
                rankings.append(self._rank(vectors, index))
                continue
            count = found.index(NONE)
            while count and scored[count - 1] < self.threshold:
                count -= 1
            rankings.append([(forms[found[at]], scored[at]) for at in range(count)])
        return rankings

    def _rank(self, vectors: Vectors, index: int) -> Ranking:
        if self.select in (None, "rare"):
            return self._best(vectors, index, self.k, self.threshold)
        shortlist = self._best(vectors, index, SHORTLIST, 0)
        places = self.model.selector.choose(str(self.select), [score for _, score in shortlist])
        return [shortlist[at] for at in places if shortlist[at][1] >= self.threshold][: self.k]

    def _best(self, vectors: Vectors, index: int, k: int, threshold: float) -> Ranking:
        model = self.model
        forest, forms = model.forest, model.labels.forms
        rare = model.rarity.penalties(forest, model.examples) if self.select == "rare" else None
        if self.included is not None:
            found = np.array(self.included, np.int64)
            costs = forest.costs(vectors, index, self.included)
        elif rare and not threshold:
            found, costs = forest.search(
                vectors, index, k + len(self.excluded), math.inf, rare.by_node
            )
        else:
            # Any label above a threshold may be among the best once it is weighted.
            wanted = len(forms) if rare else k + len(self.excluded)
            found, costs = forest.search(
                vectors, index, wanted, self.bound if threshold else math.inf
            )
        order = costs + rare.of(found) if rare else costs
        scores = calibrate.scores(self.map, costs).tolist()
        candidates = zip(order.tolist(), found.tolist(), scores, strict=True)
        ranked: dict[Label, float] = {}
        for cost, _, number, score in sorted([(c, str(forms[n]), n, s) for c, n, s in candidates]):
            if score >= threshold and cost < math.inf and number not in self.excluded:
                ranked.setdefault(forms[number], score)
                if len(ranked) == k:
                    break
        return list(ranked.items())

    def _known(self, field: str, labels: Iterable[Label]) -> set[int]:
        """A label that the model has not met could not be predicted anyway, so it is no error."""
        known = self.model.labels.numbers
        names = (check_name(field, label) for label in as_collection(field, labels))
        return {known[name] for name in names if name in known}


def _is_number(value: Any, usual: type, kind: type) -> bool:
    return type(value) is usual or (isinstance(value, kind) and not isinstance(value, bool))
