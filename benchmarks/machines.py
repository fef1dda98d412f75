"""What a model makes of a machine's systematic mistakes, beside a few examples from people.

A simulated labeller gives nine tenths of the shuffled examples, and always takes 26% of the labels
for as many others. True labels stand in for the people's tenth. Each model is loaded as by
`learn_many`. The machine errs on a test row that has a label which it confuses. The figures are the
means of three draws of the people's examples and of the confusions.
"""

import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks import data
from benchmarks.closed_loop import calibration_error
from benchmarks.measuring import heading, row
from oplt import OPLT, Example, warm_up

SETS = "banking77", "cooking", "NAICS"
CONFUSED, SEEDS = 20 / 77, (11, 12, 13)


def streams(train: list[Example], seed: int) -> tuple[dict[str, list[Example]], set[str]]:
    """What each model is taught, and the labels that the machine never gives."""
    labels = sorted({label for one in train for label in one.labels})
    random.Random(seed).shuffle(labels)
    count = round(CONFUSED * len(labels))
    instead = dict(zip(labels[:count], labels[count:], strict=False))

    def by_machine(one: Example) -> Example:
        given = dict.fromkeys(instead.get(label, label) for label in one.labels)
        return replace(one, labels=(*given,), labelled_by="machine")

    shuffled = data.shuffled(train, seed)
    marked = [by_machine(one) if at % 10 else one for at, one in enumerate(shuffled)]
    unmarked = [replace(one, labelled_by="person") for one in marked]
    return {"people's alone": shuffled[::10], "all, unmarked": unmarked, "all": marked}, {*instead}


def measure(examples: list[Example], test: list[Example], confused: set[str]) -> list[float]:
    with (model := OPLT()).loading():
        model.learn_examples(examples)
    best = [ranking[0] if ranking else (None, 0.0) for ranking in model.rank_many(test, 1)]
    hits = [label in one.labels for (label, _), one in zip(best, test, strict=True)]
    shares = [fmean([label in confused for label in one.labels] or [0]) for one in test]
    pairs = [*zip(hits, shares, strict=True)]
    return [
        100 * fmean(hit for hit, share in pairs if share),
        100 * fmean(hit for hit, share in pairs if share == 1),
        100 * fmean(hit for hit, share in pairs if not share),
        calibration_error([score for _, score in best], hits),
    ]


def main(folder: Path) -> None:
    warm_up()
    columns = "P@1 where it errs", "On every label", "Elsewhere", "Calibration error"
    heading("A machine beside people", "Set", "Taught", *columns)
    for name in SETS:
        train, test = data.examples(folder, name)
        draws = [streams(train, seed) for seed in SEEDS]
        for title in draws[0][0]:
            figures = (measure(taught[title], test, confused) for taught, confused in draws)
            *p_at_1, error = map(fmean, zip(*figures, strict=True))
            row(name, title, *(f"{one:.1f}" for one in p_at_1), f"{error:.3f}")
