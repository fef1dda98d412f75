"""Newer examples outvote older ones where a kind of input has moved, and nowhere else."""

import math
import pickle
import random
from itertools import islice

import numpy as np
import pytest

from oplt import OPLT, Example
from oplt.memory.moves.change_points import change_point
from oplt.memory.store import ExampleStore
from tests.core.streams import precision, saved, score

KINDS = 24


def tickets(count, seed, moved=None, kinds=range(KINDS)):
    """Kinds of text in four queues. Kinds that differ by twelve share some of their words."""
    rng, examples = random.Random(seed), []
    for _ in range(count):
        kind = rng.choice(kinds)
        words = [f"k{kind}x{n}" for n in rng.sample(range(12), 3)]
        words += [f"s{kind % 12}y{rng.randrange(4)}", *(f"n{rng.randrange(300)}" for _ in "abc")]
        queue = (moved or {}).get(kind, f"queue {kind // 6}")
        examples.append(Example(" ".join(words), labels=(queue,)))
    return examples


def payment(rng, payee, category=None, account="current", id=None):
    text = f"CARD PAYMENT {payee} {rng.randrange(10_000)}"
    labels = () if category is None else (category,)
    return Example(text, {f"account={account}": 1.0}, labels, id=id)


PAYEES = {"GREENGATE STORES": "food", "OLD MILL BAKERY": "food", "NORTHERN RAIL": "travel"}


def bank_model(rng):
    rows = [payment(rng, *pair) for pair in PAYEES.items() for _ in range(29)]
    rows += [payment(rng, f"STALL{n}", "food") for n in range(10)]
    return learned(rng.sample(rows, len(rows)))


def learned(examples):
    model = OPLT()
    model.learn_examples(examples)
    return model


def moved_entries(model):
    return np.count_nonzero(model._model.store.entries["moved_to"])


def test_the_change_point_is_that_of_a_search_through_all_places():
    def fit(part):
        return sum(math.log(part.count(value) / len(part)) for value in part)

    rng = random.Random(0)
    values = [rng.random() < (0.05 if n < 150 else 0.5) for n in range(180)]
    ratio, place = max((fit(values[:n]) + fit(values[n:]) - fit(values), n) for n in range(180))
    assert change_point(np.array(values)) == (pytest.approx(ratio), place)
    assert change_point(np.array([True] * 9 + [False] * 90))[0] == 0


@pytest.mark.parametrize("queue", ["queue 3", "a new queue"])
def test_kinds_that_move_take_their_older_examples_along(queue):
    moved = {0: queue, 7: queue}
    model = learned(tickets(1500, 0) + tickets(300, 1, moved))
    assert precision(model, tickets(100, 2, moved, [*moved])) > 0.9
    assert precision(model, tickets(300, 2, moved, [*{*range(KINDS)} - {*moved}])) > 0.97


def test_a_kind_can_move_back():
    model = learned(tickets(1000, 0) + tickets(550, 1, {0: "queue 3"}))
    assert precision(model, tickets(50, 2, {0: "queue 3"}, [0])) > 0.9
    model.learn_examples(tickets(550, 3))
    assert precision(model, tickets(50, 2, kinds=[0])) > 0.8


def test_a_move_is_the_same_however_the_stream_is_cut_and_saved():
    rng = random.Random(0)
    examples = tickets(700, 0) + [payment(rng, "GREENGATE STORES", "food") for _ in range(29)]
    examples = rng.sample(examples, len(examples)) + tickets(550, 1, {0: "queue 3"})
    for place in (800, 810, 820, 830):
        examples.insert(place, payment(rng, "GREENGATE STORES", "home"))
    whole, cut = learned(examples), OPLT()
    for start in range(0, len(examples), 91):
        cut = pickle.loads(pickle.dumps(cut))
        cut.learn_examples(examples[start : start + 91])
    assert moved_entries(whole) > 50
    assert saved(whole) == saved(cut)


def noisy(examples):
    rng = random.Random(0)
    others = (rng.choice(examples) if rng.random() < 0.2 else x for x in examples)
    return [Example(x.text, labels=y.labels) for x, y in zip(examples, others, strict=True)]


@pytest.mark.parametrize(
    "examples",
    [
        noisy(tickets(1200, 0)),
        sorted(tickets(1200, 0), key=lambda example: example.labels),
        tickets(600, 0, kinds=range(12)) + tickets(600, 1, kinds=range(12, KINDS)),
        tickets(600, 0, kinds=range(20)) + tickets(600, 1),
    ],
    ids=["noise", "sorted", "stages", "new kinds"],
)
def test_nothing_else_is_taken_for_a_move(examples):
    assert moved_entries(learned(examples)) == 0


@pytest.mark.parametrize(
    "classes", [np.repeat([0, 1, 2], 100), np.array([0, 1] * 100 + [2, 3] * 100)]
)
def test_classes_that_overlap_in_a_sorted_or_staged_table_have_not_moved(classes):
    model = OPLT()
    X = np.random.default_rng(0).normal(size=(len(classes), 1)) + classes[:, None]
    model.learn_many(X, classes[:, None].tolist())
    assert moved_entries(model) == 0


def test_a_payee_changes_its_category_after_three_corrections():
    model = bank_model(rng := random.Random(0))
    model.learn_examples([payment(rng, "GREENGATE STORES", "home") for _ in range(2)])
    assert moved_entries(model) == 0
    model.learn_examples([payment(rng, "GREENGATE STORES", "home")])
    assert score(model, payment(rng, "GREENGATE STORES"), "home") > 0.8
    assert moved_entries(model) == 29


def mixed_payments(count, seed, first):
    """Five of forty payees always have two categories. The first payee has that one."""
    rng, examples = random.Random(seed), []
    for payee in (rng.randrange(40) for _ in range(count)):
        category = "other" if payee >= 35 and rng.random() < 0.3 else f"c{payee % 6}"
        name = f"PAYEE{payee}A SHOP{payee}B TOWN{payee}C"
        examples.append(payment(rng, name, category if payee else first))
    return examples


def test_a_move_is_followed_at_once_among_mixed_kinds_and_takes_none_of_them_along():
    before = pickle.dumps(learned(mixed_payments(8000, 0, "c0")))
    for seed in (1, 2):
        model, later = pickle.loads(before), mixed_payments(800, seed, "c3")
        model.learn_examples(later[:200])
        moved = moved_entries(model)
        model.learn_examples(later[200:])
        assert 150 < moved == moved_entries(model) < 250


def test_a_payee_keeps_its_category_in_the_account_that_did_not_change():
    model = bank_model(rng := random.Random(0))
    model.learn_examples([payment(rng, "GREENGATE STORES", "work", "business") for _ in range(6)])
    assert model.rank_one(payment(rng, "GREENGATE STORES"))[0][0] == "food"


@pytest.mark.parametrize("undo", [{"withdrawn": True}, {"labels": ("food",)}])
def test_a_move_is_undone_with_the_examples_that_made_it(undo):
    model = bank_model(rng := random.Random(0))
    model.learn_examples([payment(rng, "GREENGATE STORES", "travel", id=id) for id in "abc"])
    assert moved_entries(model) == 29
    model.learn_examples([Example(id=id, **undo) for id in "abc"])
    assert moved_entries(model) == 0
    assert model.rank_one(payment(rng, "GREENGATE STORES"))[0][0] == "food"


def test_a_move_survives_a_merge_of_its_labels():
    model = bank_model(rng := random.Random(0))
    model.learn_examples([payment(rng, "GREENGATE STORES", "home", id=id) for id in "abc"])
    model.merge_labels(["home", "food"], "living")
    model = pickle.loads(pickle.dumps(model))
    model.learn_examples([Example(id="a", withdrawn=True), *tickets(128, 0)])
    assert model.rank_one(payment(rng, "GREENGATE STORES"))[0][0] == "living"


def repeats(count):
    """Few words, and one label that is on most of the texts."""
    rng = random.Random(0)
    drawn = (sorted({int(rng.paretovariate(0.4)) % 500 for _ in range(3)}) for _ in range(count))
    texts = ((" ".join(f"w{y}x{rng.randrange(8)}" for y in own * 3), own) for own in drawn)
    return [Example(text, labels=tuple(own)) for text, own in texts]


def test_the_searches_for_moves_stay_in_proportion_to_a_stream_of_repeats(monkeypatch):
    model, searched, search = learned((stream := repeats(16_000))[:8000]), [], ExampleStore.near
    monkeypatch.setattr(
        ExampleStore, "near", lambda store, own: searched.append(len(own)) or search(store, own)
    )
    model.learn_examples(stream[8000:])
    assert 0 < sum(searched) < 8 * 8000


def test_a_move_is_followed_amid_repeats_and_across_a_save():
    moved, others = {0: "queue 3"}, iter(repeats(10_000))
    stream = [x for own in tickets(2000, 0) for x in (own, *islice(others, 4))]
    later = [x for own in tickets(1000, 1, moved) for x in (own, *islice(others, 2))]
    whole = learned(stream)
    cut = pickle.loads(pickle.dumps(whole))
    for model in whole, cut:
        model.learn_examples(later)
    inner = whole._model
    assert inner.labels.number("queue 3") + 1 in inner.store.entries["moved_to"]
    assert precision(whole, tickets(50, 2, moved, [0])) > 0.9
    assert saved(whole) == saved(cut)


@pytest.mark.parametrize(("labels", "is_witness"), [("a", True), ("ab", True), ("abc", False)])
def test_an_example_with_many_unexpected_labels_is_no_witness(labels, is_witness):
    model = OPLT()
    model.learn_examples(steady := tickets(200, seed=0))
    model.learn_examples([Example(steady[0].text, labels=tuple(labels))])
    assert bool(model._model.store.entries[-1]["instead"]) == is_witness
