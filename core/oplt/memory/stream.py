"""What the store keeps count of as examples go by."""

from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Float64s, Int64s

LABEL = np.dtype(
    [
        # One more than the serial number of its last example, and how many came in a row before it.
        ("last", "<f8"),
        ("run", "<f8"),
        # How often neighbours agreed on it, how often wrongly, and the CUSUM statistic of that.
        ("agreed", "<f8"),
        ("missed", "<f8"),
        ("evidence", "<f8"),
    ]
)


class Stream(NamedTuple):
    """What the store knows of the examples before a run."""

    age: int
    seed: int
    counts: Int64s
    """By label: its examples."""
    labels: Annotated[Array, LABEL]
    sorted_share: Float64s
    """One number: the share of recent examples that came in a run of one label."""
