"""A balanced tree over the shuffled labels: the baseline that shows what a plan is worth."""

from typing import TYPE_CHECKING

from oplt.planning.halving import Halving, Run
from oplt.planning.planner import Branch, Site

if TYPE_CHECKING:
    from oplt.planning.history import History


class Random(Halving):
    def plan(self, history: "History", site: Site) -> Branch:
        return self.tree_of(Run(site.rng.permutation(len(history.names))), site)


PLANNER = Random
