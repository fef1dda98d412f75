"""Clocks, memory, child processes and tables."""

import gc
import multiprocessing
import os
import re
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from oplt.metrics import RankingMetrics

# A system that needs more than this is reported as out of memory.
MEMORY_CAP = 14 * 2**30


def timed(work: Callable[[], Any], *, budget: float = 3.0) -> tuple[float, Any]:
    """CPU seconds and the result. Short work is repeated, up to nine times, for its median."""
    seconds: list[float] = []
    while True:
        result = None
        gc.collect()
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
        if sum(seconds) > budget or len(seconds) == 9:
            return statistics.median(seconds), result


def resident(field: str = "VmRSS") -> int:
    """This process's memory in bytes, now or (`VmHWM`) at its peak. Linux only."""
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(found[1]) * 1024


def reset_peak() -> int:
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")
    return resident()


def isolated(work: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    """Run in a new process, with one thread for numeric libraries and a cap on memory."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, initializer=_confine) as pool:
        return pool.submit(work, *arguments, **options).result()


def _confine() -> None:
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
    # Peers print their progress, which must stay out of the tables.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, sys.stdout.fileno())
    os.dup2(silence, sys.stderr.fileno())


def precision(true: Iterable[Any], ranked: Iterable[Sequence[Any]]) -> tuple[float, float, float]:
    """P@1, P@3 and P@5 in percent."""
    metrics = RankingMetrics()
    for labels, ranking in zip(true, ranked, strict=True):
        metrics.update(labels, ranking)
    figures = metrics.get()
    return 100 * figures["p@1"], 100 * figures["p@3"], 100 * figures["p@5"]


def labels_only(rankings: Iterable[Sequence[tuple[Any, float]]]) -> list[list[Any]]:
    return [[label for label, _ in ranking] for ranking in rankings]


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
