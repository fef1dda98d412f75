"""How well ranked labels agree with the true ones.

The functions score one example; `RankingMetrics` and `SetMetrics` average over a stream of them.
Nothing here builds a vector over all labels. An example with no true label scores 0.

Labels may come as the library gives and takes them: alone, with their scores as from `rank_one`,
or as River's `{label: bool}`. As everywhere, 7 means "7".
"""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import islice

from oplt.data.example import as_labels
from oplt.data.results import Label
from oplt.errors import InputError

__all__ = [
    "RankingMetrics",
    "SetMetrics",
    "f1_at_k",
    "inverse_propensity",
    "ndcg_at_k",
    "precision_at_k",
    "recall_at_k",
    "wilson_interval",
]

_Labels = Iterable[Label] | Iterable[tuple[Label, float]] | Mapping[Label, bool]


def precision_at_k(true: _Labels, ranked: _Labels, k: int) -> float:
    """The share of the first k places that hold a true label. An empty place is a miss.

    Args:
        true: The labels that apply.
        ranked: The predicted labels, best first.
        k: How many places count.

    Returns:
        A figure from 0 to 1.

    Raises:
        InputError: k is below 1, or labels are given as one string.

    >>> precision_at_k({"bread", "rye"}, ["bread", "cake", "rye"], 2)
    0.5
    """
    return len(_hits(_by_name(true), ranked, k)) / k


def recall_at_k(true: _Labels, ranked: _Labels, k: int) -> float:
    """The share of the true labels that are among the first k.

    Args:
        true: The labels that apply.
        ranked: The predicted labels, best first.
        k: How many places count.

    Returns:
        A figure from 0 to 1.

    Raises:
        InputError: k is below 1, or labels are given as one string.

    >>> recall_at_k({"bread", "rye"}, ["bread", "cake", "rye"], 3)
    1.0
    """
    names = _by_name(true)
    return len(_hits(names, ranked, k)) / max(1, len(names))


def f1_at_k(true: _Labels, ranked: _Labels, k: int) -> float:
    """The harmonic mean of precision and recall at k.

    Args:
        true: The labels that apply.
        ranked: The predicted labels, best first.
        k: How many places count.

    Returns:
        A figure from 0 to 1.

    Raises:
        InputError: k is below 1, or labels are given as one string.

    >>> f1_at_k({"bread", "rye"}, ["bread", "cake", "rye"], 3)
    0.8
    """
    names = _by_name(true)
    return 2 * len(_hits(names, ranked, k)) / (k + len(names))


def ndcg_at_k(true: _Labels, ranked: _Labels, k: int) -> float:
    """Hits discounted by their place, over what the best ranking would gain.

    Args:
        true: The labels that apply.
        ranked: The predicted labels, best first.
        k: How many places count.

    Returns:
        A figure from 0 to 1.

    Raises:
        InputError: k is below 1, or labels are given as one string.

    >>> round(ndcg_at_k({"bread", "rye"}, ["bread", "cake", "rye"], 3), 2)
    0.92
    """
    names = _by_name(true)
    return _ndcg(_hits(names, ranked, k).values(), min(k, len(names)))


def inverse_propensity(count: int, n_examples: int, *, a: float = 0.55, b: float = 1.5) -> float:
    """The weight of a label in PSP@k, which is higher for rare labels (Jain et al., 2016).

    Args:
        count: How many training examples have the label.
        n_examples: How many training examples there are.
        a: How steeply the weight falls as the count grows.
        b: Added to the count, which evens out the weights of the rarest labels.

    Returns:
        A weight above 1.

    >>> round(inverse_propensity(1, 10_000), 2), round(inverse_propensity(1000, 10_000), 2)
    (9.21, 1.3)
    """
    return 1 + (math.log(max(n_examples, 3)) - 1) * math.pow((b + 1) / (count + b), a)


def wilson_interval(share: float, count: int) -> tuple[float, float]:
    """The 95% interval of a share. For a mean of figures from 0 to 1 it errs on the wide side.

    Args:
        share: What was measured, from 0 to 1.
        count: On how many examples.

    Returns:
        The lower and the upper end, to four places.

    >>> wilson_interval(1.0, 4), wilson_interval(0.9, 1000)
    ((0.5101, 1.0), (0.8798, 0.9171))
    """
    if count < 1:
        return 0.0, 1.0
    prior = 1.96**2 / count
    middle = (share + prior / 2) / (1 + prior)
    half = math.sqrt(prior * share * (1 - share) + prior**2 / 4) / (1 + prior)
    return round(max(0.0, middle - half), 4), round(min(1.0, middle + half), 4)


class RankingMetrics:
    """The means of P@k, recall@k, nDCG@k and F1@k over a stream of examples.

    Args:
        ks: The ranks to measure at.
        weight: Gives a label's weight, and adds PSP@k: the weight of all hits, over the most
            that any ranking could have gained.

    Raises:
        InputError: `ks` is empty, or holds a k below 1.

    >>> metrics = RankingMetrics(ks=[1])
    >>> metrics.update({"bread", "rye"}, ["bread", "cake"])
    >>> metrics.update({"cake"}, ["bread", "cake"])
    >>> metrics.get()["p@1"], metrics.get()["recall@1"]
    (0.5, 0.25)
    """

    def __init__(
        self, *, ks: Iterable[int] = (1, 3, 5), weight: Callable[[Label], float] | None = None
    ) -> None:
        self._ks = sorted({_check_k(k) for k in ks})
        if not self._ks:
            raise InputError("ks", "must hold at least one k")
        self.n_examples = 0
        self._weight = weight
        names = ("p", "recall", "ndcg", "f1", "gained", "attainable")
        self._sums = {name: dict.fromkeys(self._ks, 0.0) for name in names}

    def update(self, true: _Labels, ranked: _Labels) -> None:
        """Count one example.

        Args:
            true: The labels that apply.
            ranked: The predicted labels, best first.

        Raises:
            InputError: Labels are given as one string.

        >>> metrics = RankingMetrics()
        >>> metrics.update({"bread"}, [("bread", 0.9), ("cake", 0.2)])
        >>> metrics.n_examples
        1
        """
        names, sums, weight = _by_name(true), self._sums, self._weight
        all_hits = _hits(names, ranked, self._ks[-1])
        weights = {name: weight(label) for name, label in names.items()} if weight else {}
        best = sorted(weights.values(), reverse=True)
        self.n_examples += 1
        for k in self._ks:
            sums["attainable"][k] += sum(best[:k])
            if hits := {name: place for name, place in all_hits.items() if place < k}:
                sums["p"][k] += len(hits) / k
                sums["recall"][k] += len(hits) / len(names)
                sums["ndcg"][k] += _ndcg(hits.values(), min(k, len(names)))
                sums["f1"][k] += 2 * len(hits) / (k + len(names))
                if weight:
                    sums["gained"][k] += sum(sorted(map(weights.__getitem__, hits), reverse=True))

    def get(self) -> dict[str, float]:
        """The figures so far.

        Returns:
            Each from 0 to 1, under keys such as `p@1` and `ndcg@5`.

        >>> RankingMetrics(ks=[1]).get()
        {'p@1': 0.0, 'recall@1': 0.0, 'ndcg@1': 0.0, 'f1@1': 0.0}
        """
        sums = self._sums
        figures = {
            f"{name}@{k}": sums[name][k] / max(1, self.n_examples)
            for name in ("p", "recall", "ndcg", "f1")
            for k in self._ks
        }
        if self._weight:
            for k in self._ks:
                figures[f"psp@{k}"] = sums["gained"][k] / (sums["attainable"][k] or 1)
        return figures


class SetMetrics:
    """Figures for predicted sets. It keeps three counts for each label that it has seen.

    >>> metrics = SetMetrics()
    >>> metrics.update({"bread", "rye"}, {"bread", "cake"})
    >>> metrics.get(n_labels=4)
    {'macro_f1': 0.3333333333333333, 'micro_f1': 0.5, 'example_f1': 0.5, 'hamming_loss': 0.5}
    """

    def __init__(self) -> None:
        self.n_examples = 0
        self._true: Counter[str] = Counter()
        self._predicted: Counter[str] = Counter()
        self._hits: Counter[str] = Counter()
        self._example_f1 = 0.0

    def update(self, true: _Labels, predicted: _Labels) -> None:
        """Count one example.

        Args:
            true: The labels that apply.
            predicted: The predicted set.

        Raises:
            InputError: Labels are given as one string.

        >>> metrics = SetMetrics()
        >>> metrics.update({"bread"}, {"bread": True, "cake": False})
        >>> metrics.get()["micro_f1"]
        1.0
        """
        wanted, given = _by_name(true).keys(), _by_name(predicted).keys()
        hits = wanted & given
        self.n_examples += 1
        self._true.update(wanted)
        self._predicted.update(given)
        self._hits.update(hits)
        self._example_f1 += 2 * len(hits) / max(1, len(wanted) + len(given))

    def get(self, *, n_labels: int = 0) -> dict[str, float]:
        """The figures so far.

        Args:
            n_labels: How many labels the Hamming loss is over, if more than were seen.

        Returns:
            `macro_f1` over the labels seen, `micro_f1`, `example_f1` and `hamming_loss`.

        >>> metrics = SetMetrics()
        >>> metrics.update({"bread"}, {"bread", "cake"})
        >>> metrics.get(n_labels=10)["hamming_loss"]
        0.1
        """
        seen = self._true + self._predicted
        f1_sum = math.fsum(2 * hits / seen[label] for label, hits in self._hits.items())
        decisions = self.n_examples * max(n_labels, len(seen))
        return {
            "macro_f1": f1_sum / max(1, len(seen)),
            "micro_f1": 2 * self._hits.total() / max(1, seen.total()),
            "example_f1": self._example_f1 / max(1, self.n_examples),
            "hamming_loss": (seen.total() - 2 * self._hits.total()) / max(1, decisions),
        }


def _check_k(k: int) -> int:
    if k < 1:
        raise InputError("k", "must be 1 or more")
    return k


def _without_scores(labels: _Labels) -> Iterator[Label]:
    if isinstance(labels, str):
        raise InputError("labels", 'must be a collection, as in ["bread"], and not one string')
    if isinstance(labels, Mapping):
        return iter(as_labels("labels", labels))
    return (label[0] if isinstance(label, tuple | list) else label for label in labels)


def _by_name(labels: _Labels) -> dict[str, Label]:
    """Each label as it was given, by its name."""
    return {str(label): label for label in _without_scores(labels)}


def _hits(true: Collection[str], ranked: _Labels, k: int) -> dict[str, int]:
    """The true labels among the first k, each with the first place, from 0, at which it stands."""
    places: dict[str, int] = {}
    for place, name in enumerate(map(str, islice(_without_scores(ranked), _check_k(k)))):
        if name in true:
            places.setdefault(name, place)
    return places


def _ndcg(hits: Collection[int], attainable: int) -> float:
    gain, best = (sum(1 / math.log2(at + 2) for at in one) for one in (hits, range(attainable)))
    return gain / best if hits else 0.0
