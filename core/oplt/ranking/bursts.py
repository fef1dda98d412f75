"""Whether a label has just come in a burst, as a file's name does in a series of commits.

Feedback comes after its prediction. In a burst, the examples in between have taught the model the
answer, so it may now be right where it was wrong, and a correction would pass for fair feedback.
"""

import numpy as np

from oplt.compiled.arrays import Array
from oplt.compiled.jit import step

# By `label % _SLOTS`: the label that was last given, and the model's age after that example.
LATEST = np.dtype([("label", "<i8"), ("age", "<i8")])
_SLOTS = 512
# A label is in a burst for so many examples after its last, while at its usual rate fewer than
# `_EXPECTED` more are expected. At most that share of a shuffled stream seems to be in one.
_LONGEST, _EXPECTED = 64, 0.2


def new_latest() -> Array:
    return np.zeros(_SLOTS, LATEST)


@step
def count(latest: Array, labels: Array, age: int) -> None:
    for label in labels:
        latest[label % _SLOTS].label, latest[label % _SLOTS].age = label, age + 1


@step
def is_in_burst(latest: Array, label: int, examples: float, age: int) -> bool:
    """`examples` is how many the label has had."""
    own = latest[label % _SLOTS]
    gap = age + 1 - own.age
    return bool(own.label == label and gap <= _LONGEST and gap * examples < _EXPECTED * age)
