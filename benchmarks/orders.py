"""What the order of the examples, and mistakes that are corrected, cost a default model.

Each model is loaded as by `learn_many`, and judged on up to 5,000 test rows.

| Order | What is loaded |
|---|---|
| shuffled | all examples |
| sorted by label | the same, sorted by their first label |
| staged | three loads, each with the examples of a third of the first labels, shuffled |
| corrected | a fifth with another example's labels; then those again by id, with their own |

On the second half of curl-commits, each day's commits are predicted and then learned.

In a reorganisation, banking77's intents are grouped into 8 queues. After 6,000 examples, 8 intents
move to other queues, and 1,000 more examples are learned one by one. It is the mean of four draws.
"""

import random
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from statistics import fmean

from benchmarks import data
from benchmarks.closed_loop import calibration_error
from benchmarks.measuring import heading, row
from oplt import OPLT, Example, warm_up
from oplt.data.results import Ranking

TEST_ROWS = 5000
Loads = list[list[Example]]


def staged(train: list[Example]) -> Loads:
    firsts = sorted({one.labels[:1] for one in train})
    random.Random(1).shuffle(firsts)
    stage_of = {first: number % 3 for number, first in enumerate(firsts)}
    return [[one for one in train if stage_of[one.labels[:1]] == stage] for stage in range(3)]


def corrected(train: list[Example]) -> Loads:
    rng, right = random.Random(1), [replace(one, id=str(n)) for n, one in enumerate(train)]
    wrong = [*right]
    wrong[::5] = [replace(one, labels=rng.choice(train).labels) for one in right[::5]]
    return [wrong, right[::5]]


ORDERS: dict[str, Callable[[list[Example]], Loads]] = {
    "shuffled": lambda train: [train],
    "sorted by label": lambda train: [data.sorted_by_label(train)],
    "staged": staged,
    "corrected": corrected,
}


def judged(rankings: Sequence[Ranking], test: Sequence[Example]) -> str:
    """P@1, and the calibration error of the best label."""
    best = [ranking[0] if ranking else (None, 0.0) for ranking in rankings]
    hits = [label in one.labels for (label, _), one in zip(best, test, strict=True)]
    error = calibration_error([score for _, score in best], hits)
    return f"{100 * sum(hits) / len(hits):.1f} / {error:.3f}"


def in_order(folder: Path, name: str, order: str) -> str:
    train, test = data.examples(folder, name)
    model, loads = OPLT(), ORDERS[order](data.shuffled(train))
    start = time.process_time()
    for load in loads:
        with model.loading():
            model.learn_examples(load)
    seconds = time.process_time() - start
    return f"{judged(model.rank_many(test[:TEST_ROWS], 1), test[:TEST_ROWS])} / {seconds:.1f}"


def day_by_day(folder: Path) -> str:
    commits, model, rankings = data.commits(folder), OPLT(), []
    half = len(commits) // 2
    with model.loading():
        model.learn_examples(commits[:half])
    dated = zip(data.commit_days(folder)[half:], commits[half:], strict=True)
    for _, group in groupby(dated, lambda pair: pair[0]):
        day = [commit for _, commit in group]
        rankings += model.rank_many(day, 1)
        model.learn_examples(day)
    return judged(rankings, commits[half:])


def reorganised(folder: Path, seed: int, *, from_new: bool) -> tuple[float, float]:
    """P@1 on the intents that moved, and on the others. A new model gets only the last 1,000."""
    (train, test), rng = data.examples(folder, "banking77"), random.Random(seed)
    train, intents = data.shuffled(train, seed), sorted({one.labels for one in train})
    old = {intent: number % 8 for number, intent in enumerate(rng.sample(intents, len(intents)))}
    new = old | {
        intent: (old[intent] + rng.randrange(1, 8)) % 8 for intent in rng.sample(intents, 8)
    }
    model, first = OPLT(), [] if from_new else train[:6000]
    with model.loading():
        model.learn_examples(replace(one, labels=(old[one.labels],)) for one in first)
    for one in train[6000:7000]:
        model.learn_one(one.text, [new[one.labels]])
    hits: dict[bool, list[bool]] = {True: [], False: []}
    for one, ranking in zip(test, model.rank_many(test, 1), strict=True):
        queue = new[one.labels]
        hits[queue != old[one.labels]].append(bool(ranking) and ranking[0][0] == queue)
    return 100 * fmean(hits[True]), 100 * fmean(hits[False])


def reorganisation(folder: Path) -> None:
    heading("After a reorganisation, P@1", "Model", "Intents that moved", "The others")
    for title, from_new in ("the same", False), ("a new one", True):
        draws = (reorganised(folder, seed, from_new=from_new) for seed in range(11, 15))
        row(title, *(f"{fmean(part):.1f}" for part in zip(*draws, strict=True)))


def main(folder: Path, names: Sequence[str] = data.TEXT_SETS) -> None:
    warm_up()
    heading("P@1 / calibration error / seconds to learn", "Order", *names)
    for order in ORDERS:
        row(order, *(in_order(folder, name, order) for name in names))
    heading("curl-commits, day by day", "P@1 / calibration error")
    row(day_by_day(folder))
    reorganisation(folder)
