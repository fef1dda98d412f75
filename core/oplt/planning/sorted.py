"""A balanced tree over the labels in order of frequency."""

from typing import TYPE_CHECKING

from oplt.planning.halving import Halving, Run
from oplt.planning.planner import Branch, Context

if TYPE_CHECKING:
    from oplt.planning.history import History


class Sorted(Halving):
    def plan(self, history: "History", context: Context) -> Branch:
        return self.tree_of(Run(history.by_frequency(context.rng)), context)


PLANNER = Sorted
