"""The forests beside their published figures and Omikuji, and what known labels are worth.

The forests have their defaults, raw inputs and one seed. The published figures are the Extreme
Classification Repository's, whose splits may differ. Omikuji's time is that of its training thread
alone, on word tf-idf that was made beforehand.
"""

import random
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import oplt
from benchmarks import data, measuring, systems
from benchmarks.measuring import heading, row
from oplt import Example
from oplt.metrics import RankingMetrics, inverse_propensity
from oplt.settings import FORESTS

SETS = ("Bibtex", "Delicious", "TIB-SID")
# FastXML's, from the Extreme Classification Repository.
PUBLISHED = {"Bibtex": "63.4 / 39.2 / 28.9", "Delicious": "69.6 / 64.1 / 59.3"}
_COLUMNS = ("P@1 / 3 / 5", "PSP@5", "Training, s", "Top 5, µs", "Model, MB", "Peak, MB")
# Each record with known labels is ranked on its own, so only this many are.
_COMPLETED = 3000


class Result(NamedTuple):
    cells: list[str]
    completion: list[str]
    """P@3 on the labels that are not known: without the known ones, and with them."""


def main(folder: Path, sets: tuple[str, ...] = SETS) -> None:
    for name in sets:
        heading(f"Forests on {name}", "Model", *_COLUMNS)
        if name in PUBLISHED:
            row("FastXML, published", PUBLISHED[name], *[""] * 5)
        completions = {}
        for algorithm in (*FORESTS, "oplt"):
            cells, completions[algorithm] = measuring.isolated(_measure, folder, name, algorithm)
            row(algorithm, *cells)
        # Only its training is wanted here, and its ranking would take longer than that.
        split = data.matrices(folder, name)
        split = replace(split, x_test=split.x_test[:1], y_test=split.y_test[:1])
        if peer := systems.measure(systems.omikuji, split, trees=3):
            row("Omikuji, 3 trees", "", "", f"{peer.train_seconds:.1f}", "", "", "")
        heading(f"P@3 on half the labels of {name}", "Model", "The rest excluded", "The rest known")
        for algorithm in ("swiftxml", "oplt"):
            row(algorithm, *completions[algorithm])


def _train(algorithm: str, examples: list[Example]) -> Any:
    model = oplt.create(algorithm=algorithm)
    if algorithm in FORESTS:
        return model.fit(examples, threads=1)
    model.learn_examples(examples)
    return model


def _measure(folder: Path, name: str, algorithm: str) -> Result:
    """From raw inputs, on one thread. The peak is the whole process's, with the data in it."""
    train, test = data.examples(folder, name)
    _train(algorithm, train[:100]).rank_one(test[0], known=train[0].labels)
    seconds, model = measuring.timed(lambda: _train(algorithm, train), budget=0)
    peak, start = measuring.resident("VmHWM"), time.process_time()
    rankings = model.rank_many(test, threads=1)
    micros = 1e6 * (time.process_time() - start) / len(test)
    counts = Counter(label for example in train for label in example.labels)
    metrics = RankingMetrics(weight=lambda label: inverse_propensity(counts[label], len(train)))
    for example, ranking in zip(test, rankings, strict=True):
        metrics.update(example.labels, ranking)
    figures = {key: f"{100 * figure:.1f}" for key, figure in metrics.get().items()}
    cells = [" / ".join(figures[f"p@{k}"] for k in (1, 3, 5)), figures["psp@5"], f"{seconds:.1f}"]
    cells += [f"{value:,.0f}" for value in (micros, model.memory_bytes / 1e6, peak / 1e6)]
    return Result(cells, _complete(model, test) if algorithm in ("swiftxml", "oplt") else [])


def _complete(model: Any, test: list[Example]) -> list[str]:
    """Both rankings leave out the known half, so the gain is only what it says of the other."""
    rng, records = random.Random(0), [one for one in test if len(one.labels) > 1][:_COMPLETED]
    halves = [rng.sample(one.labels, len(one.labels) // 2) for one in records]
    pairs, cells = [*zip(records, halves, strict=True)], []
    for option in ("exclude", "known"):
        ranked = [model.rank_one(one, 3, **{option: half}) for one, half in pairs]
        missing = (set(one.labels) - set(half) for one, half in pairs)
        cells.append(f"{measuring.precision(missing, ranked)[1]:.1f}")
    return cells
