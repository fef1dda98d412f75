"""The table in which the sources list an input's candidates, and say what they know of each."""

import math
from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Float64Matrix, Int64Matrix, Int64s
from oplt.compiled.jit import allocating, inline, step
from oplt.compiled.records import NONE, occurrences

# A candidate's first columns, each of which the ranker uses in a way of its own:
(
    # The log odds to which the ranker adds.
    BASE,
    # From 0 to 1: how near an example is in which the label was rejected.
    REJECTION,
    # From 0 to 1: how much of the label's name the text holds. Each label learns its own weight.
    MENTION,
    # How many examples the label has had.
    EXAMPLES,
    FIRST_INPUT,
) = range(5)


class Columns:
    """A source's inputs to the ranker's network. Each should be about 1 in size."""

    def __init__(self, first: int = 0) -> None:
        self._first = first
        self._priors: dict[str, float] = {}

    def add(self, name: str, prior: float = 0.0) -> int:
        """Returns its index. `prior` is its weight in the log odds before anything is learned."""
        self._priors[name] = prior
        return self._first + len(self._priors) - 1

    def __len__(self) -> int:
        return len(self._priors)

    def __iter__(self) -> Iterator[tuple[str, float]]:
        return iter(self._priors.items())


LABEL_COLUMNS = Columns(FIRST_INPUT)
ONE = LABEL_COLUMNS.add("one", prior=-1.5)
LOG_COUNT = LABEL_COLUMNS.add("log_count")  # ln(1 + examples) / 5
RARITY = LABEL_COLUMNS.add("rarity")  # 2 / (2 + examples)


class Evidence(NamedTuple):
    """A row for each input that is ranked. Its first `lengths[row]` places hold candidates."""

    lengths: Int64s
    labels: Int64Matrix
    costs: Float64Matrix
    """The main source's; infinite for a label that it did not list."""
    columns: Annotated[Array, np.float32, 3]
    """By row, place and column. The last place is the blank, from which a new candidate starts."""
    shown: Int64s
    counts: Int64s
    """Those two are the registry's."""
    uncounted: Int64s
    """The labels of a run's examples, which `counts` lacks; `uncounted_ends[row]` precede a row."""
    uncounted_ends: Int64s


@allocating
def new_evidence(rows: int, places: int, columns: int, shown: Array, counts: Array) -> Evidence:
    """A place is written when a candidate takes it."""
    return Evidence(
        np.empty(rows, np.int64),
        np.empty((rows, places), np.int64),
        np.empty((rows, places)),
        np.empty((rows, places + 1, columns), np.float32),
        shown,
        counts,
        np.empty(0, np.int64),
        np.zeros(rows, np.int64),
    )


@inline
def place_of(evidence: Evidence, row: int, label: int) -> int:
    """Where a label is among the candidates, or NONE."""
    for at in range(evidence.lengths[row]):
        if evidence.labels[row, at] == label:
            return at
    return NONE


@step
def add(evidence: Evidence, row: int, label: int) -> int:
    """The label's place, after adding it if it is new. NONE if it is retired, or has no room."""
    # A label that another thread has just brought may lie past the registry's arrays.
    is_known = label < min(len(evidence.shown), len(evidence.counts))
    label = evidence.shown[label] if is_known else label
    at = place_of(evidence, row, label)
    if at != NONE or label == NONE or evidence.lengths[row] == evidence.labels.shape[1]:
        return at
    at = int(evidence.lengths[row])
    evidence.lengths[row] += 1
    evidence.labels[row, at], evidence.costs[row, at] = label, np.inf
    own, blank = evidence.columns[row, at], evidence.columns[row, -1]
    for column in range(len(own)):
        own[column] = blank[column]
    examples = evidence.counts[label] if is_known else 0
    examples += occurrences(evidence.uncounted[: evidence.uncounted_ends[row]], label)
    own[EXAMPLES], own[ONE] = examples, 1
    own[LOG_COUNT], own[RARITY] = math.log(1 + examples) / 5, 2 / (2 + examples)
    return at


@inline
def fill(evidence: Evidence, row: int, column: int, value: float) -> None:
    """Set a column for all of an input's candidates, those that are still to come included."""
    evidence.columns[row, -1, column] = value
    for at in range(evidence.lengths[row]):
        evidence.columns[row, at, column] = value
