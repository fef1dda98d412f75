"""From text to features, and one example at a time, beside scikit-learn and River.

River's work is a `TFIDF` transform and one update of one logistic regression.
"""

import statistics
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks import data
from benchmarks.measuring import heading, row, timed
from oplt import OPLT, Recipe, warm_up
from oplt.features import inputs
from oplt.features.vectorizer import Vectorizer


def _vectorize(texts: list[str]) -> None:
    vectorizer, batch = (
        Vectorizer(Recipe().with_settings({"preset": "fast"})),
        inputs.check_batch(texts),
    )
    for start, stop in inputs.chunks(batch):
        list(vectorizer.count(inputs.pack(batch, range(start, stop))))


def _in_turns(*works: Callable[[], Any]) -> list[float]:
    """Each one's median over five turns, so that all meet the same noise."""
    turns = [[timed(work, budget=0)[0] for work in works] for _ in range(5)]
    return [statistics.median(seconds) for seconds in zip(*turns, strict=True)]


def _features(folder: Path, name: str) -> None:
    texts = [data.flat_text(text) for text in data.raw(folder, name).x_train]
    peer, own = _in_turns(
        lambda: data.tfidf_vectorizer().fit_transform(texts), lambda: _vectorize(texts)
    )
    _row(f"Text to features, {name}", "`TfidfVectorizer`", peer, own, len(texts))


def _one_at_a_time(folder: Path, preset: str) -> None:
    from river import feature_extraction, linear_model

    split = data.raw(folder, "cooking")
    pairs = list(zip(split.x_test, split.y_test, strict=True))
    tfidf, regression = feature_extraction.TFIDF(), linear_model.LogisticRegression()
    model = OPLT(preset=preset)
    for text in split.x_train:
        tfidf.learn_one(text)
    model.learn_many(split.x_train, split.y_train)
    peer, learning, ranking = _in_turns(
        lambda: [regression.learn_one(tfidf.transform_one(x), "baking" in y) for x, y in pairs],
        lambda: [model.learn_one(x, y) for x, y in pairs],
        lambda: [model.rank_one(x) for x, _ in pairs],
    )
    for title, own in (("`learn_one`", learning), ("`rank_one`", ranking)):
        _row(f"{title}, cooking, {preset}", "River, one label", peer, own, len(pairs))


def _known(folder: Path) -> None:
    """Each record's first label is known."""
    (train, test), model = data.examples(folder, "TIB-SID"), OPLT()
    with model.loading():
        model.learn_examples(train)
    test = test[:1000]
    plain, known = _in_turns(
        lambda: [model.rank_one(x.text) for x in test],
        lambda: [model.rank_one(x.text, known=x.labels[:1]) for x in test],
    )
    _row("`rank_one` with `known`, TIB-SID", "oplt without", plain, known, len(test))


def _row(title: str, peer_name: str, peer: float, own: float, count: int) -> None:
    each = (f"{seconds / count * 1e6:.1f}" for seconds in (peer, own))
    row(title, peer_name, *each, f"{peer / own:.2f}")


def main(folder: Path) -> None:
    warm_up()
    heading("Text", "Work", "Peer", "Peer, µs", "oplt, µs", "×")
    _features(folder, "cooking")
    _features(folder, "TIB-SID 20k")
    _one_at_a_time(folder, "fast")
    _one_at_a_time(folder, "accurate")
    _known(folder)
