"""From an input to its best labels."""

import numbers
from collections.abc import Collection, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from oplt.decisions.calibration import cost_bound
from oplt.errors import InputError
from oplt.example import check_name
from oplt.features import inputs
from oplt.forest import cores
from oplt.kernels import calibrate
from oplt.kernels.layout import Vectors
from oplt.kernels.weigh import Inputs
from oplt.labels import as_collection
from oplt.model import Model
from oplt.results import Label

Ranking = list[tuple[Label, float]]

# Threads take the GIL in turns between searches, so they pay only where a search is long.
_THREADED_LABELS, _THREADED_INPUTS = 2000, 64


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
        if select is not None:
            raise InputError("select", "is not a known way to select labels")
        self.model = model
        leaves = len(model.labels.forms)
        self.k = leaves if k is None else min(int(k), leaves)
        self.threshold = threshold or 0.0
        self.map = model.calibration.map
        self.bound = cost_bound(self.map, threshold)
        self.excluded: Collection[int] = () if exclude is None else self._known("exclude", exclude)
        self.included: list[int] | None = None
        if include is not None:
            allowed = self._known("include", include).difference(self.excluded)
            self.included = sorted(n for n in allowed if not model.labels.is_retired(n))

    def rank_one(self, x: object) -> Ranking:
        return self._rank_packed(inputs.pack_list([inputs.check_input(x)]))[0]

    def rank_many(self, given: object, threads: int | None) -> list[Ranking]:
        if threads is not None and not (
            _is_number(threads, int, numbers.Integral) and threads >= 1
        ):
            raise InputError("threads", "must be an integer of 1 or more")
        batch = inputs.check_batch(given)
        parts = list(inputs.chunks(batch))

        def rank_part(part: tuple[int, int]) -> list[Ranking]:
            return self._rank_packed(inputs.pack(batch, *part))

        if threads is None:
            threads = cores() if len(self.model.labels.forms) >= _THREADED_LABELS else 1
        if threads == 1 or inputs.count(batch) < _THREADED_INPUTS:
            return [ranking for part in parts for ranking in rank_part(part)]
        step = _THREADED_INPUTS // 2
        parts = [
            (at, min(at + step, stop)) for start, stop in parts for at in range(start, stop, step)
        ]
        with ThreadPoolExecutor(threads) as pool:
            return [ranking for rankings in pool.map(rank_part, parts) for ranking in rankings]

    def _rank_packed(self, packed: Inputs) -> list[Ranking]:
        vectors, known = self.model.vectorizer.weigh(packed)
        return [
            self._rank(vectors, index) if seen and self.k else []
            for index, seen in enumerate(known.tolist())
        ]

    def _rank(self, vectors: Vectors, index: int) -> Ranking:
        forest, forms = self.model.forest, self.model.labels.forms
        if self.included is None:
            found, costs = forest.search(vectors, index, self.k + len(self.excluded), self.bound)
        else:
            found, costs = np.array(self.included), forest.costs(vectors, index, self.included)
        scores = calibrate.scores(self.map, costs).tolist()
        candidates = zip(costs.tolist(), found.tolist(), scores, strict=True)
        ranked: dict[Label, float] = {}
        for _, _, number, score in sorted([(c, str(forms[n]), n, s) for c, n, s in candidates]):
            if score < self.threshold or len(ranked) == self.k:
                break
            if number not in self.excluded:
                ranked.setdefault(forms[number], score)
        return list(ranked.items())

    def _known(self, field: str, labels: Iterable[Label]) -> set[int]:
        """A label that the model has not met could not be predicted anyway, so it is no error."""
        known = self.model.labels.numbers
        names = (check_name(field, label) for label in as_collection(field, labels))
        return {known[name] for name in names if name in known}


def _is_number(value: Any, usual: type, kind: type) -> bool:
    return type(value) is usual or (isinstance(value, kind) and not isinstance(value, bool))
