"""Backing off in a taxonomy, and feedback that gives only a broader label.

The taxonomies are NAICS's own, YSO's broader links, and the folders of the files that curl's
commits changed, of which the last 3,000 are tested on after the 12,000 before them. An answer is
right if it, or a label beneath it, is true. Broader feedback replaces a share of NAICS's training
codes by their first two, three or four digits. The constants and the thresholds were chosen on
rows held out of the training files.
"""

import random
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import data
from benchmarks.measuring import heading, row
from oplt import OPLT, Example
from oplt.formats import read_concepts


def main(folder: Path) -> None:
    train, test = data.examples(folder, "NAICS")
    naics = folder / "naics/taxonomy.tsv"
    columns = "Threshold", "Covered without", "Right", "Covered", "Right", "Mean score"
    heading("Backing off", "Set", *columns)
    back_off("NAICS", trained(train, naics), test)
    back_off("NAICS, `one_label`", trained(train, naics, one_label=True), test)
    commits = data.commits(folder)[-15_000:]
    back_off("curl-commits", trained(commits[:-3000], folders(commits)), commits[-3000:])
    documents, held = data.examples(folder, "YSO")
    concepts = read_concepts(folder / "yso/yso-archaeology.ttl", on_note=lambda note: None)
    (model := trained(documents, {})).load_vocabulary(concepts, teach=False)
    back_off("YSO", model, held)
    broader_feedback(train, test, naics)


def trained(train: list[Example], taxonomy: Any, **settings: Any) -> OPLT:
    model = OPLT(**settings)
    model.load_taxonomy(taxonomy)
    with model.loading():
        model.learn_examples(train)
    return model


def folders(commits: list[Example]) -> dict[str, str]:
    paths = (label.split("/") for commit in commits for label in commit.labels)
    return {"/".join(p[: n + 1]): "/".join(p[:n]) for p in paths for n in range(1, len(p))}


def _above(model: OPLT, label: str) -> list[str]:
    """From the top down."""
    return [step["label"] for path in model.describe_label(label).get("paths", ()) for step in path]


def _applying(model: OPLT, example: Example) -> set[str]:
    return {one for label in example.labels for one in (label, *_above(model, label))}


def back_off(title: str, model: OPLT, test: list[Example]) -> None:
    true = [_applying(model, example) for example in test]
    for threshold in (0.85, 0.9):
        cells = []
        for backs_off in (False, True):
            rankings = model.rank_many(test, None, threshold=threshold, back_off=backs_off)
            pairs = zip(rankings, true, strict=True)
            answers = [(label in own, score) for one, own in pairs for label, score in one]
            cells += [fmean(map(bool, rankings)), fmean(is_right for is_right, _ in answers)]
        cells.append(fmean(score for _, score in answers))
        row(title, threshold, *(f"{100 * cell:.1f}" for cell in cells))


def broader_feedback(train: list[Example], test: list[Example], taxonomy: Path) -> None:
    columns = "P@1", "Mean score", "Sector right", "Best label is broader"
    heading("Feedback with a broader label, on NAICS", "Share", "It is", *columns)
    links = trained([], taxonomy)
    for share in (0.15, 0.5):
        chance = random.Random(0)
        mixed = [
            replace(one, labels=(chance.choice(_above(links, one.labels[0])[:3]),))
            if chance.random() < share
            else one
            for one in train
        ]
        exact = [one for one, given in zip(train, mixed, strict=True) if one is given]
        _score(share, "left out", trained(exact, taxonomy), test)
        _score(share, "a branch", model := trained(mixed, taxonomy), test)
        model.reconfigure(broader_labels="own")
        _score(share, "a label of its own", model, test)


def _score(share: float, title: str, model: OPLT, test: list[Example]) -> None:
    broader, outcomes = set().union(*model.taxonomy.values()), []
    for example, ranking in zip(test, model.rank_many(test, 1), strict=True):
        [(label, score)] = ranking or [("none", 0.0)]
        in_sector = [*_above(model, label), label][0] in _applying(model, example)
        outcomes.append((label in example.labels, score, in_sector, label in broader))
    row(f"{share:.0%}", title, *(f"{100 * fmean(one):.1f}" for one in zip(*outcomes, strict=True)))
