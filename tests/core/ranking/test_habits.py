"""A closed loop: the model predicts, and learns only what a habit of feedback sends back."""

import pickle
import random
from functools import cache
from itertools import islice

import numba
import numpy as np
import pytest

from oplt import OPLT, Example, InputError
from oplt.data.batch import Query
from oplt.data.edits import Served
from oplt.data.served import ServedScores
from oplt.ranking import calibration
from tests.core.streams import names

LABELS, BATCH = 30, 25


def records(count, seed, shift=0):
    """Labels come in threes that share words, so some records are clear and others are not."""
    rng = random.Random(seed)
    for _ in range(count):
        label = rng.randrange(LABELS)
        kin = [label // 3 * 3 + rng.randrange(3) for _ in range(4)]
        words = [f"t{label if rng.random() < 0.5 else one}w{rng.randrange(5)}" for one in kin]
        yield " ".join(words), f"label {(label + shift) % LABELS}"


def complete(text, true, shown):
    return Example(text, labels=(true,))


def corrections(text, true, shown):
    return None if true in shown[:1] else complete(text, true, shown)


def judged(text, true, shown):
    wrong = tuple(label for label in shown if label != true)
    return Example(text, labels=(true,) * (true in shown), rejected=wrong, partial=True)


def thumbs(text, true, shown):
    return judged(text, true, shown[:1])


def confirmations(text, true, shown):
    return Example(text, labels=(true,), partial=True)


def rejections(text, true, shown):
    return None if shown[0] == true else thumbs(text, true, shown)


HABITS = [complete, corrections, judged, thumbs, confirmations, rejections]
every_habit = pytest.mark.parametrize("habit", HABITS, ids=lambda habit: habit.__name__)


@cache
def _loaded():
    model = OPLT()
    model.learn_examples([complete(*record, []) for record in records(800, seed=0)])
    return pickle.dumps(model)


def loaded():
    return pickle.loads(_loaded())


def live(model, habit, stream, tells=True, follower=None):
    """Returns the examples learned before each collapse was reported.

    A `follower` is given the same counts and feedback, as a rebuild is."""
    stream, first, collapses = list(stream), model.n_examples, []
    for start in range(0, len(stream), BATCH):
        batch, served = stream[start : start + BATCH], ServedScores()
        rankings = model._model.rank([text for text, _ in batch], Query(3, served=served))
        counts = Served(served.take())
        if tells:
            model._model.edit(counts)
        sent = [habit(*one, names(shown)) for one, shown in zip(batch, rankings, strict=True)]
        if follower:
            follower._model.edit(counts)
            follower.learn_examples([*filter(None, sent)])
        before = model.n_examples - first
        collapses += [before + at for at in model.learn_examples([*filter(None, sent)]).collapses]
    return collapses


def measure(model):
    """P@1, and the best label's mean score."""
    texts, true = zip(*records(1000, seed=99), strict=True)
    labels, scores = zip(*(ranking[0] for ranking in model.rank_many(texts, 1)), strict=True)
    return np.mean(np.array(labels) == true), np.mean(scores)


@every_habit
def test_scores_and_quality_stay_true_and_nothing_is_unlearned(habit):
    model = loaded()
    before, _ = measure(model)
    assert live(model, habit, records(1500, seed=1)) == []
    p_at_1, mean_score = measure(model)
    assert p_at_1 > before - 0.03
    assert mean_score == pytest.approx(p_at_1, abs=0.08)
    assert model._model.assess().p_at_1 == pytest.approx(p_at_1, abs=0.08)


@pytest.mark.slow
@every_habit
def test_a_model_that_replays_the_feedback_on_another_is_as_good_and_knows_it(habit):
    model, rebuilt = loaded(), OPLT(seed=1)
    rebuilt.learn_examples([complete(*record, []) for record in records(750, seed=0)])
    live(model, habit, records(1500, seed=1), follower=rebuilt)
    p_at_1, mean_score = measure(rebuilt)
    assert p_at_1 > measure(model)[0] - 0.02
    assert mean_score == pytest.approx(p_at_1, abs=0.08)
    assert rebuilt._model.assess().p_at_1 == pytest.approx(p_at_1, abs=0.08)


@pytest.mark.parametrize("tells", [True, False])
def test_quality_is_unknown_while_wrong_partial_examples_come(tells):
    model, rng = loaded(), random.Random(0)
    wrong = [(text, f"label {rng.randrange(LABELS)}") for text, _ in records(300, seed=1)]
    live(model, confirmations, wrong, tells)
    assessment = model._model.assess()
    assert (assessment.is_unchecked, assessment.p_at_1) == (True, None)
    live(model, complete, records(600, seed=2))
    assert model._model.assess().p_at_1 == pytest.approx(measure(model)[0], abs=0.1)


def test_asking_only_about_the_most_doubtful_records_does_not_raise_the_scores():
    model, stream = loaded(), records(9000, seed=1)
    for _ in range(300):
        pool, served = [*islice(stream, 30)], ServedScores()
        rankings = model._model.rank([text for text, _ in pool], Query(1, served=served))
        model._model.edit(Served(served.take()))
        model.learn_examples([complete(*pool[np.argmin([r[0][1] for r in rankings])], [])])
    p_at_1, mean_score = measure(model)
    assert mean_score == pytest.approx(p_at_1, abs=0.1)
    # A record that it is sure of would count for more than one like those that it asked about.
    state = model._model.calibration.state
    rarity = numba.njit(lambda state, cost: calibration.rarity(state, cost))
    assert (rarity(state, 0.01), rarity(state, 6.0)) == (8, pytest.approx(1))


def test_data_that_is_always_predicted_rightly_is_taken_for_easy():
    model = OPLT()
    model.learn_examples([Example(f"w{n % 20} x{n}", labels=(f"l{n % 20}",)) for n in range(1500)])
    assert model._model.assess().p_at_1 > 0.95
    assert model.rank_one("w3 x9999")[0] == ("l3", pytest.approx(1, abs=0.05))


def test_it_tells_which_answers_get_feedback():
    rates = {}
    for habit in (complete, corrections):
        live(model := loaded(), habit, records(1500, seed=1))
        rates[habit] = model._model.assess().feedback_rates
    assert rates[complete] == pytest.approx((1, 1), abs=0.15)
    assert rates[corrections] == pytest.approx((0, 1), abs=0.3)


def test_without_served_scores_corrections_do_not_recalibrate_and_quality_is_unknown():
    live(model := loaded(), corrections, records(1500, seed=1), tells=False)
    p_at_1, mean_score = measure(model)
    assert p_at_1 - 0.2 < mean_score < p_at_1 + 0.05
    assessment = model._model.assess()
    assert (assessment.is_selective, assessment.p_at_1) == (True, None)


@pytest.mark.parametrize("habit", [complete, corrections, judged, thumbs, rejections])
def test_a_collapse_is_reported_soon(habit):
    assert live(model := loaded(), habit, records(400, seed=1)) == []
    assert live(model, habit, records(200, seed=2, shift=7))


def test_a_model_that_was_never_wrong_can_collapse_too():
    model = OPLT()
    sound = [Example(f"word{n % 20}", labels=(n % 20,)) for n in range(600)]
    assert model.learn_examples(sound).collapses == []
    assert model.learn_examples(
        [Example(f"word{n % 20}", labels=(n % 97,)) for n in range(300)]
    ).collapses


def test_a_change_of_habit_is_no_collapse_and_leaves_scores_true():
    model = loaded()
    habits = judged, rejections, corrections, confirmations, corrections, thumbs, complete
    for seed, habit in enumerate(habits, 1):
        assert live(model, habit, records(600, seed)) == []
        p_at_1, mean_score = measure(model)
        assert p_at_1 - 0.1 < mean_score < p_at_1 + 0.08


def test_it_does_not_matter_how_the_feedback_is_cut_or_whether_the_model_was_saved():
    whole, cut, served = loaded(), loaded(), ServedScores()
    texts, true = zip(*records(120, seed=1), strict=True)
    rankings = whole._model.rank([*texts], Query(3, served=served))
    counts = served.take()
    assert [sum(row) for row in counts] == [120, 600]
    habits = [complete, judged, thumbs, confirmations] * 30
    sent = [h(*one, names(r)) for h, r, *one in zip(habits, rankings, texts, true, strict=True)]
    for model in (whole, cut):
        model._model.edit(Served(counts))
    whole.learn_examples(sent)
    for start in range(0, 120, 7):
        cut.learn_examples(sent[start : start + 7])
        cut = pickle.loads(pickle.dumps(cut)) if start == 56 else cut
    assert whole.digest() == cut.digest()


@pytest.mark.parametrize("counts", [[], [[1] * 32], [[-1] * 32] * 2, [[np.nan] * 32] * 2], ids=len)
def test_bad_counts_are_refused(counts):
    with pytest.raises(InputError, match="counts"):
        loaded()._model.edit(Served(counts))


def test_under_corrections_scores_expect_as_many_errors_as_are_reported():
    """A quarter of the records now have a kindred label, which no score shows."""
    rng, model, noisy = random.Random(0), loaded(), []
    for text, true in records(4000, seed=1):
        number = int(true.split()[1])
        noisy.append((text, f"label {number // 3 * 3 + (number + (rng.random() < 0.25)) % 3}"))
    live(model, corrections, noisy[:1000])
    assert model._model.calibration.state.tally["bound"] < -0.1
    live(model, corrections, noisy[1000:3000])
    texts, true = zip(*noisy[3000:], strict=True)
    labels, scores = zip(*(ranking[0] for ranking in model.rank_many(texts, 1)), strict=True)
    assert np.mean(scores) == pytest.approx(np.mean(np.array(labels) == true), abs=0.08)


def test_corrections_that_come_in_large_batches_are_not_taken_for_too_many(monkeypatch):
    monkeypatch.setitem(globals(), "BATCH", 750)
    live(model := loaded(), corrections, records(3000, seed=1))
    assert model._model.calibration.state.tally["bound"] > -0.05


def serve(model, stream):
    """Predict and count. Returns the corrections that would follow."""
    stream, served = list(stream), ServedScores()
    rankings = model._model.rank([text for text, _ in stream], Query(1, served=served))
    model._model.edit(Served(served.take()))
    sent = (corrections(*one, names(shown)) for one, shown in zip(stream, rankings, strict=True))
    return [*filter(None, sent)]


def test_a_backlog_of_corrections_is_no_collapse():
    live(model := loaded(), corrections, records(500, seed=1))
    for correction, record in zip(serve(model, records(1000, 2)), records(150, 3), strict=False):
        serve(model, [record])
        assert model.learn_examples([correction]).collapses == []
    p_at_1, mean_score = measure(model)
    assert mean_score == pytest.approx(p_at_1, abs=0.08)


def test_corrections_of_predictions_that_were_not_counted_leave_the_scores_true():
    model = loaded()
    for seed in range(40):
        counted = live(model, corrections, records(BATCH, seed + 1))
        assert counted + live(model, corrections, records(2 * BATCH, -seed - 1), tells=False) == []
    p_at_1, mean_score = measure(model)
    assert mean_score == pytest.approx(p_at_1, abs=0.06)


def test_people_who_take_turns_with_other_habits_do_not_sink_the_scores():
    model = loaded()
    for seed in range(1, 13):
        live(model, complete, records(25, seed))
        live(model, corrections, records(200, 100 + seed))
    p_at_1, mean_score = measure(model)
    assert mean_score == pytest.approx(p_at_1, abs=0.03)


def test_late_corrections_of_labels_that_come_in_bursts_are_known_for_corrections():
    """The first corrections of a burst mend the model, so that it gets the others right."""
    live(model := loaded(), corrections, records(300, seed=1))
    _, before = measure(model)
    for number in range(80):
        bursts = [(f"new{one} too{one} t0w0", f"new {one}") for one in (2 * number, 2 * number + 1)]
        live(model, corrections, [*records(19, 100 + number), *bursts * 3])
    assert model._model.assess().feedback_rates[0] < 0.1
    assert measure(model)[1] > before - 0.05


def test_quality_is_unknown_if_most_of_the_labels_just_taught_are_taken_back():
    """An application files each record under the best label, and people correct it by id."""
    model = loaded()
    for seed, shift in [(1, 0), (2, 0), (3, 0), (4, 7), (5, 7)]:
        assert model._model.assess().p_at_1 is not None or shift
        stream = {f"{seed}-{at}": one for at, one in enumerate(records(50, seed, shift))}
        serve(model, stream.values())
        for id, (text, true) in stream.items():
            [shown] = names(model.rank_one(text, 1))
            filed, corrected = Example(text, labels=(shown,), id=id), Example(labels=(true,), id=id)
            model.learn_examples([filed] if shown == true else [filed, corrected])
    assert model._model.assess().is_unchecked


def test_no_rates_of_feedback_are_given_for_a_load_that_answers_no_predictions():
    live(model := loaded(), complete, records(50, seed=1))
    live(model, complete, records(200, seed=2), tells=False)
    assessment = model._model.assess()
    assert (assessment.knows_traffic, assessment.feedback_rates) == (True, None)


@pytest.mark.parametrize("name", ["include", "exclude", "known"])
def test_a_filter_does_not_change_what_is_counted(name):
    model, plain, filtered = loaded()._model, ServedScores(), ServedScores()
    texts = [text for text, _ in records(50, seed=1)]
    model.rank(texts, Query(3, served=plain))
    model.rank(texts, Query(3, served=filtered, **{name: ["label 1", "label 2"]}))
    assert filtered.take()[0] == plain.take()[0]
