import numpy as np
import pytest

from oplt.compiled.records import Answers
from oplt.labels.completeness import Completeness


def completeness_after(sizes, given, one_label=False):
    stage = Completeness(one_label)
    stage.count(np.array(sizes))
    answers = Answers.of(np.arange(given), np.array([0, given]), np.ones(1, bool))
    stage.estimate(answers)
    return answers.completeness[0]


@pytest.mark.parametrize(
    ("sizes", "given", "expected"),
    [([1], 1, 1), ([1, 2, 2, 3], 1, 1 / 4), ([1, 2, 2, 3], 2, 2 / 3), ([3], 1, 0), ([1], 0, 0)],
)
def test_it_is_the_share_of_records_that_have_no_more_labels(sizes, given, expected):
    assert completeness_after(sizes * 1000, given) == pytest.approx(expected, abs=0.02)


def test_a_young_model_trusts_a_partial_answer_only_if_records_have_one_label():
    assert completeness_after([1], 1) < 0.1
    assert completeness_after([1], 1, one_label=True) == 1
