"""The review queue of a running service, with true labels standing in for the reviewer.

Each model starts empty, with the default settings. Its queue is the training file, and it is
tested on the test file. The rule of the order was chosen on held-out parts of six training files.
The table of several sets has one run each, on at most 15,000 records. What is accepted there is a
share of the records that still wait, and is checked against their true labels.
"""

import json
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from benchmarks import data
from benchmarks.measuring import heading, row
from benchmarks.serving import first_right
from oplt import Example
from oplt_service.client import Client
from tests.service.processes import Service

SEEDS, TARGET, STEP = range(5), 80, 25
ANSWERS = 1500
PRECISIONS = (0.95, 0.9, 0.8)
Teach = Callable[[int], None]


@contextmanager
def _new_model(url: str) -> Iterator[Client]:
    with Client(url, model="reviewed") as client:
        client.create()
        yield client
        client.delete()


def _with_ids(train: list[Example], seed: int) -> dict[str, Example]:
    """The ids settle which records the queue samples, so each seed has its own."""
    return {f"{seed}-{at}": example for at, example in enumerate(train)}


def by_queue(client: Client, train: list[Example], seed: int) -> Teach:
    records = _with_ids(train, seed)
    client.queue_records(replace(example, id=id_) for id_, example in records.items())

    def teach(answers: int) -> None:
        for _ in range(answers):
            id_ = client.claim_record("truth")["id"]
            client.answer_record("truth", id_, records[id_].labels)

    return teach


def at_random(client: Client, train: list[Example], seed: int) -> Teach:
    order = iter(data.shuffled(train, seed))
    return lambda answers: client.feedback([next(order) for _ in range(answers)], wait=True)


def answers_needed(folder: Path, url: str, name: str = "banking77") -> None:
    train, test = data.examples(folder, name)
    heading(f"Answers until {name} is {TARGET}% right", "Order", "Each seed", "Mean", "Of random")
    means = []
    for title, order in ("random", at_random), ("the queue's", by_queue):
        needed = []
        for seed in SEEDS:
            with _new_model(url) as client:
                teach, answers = order(client, train, seed), 0
                while first_right(client, test) < TARGET:
                    teach(STEP)
                    answers += STEP
            needed.append(answers)
        means.append(mean := statistics.mean(needed))
        row(title, ", ".join(map(str, needed)), f"{mean:.0f}", f"{mean / means[0]:.2f}")


def _accepted(client: Client, train: list[Example], scratch: Path) -> Iterator[str]:
    """From the highest precision down, so that each accepts what it would have alone."""
    records, waiting = _with_ids(train, 0), client.queue_status()["waiting"]
    for wanted in PRECISIONS:
        client.accept_records(wanted)
        client.export_queue(path := scratch / "accepted.jsonl", states=["accepted"])
        rows = [*map(json.loads, path.read_bytes().splitlines())]
        hits = [label in records[one["id"]].labels for one in rows for label in one["labels"]]
        yield f"{len(rows) / waiting:.0%}, {statistics.mean(hits):.1%} right" if rows else "none"


def other_sets(folder: Path, url: str, scratch: Path) -> None:
    accepted = (f"Accepted at {wanted}" for wanted in PRECISIONS)
    heading(f"After {ANSWERS:,} answers", "Set", "P@1, random", "P@1, the queue's", *accepted)
    for name in ("banking77", "Reuters", "NAICS", "cooking", "GoEmotions"):
        (train, test), scores = data.examples(folder, name), []
        for order in at_random, by_queue:
            with _new_model(url) as client:
                order(client, train[:15_000], 0)(ANSWERS)
                scores.append(f"{first_right(client, test):.1f}")
                if order is by_queue:
                    row(name, *scores, *_accepted(client, train, scratch))


def claim_times(folder: Path, url: str) -> None:
    train, _ = data.examples(folder, "banking77")
    heading("A claim and its answer", "Records in the queue", "Median ms", "Of the first")
    medians = []
    for size in 1000, 100_000:
        with _new_model(url) as client:
            client.feedback(data.shuffled(train)[:2000], wait=True)
            teach, seconds = by_queue(client, (data.shuffled(train) * 10)[:size], 0), []
            for _ in range(200):
                start = time.perf_counter()
                teach(1)
                seconds.append(time.perf_counter() - start)
        medians.append(median := statistics.median(seconds))
        row(f"{size:,}", f"{1000 * median:.1f}", f"{median / medians[0]:.2f}")


def main(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch)) as service:
        answers_needed(folder, service.url)
        other_sets(folder, service.url, Path(scratch))
        claim_times(folder, service.url)
