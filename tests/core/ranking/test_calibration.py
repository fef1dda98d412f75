import random

import numpy as np
import pytest

from oplt import OPLT, Example
from tests.core.streams import names, stream, trained


def noisy(count, seed):
    """Each word makes its label apply with a chance of its own."""
    rng = random.Random(seed)
    for _ in range(count):
        words = rng.sample(range(40), 3)
        labels = tuple(str(word) for word in words if rng.random() < word / 40)
        yield Example(" ".join(f"w{word}" for word in words), labels=labels)


def calibration_error(model):
    tests = list(noisy(3000, seed=1))
    rankings = model.rank_many(tests)
    pairs = [(s, n in e.labels) for e, r in zip(tests, rankings, strict=True) for n, s in r]
    scores, hits = np.array(pairs).T
    return np.abs(np.bincount((scores * 10).astype(int), scores - hits)).sum() / len(scores)


@pytest.mark.slow
@pytest.mark.parametrize("trees", [1, 2])
def test_scores_match_how_often_they_are_right(trees):
    calibrated, raw = (OPLT(preset="fast", trees=trees, sample_every=n) for n in (16, 0))
    for model in (calibrated, raw, accurate := OPLT(trees=trees)):
        model.learn_examples(list(noisy(20_000, seed=0)))
    assert calibration_error(calibrated) < 0.03 < calibration_error(raw)
    assert calibration_error(accurate) < 0.03


def test_calibration_keeps_the_ranking_and_is_strictly_increasing():
    calibrated, raw = trained(preset="fast"), trained(preset="fast", sample_every=0)
    assert (np.diff(calibrated._model.calibration.scale.values) > 0).all()
    for text in stream(20, 60, seed=1)[0]:
        assert names(calibrated.rank_one(text, 20)) == names(raw.rank_one(text, 20))


def test_a_trial_is_the_prediction_made_just_before_learning():
    model, compared = trained(sample_every=1), 0
    for text, labels in zip(*stream(30, 80, seed=1), strict=True):
        ranking = model.rank_one(text, 8)
        (trial,) = model.learn_examples([Example(text, labels=tuple(labels))]).trials
        assert trial.scores == [score for _, score in ranking]
        assert (trial.hits, trial.true_labels) == (
            [n in labels for n in names(ranking)],
            len(labels),
        )
        compared += len(ranking)
    assert compared
    assert model.learn_examples([Example("t1w1", labels=("a",), partial=True)]).trials == []
