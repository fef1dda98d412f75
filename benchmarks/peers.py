"""Accuracy and memory beside napkinXC, Omikuji and Vowpal Wabbit, on the same features."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import data, systems
from benchmarks.measuring import heading, row

BOUNDED = "fast, `search_limit=64`"
_SYSTEMS = {
    "napkinXC online": (systems.napkinxc, {"online": True}),
    "accurate": (systems.oplt, {}),
    "fast": (systems.oplt, {"preset": "fast"}),
    "napkinXC batch": (systems.napkinxc, {"online": False}),
    "Omikuji, 1 tree": (systems.omikuji, {"trees": 1}),
    BOUNDED: (systems.oplt, {"preset": "fast", "search_limit": 64}),
    "Omikuji, 3 trees": (systems.omikuji, {"trees": 3}),
    "Vowpal Wabbit PLT": (systems.vowpal_wabbit, {}),
}
ALL = tuple(name for name in _SYSTEMS if name not in ("Omikuji, 1 tree", BOUNDED))
# napkinXC online cannot hold all of TIB-SID. Omikuji's accuracy on it is among the planners'.
_RUNS = dict.fromkeys(("cooking", "Bibtex", "Delicious", "NAICS", "TIB-SID 20k"), ALL) | {
    "TIB-SID": ("accurate", "fast"),
}


def contenders(
    folder: Path, name: str, titles: tuple[str, ...]
) -> Iterator[tuple[str, Callable[..., Any], dict[str, Any], data.Split]]:
    """Each system, with its options and the data."""
    for title in titles:
        yield title, *_SYSTEMS[title], data.matrices(folder, name)


def main(folder: Path) -> None:
    heading("Accuracy", "Set", "System", "P@1 / 3 / 5", "Memory, MB")
    for name in _RUNS:
        runs = contenders(folder, name, _RUNS[name])
        for index, (title, system, options, split) in enumerate(runs):
            precision, _, _, memory = systems.cells(systems.measure(system, split, **options), 1)
            row("" if index else name, title, precision, memory)
