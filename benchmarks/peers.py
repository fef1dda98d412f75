"""oplt beside napkinXC, Omikuji and Vowpal Wabbit, on the same features."""

from pathlib import Path

from benchmarks import data, systems
from benchmarks.measuring import heading, row

_SYSTEMS = {
    "napkinXC online": (systems.napkinxc, {"online": True}),
    "oplt": (systems.oplt, {}),
    "napkinXC batch": (systems.napkinxc, {"online": False}),
    "Omikuji, 1 tree": (systems.omikuji, {"trees": 1}),
    "Omikuji, 3 trees": (systems.omikuji, {"trees": 3}),
    "Vowpal Wabbit PLT": (systems.vowpal_wabbit, {}),
}
_SMALL = [name for name in _SYSTEMS if name != "Omikuji, 1 tree"]
# Speeds are compared with the first system of each set. napkinXC online cannot hold all of
# TIB-SID; three-tree Omikuji on it is among the planners.
RUNS = {
    "cooking": _SMALL,
    "Bibtex": _SMALL,
    "Delicious": _SMALL,
    "NAICS": _SMALL,
    "TIB-SID 20k": ["napkinXC online", "oplt", "napkinXC batch", "Vowpal Wabbit PLT"],
    "TIB-SID": ["Omikuji, 1 tree", "oplt"],
}


def main(folder: Path, sets: tuple[str, ...] = tuple(RUNS)) -> None:
    columns = ("P@1 / 3 / 5", "Examples/s", "Top 5, µs", "Memory, MB", "Learning ×", "Top 5 ×")
    heading("Peers", "Set", "System", *columns)
    for name in sets:
        split, first = data.matrices(folder, name), None
        runs = [(system, *_SYSTEMS[system], split) for system in RUNS[name]]
        if data.examples(folder, name)[0][0].text is not None:
            runs.insert(2, ("oplt, raw text", systems.oplt, {}, data.raw(folder, name)))
        for index, (title, system, options, given) in enumerate(runs):
            result = systems.measure(system, given, **options)
            first = first if index else result
            ratios = ["", ""]
            if first and result:
                ratios[0] = f"{first.train_seconds / result.train_seconds:.1f}"
                ratios[1] = f"{first.predict_seconds / result.predict_seconds:.1f}"
            row("" if index else name, title, *systems.cells(result, len(split.y_train)), *ratios)
