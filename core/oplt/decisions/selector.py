"""How many of the best labels to give: a condensed filter tree on the label tree's shortlist."""

from collections.abc import Sequence

import numpy as np

from oplt.errors import InputError
from oplt.forest import SHORTLIST
from oplt.kernels import filters, sets
from oplt.kernels.jit import Array
from oplt.settings import SET_COSTS

# The weight with which a new tree trusts the scores as probabilities. More is slower to unlearn.
_PRIOR = 3.0


class SetSelector:
    """One filter tree for each cost, learned from predictions made before learning.

    It starts from the rule that would be best if the scores were exact probabilities.

    >>> selector = SetSelector(("f1", "hamming"))
    >>> selector.choose("f1", [0.4, 0.35, 0.05]), selector.choose("hamming", [0.4, 0.35, 0.05])
    ([0, 1], [])
    """

    def __init__(self, costs: tuple[str, ...]) -> None:
        if not all(cost in SET_COSTS for cost in costs):
            raise InputError("costs", f"must be among {', '.join(SET_COSTS)}")
        self.costs = costs
        self._kinds = np.array([filters.COSTS.index(cost) for cost in costs], np.int64)
        self.state: Array = np.zeros((len(costs), SHORTLIST, sets.LINKS + SHORTLIST))
        """All that was learned; one tree for each cost, in their order."""
        self.state[:, :, sets.LEAD] = _PRIOR

    def learn(self, scores: Array, hits: Array, lengths: Array, true_labels: Array) -> None:
        """Learn from shortlists, in order. `true_labels` also counts those outside a list."""
        # A copy, so that another thread's `choose` sees a whole tree.
        state = self.state.copy()
        sets.learn_shortlists(state, self._kinds, scores, hits, lengths, true_labels)
        self.state = state

    def choose(self, cost: str, scores: Sequence[float] | Array) -> list[int]:
        """The places to keep, of a shortlist's scores, best first."""
        if cost not in self.costs:
            raise InputError("select", f"names a cost that this model does not learn: {cost}")
        index = self.costs.index(cost)
        shortlist = np.array(scores[:SHORTLIST], np.float64)
        path = sets.choose(self.state[index], filters.COSTS.index(cost), shortlist)
        return [place for place, taken in enumerate(path.tolist()) if taken]
