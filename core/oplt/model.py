"""What every kind of model can do. The service and the estimators know no more than this.

A model trusts the form of its inputs and examples: `Example.from_dict` or an estimator has checked
them. It checks what depends on its own state. Any thread may read it while another changes it.
`oplt.factory` creates and loads one.
"""

import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import IO, TYPE_CHECKING, Any, NamedTuple, Protocol

from oplt.edits import Edit
from oplt.errors import InputError
from oplt.example import Example, as_labels, check_name
from oplt.recipe import Recipe
from oplt.results import Explanation, Label, Learned, Node, Ranking, Shape

if TYPE_CHECKING:
    from oplt.labels.registry import Labels

CheckedInputs = Any
"""A list in which each input is a string or an `Example`; or a CSR matrix."""


class Batch(NamedTuple):
    """Examples, by column."""

    inputs: CheckedInputs
    labels: Sequence[Collection[Any]]
    partial: Sequence[bool]
    rejected: Mapping[int, Collection[Any]]
    """By index, for the few examples that have any."""
    ids: Sequence[str | None] = ()
    """Empty if no example has one."""

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Batch":
        return cls(
            [
                x.text if x.features is x.embedding is None and type(x.text) is str else x
                for x in examples
            ],
            [x.labels for x in examples],
            [x.partial for x in examples],
            {index: x.rejected for index, x in enumerate(examples) if x.rejected},
            [x.id for x in examples],
        )


@dataclass(slots=True)
class Query:
    """The options of a prediction, as `OPLT.rank_many` describes them. They are checked here."""

    k: int | None = 5
    threshold: float | None = None
    include: Iterable[Label] | None = None
    exclude: Iterable[Label] | None = None
    select: str | None = None
    threads: int | None = None
    known: Iterable[Label] | None = None
    """As for `rank_one`: every input of the batch has these. See `rank_each`."""

    def __post_init__(self) -> None:
        for name, value in ("k", self.k), ("threads", self.threads):
            if value is not None and not (_is(value, int, numbers.Integral) and value >= 1):
                raise InputError(name, "must be an integer of 1 or more")
        least = self.threshold
        if least is not None and not (_is(least, float, numbers.Real) and 0 <= least <= 1):
            raise InputError("threshold", "must be a number from 0 to 1")
        if self.include is not None:
            self.include = [check_name("include", y) for y in as_labels("include", self.include)]
        if self.exclude is not None:
            self.exclude = [check_name("exclude", y) for y in as_labels("exclude", self.exclude)]
        if self.known is not None:
            self.known = [check_name("known", y) for y in as_labels("known", self.known)]


def _is(value: Any, usual: type, kind: type) -> bool:
    return type(value) is usual or (isinstance(value, kind) and not isinstance(value, bool))


class Model(Protocol):
    """What a kind of model cannot do, it refuses with `ConflictError`."""

    recipe: Recipe
    labels: "Labels"
    """Only to read: `edit` and `learn` change them."""
    n_examples: int

    @property
    def memory_bytes(self) -> int: ...

    @property
    def shape(self) -> Shape: ...

    def learn(self, batch: Batch, *, again: bool = False) -> Learned:
        """Learn in order, however the stream is cut. `again` marks a later epoch."""

    def rank(self, batch: CheckedInputs, query: Query) -> list[Ranking]:
        """The best labels of each input."""

    def explain(self, x: str | Example, labels: Iterable[Label]) -> list[Explanation]:
        """Why each label scores as it does."""

    def edit(self, edit: Edit) -> None:
        """Make a change, or raise `InputError` and make none."""

    def plan(self, history: Iterable[Batch], planner: str, options: Mapping[str, Any]) -> None:
        """Take the shape that suits these examples, before any is learned."""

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
