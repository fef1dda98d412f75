"""Learning and ranking speed beside the peers, as ratios to the first system of each set."""

from dataclasses import replace
from pathlib import Path

from benchmarks import peers, systems
from benchmarks.measuring import heading, row

# Enough to time a top 5; a peer takes minutes for all of TIB-SID's.
_INPUTS = 1000
_RUNS = dict.fromkeys(("cooking", "Bibtex", "Delicious"), peers.ALL) | {
    "TIB-SID 20k": peers.ALL[:3],
    "TIB-SID": ("Omikuji, 1 tree", "Omikuji, 3 trees", "accurate", "fast", peers.BOUNDED),
}


def main(folder: Path) -> None:
    heading("Speed", "Set", "System", "Examples/s", "×", "Top 5, µs", "×")
    for name in _RUNS:
        results = []
        for title, system, options, split in peers.contenders(folder, name, _RUNS[name]):
            split = replace(split, x_test=split.x_test[:_INPUTS], y_test=split.y_test[:_INPUTS])
            results.append(result := systems.measure(system, split, **options))
            if not (result and results[0]):
                continue
            _, rate, top_five, _ = systems.cells(result, len(split.y_train))
            learning = f"{results[0].train_seconds / result.train_seconds:.1f}"
            ranking = f"{results[0].predict_seconds / result.predict_seconds:.1f}"
            row(name if len(results) == 1 else "", title, rate, learning, top_five, ranking)
