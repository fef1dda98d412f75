"""A Huffman code on the labels' frequencies: the least expected depth at a given width."""

import heapq
from dataclasses import dataclass
from typing import TYPE_CHECKING

from oplt.data.checked import checked
from oplt.planning.planner import Branch, Context, Planner

if TYPE_CHECKING:
    from oplt.planning.history import History


@dataclass(frozen=True)
class Huffman(Planner):
    width: int | None = checked(None, low=2, high=10_000)
    """The most children of a node."""

    def plan(self, history: "History", context: Context) -> Branch:
        width = self.width or context.arity
        rarest_first = history.by_frequency(context.rng)[::-1].tolist()
        # Of equal counts the oldest goes first, which keeps the deepest leaf shallow.
        queue: list[tuple[int, int, int | Branch]] = [
            (int(history.counts[label]), age, label) for age, label in enumerate(rarest_first)
        ]
        # Only the deepest node may have room left, or the code is not the shortest.
        age, taken = len(queue), 2 + (len(queue) - 2) % (width - 1)
        while len(queue) > width:
            joined = [heapq.heappop(queue) for _ in range(taken)]
            count = sum(count for count, _, _ in joined)
            heapq.heappush(queue, (count, age, [child for _, _, child in joined]))
            age, taken = age + 1, width
        return [child for _, _, child in sorted(queue, reverse=True)]


PLANNER = Huffman
