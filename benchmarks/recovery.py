"""A restart after a kill, and the peak memory of a rebuild and of an erasure.

A default service on SQLite learns 100,000 of TIB-SID's records, in batches of 1,000. It is killed
the moment that it has learned the last, and then timed until it has learned them all again. The
clean restart follows its refit. Peaks are of the whole process, set against the model's file.
"""

import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks import data
from benchmarks.measuring import heading, row
from benchmarks.serving import MODEL, batches, compare, feed, megabytes
from oplt import Example
from tests.service.processes import Service, settle, until

_EXAMPLES = 100_000


def restart_seconds(service: Service, examples: int) -> float:
    start = time.perf_counter()
    service.launch()
    until(
        lambda: service.is_up() and service.http.get(MODEL).json().get("examples") == examples, 3600
    )
    return time.perf_counter() - start


def _peak(service: Service, route: str, body: dict[str, object]) -> float:
    Path(f"/proc/{service.process.pid}/clear_refs").write_text("5")
    service.http.post(f"{MODEL}/{route}", json=body, timeout=None).raise_for_status()

    def ended() -> str | None:
        time.sleep(1)
        status = service.http.get(f"{MODEL}/{route}", timeout=None).json()
        return None if status["state"] == "running" else status["state"]

    if (state := until(ended, 3600)) != "done":
        raise RuntimeError(f"{route} ended as {state}")
    return megabytes(service, "VmHWM")


def measure(scratch: Path, examples: list[Example]) -> None:
    examples = [replace(one, source=f"s{at % 1000}") for at, one in enumerate(examples)]
    with Service(scratch) as service:
        for body in batches(examples):
            feed(service, [body])
        service.kill()
        killed = restart_seconds(service, len(examples))
        settle(lambda: service.http.get(MODEL).json())
        service.stop()
        clean = restart_seconds(service, len(examples))
        compare("A restart after a kill", "ms", "a clean one", [(1000 * killed, 1000 * clean)])
        with service.http.stream("GET", f"{MODEL}/file", timeout=None) as file:
            size = sum(map(len, file.iter_bytes())) / 1e6
        row("The process at rest", f"{megabytes(service):,.0f} MB", "", "")
        for title, route, body in (
            ("an undo, with its comparison", "rebuild", {"without": {"source": "s1"}}),
            ("an erasure", "erase", {"source": "s2"}),
        ):
            compare(f"Peak of {title}", "MB", "the model", [(_peak(service, route, body), size)])


def main(folder: Path) -> None:
    train, test = data.examples(folder, "TIB-SID")
    heading("Recovery", "Measure", "oplt", "Yardstick", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), (train + test)[:_EXAMPLES])
