"""What a tree is told of a run of examples, and what it predicted for the sampled ones."""

from typing import NamedTuple

import numpy as np

from oplt.compiled.arrays import Bools, Float64Matrix, Float64s, Int64Matrix, Int64s
from oplt.compiled.jit import allocating


class Targets(NamedTuple):
    """The leaves that each example is positive for, sorted, and bounded as in `Vectors`."""

    leaves: Int64s
    bounds: Int64s
    completeness: Float64s
    """How far the other leaves are learned as negative."""
    weights: Float64s
    """An example of weight 0 only places its new leaves."""
    sample: Int64s
    """The example's row in `Shortlists`, or NONE if it is not predicted first."""


class Shortlists(NamedTuple):
    """The best labels for sampled examples, best first, padded with NONE."""

    labels: Int64Matrix
    costs: Float64Matrix
    done: Bools


@allocating
def new_shortlists(count: int, length: int) -> Shortlists:
    shape = (count, length)
    return Shortlists(np.empty(shape, np.int64), np.empty(shape), np.zeros(count, np.bool_))
