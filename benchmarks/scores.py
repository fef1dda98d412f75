"""How well scores are calibrated, and what teaching a vocabulary's names is worth.

The five best labels of each test example count, in ten equal bins. The offline isotonic fit is made
on the last tenth of the training file, for a model that learned the rest.
"""

from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.measuring import heading, row
from oplt import OPLT, Example


def _top_five(model: OPLT, examples: list[Example]) -> Any:
    """The scores of each example's five best labels, and whether they were right."""
    pairs = zip(examples, model.rank_many(examples), strict=True)
    return np.array([(s, label in e.labels) for e, ranking in pairs for label, s in ranking]).T


def _errors(scores: Any, hits: Any) -> tuple[str, str]:
    """Expected calibration error over ten equal bins, and the Brier score."""
    gaps = np.bincount(np.minimum(scores * 10, 9).astype(int), scores - hits)
    return f"{np.abs(gaps).sum() / len(scores):.3f}", f"{np.mean((scores - hits) ** 2):.4f}"


def _calibration(folder: Path, name: str) -> None:
    """Both models learn the same nine tenths, so they rank alike; isotonic gets the last tenth."""
    from sklearn.isotonic import IsotonicRegression

    train, test = data.examples(folder, name)
    cut = len(train) * 9 // 10
    model = OPLT(sample_every=0)
    model.learn_examples(train[:cut])
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(*_top_five(model, train[cut:]))
    raw, hits = _top_five(model, test)
    row(name, "raw, nine tenths", *_errors(raw, hits))
    row("", "offline isotonic, nine tenths", *_errors(isotonic.predict(raw), hits))
    model = OPLT()
    for title, part in (("online, nine tenths", train[:cut]), ("online, all", train[cut:])):
        model.learn_examples(part)
        row("", title, *_errors(*_top_five(model, test)))


def main(folder: Path) -> None:
    heading("Calibration", "Set", "Scores", "Calibration error", "Brier score")
    for name in ("cooking", "TIB-SID"):
        _calibration(folder, name)
