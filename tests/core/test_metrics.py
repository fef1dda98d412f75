import math

import numpy as np
import pytest
from sklearn import metrics as sklearn

from oplt import InputError
from oplt.metrics import (
    RankingMetrics,
    SetMetrics,
    f1_at_k,
    inverse_propensity,
    ndcg_at_k,
    precision_at_k,
    recall_at_k,
)

RNG = np.random.default_rng(0)
TRUE = RNG.random((200, 12)) < 0.2
SCORES = RNG.random(TRUE.shape) + 0.4 * TRUE
ROWS = [
    (set(np.flatnonzero(true)), list(np.argsort(-scores)))
    for true, scores in zip(TRUE, SCORES, strict=True)
]


@pytest.mark.parametrize("k", [1, 3, 5])
def test_ranking_metrics_agree_with_scikit_learn(k):
    metrics = RankingMetrics()
    for true, ranked in ROWS:
        metrics.update(true, ranked)
    top = np.sort(SCORES)[:, [-k]] <= SCORES
    precision, recall, f1, _ = sklearn.precision_recall_fscore_support(
        TRUE, top, average="samples", zero_division=0
    )
    for name, function, expected in [
        ("p", precision_at_k, precision),
        ("recall", recall_at_k, recall),
        ("f1", f1_at_k, f1),
        ("ndcg", ndcg_at_k, sklearn.ndcg_score(TRUE, SCORES, k=k)),
    ]:
        assert metrics.get()[f"{name}@{k}"] == pytest.approx(expected)
        assert np.mean([function(*row, k) for row in ROWS]) == pytest.approx(expected)


def test_set_metrics_agree_with_scikit_learn():
    chosen, metrics = SCORES > 0.9, SetMetrics()
    for (true, _), row in zip(ROWS, chosen, strict=True):
        metrics.update(true, list(np.flatnonzero(row)))
    assert metrics.get(n_labels=12) == pytest.approx(
        {
            "macro_f1": sklearn.f1_score(TRUE, chosen, average="macro"),
            "micro_f1": sklearn.f1_score(TRUE, chosen, average="micro"),
            "example_f1": sklearn.f1_score(TRUE, chosen, average="samples", zero_division=0),
            "hamming_loss": sklearn.hamming_loss(TRUE, chosen),
        }
    )


def test_psp_is_the_weight_gained_over_the_most_attainable():
    metrics = RankingMetrics(ks=[1, 2], weight={"rare": 6.0, "usual": 1.0, "other": 2.0}.get)
    metrics.update({"rare", "usual"}, ["usual", "rare"])
    metrics.update({"other"}, ["usual", "rare"])
    assert (metrics.get()["psp@1"], metrics.get()["psp@2"]) == (1 / 8, 7 / 9)


def test_propensity_follows_the_published_model():
    c = (math.log(5000) - 1) * 2.5**0.55
    assert inverse_propensity(20, 5000) == pytest.approx(1 + c * 21.5**-0.55)
    assert inverse_propensity(0, 1) > 1


def test_a_short_ranking_misses_and_a_repeated_label_hits_once():
    assert precision_at_k({"a"}, ["a"], 5) == precision_at_k({"a"}, ["a", "a"], 5) == 0.2
    assert set(RankingMetrics().get().values()) == set(SetMetrics().get().values()) == {0}
    with pytest.raises(InputError, match="k: must be 1 or more"):
        precision_at_k({"a"}, ["a"], 0)


@pytest.mark.parametrize("true", [{7, "a"}, ("7", "a"), {7: True, "a": True, "b": False}])
@pytest.mark.parametrize(
    "ranked", [[7, "b"], ["7", "b"], [(7, 0.9), ("b", 0.1)], [[7, 0.9], ["b", 0.1]]]
)
def test_labels_count_in_each_form_that_the_library_uses(true, ranked):
    ranking, sets = RankingMetrics(ks=[2], weight=lambda label: 1), SetMetrics()
    ranking.update(true, ranked)
    sets.update(true, ranked)
    assert recall_at_k(true, ranked, 2) == ranking.get()["psp@2"] == sets.get()["micro_f1"] == 0.5


def test_one_string_is_not_taken_for_its_letters():
    with pytest.raises(InputError, match="must be a collection"):
        precision_at_k("bread", ["b"], 1)


@pytest.mark.parametrize("score", [0.1, {False: 0.9, True: 0.1}])
def test_a_score_is_not_taken_for_true(score):
    with pytest.raises(InputError, match="must map each label to True or False"):
        SetMetrics().update({"bread"}, {"cake": score})
