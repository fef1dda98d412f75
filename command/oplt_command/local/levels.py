"""How right a model is at each level of its taxonomy, and what backing off gives."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from typing import Any

from oplt.labels.broader import paths_to, reached
from oplt_command.local.analysis import share
from oplt_command.rankers import Ranking
from oplt_command.terminal import count_of

_COLUMNS = {
    "level": "level",
    "examples": "examples",
    "p@1": "best label right",
    "coverage": "backed off to",
    "precision": "of those right",
}


class Levels:
    """Level 1 is the top. A label's level is that on its first path.

    A label is right if it, or one beneath it, is true.
    """

    def __init__(self, parents: Mapping[str, Sequence[str]]) -> None:
        def links(label: str) -> Sequence[str]:
            return parents.get(label, ())

        self._path = cache(lambda label: [*next(iter(paths_to(label, links)), ()), label])
        self._above = cache(lambda label: reached([label], links))
        self._total = self._covered = 0
        self._examples, self._hits = Counter[int](), Counter[int]()
        self._answered, self._answers, self._right = Counter[int](), Counter[int](), Counter[int]()

    def update(self, true: Collection[str], top: Ranking, backed_off: Ranking) -> None:
        applying = set(true).union(*map(self._above, true))
        depth = max((len(self._path(label)) for label in true), default=0)
        best = self._path(top[0][0])[:depth] if top else []
        self._total, self._covered = self._total + 1, self._covered + bool(backed_off)
        self._examples.update(range(1, depth + 1))
        self._hits.update(level for level, label in enumerate(best, 1) if label in applying)
        levels = {label: len(self._path(label)) for label, _ in backed_off}
        self._answered.update(set(levels.values()))
        self._answers.update(levels.values())
        self._right.update(level for label, level in levels.items() if label in applying)

    def by_level(self) -> list[dict[str, Any]]:
        return [
            {
                "level": level,
                "examples": self._examples[level],
                "p@1": share(self._hits[level], self._examples[level]),
                "coverage": self._answered[level] / self._total,
                "precision": share(self._right[level], self._answers[level]),
            }
            for level in sorted(self._examples | self._answers)
        ]

    def back_off(self) -> dict[str, Any]:
        precision = share(self._right.total(), self._answers.total())
        return {"coverage": self._covered / self._total, "precision": precision}

    def table(self) -> list[list[str]]:
        return [[*_COLUMNS.values()], *([*map(cell, row.values())] for row in self.by_level())]

    def remark(self, threshold: float) -> str:
        coverage, precision = self.back_off().values()
        said = f"--back-off --threshold {threshold:g} covers {coverage:.1%} of the examples."
        labels = count_of(self._answers.total(), "label")
        return said if precision is None else f"{said} Of its {labels}, {precision:.1%} are right."


def cell(value: float | None) -> str:
    """A count, or a share in percent."""
    return "" if value is None else f"{value:,}" if type(value) is int else f"{100 * value:.2f}"
