"""A stream in which a system's own rankings decide what it is taught, and its measures."""

import random
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Protocol

from benchmarks import data
from benchmarks.feedback_habits import SURE, Feedback, Habit, Ranking, best_score, is_right
from benchmarks.measuring import precision
from oplt import Example

SETS = (*data.TEXT_SETS, data.COMMITS)
FIRST, STREAM, HELD_OUT, TEST = 1500, 7500, 1000, 2000
BATCH = 25
COMMIT_DELAY = 100
_BINS = 10

Lesson = tuple[int, Feedback]
"""A row's number, and what was said of it."""


@dataclass(frozen=True)
class Scenario:
    """Each part is a range of `rows`. Feedback comes `delay` records after its prediction."""

    rows: list[Example]
    first: range
    stream: range
    held_out: range
    test: range
    delay: int = 0

    def in_full(self, part: range) -> list[Lesson]:
        return [(row, Feedback(self.rows[row].labels)) for row in part]

    def permuted(self, part: range) -> "Scenario":
        """In this part, every label has become another."""
        labels = sorted({label for row in self.rows for label in row.labels})
        random.Random(3).shuffle(labels)
        other, rows = dict(zip(labels, labels[1:] + labels[:1], strict=True)), list(self.rows)
        for row in part:
            rows[row] = replace(rows[row], labels=tuple(map(other.get, rows[row].labels)))
        return replace(self, rows=rows)


def scenario(folder: Path, name: str) -> Scenario:
    most, delay = FIRST + STREAM + HELD_OUT, 0
    if name == data.COMMITS:
        commits, delay = data.commits(folder), COMMIT_DELAY
        train, test = commits[-most - TEST : -TEST], commits[-TEST:]
    else:
        train, test = map(data.shuffled, data.examples(folder, name))
    taught, held_out = data.held_out(train[:most])
    rows = [Example(row.text, labels=row.labels) for row in (*taught, *held_out, *test[:TEST])]
    known = len(taught) + len(held_out)
    parts = (0, FIRST), (FIRST, len(taught)), (len(taught), known), (known, len(rows))
    return Scenario(rows, *(range(*part) for part in parts), delay)


class Learner(Protocol):
    def rank(self, rows: range) -> Sequence[Ranking]: ...

    def learn(self, lessons: list[Lesson]) -> None: ...


def steps(
    learner: Learner, scenario: Scenario, habit: Habit, batch: int = BATCH
) -> Iterator[list[Lesson]]:
    """Teach the first rows, then predict each batch and teach what is due, which is yielded.

    Feedback that is still on its way when the stream ends is never taught.
    """
    learner.learn(scenario.in_full(scenario.first))
    waiting: deque[Lesson] = deque()
    for start in range(0, len(scenario.stream), batch):
        rows = scenario.stream[start : start + batch]
        for number, (row, shown) in enumerate(zip(rows, learner.rank(rows), strict=True), start):
            if feedback := habit(shown, scenario.rows[row].labels, number):
                waiting.append((row, feedback))
        due = []
        while waiting and waiting[0][0] < rows.stop - scenario.delay:
            due.append(waiting.popleft())
        if due:
            learner.learn(due)
        yield due


def run(learner: Learner, scenario: Scenario, habit: Habit, batch: int = BATCH) -> int:
    """The whole loop. Returns how many examples of feedback it sent."""
    return sum(map(len, steps(learner, scenario, habit, batch)))


def calibration_error(scores: Sequence[float], hits: Sequence[bool]) -> float:
    """Σ |Σ (score − hit)| / n, where each inner sum is over one of ten equal bins of score."""
    gaps = [0.0] * _BINS
    for score, hit in zip(scores, hits, strict=True):
        gaps[min(int(score * _BINS), _BINS - 1)] += score - hit
    return sum(map(abs, gaps)) / len(scores)


def measures(learner: Learner, scenario: Scenario, part: range) -> dict[str, float]:
    """In percent, but for the calibration error. An empty ranking is a miss with a score of 0."""
    rankings, true = learner.rank(part), [scenario.rows[row].labels for row in part]
    scores, hits = [*map(best_score, rankings)], [*map(is_right, rankings, true)]
    return {
        "p@1": 100 * fmean(hits),
        "p@5": precision(true, ([label for label, _ in shown] for shown in rankings))[2],
        "score": 100 * fmean(scores),
        "sure": 100 * fmean(score >= SURE for score in scores),
        "ece": calibration_error(scores, hits),
    }
