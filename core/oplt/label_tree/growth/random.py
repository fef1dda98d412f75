"""Random growth: the baseline that shows what a policy's choices are worth."""

from xxhash import xxh3_64_intdigest

from oplt.compiled.records import Vectors
from oplt.label_tree.growth.greedy import BestGreedy


class RandomChild(BestGreedy):
    """As best-greedy, with a seeded random child."""

    def choose_node(self, count: int, inputs: Vectors, index: int) -> tuple[int, int]:
        tree = self.tree
        node = tree.root
        while True:
            children, records = tree.child_records(node)
            inner = children[records["children"] > 0]
            if not len(inner):
                return node, 0
            draw = xxh3_64_intdigest(b"%d %d" % (tree.n_leaves, node), int(tree.state["seed"]))
            node = int(inner[draw % len(inner)])


POLICY = RandomChild
