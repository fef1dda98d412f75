"""The history's filters. An undo by them names the very examples that they list."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from oplt import InputError
from oplt_service.events import START, Position, Without
from oplt_service.replica.rebuild.taught import Taught, TaughtExamples

# Every snapshot holds the examples that an undo names one by one.
_MOST_NAMED = 100_000


@dataclass(frozen=True)
class Selection:
    """An example is selected if it fits all that is given."""

    source: str | None = None
    """Empty for the examples without one."""
    label: str | None = None
    """By its present name."""
    ids: Collection[str] = ()
    first: Position = START.position

    def fits(self, one: Taught) -> bool:
        example = one.example
        return (
            one.position >= self.first
            and self.source in (None, example.source or "")
            and (not self.ids or example.id in self.ids)
            and (self.label is None or self.label in example.labels)
        )

    def as_without(self, examples: TaughtExamples) -> Without:
        """Names the examples by their places, which no later merge or rename can widen."""
        if self == Selection(first=self.first):
            return Without(first=str(self.first), last=str(examples.last))
        places: defaultdict[str, list[int]] = defaultdict(list)
        selected = (one for one in examples if not one.is_left_out and self.fits(one))
        for count, one in enumerate(selected, 1):
            if count > _MOST_NAMED:
                advice = "narrow the dates, or undo a whole source or period"
                raise InputError("", f"fits over {_MOST_NAMED:,} examples; {advice}")
            places[str(one.position)].append(one.number)
        if not places:
            raise InputError("", "fits no example that the model has learned")
        return Without(examples=dict(places))
