"""Accuracy and memory beside napkinXC, Omikuji and Vowpal Wabbit, on the same features."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from benchmarks import data, systems
from benchmarks.measuring import heading, row

BOUNDED = "oplt, `search_limit=64`"
_SYSTEMS = {
    "napkinXC online": (systems.napkinxc, {"online": True}),
    "oplt": (systems.oplt, {}),
    "oplt, raw text": (systems.oplt, {}),
    "napkinXC batch": (systems.napkinxc, {"online": False}),
    "Omikuji, 1 tree": (systems.omikuji, {"trees": 1}),
    BOUNDED: (systems.oplt, {"search_limit": 64}),
    "Omikuji, 3 trees": (systems.omikuji, {"trees": 3}),
    "Vowpal Wabbit PLT": (systems.vowpal_wabbit, {}),
}
ALL = tuple(name for name in _SYSTEMS if name not in ("Omikuji, 1 tree", BOUNDED))
# napkinXC online cannot hold all of TIB-SID. Omikuji's accuracy on it is among the planners'.
_RUNS = dict.fromkeys(("cooking", "Bibtex", "Delicious", "NAICS", "TIB-SID 20k"), ALL) | {
    "TIB-SID": ("oplt", BOUNDED),
}


def contenders(
    folder: Path, name: str, titles: tuple[str, ...]
) -> Iterator[tuple[str, Callable[..., Any], dict[str, Any], data.Split]]:
    """Each system that applies to a data set, with its options and its form of the data."""
    has_text = data.examples(folder, name)[0][0].text is not None
    for title in titles:
        if not title.endswith("raw text"):
            yield title, *_SYSTEMS[title], data.matrices(folder, name)
        elif has_text:
            yield title, *_SYSTEMS[title], data.raw(folder, name)


def main(folder: Path) -> None:
    heading("Accuracy", "Set", "System", "P@1 / 3 / 5", "Memory, MB")
    for name in _RUNS:
        runs = contenders(folder, name, _RUNS[name])
        for index, (title, system, options, split) in enumerate(runs):
            precision, _, _, memory = systems.cells(systems.measure(system, split, **options), 1)
            row("" if index else name, title, precision, memory)
