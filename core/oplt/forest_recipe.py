"""The part of a recipe that the forests read. It loads no kernels."""

from dataclasses import asdict, dataclass
from typing import Any

from oplt.checked import Checked, checked

FORESTS = ("fastxml", "pfastrexml", "swiftxml", "craftml")


@dataclass(frozen=True, kw_only=True)
class ForestRecipe(Checked):
    """How forests are grown, and how they score."""

    # A node with no more examples than this is a leaf. Smaller leaves are sharper, but noisier.
    leaf_size: int = checked(10, low=1, high=10**9)


FOREST_1: dict[str, Any] = asdict(ForestRecipe())
