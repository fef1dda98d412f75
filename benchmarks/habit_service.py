"""oplt's side of `habits`: each run is a new model in a default service."""

import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks import closed_loop
from benchmarks.closed_loop import Lesson, Scenario
from benchmarks.feedback_habits import HABITS, REPORT_ERRORS, Ranking
from oplt_service.client import Client
from tests.service.processes import Service, settle, until

Figures = dict[str, Any]
EVENT_SETS = ("banking77", "cooking", "NAICS")
REBUILT_HABITS = ("complete", "corrections", "mixed")
FIRST_LOAD, BAD_EXAMPLES = 5000, 500
BEFORE_COLLAPSE, PATIENCE = 3000, 1000


class Served:
    def __init__(self, client: Client, scenario: Scenario) -> None:
        self.client, self._rows, self._test = client, scenario.rows, scenario.test

    def rank(self, rows: range) -> list[Ranking]:
        """Test rows get no feedback, so they are not counted as traffic."""
        texts = [self._rows[row].text for row in rows]
        predictions = self.client.predict_batch(texts, k=5, reviewed=rows != self._test)
        return [[(one.label, one.score) for one in each.labels] for each in predictions]

    def learn(self, lessons: list[Lesson], source: str | None = None) -> None:
        examples = [
            replace(self._rows[row], **feedback._asdict(), source=source)
            for row, feedback in lessons
        ]
        self.client.feedback(examples, wait=True)

    def rebuild(self, **options: Any) -> None:
        self.client.rebuild(**options)
        until(lambda: self.client.rebuild_status()["state"] != "running", 600)
        if (status := self.client.rebuild_status())["state"] != "done":
            raise RuntimeError(f"The rebuild did not take over: {status}")

    def alarms(self) -> int:
        return self.client.quality()["total_alarms"]


def _judge(model: Served, scenario: Scenario) -> Figures:
    quality = model.client.quality()
    shown = None if quality["p@1"] is None else 100 * quality["p@1"]
    measured = closed_loop.measures(model, scenario, scenario.test)
    return measured | {"shown": shown, "alarms": quality["total_alarms"]}


def loop(model: Served, scenario: Scenario, habit: str) -> Figures:
    sent = closed_loop.run(model, scenario, HABITS[habit])
    return _judge(model, scenario) | {"sent": sent}


def first_load(model: Served, scenario: Scenario, habit: str) -> Figures:
    model.learn(scenario.in_full(range(scenario.stream.stop)[:FIRST_LOAD]))
    settle(model.client.info)
    return _judge(model, scenario)


def rebuild(model: Served, scenario: Scenario, habit: str) -> Figures:
    closed_loop.run(model, scenario, HABITS[habit])
    model.rebuild()
    return _judge(model, scenario)


def undo(model: Served, scenario: Scenario, habit: str) -> Figures:
    closed_loop.run(model, scenario, HABITS[habit])
    bad = scenario.held_out[:BAD_EXAMPLES]
    model.learn(scenario.permuted(bad).in_full(bad), source="bad")
    model.rebuild(without={"source": "bad"})
    return _judge(model, scenario)


def collapse(model: Served, scenario: Scenario, habit: str) -> Figures:
    """`sent` counts the feedback on permuted records, until the alarm or the end of the wait."""
    after, sent, earlier = scenario.stream[BEFORE_COLLAPSE:], 0, 0
    for lessons in closed_loop.steps(model, scenario.permuted(after), HABITS[habit]):
        sent += sum(row in after for row, _ in lessons)
        alarms = model.alarms()
        if not sent:
            earlier = alarms
        if alarms > earlier or sent >= PATIENCE:
            break
    return {"alarmed": alarms > earlier, "sent": sent}


# Each trial, and the habits that it is run under.
TRIALS: dict[str, tuple[Callable[[Served, Scenario, str], Figures], Sequence[str]]] = {
    "loop": (loop, tuple(HABITS)),
    "first load": (first_load, ("complete",)),
    "rebuild": (rebuild, REBUILT_HABITS),
    "undo": (undo, REBUILT_HABITS),
    "collapse": (collapse, REPORT_ERRORS),
}


def planned(name: str) -> list[tuple[str, str]]:
    """A set's runs, each as a trial and a habit."""
    trials = TRIALS if name in EVENT_SETS else ["loop"]
    return [(trial, habit) for trial in trials for habit in TRIALS[trial][1]]


def results(scenario: Scenario, runs: list[tuple[str, str]]) -> Iterator[tuple[str, str, Figures]]:
    with tempfile.TemporaryDirectory() as scratch, Service(Path(scratch)) as service:
        for number, (trial, habit) in enumerate(runs):
            with Client(service.url, model=f"run-{number}") as client:
                start = time.perf_counter()
                client.create()
                figures = TRIALS[trial][0](Served(client, scenario), scenario, habit)
                client.delete()
            yield trial, habit, figures | {"seconds": time.perf_counter() - start}
