"""What the store of examples adds, and that they undo nothing that people did."""

import io
import pickle
import random

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

from oplt import OPLT, Example
from oplt.compiled.records import NONE
from oplt.features import inputs
from oplt.memory.rehearsal import recall
from oplt.ranking import known
from tests.core.streams import about, examples, names, precision, score, stream, trained


def confusable(count, seed):
    """Twenty labels in four groups. A group's words are shared, and a label's own are weak."""
    rng = random.Random(seed)
    for _ in range(count):
        label = rng.randrange(20)
        words = [f"g{label % 4}w{rng.randrange(6)}" for _ in range(4)]
        words += [f"o{(label + rng.randrange(3) * 4) % 20}w{rng.randrange(3)}" for _ in range(5)]
        yield Example(" ".join(words), labels=(f"l{label:02}",))


def learned(data, **settings):
    model = OPLT(**settings)
    model.learn_examples(data)
    return model


def remembered(model):
    """The label numbers of each example in the memory."""
    store = model._model.store
    return [store.answer(number).labels for number in np.flatnonzero(store.entries["removed"] == 0)]


def test_a_sorted_stream_is_learned_nearly_as_well_as_a_shuffled_one():
    data, tests = list(confusable(2000, 0)), list(confusable(1000, 1))
    by_label = sorted(data, key=lambda example: example.labels)
    shuffled = precision(learned(data), tests)
    assert precision(learned(by_label), tests) > shuffled - 0.06
    assert precision(learned(by_label, preset="fast"), tests) < shuffled - 0.15


def test_neighbours_are_those_of_a_search_through_all_examples():
    model, (texts, _) = OPLT(), stream(330, 60)
    parts, stored = model._model, []
    for index, text in enumerate(texts):
        vectors, _ = parts.vectorizer.weigh(inputs.pack_list([text]))
        end = vectors.bounds[1] - 1
        stored.append(dict(zip(vectors.keys[:end], vectors.values[:end], strict=True)))
        near = parts.store.find(vectors, np.ones(1, bool))
        if index > 300:
            own = stored[-1]
            products = [sum(own[k] * x[k] for k in own.keys() & x.keys()) for x in stored[:-1]]
            cosines = np.array(products) / parts.recipe.features.text_scale**2
            assert NONE not in near.entries[0, :3]
            assert near.cosines[0, 0] == pytest.approx(cosines.max(), abs=0.05)
            assert near.cosines[0, 0] == pytest.approx(cosines[near.entries[0, 0]], abs=0.05)
        model.learn_one(text, ["any"])


def test_a_correction_replaces_the_example_of_its_id():
    model = trained()
    model.learn_examples([Example("quince jelly", labels=("label 1",), id="Ω 7")])
    assert model.explain_one("quince jelly", ["label 1"])[0].neighbours[0][0] == "Ω 7"
    model.learn_examples([Example("quince jelly", labels=("label 2",), id="Ω 7")])
    wrong, right = model.explain_one("quince jelly", ["label 1", "label 2"])
    assert (wrong.neighbours, right.neighbours) == ([], [("Ω 7", pytest.approx(1, abs=0.02))])
    assert model.rank_one("quince jelly")[0][0] == "label 2"


def test_a_partial_correction_amends_it():
    model = trained()
    model.learn_examples([Example("quince jelly", labels=("label 1", "label 2"), id="a")])
    amendment = Example("quince jelly", None, ("label 3",), True, ("label 1",), "a")
    model.learn_examples([amendment])
    found = model.explain_one("quince jelly", ["label 1", "label 2", "label 3"])
    assert [len(one.neighbours) for one in found] == [0, 1, 1]
    assert sorted(names(model.rank_one("quince jelly", 2))) == ["label 2", "label 3"]


def test_a_rejection_lasts_until_the_label_is_given_again():
    model, text = trained(), about(0) + " quince"
    model.learn_one(text, [], partial=True, rejected=["label 0"])
    model.learn_many(*stream(300, 60, seed=3))
    assert score(model, text, "label 0") < 0.5 < score(model, "t0w0 t0w1 n5", "label 0")
    model.learn_one(text, ["label 0"])
    assert score(model, text, "label 0") > 0.5


def test_a_new_label_is_suggested_after_one_example():
    model = trained(2000)
    for index, text in enumerate(stream(40, 60, seed=4)[0]):
        model.learn_one(text, [f"x{index:03}"])
        assert f"x{index:03}" in names(model.rank_one(text))


def test_a_change_of_meaning_is_followed_as_fast_as_by_the_tree_alone():
    swap = {"label 0": "label 1", "label 1": "label 0"}
    texts, label_sets = stream(600, 60, seed=1, most=1)
    errors = {}
    for preset in ("fast", "accurate"):
        model, errors[preset] = learned(examples(2000, 60, most=1), preset=preset), 0
        for text, (label,) in zip(texts, label_sets, strict=True):
            errors[preset] += label in swap and model.rank_one(text)[0][0] != swap[label]
            model.learn_one(text, [swap.get(label, label)])
    assert 0 < errors["accurate"] <= 1.2 * errors["fast"]


def test_a_merged_label_is_first_wherever_a_part_was_sure_and_right():
    model, tests = learned(confusable(2000, 0)), list(confusable(300, 1))
    parts = {"l01", "l05", "l06"}
    were = [x for x in tests if parts & {*x.labels} & {*names(model.rank_one(x, threshold=0.8))}]
    model.merge_labels(sorted(parts), "all")
    model = pickle.loads(pickle.dumps(model))
    assert len(were) > 20
    assert all(model.rank_one(x)[0][0] == "all" for x in were)
    assert not parts & {label for x in were for label in names(model.rank_one(x, None))}


def test_no_source_proposes_a_retired_label():
    model = OPLT()
    model.load_vocabulary({"plums": None}, teach=False)
    model.learn_many(["plums and pears", "ripe plums", "pears"], [["plums"], ["plums"], ["pears"]])
    for one in (model, pickle.loads(pickle.dumps(model))):
        assert names(one.rank_one("ripe plums", None, known=["x"])) == ["pears"]
    model.restore_label("plums")
    assert model.rank_one("ripe plums")[0][0] == "plums"


def test_a_full_memory_keeps_rare_labels_longer():
    model = OPLT(max_memory="2MB")
    texts = stream(6000, 10, noise=10)[0]
    model.learn_many(texts, [[f"r{n:04}" if n % 20 == 0 else n % 3] for n in range(len(texts))])
    held = [model._model.labels.names[labels[0]] for labels in remembered(model)]
    assert len(held) < 3000
    assert np.mean([type(label) is str for label in held]) > 2 / 20
    assert model.memory_bytes <= 2e6


def test_the_file_holds_no_text():
    model = trained()
    model.learn_examples([Example("zyzzyva", labels=("label 1",), id="record-1")])
    model.save(file := io.BytesIO())
    assert b"record-1" in file.getvalue()
    assert not any("zyzzyva".encode(code) in file.getvalue() for code in ("utf-8", "utf-32-le"))


def test_a_known_label_raises_those_that_go_with_it():
    rng, model = random.Random(0), OPLT()
    pairs = [rng.randrange(30) for _ in range(900)]
    model.learn_many(["a record"] * 900, [[f"a{n}", f"b{n}"] for n in pairs])
    assert all(f"b{n}" in names(model.rank_one("a record", 3, known=[f"a{n}"])) for n in range(30))


def test_the_index_of_known_labels_follows_the_store():
    model, more = OPLT(max_memory="2MB"), examples(4000, 40, noise=10)
    for start in range(0, len(more), 500):
        model.learn_examples(more[start : start + 500])
        model.learn_examples([Example(about(7), labels=("label 3", f"new {start}"), id="r")])
        if start == 1000:
            model.merge_labels(["label 2"], "label 3")
        copy, query = pickle.loads(pickle.dumps(model)), {"known": ["label 3", "label 30"], "k": 9}
        assert model.rank_one(about(7), **query) == copy.rank_one(about(7), **query)
    assert len(remembered(model)) < len(more)


def test_the_store_cannot_be_copied_while_its_index_of_known_labels_is_read(monkeypatch):
    model, extend, was_locked = trained(), known._extend, []

    def watched(index, held):
        was_locked.append(model._model.store.lock.writing._access.locked())
        return extend(index, held)

    monkeypatch.setattr(known, "_extend", watched)
    model.rank_one(about(7), known=["label 3"])
    assert set(was_locked) == {True}


def test_the_neighbours_are_the_nearest_live_entries_by_their_true_cosines():
    model = OPLT()
    model.learn_examples(examples(300, 60))
    # These fill the best places in the index, and are then withdrawn.
    model.learn_examples([Example(about(9), labels=("gone",), id=f"r{n}") for n in range(40)])
    for n in range(40):
        model.withdraw(f"r{n}")
    store, texts = model._model.store, [about(9), *stream(20, 60, seed=5)[0]]

    def matrix(vectors):
        keys, values, bounds = (part[: vectors.bounds[-1]] for part in vectors)
        values = values * ~np.isin(np.arange(len(values)), bounds - 1)  # The bias.
        return normalize(
            sparse.csr_array((values, keys % 999_983, bounds), (len(bounds) - 1, 999_983))
        )

    live, asked = (
        store.learnable(np.arange(len(store.entries))),
        model._model.inputs(texts, range(21)),
    )
    true = (matrix(asked.vectors) @ matrix(recall(store.held, live)[0]).T).toarray()
    _, numbers, cosines = store.find(asked.vectors, asked.familiar)
    assert np.isin(numbers[0], live).all()
    assert np.median(abs(cosines[:, :3] - -np.sort(-true)[:, :3])) < 1e-3
    assert np.allclose(cosines[:, 0], true.max(axis=1), atol=0.06)


def test_a_merge_does_not_turn_a_rejection_against_the_label_that_was_given():
    model = trained()
    model.learn_one("quince jelly", ["label 1"], rejected=["label 2"])
    model.merge_labels(["label 2"], "label 1")
    assert score(model, "quince jelly", "label 1") > 0.3


def test_an_amendment_does_not_undo_a_rejection():
    model = trained()
    model.learn_examples([Example(about(1), labels=("label 1",), id="a")])
    model.learn_one(about(1), [], partial=True, rejected=["label 1"])
    model.learn_examples([Example(about(1), labels=("label 2",), partial=True, id="a")])
    assert score(model, about(1), "label 1") < 0.5


def test_a_rejection_counts_on_dense_numbers_of_either_sign():
    rng, model = np.random.default_rng(0), OPLT()
    classes = rng.integers(0, 3, 400)
    X = rng.normal(size=(3, 600))[classes] + rng.normal(size=(400, 600))
    model.learn_many(X[:390], classes[:390, None].tolist())
    for row, label in zip(X[390:], classes[390:].tolist(), strict=True):
        model.learn_one(x := dict(enumerate(row)), [], partial=True, rejected=[label])
        assert score(model, x, label) < 0.5


def test_replaced_examples_do_not_crowd_out_neighbours():
    model = trained()
    model.learn_examples([Example(about(1), labels=("label 1",), id=f"{n}") for n in range(5)])
    model.learn_examples([Example(about(1) + " a", labels=("label 1",), id="often")] * 40)
    assert len(model.explain_one(about(1) + " a", ["label 1"])[0].neighbours) == 6


def test_a_rename_moves_no_score():
    model = OPLT()
    model.learn_many(["bread with rye", "iced cake"] * 5, [["bread"], ["cake"]] * 5)
    before = score(model, "some bread", "bread")
    model.rename_label("bread", "L123")
    assert score(model, "some bread", "L123") == before


def test_a_threshold_is_a_plain_cut_with_known_labels_too():
    model = trained(1500, 200)
    for text in stream(10, 200, seed=2)[0]:
        whole = model.rank_one(text, None, known=["label 30"])
        cut = model.rank_one(text, None, threshold=whole[20][1], known=["label 30"])
        assert cut == [pair for pair in whole if pair[1] >= whole[20][1]]


def test_a_model_loads_after_any_lowering_of_its_ceiling():
    model = trained()
    held = model._model.store.bytes
    for ceiling in range(8 * held + 1200, 8 * held - 200, -100):
        model.reconfigure(max_memory=ceiling, accept_loss=True)
        model = pickle.loads(pickle.dumps(model))
    assert model._model.store.bytes < held
