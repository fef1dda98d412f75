"""A balanced tree over the labels in order of frequency."""

from typing import TYPE_CHECKING

from oplt.planning.halving import Halving, Run
from oplt.planning.planner import Branch, Site

if TYPE_CHECKING:
    from oplt.planning.history import History


class Sorted(Halving):
    def plan(self, history: "History", site: Site) -> Branch:
        return self.tree_of(Run(history.by_frequency(site.rng)), site)


PLANNER = Sorted
