"""Growth policies: where a tree puts the labels that it has not seen. Each is one file."""

from oplt.growth.cpet import Cpet
from oplt.growth.greedy import BestGreedy
from oplt.growth.leaf import LeafExpansion
from oplt.growth.policy import GrowthPolicy
from oplt.growth.random import RandomChild
from oplt.growth.root import RootExpansion

POLICIES: dict[str, type[GrowthPolicy]] = {
    "greedy": BestGreedy,
    "random": RandomChild,
    "root": RootExpansion,
    "leaf": LeafExpansion,
    "cpet": Cpet,
}
