"""Time per example as the label set grows, on generated data.

Examples have ten features and one label. Each label is met once, and then 50,000 known ones are
learned. "Noise" resembles no label, so its search ends at `search_limit`.
"""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from benchmarks.measuring import heading, isolated, row, timed
from oplt import OPLT, warm_up

_STEADY, _QUERIES = 50_000, 2000


def _inputs(labels: Any, rng: np.random.Generator) -> Any:
    """Three features of the label's own, three of its group of a hundred, and four of noise."""
    own = labels[:, None] * 3 + np.arange(3)
    group = 10**7 + labels[:, None] // 100 * 6 + np.arange(3) * 2 + rng.integers(0, 2, own.shape)
    noise = 2 * 10**7 + np.arange(4) * 1000 + rng.integers(0, 1000, (len(labels), 4))
    return _matrix(np.hstack([own, group, noise]))


def _matrix(columns: Any) -> Any:
    rows, width = columns.shape
    parts = (np.ones(columns.size), columns.ravel(), np.arange(rows + 1) * width)
    return sparse.csr_array(parts, shape=(rows, 3 * 10**7))


def _run(count: int) -> list[str]:
    warm_up()
    rng, model = np.random.default_rng(0), OPLT(preset="fast", max_memory="8GB")

    def learn(labels: Any) -> float:
        X, Y = _inputs(labels, rng), labels[:, None].tolist()
        return timed(lambda: model.learn_many(X, Y), budget=0)[0] / len(labels)

    def rank(X: Any) -> float:
        return timed(lambda: model.rank_many(X, threads=1), budget=0)[0] / _QUERIES

    growing = learn(rng.permutation(count))
    steady = learn(seen := rng.integers(0, count, _STEADY))
    known = rank(_inputs(seen[-_QUERIES:], rng))
    nothing = rank(_matrix(2 * 10**7 + np.arange(10) * 400 + rng.integers(0, 400, (_QUERIES, 10))))
    times = [f"{seconds * 1e6:.0f}" for seconds in (growing, steady, known, nothing)]
    return [
        f"{count:,}",
        f"{model.shape.mean_depth:.1f}",
        *times,
        f"{model.memory_bytes / 1e6:,.0f}",
    ]


def main(_: Path) -> None:
    times = ("New label, µs", "Known label, µs", "Top 5, µs", "Top 5 of noise, µs")
    heading("Scaling", "Labels", "Mean depth", *times, "Model, MB")
    for count in (10**4, 10**5, 10**6):
        row(*isolated(_run, count))
