"""What a model can do, as `pipeline.py` does it. The service and estimators know no more.

A model trusts the form of its inputs and examples: `Example.from_dict` or an estimator has checked
them. It checks what depends on its own state. Any thread may read it while another changes it.
`oplt.model.factory` creates and loads one.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import IO, TYPE_CHECKING, Any, Protocol

from oplt.data.batch import Batch, CheckedInputs, Query
from oplt.data.edits import Edit
from oplt.data.example import Example
from oplt.data.results import (
    Assessment,
    Explanation,
    Label,
    Learned,
    Node,
    Progress,
    Ranking,
    Shape,
)
from oplt.recipe import Recipe

if TYPE_CHECKING:
    from oplt.labels.registry import Labels


class Model(Protocol):
    """What a kind of model cannot do, it refuses with `ConflictError`."""

    recipe: Recipe
    labels: "Labels"
    """Only to read: `edit` and `learn` change them."""
    is_converted: bool
    """Whether it was read from a file that had learned by the rules of an earlier release."""

    @property
    def n_examples(self) -> int:
        """Those that it has learned, less those that were replaced or withdrawn."""

    @property
    def memory_bytes(self) -> int: ...

    @property
    def at_ceiling(self) -> bool:
        """Whether it has to drop old examples or weights to learn new ones."""

    @property
    def shape(self) -> Shape: ...

    def holdings(self) -> Counter[str]:
        """How many it has of each thing that a lower `max_memory` could drop."""

    def learn(self, batch: Batch, *, again: bool = False) -> Learned:
        """Learn in order, however the stream is cut. `again` marks a later epoch."""

    def check_id(self, id: str, *, withdraws: bool) -> None:
        """Raise the error for which a correction or withdrawal by id alone would be refused."""

    def rank(self, batch: CheckedInputs, query: Query) -> list[Ranking]:
        """The best labels of each input."""

    def assess(self) -> Assessment:
        """How good it now is."""

    def explain(self, x: str | Example, labels: Iterable[Label]) -> list[Explanation]:
        """Why each label scores as it does."""

    def edit(self, edit: Edit) -> None:
        """Make a change, or raise `InputError` and make none."""

    def plan(self, history: Iterable[Batch], planner: str, options: Mapping[str, Any]) -> None:
        """Take the shape that suits these examples, before any is learned."""

    @property
    def needs_refit(self) -> bool:
        """Whether a `RefitStep` has work to do. A stream that never pauses takes steps itself."""

    @property
    def refit_left(self) -> int:
        """The steps that remain of a refit that has begun."""

    def loading(self) -> AbstractContextManager[None]:
        """A block in which it learns many examples. A refit waits for its end."""

    def first_training(
        self, threads: int | None = None, progress: Progress | None = None
    ) -> AbstractContextManager[None]:
        """The block in which a new model loads its history. A forest grows at the end of it."""

    def node(self, id: int | None = None) -> Node:
        """A node of the model's tree; by default its root."""

    def save(self, file: IO[bytes]) -> None:
        """Write the exact state."""


def rank_each(
    model: Model, batch: CheckedInputs, query: Query, known: Sequence[Iterable[Label] | None]
) -> list[Ranking]:
    """Rank inputs that each have known labels of their own, beside the query's."""
    if not any(known):
        return model.rank(batch, query)
    queries = (replace(query, known=[*(query.known or ()), *(own or ())]) for own in known)
    return [model.rank(batch[at : at + 1], one)[0] for at, one in enumerate(queries)]
