"""What a ceiling costs in accuracy, how far the process stays from it, and the longest pause.

The model's size is the largest `memory_bytes` seen. The peak is the process's, less the
interpreter's, through growing, saving and loading. A step is ten examples.
"""

import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.measuring import heading, isolated, labels_only, precision, resident, row
from oplt import OPLT, warm_up
from oplt.formats import Reader

_BATCH = 10


def _run(folder: Path, name: str, settings: dict[str, Any]) -> list[Any]:
    """The file is streamed, so the process holds the model and little else."""
    warm_up()
    interpreter, longest = resident(), 0.0
    train, test, _ = data.FILES[name]
    model, examples = OPLT(**settings), iter(Reader(folder / train))
    largest = 0
    while batch := list(islice(examples, _BATCH)):
        start = time.thread_time()
        model.learn_examples(batch)
        longest = max(longest, time.thread_time() - start)
        largest = max(largest, model.memory_bytes)
    with tempfile.TemporaryFile() as file:
        model.save(file)
        del model
        file.seek(0)
        model = OPLT.load(file)
    peak = resident("VmHWM") - interpreter
    tests = list(Reader(folder / test))
    figures = precision([e.labels for e in tests], labels_only(model.rank_many(tests, threads=1)))
    return [largest, peak, longest, figures]


def main(folder: Path) -> None:
    columns = ("Model, MB", "Peak over model", "Longest step, ms", "P@1 / 3 / 5")
    heading("Memory", "Set", "Settings", *columns)

    def report(name: str, **settings: Any) -> int:
        size, peak, longest, figures = isolated(_run, folder, name, settings)
        shown = ", ".join(f"`{key}={value}`" for key, value in settings.items()) or "defaults"
        cells = (f"{size / 1e6:,.1f}", f"{peak / size:.2f}", f"{longest * 1e3:.0f}")
        row(name, shown, *cells, " / ".join(f"{value:.1f}" for value in figures))
        return size

    for name in ("TIB-SID", "cooking", "Bibtex", "Delicious"):
        free = report(name)
        if free // 3 >= 10**6:
            report(name, max_memory=f"{free / 3e6:.1f}MB")
        if name == "TIB-SID":
            report(name, max_memory="250MB")
        report(name, storage="exact", max_memory="8GB")
