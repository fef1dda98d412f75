"""The growth policies, the node learners and several trees, on the same features."""

from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.measuring import heading, labels_only, precision, row, timed
from oplt import OPLT, warm_up

_SETTINGS: list[dict[str, Any]] = [
    *({"growth": growth} for growth in ("greedy", "random", "root", "leaf", "cpet")),
    {"learner": "adagrad"},
    {"trees": 3},
    {"sample_every": 0},
]


def _report(title: str, split: data.Split, settings: dict[str, Any]) -> None:
    def train() -> OPLT:
        model = OPLT(preset="fast", **settings)
        model.learn_many(split.x_train, split.y_train)
        return model

    seconds, model = timed(train)
    figures = precision(split.y_test, labels_only(model.rank_many(split.x_test)))
    shape = model.shape
    row(
        title,
        *(f"`{key}={value}`" for key, value in settings.items()),
        " / ".join(f"{value:.1f}" for value in figures),
        f"{shape.mean_depth:.1f} / {shape.depth}",
        f"{len(split.y_train) / seconds:,.0f}",
        shape.temporary_classifiers,
        f"{model.memory_bytes / 1e6:.1f}",
    )


def main(folder: Path) -> None:
    warm_up()
    columns = ("Mean / most depth", "Examples/s", "Temporary classifiers", "Model, MB")
    heading("Growth policies", "Set", "Settings", "P@1 / 3 / 5", *columns)
    for name in ("cooking", "Bibtex"):
        for index, settings in enumerate(_SETTINGS):
            _report("" if index else name, data.matrices(folder, name), settings)
