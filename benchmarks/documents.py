"""Whole documents: real texts, joined into long ones that have all their labels.

Reuters stories are joined with a space, so that nothing marks where one ends, or with a blank line.
"Parts" asks about each true part, and gives a label its best score. "Whole" is the same model with
every text taken whole. F1 is micro-averaged over the labels that reach a score of 0.5, or 0.3 on
TIB-SID, where few reach more. Of TIB-SID's files it takes the first 8,000 rows. The constants were
chosen on rows held out of the training sets.
"""

import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from unittest.mock import patch

from benchmarks import data
from benchmarks.measuring import heading, labels_only, precision, row, timed
from oplt import OPLT, Example, warm_up
from oplt.formats import Reader
from oplt.model import documents

_THRESHOLDS = {"Reuters": 0.5, "TIB-SID": 0.3}
_TRAINING_ROWS, _TEST_ROWS, _JOINED_ROWS = 8000, 1200, 3000
Scores = list[dict[str, float]]


@contextmanager
def _whole() -> Iterator[None]:
    with patch.object(documents, "LONG", 2**62):
        yield


def _groups(examples: list[Example], size: int) -> list[list[Example]]:
    return [examples[at : at + size] for at in range(0, len(examples) - size + 1, size)]


def joined(examples: list[Example], size: int, between: str = " ") -> list[Example]:
    def text(x: Example) -> str:
        return x.text if isinstance(x.text, str) else ". ".join(x.text.values())

    return [
        Example(between.join(map(text, own)), labels=(*{y: 0 for x in own for y in x.labels},))
        for own in _groups(examples, size)
    ]


def taught(examples: list[Example]) -> OPLT:
    model = OPLT()
    with model.loading():
        model.learn_examples(examples)
    return model


def scores(model: OPLT, examples: list[Example]) -> Scores:
    return [*map(dict, model.rank_many(examples, None, threshold=0.1, threads=1))]


def _by_parts(model: OPLT, parts: list[Example], size: int) -> Scores:
    """Each part is asked about as it stands in the joined text."""
    with _whole():
        groups = _groups(scores(model, joined(parts, 1)), size)
    return [{y: max(one.get(y, 0) for one in own) for x in own for y in x} for own in groups]


def _pairs(found: Scores, test: Sequence[Example]) -> list[tuple[float, bool]]:
    return [(p, y in x.labels) for own, x in zip(found, test, strict=True) for y, p in own.items()]


def f1(found: Scores, test: Sequence[Example], threshold: float) -> float:
    hits = [hit for score, hit in _pairs(found, test) if score >= threshold]
    return 200 * sum(hits) / (len(hits) + sum(len(x.labels) for x in test))


def calibration_error(found: Scores, test: Sequence[Example]) -> float:
    """The mean gap between score and precision in points, over tenths of the scores from 0.1 up."""
    gaps, pairs = [0.0] * 10, _pairs(found, test)
    for score, hit in pairs:
        gaps[min(9, int(10 * score))] += score - hit
    return 100 * sum(map(abs, gaps)) / max(1, len(pairs))


def _figures(*values: float) -> list[str]:
    return [f"{value:.1f}" for value in values]


def predicting(models: dict[str, OPLT], tests: dict[str, list[Example]]) -> None:
    columns = "F1, whole", "F1, sections", "F1, parts", "Calibration error: sections", "parts"
    heading("Joined texts, after learning single ones", "Set", "Texts", "Between", *columns)
    for name, model in models.items():
        for size, between in (6, " "), (6, "\n\n"), (60, " "):
            test = joined(tests[name], size, between)
            with _whole():
                whole = scores(model, test)
            found = whole, scores(model, test), _by_parts(model, tests[name], size)
            figures = [f1(one, test, _THRESHOLDS[name]) for one in found]
            figures += [calibration_error(one, test) for one in found[1:]]
            row(name, size, "a space" if between == " " else "a blank line", *_figures(*figures))


def single_texts(name: str, train: list[Example], test: list[Example]) -> OPLT:
    long = [test[at] for at in documents.long_places(test)]

    def measure(way: str) -> OPLT:
        seconds, model = timed(lambda: taught(train), budget=0)
        figures = []
        for rows in test[: _TRAINING_ROWS // 2], long:
            ranked = labels_only(model.rank_many(rows, threads=1))
            figures.append(precision((x.labels for x in rows), ranked)[0])
        found = scores(model, long)
        figures += f1(found, long, _THRESHOLDS[name]), calibration_error(found, long)
        row(name, way, *_figures(*figures, seconds))
        return model

    with _whole():
        measure("whole")
    return measure("sections")


def learning(name: str, train: list[Example], parts: list[Example]) -> None:
    train, test, threshold = joined(train, 6), joined(parts, 6), _THRESHOLDS[name]

    def measure(way: str, model: OPLT) -> None:
        found, single = scores(model, test), labels_only(model.rank_many(parts, threads=1))
        figures = f1(found, test, threshold), calibration_error(found, test)
        p_at_1 = precision((x.labels for x in parts), single)[0]
        row(name, way, *_figures(*figures, p_at_1))

    with _whole():
        measure("whole", taught(train))
    measure("sections", taught(train))


def timing(model: OPLT, test: list[Example]) -> None:
    heading("Time to rank one text of Reuters stories", "Characters", "CPU ms", "ms for 1,000")
    text = joined(test, len(test))[0].text
    for size in 10_000, 100_000, 1_000_000:
        seconds, _ = timed(lambda size=size: model.rank_many([text[:size]], threads=1), budget=0.5)
        row(f"{size:,}", f"{1000 * seconds:.0f}", f"{1e6 * seconds / size:.2f}")


def _first(path: Path) -> list[Example]:
    return [*islice(Reader(path), _TRAINING_ROWS)]


def main(folder: Path) -> None:
    warm_up()
    sets = {name: [_first(folder / file) for file in data.FILES[name][:2]] for name in _THRESHOLDS}
    tests = {name: random.Random(0).sample(sets[name][1], _TEST_ROWS) for name in sets}
    columns = (
        "P@1",
        "P@1 of long ones",
        "F1 of long ones",
        "Their calibration error",
        "CPU seconds to train",
    )
    heading("Single texts, as published", "Set", "Long texts", *columns)
    models = {name: single_texts(name, *sets[name]) for name in sets}
    predicting(models, tests)
    columns = "Long texts", "F1", "Calibration error", "P@1 of single texts"
    heading("Learning only from 500 documents of six texts", "Set", *columns)
    for name, (train, _) in sets.items():
        learning(name, data.shuffled(train)[:_JOINED_ROWS], tests[name])
    timing(models["Reuters"], sets["Reuters"][1])
