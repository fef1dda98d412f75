"""Loading the kernels before the first example needs them, and compiling them on all cores."""

import gc
import os
import subprocess
import sys
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from typing import Any

import numba

from oplt.compiled import jit, loading
from oplt.threads import cores

# About how many seconds each package's kernels take to compile. They share steps, so one process
# takes them all.
_SECONDS = {"label_tree": 9, "candidates.forests": 8, "ranking": 7, "memory": 6, "features": 4}
_SECONDS |= {"candidates.embeddings": 4, "candidates": 5, "labels": 1, "compiled": 0}
# More would hardly finish sooner, and each takes up to 500 MB.
_MOST_PROCESSES = 4
_OPTIONAL = ("oplt.candidates.forests.", "oplt.candidates.embeddings.", "oplt.ranking.filter_walk.")


def warm_up(
    *,
    progress: Callable[[int, int], None] | None = None,
    everything: bool = False,
) -> None:
    """Load the kernels that learning and ranking use.

    On a machine's first run they are compiled, in up to four processes, and kept under
    `NUMBA_CACHE_DIR` or else the user's cache folder. Without this call each kernel is compiled
    when it is first needed, on one core.

    Args:
        progress: Called with the kernels that have been compiled and their total, from 0 on.
        everything: Also load those of the forests, of embeddings and of `CondensedFilterTree`.

    >>> warm_up()
    """
    kernels = _kernels(everything)
    if not (missing := [name for name, kernel in kernels.items() if not loading.load(kernel)]):
        return
    report = progress or (lambda done, total: None)
    report(0, len(missing))
    # Other processes hand their work over through the cache, so they need one.
    shared, done = [name for name in missing if kernels[name].stats.cache_path], set()
    with closing(_compile_in_processes(shared)) as compiled:
        for name in compiled:
            done.add(name)
            report(len(done), len(missing))
    for name in missing:
        loading.compile_now(kernels[name])
        if name not in done:
            done.add(name)
            report(len(done), len(missing))


def _kernels(everything: bool) -> dict[str, Any]:
    import_module("oplt.model.pipeline")
    wanted = (name for name in jit.KERNELS.copy() if everything or not name.startswith(_OPTIONAL))
    return {name: jit.KERNELS[name] for name in wanted}


def _share_out(names: list[str], processes: int) -> list[list[str]]:
    """Whole packages, the slowest first, each to the process that has the least to do.

    >>> _share_out(["oplt.memory.a", "oplt.memory.b", "oplt.labels.c", "oplt.ranking.d"], 2)
    [['oplt.ranking.d'], ['oplt.memory.a', 'oplt.memory.b', 'oplt.labels.c']]
    """
    shares: list[list[str]] = [[] for _ in range(processes)]
    loads = [0] * processes
    for package, seconds in _SECONDS.items():
        if own := [name for name in names if name.startswith(f"oplt.{package}.")]:
            names = [name for name in names if name not in own]
            least = loads.index(min(loads))
            shares[least] += own
            loads[least] += seconds
    return [share for share in shares if share]


def _compile_in_processes(names: list[str]) -> Generator[str, None, None]:
    """Yields each name once its kernel is in the cache. Those of a failed process never come.

    `multiprocessing` would either fork a program that has threads, or run its main module again.
    """
    paths = {"PYTHONPATH": os.pathsep.join(sys.path), "NUMBA_CACHE_DIR": numba.config.CACHE_DIR}
    reading, writing = os.pipe()
    with open(reading) as lines, ExitStack() as processes:
        with open(writing) as pipe, suppress(OSError):
            for share in _share_out(names, min(cores(), _MOST_PROCESSES)):
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, *share],
                    stdin=subprocess.DEVNULL,
                    stdout=pipe,
                    stderr=subprocess.DEVNULL,
                    env=os.environ | paths,
                )
                processes.callback(process.wait)
                processes.callback(process.kill)
        yield from (name for name in map(str.strip, lines) if name in names)


if __name__ == "__main__":
    gc.disable()  # Collecting would take an eighth of the time, and frees little.
    for name in sys.argv[1:]:
        import_module(name.rpartition(".")[0])
        loading.compile_now(jit.KERNELS[name])
        print(name, flush=True)
    os._exit(0)  # Freeing the compiler's objects one by one would take seconds.
