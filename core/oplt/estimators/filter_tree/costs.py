"""What a predicted set costs: by a formula that has a name, or by the user's function."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress

import numpy as np

from oplt.compiled.arrays import Array
from oplt.data.example import check_number
from oplt.data.results import Label
from oplt.errors import InputError
from oplt.ranking import filter_walk

Cost = str | Callable[[set[Label], set[Label]], float]
CostFunction = Callable[[Array, Array], Array]
"""From true and predicted sets, as rows of booleans, to the cost of each row."""

# The squares of numbers up to this size can be summed without overflow.
LARGEST = 1e100


def check_cost(cost: Cost) -> Cost:
    if not (callable(cost) or (isinstance(cost, str) and cost in filter_walk.COSTS)):
        names = ", ".join(filter_walk.COSTS)
        raise InputError("cost", f"must be one of {names}, or a function of two sets of labels")
    return cost


def judge(cost: Cost, labels: Sequence[Label]) -> CostFunction:
    """`labels` names the columns."""
    if isinstance(cost, str):
        return partial(filter_walk.costs, filter_walk.COSTS.index(cost))

    def ask(true: list[bool], predicted: list[bool]) -> float:
        answer = cost(set(compress(labels, true)), set(compress(labels, predicted)))
        try:
            if abs(number := check_number("", answer)) <= LARGEST:
                return number
        except InputError:
            pass
        raise InputError("cost", f"must return a number from {-LARGEST} to {LARGEST}")

    return lambda truths, paths: np.array(list(map(ask, truths.tolist(), paths.tolist())))
