"""From `pip install` to a first prediction, on a machine that has compiled nothing yet.

The last commit is installed from its wheel into a new environment, with its pinned dependencies.
The wheels are fetched first, so that no download is timed.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measuring import heading, row
from tests.service.processes import ROOT, Service


class _Demo(Service):
    def __init__(self, oplt: Path, folder: Path) -> None:
        super().__init__(folder)
        self._oplt = oplt

    def command(self) -> list[str]:
        return [str(self._oplt), "serve", "--demo"]

    def environment(self) -> dict[str, str]:
        return _with_cache(super().environment(), self.directory / "cache")


def _with_cache(variables: Mapping[str, str], cache: Path) -> dict[str, str]:
    """Numba's defaults, whatever is set here, and a cache of its own."""
    kept = {name: value for name, value in variables.items() if not name.startswith("NUMBA_")}
    return kept | {"NUMBA_CACHE_DIR": str(cache)}


@contextmanager
def _timing(cells: list[str]) -> Iterator[None]:
    """Add a cell with the block's seconds, and the CPU seconds of the processes that end in it."""

    def cpu() -> float:
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    start, used = time.perf_counter(), cpu()
    yield
    cells.append(f"{time.perf_counter() - start:.1f} ({cpu() - used:.1f})")


def _run(*command: str | Path, cache: Path | None = None) -> None:
    variables = _with_cache(os.environ, cache) if cache else None
    subprocess.run(command, check=True, capture_output=True, env=variables)


def measure(folder: Path) -> list[str]:
    source, wheels, programs = folder / "source", folder / "wheels", folder / "venv/bin"
    _run("git", "clone", "--quiet", ROOT, source)
    _run(sys.executable, "-m", "venv", programs.parent)
    _run(programs / "pip", "wheel", "-w", wheels, "-c", source / "constraints.txt", source)
    cells: list[str] = []
    with _timing(cells):
        _run(programs / "pip", "install", "--no-index", "--find-links", wheels, "oplt")
    oplt, model, examples = programs / "oplt", folder / "model.oplt", source / "examples"
    for _ in "cold", "warm":
        with _timing(cells):
            _run(oplt, "train", examples / "train.txt", "-o", model, cache=folder / "cache")
            _run(oplt, "predict", model, examples / "test.txt", cache=folder / "cache")
    with _timing(cells), _Demo(oplt, folder / "service") as service:
        reply = service.http.post("/v1/models/default/predict", json={"text": "My password"})
        if not reply.raise_for_status().json()["labels"]:
            raise RuntimeError("the demo model gave no labels")
    return cells


def main(_folder: Path) -> None:
    steps = ("`pip install`", "First `train` and `predict`", "The same again", "`serve --demo`")
    heading("First start, in seconds (and CPU seconds)", *steps)
    with tempfile.TemporaryDirectory() as scratch:
        row(*measure(Path(scratch)))
