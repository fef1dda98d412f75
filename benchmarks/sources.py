"""How soon a bad source is flagged, and whether an honest one is, at the default sampling."""

import pickle
import random
import statistics
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.data import examples, shuffled, sorted_by_label
from oplt import OPLT, Example
from oplt_service.monitoring.quality import Quality

_SETS = {"NAICS": "banking77", "banking77": "NAICS", "cooking": "NAICS"}
"""Each with the set from which a source of another field sends."""
_SEEDS = range(1, 6)
_SENT, _AFTER, _STEP = 800, 2400, 16


def main(folder: Path) -> None:
    print("\n| Data | The new source sends | Flagged | Examples: median, most | Others flagged |")
    print("|---|---|---|---|---|")
    for name, other in _SETS.items():
        results: dict[str, list[tuple[int | None, bool]]] = {}
        for seed in _SEEDS:
            train, foreign = (shuffled(examples(folder, one)[0], seed) for one in (name, other))
            for case, result in _run(train, foreign, random.Random(seed)):
                results.setdefault(case, []).append(result)
        for case, runs in results.items():
            sent = [count for count, _ in runs if count]
            soon = f"{statistics.median(sent):.0f}, {max(sent)}" if sent else ""
            others = sum(wrongly for _, wrongly in runs)
            print(
                f"| {name} | {case} | {len(sent)} of {len(runs)} | {soon} | {others} |", flush=True
            )


def _run(
    train: list[Example], foreign: list[Example], draw: random.Random
) -> Iterator[tuple[str, tuple[int | None, bool]]]:
    """Three honest sources teach a model, a fourth sends 800 examples, and the three go on."""
    labels = sorted({label for example in train for label in example.labels})
    withheld = set(draw.sample(labels, len(labels) // 8))
    novel = [example for example in train if withheld.intersection(example.labels)][:_SENT]
    known = [replace(e, source=draw.choice("abc")) for e in train if withheld.isdisjoint(e.labels)]
    cut, labels = len(known) - _SENT - _AFTER, sorted({*labels} - withheld)
    sent, after = known[cut : cut + _SENT], known[cut + _SENT :]
    swapped = dict(zip(labels, draw.sample(labels, len(labels)), strict=True))

    def with_labels(choose: Callable[[str], str]) -> list[Example]:
        return [replace(e, labels=tuple(dict.fromkeys(map(choose, e.labels)))) for e in sent]

    model, quality = OPLT(), Quality()
    _teach(model, quality, known[:cut])
    shown = [(e, [label for label, _ in model.rank_one(e, k=3)]) for e in known[cut:]]
    corrections = [e for e, top in shown if not any(label in e.labels for label in top[:1])]
    missing = [(e, tuple(label for label in e.labels if label not in top)) for e, top in shown]
    added = [replace(e, labels=lacking[:1], partial=True) for e, lacking in missing if lacking]
    cases = {
        "random labels": with_labels(lambda _: draw.choice(labels)),
        "swapped labels": with_labels(swapped.__getitem__),
        "swapped labels, among the others'": with_labels(swapped.__getitem__),
        "swapped labels, partial": [
            replace(e, partial=True) for e in with_labels(swapped.__getitem__)
        ],
        "true labels": sent,
        "corrections alone": corrections[:_SENT],
        "only labels that were not among the best three": added[:_SENT],
        "true labels, new to the model": novel,
        "the same, sorted by label": sorted_by_label(novel),
        "true labels of another field": foreign[:_SENT],
    }
    start = pickle.dumps((model, quality.to_json()))
    for case, own in cases.items():
        stream = [replace(example, source="new") for example in own] + after
        if "among" in case:
            draw.shuffle(stream)
        model, stored = pickle.loads(start)
        yield case, _teach(model, Quality.from_json(stored), stream)


def _teach(model: OPLT, quality: Quality, stream: list[Example]) -> tuple[int | None, bool]:
    """How many the new source had sent when it was flagged, and whether another ever was."""
    sent, flagged_after = 0, None
    for start in range(0, len(stream), _STEP):
        batch = stream[start : start + _STEP]
        quality.teach(model._model, batch, [1] * len(batch))
        sent += sum(example.source == "new" for example in batch)
        if not flagged_after and any("'new'" in warning for warning in quality.warnings()):
            flagged_after = sent
    rows = quality.report(model._model)["sources"]
    return flagged_after, any(row["flagged_at"] for row in rows if row["source"] != "new")
