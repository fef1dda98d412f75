"""What the store keeps count of as examples go by."""

from typing import Annotated, NamedTuple

import numpy as np

from oplt.compiled.arrays import Array, Float64s, Int64s

LABEL = np.dtype(
    [
        # One more than the serial number of its last example, and how many came in a row before it.
        ("last", "<f8"),
        ("run", "<f8"),
    ]
)


class Stream(NamedTuple):
    """What the store knows of the examples before a run."""

    age: int
    seed: int
    holds_out: bool
    """Whether the examples are a fair sample, of which some may be held out."""
    counts: Int64s
    """By label: its examples."""
    labels: Annotated[Array, LABEL]
    sorted_share: Float64s
    """One number: the share of recent examples that came in a run of one label."""
