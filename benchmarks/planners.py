"""The planners beside online growth and Omikuji, and the NAICS taxonomy whole and pruned.

Calibration is off, as it changes no ranking and Omikuji has none.
"""

from pathlib import Path
from typing import Any

from benchmarks import data, measuring, systems
from benchmarks.data import Split
from benchmarks.measuring import heading, row
from oplt.formats import read_taxonomy
from oplt.planning import complexity_ratio

SETS = ("TIB-SID", "cooking", "Bibtex", "NAICS")

_COLUMNS = ("P@1 / 3 / 5", "Planning, s", "Training in all, s", "Top 5, µs", "Memory, MB")
_PLANS: dict[str, dict[str, Any]] = {
    "none: greedy growth": {},
    "parabel": {"tree": "parabel"},
    "fastplt, sorted start": {"tree": "fastplt"},
    "bonsai, input": {"tree": "bonsai"},
    "sorted": {"tree": "sorted"},
    "random": {"tree": "random"},
    "huffman": {"tree": "huffman"},
    "bonsai, output": {"tree": "bonsai", "representation": "output"},
    "bonsai, joint": {"tree": "bonsai", "representation": "joint"},
    "fastplt, random start": {"tree": "fastplt", "start": "random"},
    "flat": {"tree": "flat"},
}
_FLAT_LABELS = 5000
_SEEDS = 5


def main(folder: Path) -> None:
    for name in SETS:
        if name == "NAICS":
            _taxonomies(folder)
        else:
            _planners(name, data.matrices(folder, name))


def _planners(name: str, split: Split) -> None:
    heading(f"Planners on {name}", "Tree", *_COLUMNS)
    best = measuring.isolated(_measure, split, _PLANS["parabel"], trees=3, epochs=3)
    row("parabel, 3 trees, 3 passes", *_cells(*best))
    row("Omikuji, 3 trees", *_cells(systems.measure(systems.omikuji, split, trees=3)))
    labels = len({label for labels in split.y_train for label in labels})
    for title, plan in _PLANS.items():
        if title != "flat" or labels <= _FLAT_LABELS:
            row(title, *_cells(*measuring.isolated(_measure, split, plan)))


def _measure(
    split: Split, plan: dict[str, Any], epochs: int = 1, **settings: Any
) -> tuple[systems.Result, float]:
    """The result, whose training includes planning, and the seconds that planning took."""
    from oplt import OPLT, warm_up

    warm_up()
    if plan:
        OPLT().plan(["to load the planner"], [["a"]], **plan)
    model, before = OPLT(preset="fast", sample_every=0, **settings), measuring.reset_peak()
    planning, _ = measuring.timed(
        lambda: plan and model.plan(split.x_train, split.y_train, **plan), budget=0
    )
    learning, _ = measuring.timed(
        lambda: model.learn_many(split.x_train, split.y_train, epochs=epochs), budget=0
    )
    memory = measuring.resident("VmHWM") - before
    seconds, ranked = measuring.timed(lambda: model.rank_many(split.x_test, threads=1), budget=1)
    precision = measuring.precision(split.y_test, measuring.labels_only(ranked))
    result = systems.Result(precision, planning + learning, seconds / len(ranked), memory)
    return result, planning


def _cells(result: systems.Result | None, planning: float | None = None) -> list[str]:
    precision, _, microseconds, memory = systems.cells(result, 1)
    seconds = ("" if s is None else f"{s:.2f}" for s in (planning, result and result.train_seconds))
    return [precision, *seconds, microseconds, memory]


def _taxonomies(folder: Path) -> None:
    split, taxonomy = data.raw(folder, "NAICS"), read_taxonomy(folder / "naics/taxonomy.tsv")
    columns = ("Accuracy", "Lowest to highest", "Training error", "Inner nodes")
    heading("A taxonomy on NAICS", "Tree", *columns)
    whole = {"tree": "taxonomy", "taxonomy": taxonomy}
    flat_error, _ = _taxonomy_row("flat", split, _PLANS["flat"])
    error, nodes = _taxonomy_row("whole taxonomy", split, whole)
    _, kept = _taxonomy_row("pruned by the meta-classifier", split, whole | {"prune": "learned"})
    as_many = {"prune": "random", "share": 1 - kept / nodes}
    _taxonomy_row("as many nodes pruned at random", split, whole | as_many)
    for title in ("parabel", "bonsai, input", "none: greedy growth"):
        _taxonomy_row(title, split, _PLANS[title])
    complexity = complexity_ratio(taxonomy, (labels[0] for labels in split.y_train))
    print(f"\nComplexity ratio {complexity:.2g}; error ratio {error / flat_error:.2f}.")


def _taxonomy_row(title: str, split: Split, plan: dict[str, Any]) -> tuple[float, float]:
    """Print the mean over some seeds. Returns the training error and the inner nodes."""
    from oplt import OPLT

    def accuracy(inputs: Any, labels: list[list[Any]]) -> float:
        return measuring.precision(labels, measuring.labels_only(model.rank_many(inputs, k=1)))[0]

    tested, errors, nodes = [], [], []
    for seed in range(_SEEDS):
        model = OPLT(preset="fast", one_label=True, sample_every=0, seed=seed)
        if plan:
            model.plan(split.x_train, split.y_train, **plan)
        model.learn_many(split.x_train, split.y_train)
        tested.append(accuracy(split.x_test, split.y_test))
        errors.append(100 - accuracy(split.x_train, split.y_train))
        nodes.append(model.shape.nodes - model.n_labels)
    mean, error, inner = (sum(values) / _SEEDS for values in (tested, errors, nodes))
    spread = f"{min(tested):.1f} to {max(tested):.1f}"
    row(title, f"{mean:.1f}", spread, f"{error:.1f}", f"{inner:.0f}")
    return error, inner
