"""Random growth: the baseline that shows what a policy's choices are worth."""

from xxhash import xxh3_64_intdigest

from oplt.growth.greedy import BestGreedy
from oplt.kernels.layout import Vectors


class RandomChild(BestGreedy):
    """As best-greedy, with a seeded random child."""

    def choose(
        self, node: int, branches: list[tuple[int, int, int]], inputs: Vectors, index: int
    ) -> int:
        occasion = b"%d %d" % (self.tree.n_leaves, node)
        draw = xxh3_64_intdigest(occasion, int(self.tree.state["seed"]))
        return branches[draw % len(branches)][1]
