"""What every growth policy does."""

from abc import ABC, abstractmethod
from typing import ClassVar

from oplt.kernels.layout import Vectors
from oplt.tree import Tree
from oplt.tree.storage import DEFAULT_ARITY


class GrowthPolicy(ABC):
    """A policy keeps no state: it reads what it needs from the tree, so a saved tree is whole."""

    default_arity: ClassVar[int] = DEFAULT_ARITY
    root_blocks: ClassVar[int] = 1
    """Unless an arity is set: how many blocks of children the root takes, once they are inner."""
    balance: ClassVar[float] = 0.5
    """α: how much an even tree counts against putting a label where its input scores best."""
    fits_any_shape: ClassVar[bool] = False
    """Whether it can go on from a tree that it did not grow."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    @abstractmethod
    def place(self, count: int, inputs: Vectors, index: int) -> None:
        """Add `count` leaves, for the new labels of input `index`."""
