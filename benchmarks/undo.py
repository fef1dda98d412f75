"""Undoing a bad source in an imported model, and reading a long history, on NAICS and SQLite.

The bad examples are the last of the good ones again, all under one label. The history is the
training file many times over, with ids. Its reading is in wall time, and its memory is the rise of
the service's peak.
"""

import tempfile
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from benchmarks import data
from benchmarks.measuring import heading, row
from benchmarks.serving import first_right, megabytes
from oplt import OPLT, Example
from oplt_service.client import Client
from tests.service.processes import Service, until

_IMPORTED, _BAD, _HISTORY = 12_000, 800, 300_000


def _undo(client: Client, train: list[Example], test: list[Example], path: Path) -> None:
    model, sent = OPLT(), train[_IMPORTED:]
    model.learn_examples(train[:_IMPORTED])
    model.save(path)
    client.import_model(path)
    client.feedback(sent, wait=True)
    step = f"P@1 after importing a model of {_IMPORTED:,} examples, and sending {len(sent):,} more"
    row(step, f"{first_right(client, test):.1f}")
    bad = [replace(example, labels=train[0].labels, source="bad") for example in sent[-_BAD:]]
    client.feedback(bad, wait=True)
    row(f"P@1 after {_BAD} examples under one wrong label", f"{first_right(client, test):.1f}")
    client.rebuild(without={"source": "bad"})
    until(lambda: client.rebuild_status()["state"] == "done", 600)
    row("P@1 after undoing them", f"{first_right(client, test):.1f}")


def _read_history(client: Client, service: Service, train: list[Example]) -> None:
    client.create(preset="fast")
    many = enumerate(islice(cycle(train), _HISTORY))
    client.feedback([replace(example, id=str(number)) for number, example in many], wait=True)
    Path(f"/proc/{service.process.pid}/clear_refs").write_text("5")  # Resets the peak.
    before, start = megabytes(service), time.perf_counter()
    taught = client.history_counts()["taught"]
    seconds, rise = time.perf_counter() - start, megabytes(service, "VmHWM") - before
    row(f"Reading a history of {taught:,} examples", f"{seconds:.1f} s, {rise:.0f} MB")


def main(folder: Path) -> None:
    train, test = data.examples(folder, "NAICS")
    heading("Undoing", "Measure", "Result")
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch, "oplt")) as service:
        with Client(service.url, model="imported") as client:
            _undo(client, train, test, Path(scratch, "model.oplt"))
        with Client(service.url, model="long") as client:
            _read_history(client, service, train)
