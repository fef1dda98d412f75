"""The learned ranker, which weighs all that the sources say of each candidate.

A small network gives each candidate's log odds, and `label_sets` turns those into the chance that
it applies. `prequential` trains both. Labels that nothing proposed follow the candidates, in the
main source's order. No score depends on `k` or on a filter.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from oplt.candidates.evidence import REJECTION, Evidence
from oplt.compiled.arrays import Array
from oplt.compiled.jit import allocating, kernel, step
from oplt.compiled.lanes import LANES
from oplt.compiled.records import Candidates, holds, lengthened
from oplt.compiled.sorting import sort_places
from oplt.labels.registry import Labels
from oplt.ranking import network
from oplt.ranking.label_sets import SIZES, marginals
from oplt.ranking.network import (
    CHECKPOINT,
    LABEL,
    LAGS,
    LARGEST_TERM,
    PLANES,
    SQUARES,
    WEIGHTS,
    Network,
)
from oplt.settings import Settings
from oplt.stage import Stage
from oplt.storage.checks import require, within

# It learns from every example, whose best candidates also become its rivals in the classifiers. But
# a search of embeddings is several times as slow as the others. With them it learns from each of
# the first so many examples, and then from one in so many.
_ALWAYS, _EVERY_WITH_EMBEDDINGS = 1024, 8


class Ranker(Stage):
    version = 2
    bytes_per_label = LABEL.itemsize

    def __init__(self, settings: Settings, labels: Labels, priors: Mapping[str, float]) -> None:
        """`priors` has the network's inputs by name, in the order of the evidence's columns."""
        self._one_label, self._labels, self._inputs = settings.one_label, labels, list(priors)
        self.sampling = _EVERY_WITH_EMBEDDINGS if settings.embedding_size else 1, _ALWAYS
        """The examples that it wants to learn from, as `choose_samples` takes them."""
        layers = np.zeros((PLANES, len(priors) + 1, LANES), np.float32)
        # Legacy seeding, as NumPy promises that its numbers never change.
        random = np.random.RandomState(settings.seed)
        layers[WEIGHTS, :-1, 1:] = random.uniform(-0.4, 0.4, (len(priors), LANES - 1))
        layers[WEIGHTS, -1, 0] = 1
        layers[CHECKPOINT] = layers[WEIGHTS]
        self.network = Network(
            np.array([*priors.values()]), layers, np.zeros(0, LABEL), np.zeros((PLANES, SIZES + 1))
        )

    def rank(self, evidence: Evidence, tail: Candidates, age: int) -> Candidates:
        """The candidates with their costs, and after them the rest of the tail."""
        return Candidates(*rank(self.network, evidence, tail, age, self._one_label))

    def copy_to_train(self) -> Network:
        """So that another thread's ranking sees a whole network. Assign it back afterwards."""
        prior, layers, _, set_terms = self.network
        return Network(prior, layers.copy(), self._by_label(), set_terms.copy())

    def _by_label(self) -> Array:
        """The labels' own weights, with room for all."""
        weights = lengthened(self.network.labels, len(self._labels.names))
        if weights is not self.network.labels:
            self.network = self.network._replace(labels=weights)
        return weights

    def header(self) -> Any:
        return {"inputs": self._inputs}

    def restore(self, header: Any) -> None:
        require(header["inputs"] == self._inputs, "the ranker has other inputs")

    def arrays(self) -> dict[str, Array]:
        return {
            "layers": self.network.layers,
            "set_terms": self.network.set_terms,
            "labels": self._by_label()[: len(self._labels.names)],
        }

    def check(self) -> None:
        _, layers, labels, set_terms = self.network
        latest = [WEIGHTS, CHECKPOINT]
        weights = layers[[*latest, LAGS]], set_terms[LAGS], labels["bias"], labels["trust"]
        squares = layers[SQUARES], set_terms[SQUARES], labels["squares"]
        sound = all(within(one, 0, 1e30) for one in squares)
        sound &= within(abs(set_terms[latest]), 0, LARGEST_TERM)
        require(sound and all(within(one, -1e4, 1e4) for one in weights), "a bad ranker")


class SetScratch(NamedTuple):
    """The arguments of `marginals`. After the candidates comes one place for all other labels."""

    odds: Array
    potential: Array
    after: Array
    marginal: Array
    sizes: Array


@allocating
def new_scratch(most: int) -> SetScratch:
    after = np.empty((most + 2, SIZES))
    return SetScratch(
        np.empty(most + 1), np.empty(SIZES), after, np.empty(most + 1), np.empty(SIZES)
    )


@step
def score(
    net: Network,
    evidence: Evidence,
    row: int,
    age: int,
    one_label: bool,
    sets: SetScratch,
    costs: Array,
) -> float:
    """Write the costs of a row's candidates. Returns what any other label adds to its main cost.

    With `one_label`, the other labels and "none of these" together have the odds `rest / e`, where
    `rest` is what the main source's scores leave them.
    """
    length = len(costs)
    odds, rest, top = sets.odds[: length + 1], 1.0, -30.0
    for at in range(length):
        odds[at] = network.odds(net, evidence.labels[row, at], evidence.columns[row, at], age)
        rest, top = rest - math.exp(-evidence.costs[row, at]), max(top, odds[at])
    rest = max(rest, 1e-12)
    odds[length] = math.log(rest) - 1 if one_label else net.set_terms[WEIGHTS, SIZES]
    for at in range(length + 1):
        odds[at] = math.exp(max(-200, min(odds[at] - top * one_label, 30)))
    for size in range(SIZES):
        learned = math.exp(net.set_terms[WEIGHTS, size])
        sets.potential[size] = max(size == 1, 1e-30) if one_label else learned
    marginals(odds, sets.potential, sets.after, sets.marginal, sets.sizes)
    for at in range(length):
        marginal, columns = sets.marginal[at], evidence.columns[row, at]
        # That no other label is likely must not bring a rejected one back.
        if columns[REJECTION] and not one_label:
            rejected = math.exp(network.after_rejection(math.log(marginal), columns))
            marginal = min(marginal, max(rejected, odds[at]))
        costs[at] = math.log1p(1 / marginal)
    return max(0.0, math.log1p(1 / sets.marginal[length]) + math.log(rest)) if one_label else 0.0


@kernel
def rank(
    net: Network, evidence: Evidence, tail: Candidates, age: int, one_label: bool
) -> tuple[Array, Array, Array]:
    size, end = len(tail.labels) + evidence.lengths.sum(), 0
    labels, costs = np.empty(size, np.int64), np.empty(size)
    bounds, places = np.zeros(len(tail.bounds), np.int64), np.empty(size, np.int64)
    scratch, net = new_scratch(evidence.labels.shape[1]), network.averaged(net)
    for row, length in enumerate(evidence.lengths):
        start, end, listed = end, end + length, 0
        shift = score(net, evidence, row, age, one_label, scratch, costs[start:end])
        for at in range(length):
            labels[start + at], places[at] = evidence.labels[row, at], start + at
            listed += evidence.costs[row, at] < np.inf
        if listed and tail.bounds[row] < tail.bounds[row + 1]:
            # The tail starts after as many places as the main source filled, so the best k are
            # the same whether it was asked for or not. Nor does it ever gain on its main score.
            sort_places(places[:length], costs)
            last = evidence.costs[row, listed - 1]
            shift = max(shift, costs[places[listed - 1]] - last + 1e-6)
            for at in range(tail.bounds[row], tail.bounds[row + 1]):
                labels[end], costs[end] = tail.labels[at], max(tail.costs[at], last) + shift
                end += not holds(labels[start : start + length], tail.labels[at])
        bounds[row + 1] = end
    return labels[:end], costs[:end], bounds
