"""Feedback from a review: labels turned down, and labels left unsaid."""

import pytest

from oplt import InputError
from tests.core.streams import about, names, score, stream, trained


@pytest.mark.parametrize(
    "settings",
    [{}, {"trees": 2, "arity": 3}, {"learner": "adagrad", "storage": "exact"}, {"preset": "fast"}],
    ids=str,
)
def test_rejection_lowers_the_score_at_once_wherever_the_label_is(settings):
    model = trained(**settings)
    for index, text in enumerate(stream(25, 60, seed=2)[0]):
        ranking = model.rank_one(text, None)
        label, before = ranking[[0, 1, 5, -1][index % 4]]
        sibling = f"label {(int(label[6:]) + 1) % 60}"
        model.learn_one(text, [sibling] * (index % 2), partial=True, rejected=[label])
        assert score(model, text, label) < max(0.9 * before, 0.02)


def test_rejection_leaves_the_label_for_other_inputs():
    model = trained()
    before = score(model, about(2), "label 2")
    model.learn_one(about(9), [], partial=True, rejected=["label 2", "never met"])
    assert score(model, about(2), "label 2") == pytest.approx(before)
    with pytest.raises(InputError, match="rejected"):
        model.learn_one("text", ["a"], rejected=["a"])


def test_partial_feedback_teaches_no_negatives():
    partial, full = trained(sample_every=0), trained(sample_every=0)
    before = score(full, about(2), "label 2")
    for _ in range(5):
        partial.learn_one(about(2), ["label 50"], partial=True)
        full.learn_one(about(2), ["label 50"])
    assert (
        score(partial, about(2), "label 2") > 0.95 * before > 2 * score(full, about(2), "label 2")
    )
    assert set(names(partial.rank_one(about(2), 2))) == {"label 2", "label 50"}
