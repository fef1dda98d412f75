"""A balanced tree over the shuffled labels: the baseline that shows what a plan is worth."""

from typing import TYPE_CHECKING

from oplt.planning.halving import Halving, Run
from oplt.planning.planner import Branch, Context

if TYPE_CHECKING:
    from oplt.planning.history import History


class Random(Halving):
    def plan(self, history: "History", context: Context) -> Branch:
        return self.tree_of(Run(context.rng.permutation(len(history.names))), context)


PLANNER = Random
