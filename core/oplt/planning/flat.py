"""Every label under the root: one-versus-all."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from oplt.data.checked import checked
from oplt.errors import InputError
from oplt.planning.planner import Branch, Context, Planner

if TYPE_CHECKING:
    from oplt.planning.history import History


@dataclass(frozen=True)
class Flat(Planner):
    limit: int = checked(5000, low=1, high=10**8)
    """The most labels to accept. Every example visits every label, which a tree exists to avoid."""

    def plan(self, history: "History", context: Context) -> Branch:
        count = len(history.names)
        if count > self.limit:
            rule = f"flat suits up to {self.limit} labels, not {count}; try parabel, or raise limit"
            raise InputError("tree", rule)
        return list(history.by_frequency(context.rng).tolist())


PLANNER = Flat
