"""What an example says of its labels, and the rule by which a later example amends it."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Generic, NamedTuple, TypeVar

from oplt.data.example import Example

L = TypeVar("L", bound=Hashable)


class Answer(NamedTuple, Generic[L]):
    labels: tuple[L, ...]
    rejected: tuple[L, ...]
    partial: bool


def amend(
    earlier: Answer[L],
    later: Answer[L],
    one_label: bool,
    identity: Callable[[L], Hashable] = lambda label: label,
) -> Answer[L]:
    """What is known of a record after two examples with its id.

    A complete example replaces the earlier one. A partial one overrules it only on the labels that
    it mentions. The later example's labels come first. `identity` tells two names of one label.

    >>> amend(Answer(("bread", "cake"), (), False), Answer(("rye",), ("cake",), True), False)
    Answer(labels=('rye', 'bread'), rejected=('cake',), partial=False)
    """
    if not later.partial:
        return later
    mentioned = set(map(identity, later.labels + later.rejected))

    def unmentioned(labels: tuple[L, ...]) -> tuple[L, ...]:
        return tuple(label for label in labels if identity(label) not in mentioned)

    labels = later.labels + (() if one_label and later.labels else unmentioned(earlier.labels))
    # Rejecting the last label does not say that none applies.
    partial = earlier.partial or (not labels and bool(earlier.labels))
    return Answer(labels, later.rejected + unmentioned(earlier.rejected), partial)


def with_input(correction: Example, earlier: Example) -> Example:
    """A correction by id alone, as if it had repeated the earlier example's input."""
    return replace(
        correction, text=earlier.text, features=earlier.features, embedding=earlier.embedding
    )
