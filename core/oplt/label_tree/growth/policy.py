"""What every growth policy does."""

from abc import ABC, abstractmethod
from typing import ClassVar

from oplt.compiled.records import Vectors
from oplt.label_tree.tree import Tree


class GrowthPolicy(ABC):
    """A policy keeps no state: it reads what it needs from the tree, so a saved tree is whole."""

    is_binary: ClassVar[bool] = False
    """Whether nodes have two children, unless an arity is set."""
    has_wide_root: ClassVar[bool] = False
    """Whether the root takes several blocks of inner children, unless an arity is set."""
    fits_any_shape: ClassVar[bool] = False
    """Whether it can go on from a tree that it did not grow."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree

    @abstractmethod
    def place(self, count: int, inputs: Vectors, index: int) -> None:
        """Add `count` leaves, for the new labels of input `index`."""
