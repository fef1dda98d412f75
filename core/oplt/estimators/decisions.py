"""The shapes of answer that River's metrics and pipelines need."""

from typing import Any

from oplt.data.results import Ranking
from oplt.settings import Settings

RIVER_LABELS = 100
"""How many labels River's methods speak of for one input, at most."""


class Decisions(dict[Any, bool]):
    """Whether each label applies. River's metrics also ask about labels that are not here.

    >>> Decisions(bread=True)["cake"], Decisions(bread=True) == {"bread": True, "cake": False}
    (False, True)
    """

    def __missing__(self, label: object) -> bool:
        return False

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, dict):
            return NotImplemented
        # River takes `{}` for no answer at all, which differs from answering no to every label.
        if not (self and other):
            return len(self) == len(other)
        return all(self[label] == other.get(label, False) for label in {*self, *other})

    def __ne__(self, other: object) -> bool:
        return not self == other


def decide(ranking: Ranking, settings: Settings) -> Decisions:
    if families := settings.label_families:  # The ranking has only the answer of an exclusive one.
        return Decisions((y, families.of(y).is_exclusive or score > 0.5) for y, score in ranking)
    if settings.one_label:
        return Decisions((label, place == 0) for place, (label, _) in enumerate(ranking))
    return Decisions((label, score > 0.5) for label, score in ranking)


def as_frame(X: Any, rows: list[Any]) -> Any:
    import pandas as pd

    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    frame = pd.DataFrame(rows, index=index, dtype=float).fillna(0.0)
    return frame[sorted(frame.columns, key=str)]
