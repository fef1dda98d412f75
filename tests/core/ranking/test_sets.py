import numpy as np
import pytest

from oplt import OPLT, Settings
from oplt.ranking import sets
from oplt.ranking.sets import SetSelector
from oplt.settings import SET_COSTS as COSTS
from tests.core.estimators.filter_tree import whole_tree
from tests.core.estimators.filter_tree.whole_tree import as_set, gain, winners


def new_selector(costs):
    return SetSelector(Settings(costs=costs))


def samples(count, seed=0, chance=lambda scores: scores):
    """Shortlists, some sure and some not, whose labels apply with `chance` of their scores."""
    random = np.random.default_rng(seed)
    scores = -np.sort(-(random.random((count, 8)) ** 4)) * random.uniform(0.1, 1, (count, 1))
    lengths = np.minimum(8, random.integers(0, 30, count))
    scores *= np.arange(8) < lengths[:, None]
    hits = (random.random((count, 8)) < chance(scores)) & (scores > 0)
    return scores, hits, lengths, hits.sum(axis=1) + random.integers(0, 2, count)


def mean_cost(cost, choose, batch):
    total = 0
    for scores, hits, length, true_labels in zip(*batch, strict=True):
        true = as_set(hits) | set(range(8, 8 + true_labels - hits.sum()))
        total += getattr(whole_tree, cost)(true, set(choose(scores[:length])))
    return total / len(batch[0])


@pytest.mark.parametrize("cost", COSTS)
def test_a_step_is_that_of_the_whole_tree_with_labels_outside_the_list(cost):
    random, size = np.random.default_rng(0), 4
    for hits in random.random((20, 8)) < 0.4:
        hits[size:] = False
        selector, scores = new_selector((cost,)), np.array([[0.8, 0.5, 0.3, 0.1, 0, 0, 0, 0]])
        biases, links = random.normal(size=size), random.normal(size=(size, size))
        tree = selector.trees[cost]
        tree[:] = 0
        tree[:size, sets.BIAS], tree[:size, sets.LINKS :][:, :size] = biases, links

        def margin(node, biases=biases, links=links):
            return biases[len(node)] - links[len(node), : len(node)] @ np.logical_not(node)

        winner, true = winners(size, margin), as_set(hits) | {"outside", "also"}
        assert set(selector.choose(cost, scores[0, :size])) == as_set(winner[()])
        selector.learn(scores, hits[None], np.array([size]), np.array([len(true)]))
        for level in range(size):
            squares, expected = 0, np.array([biases[level], *links[level, :level]])
            for path, share in (tuple(hits), 0.25), (winner[()], 1):
                node = path[:level]
                stake = share * gain(winner, node, true, getattr(whole_tree, cost))
                slope = stake / (1 + np.exp(np.sign(stake) * margin(node)))
                squares += slope**2
                expected += 0.3 * slope / np.sqrt(1 + squares) * np.array([1, *np.add(node, -1)])
            columns = [sets.BIAS, *range(sets.LINKS, sets.LINKS + level)]
            np.testing.assert_allclose(selector.trees[cost][level, columns], expected, atol=1e-4)
        assert not selector.trees[cost][size:].any()


@pytest.mark.parametrize(
    ("cost", "scores", "places"),
    [
        ("f1", [], []),
        ("f1", [0.9, 0.2], [0]),
        ("f1", [0.25, 0.2, 0.01], [0, 1]),
        ("jaccard", [0.9] * 20, list(range(8))),
        ("hamming", [0.9, 0.6, 0.4], [0, 1]),
        ("hamming", [0.0, 0.0], []),
    ],
)
def test_is_sensible_before_it_has_learned(cost, scores, places):
    assert new_selector(COSTS).choose(cost, scores) == places


def test_beats_every_k_and_every_threshold():
    selector, unseen = new_selector(("f1",)), samples(1500, seed=1)
    selector.learn(*samples(1500))
    rules = [lambda scores, k=k: range(min(k, len(scores))) for k in range(1, 6)]
    rules += [lambda scores, t=t: as_set(scores >= t) for t in np.arange(0.05, 0.5, 0.05)]
    best = min(mean_cost("f1", rule, unseen) for rule in rules)
    assert mean_cost("f1", lambda scores: selector.choose("f1", scores), unseen) < best


@pytest.mark.parametrize("cost", COSTS)
def test_learns_that_scores_are_too_low(cost):
    selector, unseen = new_selector(COSTS), samples(500, 1, lambda scores: scores**0.3)
    before = mean_cost(cost, lambda scores: selector.choose(cost, scores), unseen)
    selector.learn(*samples(2000, 0, lambda scores: scores**0.3))
    assert mean_cost(cost, lambda scores: selector.choose(cost, scores), unseen) < 0.9 * before


def test_the_state_is_everything_and_does_not_depend_on_batches_or_other_costs():
    batch, whole, state = samples(300), new_selector(COSTS), new_selector(("jaccard",)).trees
    whole.learn(*batch)
    for start, stop in (0, 1), (1, 1), (1, 77), (77, 300):
        resumed = new_selector(("jaccard",))
        resumed.trees = state
        resumed.learn(*(array[start:stop] for array in batch))
        state = resumed.trees
    assert state["jaccard"].tobytes() == whole.trees["jaccard"].tobytes()


def test_learning_never_writes_to_a_state_that_a_reader_may_hold():
    selector = new_selector(COSTS)
    held = selector.trees["f1"]
    selector.learn(*samples(50))
    assert np.array_equal(held, new_selector(COSTS).trees["f1"])
    assert not np.array_equal(held, selector.trees["f1"])


def test_scores_of_zero_and_one_leave_the_state_finite():
    selector, scores = new_selector(COSTS), np.repeat([[0.0], [1.0]] * 500, 8, axis=1)
    selector.learn(scores, scores == 0, np.full(1000, 8), np.array([8, 0] * 500))
    assert np.isfinite(selector.trees["f1"]).all()


def test_a_model_gives_sets_that_fit_the_input_and_keeps_them_in_its_file(tmp_path):
    random, words = np.random.default_rng(0), ["rye", "egg", "hops", "kale", "plum", "cod"]
    Y = [random.permutation(words)[: random.integers(1, 5)].tolist() for _ in range(600)]
    model = OPLT(costs="f1,jaccard,hamming")
    model.learn_many([" ".join(y) for y in Y], Y)
    model.save(tmp_path / "model")
    loaded = OPLT.load(tmp_path / "model")
    assert not np.array_equal(model._model.selector.trees["f1"], new_selector(COSTS).trees["f1"])
    assert np.array_equal(model._model.selector.trees["f1"], loaded._model.selector.trees["f1"])
    for cost in COSTS:
        for size in 1, 2, 4:
            chosen = loaded.rank_one(" ".join(words[:size]), select=cost)
            assert {label for label, _ in chosen} == set(words[:size])
