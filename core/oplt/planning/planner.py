"""What every planner does."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from oplt.data.batch import Batch, CheckedInputs, Query
from oplt.data.checked import Checked
from oplt.data.results import Label, Learned, Ranking
from oplt.recipe import Recipe

if TYPE_CHECKING:
    from oplt.planning.history import History

Branch = list["int | Branch"]
"""An inner node: its children, which are labels by number and further branches."""


class Learner(Protocol):
    def learn(self, batch: Batch) -> Learned: ...

    def rank(self, batch: CheckedInputs, query: Query) -> list[Ranking]: ...


NewModel = Callable[[Recipe, list[Label], Branch], Learner]
"""It makes a model that has these labels, in this tree."""


class Context(NamedTuple):
    """What a planner knows of the tree that it is to fill."""

    arity: int
    root_arity: int
    rng: np.random.Generator
    recipe: Recipe
    new_model: NewModel
    """For a planner that tries trees out."""


@dataclass(frozen=True)
class Planner(Checked, ABC):
    """A planner's fields are its options."""

    @property
    def reads_features(self) -> bool:
        return False

    @abstractmethod
    def plan(self, history: "History", context: Context) -> Branch:
        """A root under which each of the history's labels lies once."""
