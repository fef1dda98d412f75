"""One large model in several processes: mapping its file, and what a second worker adds."""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import oplt
from benchmarks import data
from benchmarks.measuring import heading, row
from benchmarks.serving import MODEL, EmptyApp, compare, load, megabytes, write_script
from oplt import OPLT, Example
from tests.service.processes import Service, until

_TURNS, _CONNECTIONS, _CORRECTIONS = 5, 16, 100


def _until_first_answer(path: Path, example: Example, mmap: bool) -> float:
    start = time.perf_counter()
    model = OPLT.load(path, mmap=mmap)
    model.rank_one(example.text)
    return 1000 * (time.perf_counter() - start)


def _memory(service: Service) -> float:
    """Private pages count once for each process, and shared ones once in all."""
    return megabytes(service, "Pss", "smaps_rollup")


def _correction_milliseconds(service: Service, example: Example) -> float:
    """Until it is learned, and its input is predicted again."""
    start = time.perf_counter()
    service.http.post(f"{MODEL}/feedback?wait=true", json=example.to_dict()).raise_for_status()
    service.http.post(f"{MODEL}/predict", json={"text": example.text}).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def _corrections(two_workers: Service, one_process: Service, test: list[Example]) -> None:
    pairs = [
        (_correction_milliseconds(two_workers, one), _correction_milliseconds(one_process, one))
        for one in test[:_CORRECTIONS]
    ]
    compare("A correction and its prediction, two workers", "ms", "one process", pairs)
    row("The slowest of those", *(f"{max(own):,.0f} ms" for own in zip(*pairs, strict=True)), "")


def _import(service: Service, path: Path) -> None:
    with path.open("rb") as file:
        service.http.put(f"{MODEL}/file", content=file, timeout=None).raise_for_status()
    until(lambda: service.http.get(MODEL).json()["snapshot"], 300)


def measure(scratch: Path, path: Path, test: list[Example]) -> None:
    oplt.warm_up()
    row("The model's file", f"{path.stat().st_size / 1e6:,.0f} MB", "", "")
    pairs = [
        (_until_first_answer(path, example, True), _until_first_answer(path, example, False))
        for example in test[:_TURNS]
    ]
    compare("Mapping until the first answer", "ms", "loading", pairs)
    script = write_script(scratch, test)
    (scratch / "plain").mkdir()  # The empty route takes no named fields.
    plain = write_script(scratch / "plain", [Example(str(example.text)) for example in test])
    with ExitStack() as running:
        own = [running.enter_context(Service(scratch / f"oplt{n}", workers=n)) for n in (1, 2)]
        empty = [running.enter_context(EmptyApp(scratch / f"empty{n}", n)) for n in (1, 2)]
        for service in own:
            _import(service, path)
            load(service, script, _CONNECTIONS)
        servers = [(one, script) for one in own] + [(one, plain) for one in empty]
        turns = [[load(*server, _CONNECTIONS).rate for server in servers] for _ in range(_TURNS)]
        compare("Predict, two workers", "requests/s", "one", [(t[1], t[0]) for t in turns])
        compare("An empty route, two workers", "requests/s", "one", [(t[3], t[2]) for t in turns])
        compare("Memory, two workers", "MB", "one", [(_memory(own[1]), _memory(own[0]))])
        alone = running.enter_context(Service(scratch / "alone"))
        _import(alone, path)
        _corrections(own[1], alone, test)


def main(folder: Path) -> None:
    train, test = data.examples(folder, "TIB-SID")
    heading("Workers", "Measure", "oplt", "Yardstick", "Ratio")
    with tempfile.TemporaryDirectory() as scratch:
        model = OPLT()
        with model.loading():
            model.learn_examples(train)
        model.save(path := Path(scratch, "model.oplt"))
        del model
        measure(Path(scratch), path, test)
