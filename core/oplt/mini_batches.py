"""River's mini-batch methods, and the shape of answer that its metrics need."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from oplt.results import Ranking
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


def decide(ranking: Ranking, one_label: bool) -> Decisions:
    if one_label:
        return Decisions((label, place == 0) for place, (label, _) in enumerate(ranking))
    return Decisions((label, score > 0.5) for label, score in ranking)


class MiniBatches:
    """The methods that a River pipeline calls on its last step."""

    if TYPE_CHECKING:
        rank_many: Callable[..., list[Ranking]]

        @property
        def settings(self) -> Settings: ...

    def predict_proba_many(self, X: Any) -> Any:
        """A pandas frame of scores, with a column for each label among any input's hundred best.

        Args:
            X: As for `rank_many`. The result has the index of a pandas frame or Series.

        >>> from oplt import OPLT
        >>> model = OPLT()
        >>> model.learn_many(["Rye starter", "Icing a sponge"], ["bread", "cake"])
        >>> model.predict_proba_many(["rye", "sponge"]).idxmax(axis=1).tolist()
        ['bread', 'cake']
        """
        return _frame(X, [dict(ranking) for ranking in self.rank_many(X, RIVER_LABELS)])

    def predict_many(self, X: Any) -> Any:
        """A pandas frame of what `predict_one` gives for each input.

        Args:
            X: As for `predict_proba_many`.

        >>> from oplt import OPLT
        >>> model = OPLT(one_label=True)
        >>> model.learn_many(["Rye starter", "Icing a sponge"], ["bread", "cake"])
        >>> model.predict_many(["rye", "sponge"])["bread"].tolist()
        [True, False]
        """
        rankings = self.rank_many(X, RIVER_LABELS)
        return _frame(X, [decide(one, self.settings.one_label) for one in rankings]).astype(bool)


def _frame(X: Any, rows: list[Any]) -> Any:
    import pandas as pd

    index = X.index if isinstance(X, pd.DataFrame | pd.Series) else None
    frame = pd.DataFrame(rows, index=index, dtype=float).fillna(0.0)
    return frame[sorted(frame.columns, key=str)]
