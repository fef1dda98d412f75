"""A precision is promised by how often such scores were right, not by the scores themselves."""

from itertools import islice

import numpy as np
import pytest

from oplt import OPLT, Example
from oplt.ranking.assessment import assess
from oplt.ranking.checks import HITS, SEEN, corrected, new_checks
from oplt.ranking.habits import BIN_SCORES
from tests.core.ranking.test_habits import loaded, records

HIGH, MIDDLING = BIN_SCORES > 0.9, (BIN_SCORES > 0.3) & (BIN_SCORES < 0.75)


def checked(bins, count, right=BIN_SCORES):
    checks = new_checks()
    checks[SEEN] = bins * count / bins.sum()
    checks[HITS] = checks[SEEN] * right
    return checks


def promised(checks):
    return assess(loaded()._model.calibration.summary._replace(checks=checks), False).thresholds[18]


@pytest.mark.parametrize("right", [0.1, 0.7, 0.97])
def test_many_checks_overrule_the_scores(right):
    chances, _ = corrected(checked(HIGH, 5000, right), BIN_SCORES)
    assert chances[HIGH].mean() == pytest.approx(right, abs=0.01)


def test_only_checks_of_high_scores_vouch_for_them():
    assert promised(checked(HIGH, 1200)).precision_interval[0] > 0.9
    for checks in new_checks(), checked(MIDDLING, 2000), checked(HIGH, 600, 0.85):
        assert promised(checks).precision_interval[0] < 0.9


def test_confirmations_check_nothing_where_records_have_more_labels():
    def checks_after(partial):
        model, stream = OPLT(), ((text, (one, "all")) for text, one in records(600, seed=1))
        model.learn_examples([Example(text, labels=two) for text, two in islice(stream, 300)])
        before = model._model.calibration.summary.checks[SEEN].sum()
        given = [Example(x, labels=y[: 2 - partial], partial=partial) for x, y in stream]
        model.learn_examples(given)
        return model._model.calibration.summary.checks[SEEN].sum() / before

    assert checks_after(partial=True) < 1 < 1.5 < checks_after(partial=False)


def test_the_first_label_of_a_sorted_file_vouches_for_nothing():
    first = [Example(f"t0w{n % 5} x{n}", labels=("label 0",)) for n in range(200)]
    rest = [Example(x, labels=(y,)) for x, y in sorted(records(6000, 1), key=lambda one: one[1])]
    (model := OPLT()).learn_examples([*first, *rest])
    assert np.sum(model._model.calibration.summary.checks[SEEN]) < 20
