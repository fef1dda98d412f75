"""Whole files through `oplt send`, HTTP and Redis; and whether a correction counts at once.

After the training file, 300 test texts each get a new label, and are then predicted. For 300 others
the best label is rejected, whether it was right or not.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import data
from benchmarks.measuring import heading, labels_only, precision, row
from oplt import OPLT, Example
from tests.service.processes import RedisServer, Service, settle

_TRIES, _BATCH = 300, 500
_MODEL = "/v1/models/default"


def _rank(service: Service, examples: list[Example]) -> list[list[tuple[str, float]]]:
    rankings = []
    for at in range(0, len(examples), _BATCH):
        inputs = [{"text": example.text} for example in examples[at : at + _BATCH]]
        reply = service.http.post(f"{_MODEL}/predict-batch", json={"inputs": inputs})
        for result in reply.raise_for_status().json()["results"]:
            rankings.append([(each["label"], each["score"]) for each in result["labels"]])
    return rankings


def _is_suggested_at_once(service: Service, example: Example, label: str) -> bool:
    feedback = {"text": example.text, "labels": [label]}
    service.http.post(f"{_MODEL}/feedback?wait=true", json=feedback).raise_for_status()
    return label in dict(_rank(service, [example])[0])


def _is_demoted_at_once(service: Service, example: Example) -> bool:
    (best, _), *_ = _rank(service, [example])[0]
    feedback = {"text": example.text, "labels": [], "partial": True, "rejected": [best]}
    service.http.post(f"{_MODEL}/feedback?wait=true", json=feedback).raise_for_status()
    return best not in dict(_rank(service, [example])[0][:1])


def _report(folder: Path, name: str, service: Service) -> None:
    train, test = data.examples(folder, name)
    command = [sys.executable, "-c", "from oplt_command import main; main()", "send"]
    start = time.perf_counter()
    subprocess.run(
        [*command, str(folder / data.FILES[name][0]), "--url", service.url],
        check=True,
        capture_output=True,
    )
    seconds = time.perf_counter() - start
    settle(lambda: service.http.get(_MODEL).json())
    served, library = _rank(service, test), OPLT()
    library.learn_examples(train)
    with library.loading():  # Its end refits the model, as the pause did the service's.
        pass
    alike = sum(a == b for a, b in zip(served, library.rank_many(test), strict=True))
    figures = precision([example.labels for example in test], labels_only(served))
    found = sum(_is_suggested_at_once(service, test[n], f"new {n}") for n in range(_TRIES))
    demoted = sum(_is_demoted_at_once(service, example) for example in test[-_TRIES:])
    cells = (f"{alike:,} of {len(test):,}", f"{found} of {_TRIES}", f"{demoted} of {_TRIES}")
    row(name, f"{seconds:.0f}", " / ".join(f"{value:.1f}" for value in figures), *cells)


def main(folder: Path) -> None:
    columns = (
        "Rankings equal to the library's",
        "New label in the top 5",
        "Rejected one not first",
    )
    heading("End to end", "Set", "`oplt send`, s", "P@1 / 3 / 5", *columns)
    for name in ("cooking", "TIB-SID"):
        with (
            tempfile.TemporaryDirectory() as scratch,
            RedisServer(Path(scratch, "redis")) as redis,
            Service(Path(scratch, "oplt"), redis_url=redis.url) as service,
        ):
            _report(folder, name, service)
