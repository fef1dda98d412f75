"""The hand-written gradients take the same steps as their plain twins."""

import numba
import numpy as np
import pytest

from oplt import Settings
from oplt.candidates.evidence import BASE, FIRST_INPUT, MENTION, Evidence
from oplt.compiled.records import Answers, Candidates
from oplt.labels.registry import Labels
from oplt.ranking.calibration import Calibration
from oplt.ranking.habits import SELECTIONS
from oplt.ranking.label_sets import SIZES, marginals
from oplt.ranking.network import WEIGHTS
from oplt.ranking.prequential import judge, new_judged
from oplt.ranking.ranker import Ranker
from tests.core.ranking import twins

LABELS, CANDIDATES, INPUTS = 7, 4, 5


def evidence_of(seen):
    labels, main_scores, base, mention, inputs = seen
    columns = np.zeros((1, CANDIDATES + 1, FIRST_INPUT + INPUTS), np.float32)
    own = columns[0, :-1]
    own[:, BASE], own[:, MENTION], own[:, FIRST_INPUT:] = base, mention, inputs
    unused = [np.zeros(0, np.int64)] * 4
    return Evidence(
        np.array([CANDIDATES]), labels[None], -np.log(main_scores)[None], columns, *unused
    )


@pytest.mark.parametrize("one_label", [False, True])
def test_the_ranker(one_label):
    random, labels = np.random.default_rng(0), Labels()
    for label in range(LABELS):
        labels.add(label)
    prior = random.normal(0, 0.3, INPUTS)
    ranker = Ranker(Settings(one_label=one_label), labels, dict(zip("abcde", prior, strict=True)))
    twin = twins.Ranker(ranker.network.layers[WEIGHTS], prior, LABELS, one_label)
    state = Calibration(Settings(one_label=one_label)).state
    state.habit.selection[:] = SELECTIONS == 0
    for age in range(0, 2000, 100):
        seen = (
            random.permutation(LABELS)[:CANDIDATES],
            random.uniform(0.05, 0.2, CANDIDATES),
            random.normal(-1, 0.5, CANDIDATES),
            random.random(CANDIDATES),
            random.normal(0, 0.6, (CANDIDATES, INPUTS)),
        )
        costs = ranker.rank(evidence_of(seen), Candidates.none(1), age).costs
        assert np.exp(-costs) == pytest.approx(twin.scores(seen, age), abs=1e-4)
        true = random.permutation(LABELS)[: 1 if one_label else random.integers(3)]
        answers = Answers.of(true, np.array([0, len(true)]), np.zeros(1, bool))
        answers.weights[0] = weight = random.choice([0.5, 1, 2])
        ranker.network, yes = ranker.copy_to_train(), np.ones(1, bool)
        examples = answers, np.zeros(1, int), yes, yes, age
        judge(ranker.network, state, evidence_of(seen), *examples, one_label, False, new_judged(1))
        twin.learn(seen, true, age, min(1, weight))
    assert abs(twin.weights[-1, 1:]).max() > 0.02
    assert ranker.network.layers[WEIGHTS] == pytest.approx(twin.weights, abs=1e-4)


def compiled_marginals(odds, potential, after, marginal, sizes):
    marginals(odds, potential, after, marginal, sizes)


def test_marginals_are_sums_over_every_set_of_labels():
    compiled, random = numba.njit(compiled_marginals), np.random.default_rng(0)
    for count in range(1, 9):
        odds, potential = np.exp(random.normal(0, 2, count)), np.exp(random.normal(0, 2, SIZES))
        marginal, sizes = np.empty(count), np.empty(SIZES)
        compiled(odds, potential, np.empty((count + 1, SIZES)), marginal, sizes)
        sets, chances = twins.label_sets(odds, potential)
        assert marginal / (1 + marginal) == pytest.approx(chances @ sets)
        assert sizes == pytest.approx(np.bincount(sets.sum(1).clip(0, SIZES - 1), chances, SIZES))
