"""One model of a million labels and two million examples, through a service on SQLite.

Each example joins the title of a real TIB-SID record and a real NAICS description. Its label is the
pair of the record's first subject and the description's code, so the labels are made up. Half the
examples bring a new label. The others repeat a pair with texts drawn anew, as do the test inputs.
It takes about 40 minutes, 10 GB of memory and 25 GB of disk.
"""

import json
import random
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from benchmarks import data
from benchmarks.measuring import heading, row
from benchmarks.recovery import restart_seconds
from benchmarks.serving import (
    JSON,
    MODEL,
    EmptyApp,
    compare,
    cpu_seconds,
    load,
    megabytes,
    write_script,
)
from oplt import Example
from tests.service.processes import Service, settle

_EXAMPLES, _BATCH, _TESTS = 2_000_000, 2000, 1000


class _Pairs:
    def __init__(self, folder: Path) -> None:
        self._random, self._pairs, self._known = random.Random(0), [], set()
        self._sides: list[tuple[list[str], dict[str, list[str]]]] = []
        for name in ("TIB-SID", "NAICS"):
            labels, texts = [], defaultdict(list)
            for example in data.examples(folder, name)[0]:
                text = example.text if isinstance(example.text, str) else example.text.get("title")
                if text and example.labels:
                    labels.append(label := str(example.labels[0]))
                    texts[label].append(text)
            self._sides.append((labels, texts))

    def example(self, *, is_new: bool) -> Example:
        choose = self._random.choice
        if is_new:
            while (pair := tuple(choose(labels) for labels, _ in self._sides)) in self._known:
                pass
            self._known.add(pair)
            self._pairs.append(pair)
        else:
            pair = choose(self._pairs)
        texts = (choose(texts[label]) for label, (_, texts) in zip(pair, self._sides, strict=True))
        return Example(". ".join(texts), labels=("+".join(pair),))

    def stream(self, examples: int) -> Iterator[Example]:
        return (self.example(is_new=number % 2 == 0) for number in range(examples))


def _load(service: Service, stream: Iterator[Example]) -> None:
    """It waits for every batch, so the backlog stays small."""
    while batch := [example.to_dict() for example in islice(stream, _BATCH)]:
        options = {"params": {"wait": True, "timeout": 300}, "timeout": None, "headers": JSON}
        service.http.post(
            f"{MODEL}/feedback", content=json.dumps(batch), **options
        ).raise_for_status()


def _best(service: Service, example: Example) -> list[str]:
    reply = service.http.post(f"{MODEL}/predict", json={"text": example.text}, timeout=None)
    return [one["label"] for one in reply.raise_for_status().json()["labels"]]


def _correct(service: Service, example: Example) -> tuple[float, bool]:
    start = time.perf_counter()
    service.http.post(f"{MODEL}/feedback?wait=true", json=example.to_dict(), timeout=None)
    is_first = _best(service, example)[:1] == [*example.labels]
    return 1000 * (time.perf_counter() - start), is_first


def measure(scratch: Path, pairs: _Pairs, examples: int) -> None:
    def show(title: str, figure: str) -> None:
        row(title, figure, "", "")

    with Service(scratch / "oplt") as service, EmptyApp(scratch / "empty") as empty:
        service.http.patch(
            MODEL, json={"max_memory": "8GB", "max_labels": examples}
        ).raise_for_status()
        stream = pairs.stream(examples)
        for quarter in range(1, 5):
            before = cpu_seconds(service)
            _load(service, islice(stream, examples // 4))
            each = (cpu_seconds(service) - before) / (examples // 4)
            show(f"Processor time of an example, quarter {quarter}", f"{1e6 * each:,.0f} µs")
        before = cpu_seconds(service)
        settle(lambda: service.http.get(MODEL, timeout=None).json(), 7200)
        show("Processor time of the last refit", f"{cpu_seconds(service) - before:,.0f} s")
        info = service.http.get(MODEL).json()
        show("Examples and labels", f"{info['examples']:,} and {info['labels']:,}")
        show("The model", f"{info['memory_bytes'] / 1e6:,.0f} MB")
        show("Peak memory of the process", f"{megabytes(service, 'VmHWM'):,.0f} MB")
        tests = [pairs.example(is_new=False) for _ in range(_TESTS)]
        rankings = [(one.labels[0], _best(service, one)) for one in tests]
        for k in (1, 5):
            hits = statistics.mean(label in ranking[:k] for label, ranking in rankings)
            show(f"The label is among the best {k}", f"{100 * hits:.1f}%")
        script = write_script(scratch, tests)
        loads = [(load(service, script, 8).cpu, load(empty, script, 8).cpu) for _ in range(3)]
        compare("Processor time of a prediction", "µs", "an empty route", loads)
        times, firsts = zip(*(_correct(service, one) for one in tests[:100]), strict=True)
        show("A correction and its prediction", f"{statistics.median(times):,.0f} ms")
        show("Corrected labels that then come first", f"{sum(firsts)} of {len(firsts)}")
        service.process.terminate()
        service.process.wait()
        show("A clean restart", f"{restart_seconds(service, examples + 100):,.0f} s")


def main(folder: Path, examples: int = _EXAMPLES) -> None:
    heading("A million labels", "Measure", "oplt", "Yardstick", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), _Pairs(folder), examples)
