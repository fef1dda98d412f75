"""Accuracy, memory and speed beside napkinXC, Omikuji and Vowpal Wabbit, on the same features.

Each system runs in a process of its own, on scikit-learn's sublinear word tf-idf or on
length-normalised features, and is tested on at most 4,000 inputs. Memory is the rise of the
process's peak while training. Work that takes under three seconds is repeated for its median.
napkinXC's training includes writing its model, and Omikuji's includes reading its file. Vowpal
Wabbit has the best of six learning rules on held-out data.
"""

from dataclasses import replace
from pathlib import Path

from benchmarks import data, systems
from benchmarks.measuring import heading, row

_SYSTEMS = {
    "napkinXC online": (systems.napkinxc, {"online": True}),
    "Omikuji, 1 tree": (systems.omikuji, {"trees": 1}),
    "Omikuji, 3 trees": (systems.omikuji, {"trees": 3}),
    "Vowpal Wabbit PLT": (systems.vowpal_wabbit, {}),
    "accurate": (systems.oplt, {}),
    "fast": (systems.oplt, {"preset": "fast"}),
}
_SMALL = ("napkinXC online", "accurate", "fast", "Omikuji, 3 trees", "Vowpal Wabbit PLT")
# napkinXC online cannot hold all of TIB-SID. Speeds are set against each set's first system.
RUNS = dict.fromkeys(("cooking", "Bibtex", "Delicious", "NAICS"), _SMALL) | {
    "TIB-SID 20k": _SMALL[:3],
    "TIB-SID": ("Omikuji, 3 trees", "Omikuji, 1 tree", "accurate", "fast"),
}
# A peer takes minutes to rank all of TIB-SID's test file.
_INPUTS = 4000


def compare(folder: Path, name: str) -> None:
    split, first = data.matrices(folder, name), None
    split = replace(split, x_test=split.x_test[:_INPUTS], y_test=split.y_test[:_INPUTS])
    for title in RUNS[name]:
        system, options = _SYSTEMS[title]
        result = systems.measure(system, split, **options)
        precision, rate, top_five, memory = systems.cells(result, len(split.y_train))
        learning = ranking = ""
        if result:
            first = first or result
            learning = f"{first.train_seconds / result.train_seconds:.1f}"
            ranking = f"{first.predict_seconds / result.predict_seconds:.1f}"
        row(
            name * (title == RUNS[name][0]),
            title,
            precision,
            memory,
            rate,
            learning,
            top_five,
            ranking,
        )


def main(folder: Path) -> None:
    columns = ("P@1 / 3 / 5", "Memory, MB", "Examples/s", "×", "Top 5, µs", "×")
    heading("The same features", "Set", "System", *columns)
    for name in RUNS:
        compare(folder, name)
