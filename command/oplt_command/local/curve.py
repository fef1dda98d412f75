"""A learning curve: figures over the intervals of a stream whose length is not known ahead."""

from collections.abc import Collection, Sequence
from itertools import pairwise
from pathlib import Path

from oplt.metrics import RankingMetrics

_DRAWN = {"p@1": "P@1", "p@5": "P@5", "recall@5": "recall@5"}


class Curve:
    """Keeps at most `2 * points` intervals of equal length, by joining them in pairs when full.

    >>> curve = Curve(points=2)
    >>> for ranked in (["b"], ["b"], ["a"], ["b"], ["a"]):
    ...     curve.update({"a"}, ranked)
    >>> [(point["examples"], point["p@1"]) for point in curve.points()]
    [(2, 0.0), (4, 0.5), (5, 1.0)]
    """

    def __init__(self, points: int = 10) -> None:
        self.overall = RankingMetrics()
        self._max_points = 2 * points
        self._interval = 1
        self._totals = [self._total()]

    def update(self, true: Collection[str], ranked: Sequence[str]) -> None:
        self.overall.update(true, ranked)
        if self.overall.n_examples % self._interval == 0:
            self._totals.append(self._total())
            if len(self._totals) > self._max_points:
                self._totals = self._totals[::2]
                self._interval *= 2

    def points(self) -> list[dict[str, float]]:
        """For each interval, the count of examples at its end and its own figures."""
        totals = self._totals
        # A short last interval would be mostly noise, so it joins the one before.
        if 2 * (self.overall.n_examples - totals[-1][0]) < self._interval:
            totals = totals[:-1]
        return [
            {"examples": end} | {key: (sums[key] - before[key]) / (end - start) for key in _DRAWN}
            for (start, before), (end, sums) in pairwise([*totals, self._total()])
        ]

    def rows(self) -> list[list[str]]:
        """The curve as a table, with a bar for P@1."""
        rows = [["examples", *_DRAWN.values(), ""]]
        for point in self.points():
            figures = [f"{100 * point[key]:.1f}" for key in _DRAWN]
            bar = "#" * round(40 * point["p@1"])
            rows.append([f"{point['examples']:,}", *figures, bar.ljust(40)])
        return rows

    def plot(self, path: Path) -> None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4), dpi=150, layout="constrained")
        axes = figure.subplots()
        points = self.points()
        for key, title in _DRAWN.items():
            percents = [100 * point[key] for point in points]
            axes.plot([point["examples"] for point in points], percents, marker=".", label=title)
        axes.set(xlabel="Examples", ylabel="Percent, since the point before")
        axes.set(xlim=(0, None), ylim=(0, None), title="Each example predicted, then learned")
        axes.xaxis.set_major_formatter("{x:,.0f}")
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.3)
        axes.legend(frameon=False, loc="lower right", ncols=3)
        figure.savefig(path)

    def _total(self) -> tuple[int, dict[str, float]]:
        examples, means = self.overall.n_examples, self.overall.get()
        # Rounding undoes the division in the means, so that no interval falls below 0.
        return examples, {key: round(means[key] * examples, 6) for key in _DRAWN}
