"""Examples by column, and the options of a prediction, as a model takes them."""

import numbers
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any, NamedTuple

from oplt.data.example import Example, as_labels, check_name, check_withdrawn_id
from oplt.data.results import Label
from oplt.data.served import ServedScores
from oplt.errors import InputError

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
    weights: Mapping[int, float] = MappingProxyType({})
    """By index, for the examples whose weight is not 1."""
    by_id: Mapping[int, bool] = MappingProxyType({})
    """By index, for those that refer to an earlier example: whether they withdraw it.

    Each has an empty input, and a withdrawal also an empty, partial answer.
    """
    by_machine: Collection[int] = frozenset()
    """The indexes of those that a machine labelled."""
    wants_trials: bool = True
    """Whether the result is to say how the examples were ranked before they were learned."""

    @property
    def turns(self) -> set[int]:
        """The indexes at which a machine's examples start or stop."""
        return {*self.by_machine} ^ {at + 1 for at in self.by_machine}

    @classmethod
    def of(cls, examples: Sequence[Example]) -> "Batch":
        by_id = {index: x.withdrawn for index, x in enumerate(examples) if x.is_by_id}
        by_machine = {index for index, x in enumerate(examples) if x.is_by_machine}
        if by_id:
            examples = [as_blank(x) if x.is_by_id else x for x in examples]
        return cls(
            [*map(as_input, examples)],
            [x.labels for x in examples],
            [x.partial for x in examples],
            {index: x.rejected for index, x in enumerate(examples) if x.rejected},
            [x.id for x in examples],
            {index: x.weight for index, x in enumerate(examples) if x.weight != 1},
            by_id,
            by_machine,
        )


def as_input(x: Example) -> str | Example:
    """A plain text is quicker to pack."""
    return x.text if x.features is x.embedding is None and type(x.text) is str else x


def as_blank(example: Example) -> Example:
    """How a batch holds an example that refers to an earlier one."""
    if example.withdrawn:
        return Example("", partial=True, id=check_withdrawn_id(example.id))
    return replace(example, text="")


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
    served: ServedScores | None = None
    """It counts the best scores, whichever labels the query leaves out."""
    back_off: bool = False
    alternatives: bool = False

    def __post_init__(self) -> None:
        for name, value in ("k", self.k), ("threads", self.threads):
            if value is not None and not (_is(value, int, numbers.Integral) and value >= 1):
                raise InputError(name, "must be an integer of 1 or more")
        least = self.threshold
        if least is not None and not (_is(least, float, numbers.Real) and 0 <= least <= 1):
            raise InputError("threshold", "must be a number from 0 to 1")
        if self.back_off and not least:
            raise InputError("back_off", "needs a threshold above 0, which a label must reach")
        if self.back_off and self.select:
            raise InputError("back_off", "chooses by its threshold; leave out select")
        if self.include is not None:
            self.include = [check_name("include", y) for y in as_labels("include", self.include)]
        if self.exclude is not None:
            self.exclude = [check_name("exclude", y) for y in as_labels("exclude", self.exclude)]
        if self.known is not None:
            self.known = [check_name("known", y) for y in as_labels("known", self.known)]


def _is(value: Any, usual: type, kind: type) -> bool:
    return type(value) is usual or (isinstance(value, kind) and not isinstance(value, bool))
