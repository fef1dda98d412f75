"""How well ranked labels agree with the true ones.

The functions score one example; `RankingMetrics` and `SetMetrics` average over a stream of them.
Nothing here builds a vector over all labels. An example with no true label scores 0.

>>> true, ranked = {"bread", "rye"}, ["bread", "cake", "rye"]
>>> precision_at_k(true, ranked, 2), recall_at_k(true, ranked, 3)
(0.5, 1.0)
>>> round(ndcg_at_k(true, ranked, 3), 3), f1_at_k(true, ranked, 3)
(0.92, 0.8)
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence

from oplt.errors import InputError
from oplt.results import Label

__all__ = [
    "RankingMetrics",
    "SetMetrics",
    "f1_at_k",
    "inverse_propensity",
    "ndcg_at_k",
    "precision_at_k",
    "recall_at_k",
]


def precision_at_k(true: Collection[Label], ranked: Sequence[Label], k: int) -> float:
    """The share of the first k places that hold a true label. An empty place is a miss."""
    return len(_hits(true, ranked, k)) / k


def recall_at_k(true: Collection[Label], ranked: Sequence[Label], k: int) -> float:
    """The share of the true labels that are among the first k."""
    return len(_hits(true, ranked, k)) / max(1, len(set(true)))


def f1_at_k(true: Collection[Label], ranked: Sequence[Label], k: int) -> float:
    """The harmonic mean of precision and recall at k."""
    return 2 * len(_hits(true, ranked, k)) / (k + len(set(true)))


def ndcg_at_k(true: Collection[Label], ranked: Sequence[Label], k: int) -> float:
    """Hits discounted by their place, over what the best ranking would gain."""
    return _ndcg(_hits(true, ranked, k), min(k, len(set(true))))


def inverse_propensity(count: int, examples: int, a: float = 0.55, b: float = 1.5) -> float:
    """The weight of a label that `count` of the training examples have (Jain et al., 2016).

    >>> round(inverse_propensity(1, 10_000), 2), round(inverse_propensity(1000, 10_000), 2)
    (9.21, 1.3)
    """
    return 1 + (math.log(max(examples, 3)) - 1) * math.pow((b + 1) / (count + b), a)


class RankingMetrics:
    """The means of P@k, recall@k, nDCG@k and F1@k, and PSP@k where labels have a `weight`.

    PSP@k is the weight of all hits over the most that any ranking could have gained.

    >>> metrics = RankingMetrics(ks=[1])
    >>> metrics.update({"bread", "rye"}, ["bread", "cake"])
    >>> metrics.update({"cake"}, ["bread", "cake"])
    >>> metrics.get()["p@1"], metrics.get()["recall@1"]
    (0.5, 0.25)
    """

    def __init__(
        self, ks: Iterable[int] = (1, 3, 5), weight: Callable[[Label], float] | None = None
    ) -> None:
        self.ks = sorted({_check_k(k) for k in ks})
        if not self.ks:
            raise InputError("ks", "must hold at least one k")
        self.examples = 0
        self._weight = weight
        names = ("p", "recall", "ndcg", "f1", "gained", "attainable")
        self._sums = {name: dict.fromkeys(self.ks, 0.0) for name in names}

    def update(self, true: Collection[Label], ranked: Sequence[Label]) -> None:
        self.examples += 1
        true, sums, weight = set(true), self._sums, self._weight
        all_hits = _hits(true, ranked, self.ks[-1])
        best = sorted(map(weight, true), reverse=True) if weight else []
        for k in self.ks:
            sums["attainable"][k] += sum(best[:k])
            if hits := [place for place in all_hits if place < k]:
                sums["p"][k] += len(hits) / k
                sums["recall"][k] += len(hits) / len(true)
                sums["ndcg"][k] += _ndcg(hits, min(k, len(true)))
                sums["f1"][k] += 2 * len(hits) / (k + len(true))
                if weight:
                    gains = sorted((weight(ranked[place]) for place in hits), reverse=True)
                    sums["gained"][k] += sum(gains)

    def get(self) -> dict[str, float]:
        """The figures so far, from 0 to 1, under keys such as `p@1` and `ndcg@5`."""
        sums = self._sums
        figures = {
            f"{name}@{k}": sums[name][k] / max(1, self.examples)
            for name in ("p", "recall", "ndcg", "f1")
            for k in self.ks
        }
        if self._weight:
            for k in self.ks:
                figures[f"psp@{k}"] = sums["gained"][k] / (sums["attainable"][k] or 1)
        return figures


class SetMetrics:
    """Figures for predicted sets. It keeps three counts for each label that it has met.

    >>> metrics = SetMetrics()
    >>> metrics.update({"bread", "rye"}, {"bread", "cake"})
    >>> metrics.get(labels=4)
    {'macro_f1': 0.3333333333333333, 'micro_f1': 0.5, 'example_f1': 0.5, 'hamming_loss': 0.5}
    """

    def __init__(self) -> None:
        self.examples = 0
        self._true: Counter[Label] = Counter()
        self._predicted: Counter[Label] = Counter()
        self._hits: Counter[Label] = Counter()
        self._example_f1 = 0.0

    @property
    def true_labels(self) -> Collection[Label]:
        """The labels that have applied to any example."""
        return self._true.keys()

    def update(self, true: Collection[Label], predicted: Collection[Label]) -> None:
        self.examples += 1
        true, predicted = set(true), set(predicted)
        hits = true & predicted
        self._true.update(true)
        self._predicted.update(predicted)
        self._hits.update(hits)
        self._example_f1 += 2 * len(hits) / max(1, len(true) + len(predicted))

    def get(self, labels: int = 0) -> dict[str, float]:
        """Macro-F1 is over the labels met, true or predicted; Hamming loss is over all `labels`."""
        met = self._true + self._predicted
        f1_sum = math.fsum(2 * hits / met[label] for label, hits in self._hits.items())
        decisions = self.examples * max(labels, len(met))
        return {
            "macro_f1": f1_sum / max(1, len(met)),
            "micro_f1": 2 * self._hits.total() / max(1, met.total()),
            "example_f1": self._example_f1 / max(1, self.examples),
            "hamming_loss": (met.total() - 2 * self._hits.total()) / max(1, decisions),
        }


def _check_k(k: int) -> int:
    if k < 1:
        raise InputError("k", "must be 1 or more")
    return k


def _hits(true: Collection[Label], ranked: Sequence[Label], k: int) -> list[int]:
    """The places, from 0, at which a true label first stands."""
    places: dict[Label, int] = {}
    for place, label in enumerate(ranked[: _check_k(k)]):
        if label in true:
            places.setdefault(label, place)
    return list(places.values())


def _ndcg(hits: list[int], attainable: int) -> float:
    return _gain(hits) / _gain(range(attainable)) if hits else 0.0


def _gain(places: Iterable[int]) -> float:
    return sum(1 / math.log2(place + 2) for place in places)
