"""How far a partial answer can be taken for a complete one, going by this model's own examples."""

import numpy as np

from oplt.compiled.arrays import Array, Float64Matrix
from oplt.compiled.jit import kernel
from oplt.compiled.records import Answers, bounds_of
from oplt.stage import Stage
from oplt.storage.checks import require, within

# Sets are counted up to this size, over about so many examples.
_LARGEST, _MEMORY = 32, 5000
# By size: the examples with exactly so many labels, and those known to have at least so many.
_ENDED, _REACHED = range(2)


class Completeness(Stage):
    """With g labels given, it is `P(size = g | size >= g)`, by the Kaplan–Meier estimate."""

    def __init__(self, one_label: bool) -> None:
        self._one_label, self._counts = one_label, np.zeros((2, _LARGEST + 1))

    def estimate(self, answers: Answers) -> None:
        """Fill in each answer's `completeness`, and then count it."""
        _estimate(self._counts, answers, self._one_label)

    def count(self, sizes: Array) -> None:
        """Count complete examples that have so many labels."""
        bounds = bounds_of(sizes)
        self.estimate(Answers.of(bounds[:0], bounds, np.zeros(len(sizes), np.bool_)))

    def shares(self) -> tuple[float, float]:
        """Of recent examples: `P(size = 0)`, and `P(size = 1 | size >= 1)`."""
        none, one = (self._counts[_ENDED, :2] / (self._counts[_REACHED, :2] + 1e-9)).tolist()
        return none, 1.0 if self._one_label else one

    def arrays(self) -> dict[str, Array]:
        return {"counts": self._counts}

    def check(self) -> None:
        ended, reached = self._counts
        require(within(self._counts, 0, 2 * _MEMORY) and (ended <= reached).all(), "bad set sizes")


@kernel
def _estimate(counts: Float64Matrix, answers: Answers, one_label: bool) -> None:
    for index, partial in enumerate(answers.partial):
        size = min(answers.bounds[index + 1] - answers.bounds[index], _LARGEST)
        if partial and size:
            # The imagined examples, which went on, keep a young model from trusting a few.
            ended = counts[_ENDED, size] / (counts[_REACHED, size] + 10)
            answers.completeness[index] = 1 if one_label else ended
        for reached in range(size + (not partial)):
            keep = 1 - 1 / _MEMORY
            counts[_ENDED, reached] = keep * counts[_ENDED, reached] + (reached == size)
            counts[_REACHED, reached] = keep * counts[_REACHED, reached] + 1
