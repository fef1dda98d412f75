"""The source that comes first, and that can rank every label: the label trees, or a forest."""

import math
from abc import abstractmethod
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from oplt.candidates.evidence import BASE, Columns, Evidence, add
from oplt.candidates.source import Inputs, Request, Source
from oplt.compiled.arrays import Array, Record
from oplt.compiled.jit import inline, kernel
from oplt.compiled.records import NONE, Candidates
from oplt.compiled.sorting import sort_places
from oplt.data.results import Explanation, Node, Shape
from oplt.labels.registry import Labels
from oplt.settings import Settings

# A label that it does not list counts as costing 1 more than the last one that it does.
COLUMNS = Columns()
ODDS = COLUMNS.add("odds", prior=-0.8)  # max(log odds, -16) / 4
SCORE = COLUMNS.add("score")  # e^-cost, or 0 if unlisted
GAP = COLUMNS.add("gap")  # min(cost - least cost, 12) / 4
PLACE = COLUMNS.add("place")  # 1 / (1 + place)
UNLISTED = COLUMNS.add("unlisted")
BEST = COLUMNS.add("best")  # e^-(least cost)

# What stands for the least and the last cost where it lists nothing.
_UNKNOWN_COST = 6.0


class Search(NamedTuple):
    """The labels that are wanted for each input. More may be given."""

    k: int
    bound: float = math.inf
    """No label that costs more is needed."""
    among: Array | None = None
    """If set, exactly these are wanted."""
    penalties: Array | None = None
    """By label. If set, the best are those of least `cost + penalty`."""
    known: Collection[int] = ()
    """The labels that every input already has."""
    age: int = 0
    """How many examples the model has learned."""


class MainSource(Source):
    """A model without a ranker gives its order as it is."""

    columns, proposals = COLUMNS, 16
    run_length = 64
    """Inputs that are ranked in one go. Learning waits for that long."""

    def __init__(self, settings: Settings, labels: Labels) -> None:
        self.settings, self.labels = settings, labels

    @abstractmethod
    def search(self, inputs: Inputs, wanted: Search) -> Candidates:
        """Labels with their costs, for each input that is familiar."""

    @abstractmethod
    def explain(
        self, inputs: Inputs, words: dict[int, str], labels: list[int]
    ) -> list[Explanation]:
        """For one input. `words` says what each feature's key stands for."""

    @abstractmethod
    def node(self, id: int | None) -> Node: ...

    @property
    @abstractmethod
    def shape(self) -> Shape: ...

    @property
    def n_labels(self) -> int:
        """How many it has taken on. The registry may be ahead, by the batch that is in hand."""
        return len(self.labels.names)

    @property
    def has_learned(self) -> bool:
        """False while its labels come only from a plan."""
        return True

    @property
    def can_sample(self) -> bool:
        """Whether it can now rank an example before it learns it."""
        return True

    def share_memory(self, room: int, per_label: int) -> None:
        """It and the labels have `room` bytes, less `per_label` for each label that comes."""

    def propose(self, request: Request, evidence: Evidence) -> None:
        self.start(evidence, self.search(request.inputs, Search(self.proposals, age=request.age)))

    def start(self, evidence: Evidence, found: Candidates) -> None:
        """Begin each row of the evidence with the best that were found for it, best first."""
        start_rows(evidence, self.first_column, found, self.proposals, self.settings.one_label)


@inline
def _describe(own: Record, first: int, cost: float, least: float, one_label: bool) -> None:
    # Exclusive labels are ranked by a softmax, which takes their log scores as they are.
    own[BASE] = -cost if one_label else -cost - math.log(1.02 - math.exp(-cost))
    own[first + ODDS] = max(own[BASE], -16) / 4
    own[first + GAP], own[first + BEST] = min(cost - least, 12) / 4, math.exp(-least)


@kernel
def start_rows(
    evidence: Evidence, first: int, found: Candidates, most: int, one_label: bool
) -> None:
    places = np.arange(len(found.labels))
    for row in range(len(evidence.lengths)):
        blank = evidence.columns[row, -1]
        by_cost = places[found.bounds[row] : found.bounds[row + 1]]
        evidence.lengths[row], blank[:] = 0, 0
        sort_places(by_cost, found.costs)
        least = last = _UNKNOWN_COST
        for place in by_cost[:most]:
            cost = found.costs[place]
            at = add(evidence, row, found.labels[place]) if cost < np.inf else NONE
            if at != NONE and evidence.costs[row, at] == np.inf:
                least, last, own = least if at else cost, cost, evidence.columns[row, at]
                _describe(own, first, cost, least, one_label)
                evidence.costs[row, at] = cost
                own[first + SCORE], own[first + PLACE] = math.exp(-cost), 1 / (1 + at)
        _describe(blank, first, last + 1, least, one_label)
        blank[first + PLACE], blank[first + UNLISTED] = 1 / (1 + evidence.lengths[row]), 1
