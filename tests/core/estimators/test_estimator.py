import inspect
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from river import checks, datasets, feature_extraction
from scipy import sparse

from oplt import OPLT, ConflictError, Example, InputError, Settings
from tests.core.streams import examples, names, stream, trained


def test_river_accepts_it(monkeypatch):
    monkeypatch.setattr(datasets, "Music", datasets.Yeast)
    checks.check_estimator(OPLT())


def test_it_ends_a_river_pipeline():
    pipeline = feature_extraction.TFIDF() | OPLT()
    for _ in range(10):
        pipeline.learn_one("rye sourdough loaf", {"bread": True, "cake": False})
        pipeline.learn_one("sponge with icing", {"bread": False, "cake": True})
    assert pipeline.predict_one("rye loaf") == {"bread": True, "cake": False}
    probabilities = pipeline.predict_proba_one("sponge icing")["cake"]
    assert probabilities[True] == pytest.approx(1 - probabilities[False])
    assert probabilities[True] > 0.5


def test_its_arguments_are_the_settings():
    defaults = {name: p.default for name, p in inspect.signature(OPLT).parameters.items()}
    assert defaults == Settings().to_dict()
    assert OPLT(arity=3, max_memory="5MB").clone().settings == Settings(arity=3, max_memory=5e6)


def test_column_j_is_the_feature_named_j():
    matrix = sparse.random(200, 40, 0.2, format="csr", random_state=0) * 3
    labels = [[int(row.argmax()) % 9] for row in matrix]
    by_number = [
        dict(zip(row.indices[::-1].tolist(), row.data[::-1], strict=True)) for row in matrix
    ]
    by_name = [{str(key): value for key, value in row.items()} for row in by_number]
    indicators = sparse.csr_array(np.eye(9)[np.ravel(labels)])
    digests = set()
    for X, Y in [
        (matrix, labels),
        (matrix.tocoo(), indicators),
        (by_number, labels),
        (by_name, labels),
    ]:
        model = OPLT()
        model.learn_many(X, Y)
        digests.add(model.digest())
    assert len(digests) == 1
    assert model.rank_many(matrix) == model.rank_many(matrix.toarray()) == model.rank_many(by_name)


def test_a_bad_matrix_is_named():
    with pytest.raises(InputError, match=r"X\[1, 2\]: must be finite"):
        OPLT().learn_many(sparse.csr_array([[1, 0, 0], [0, 0, np.nan]]), [["a"], ["b"]])
    with pytest.raises(InputError, match="Y: has 1 examples, but X has 2"):
        OPLT().learn_many(sparse.eye(2), [["a"]])


def test_the_size_of_a_number_is_learned():
    model = OPLT()
    model.learn_many([{"price": 3}, {"price": 3000}] * 300, [["cheap"], ["dear"]] * 300)
    assert [model.rank_one({"price": p})[0][0] for p in (2, 5000)] == ["cheap", "dear"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{}, {"trees": 2}, {"max_memory": "1MB"}, {"growth": "cpet", "max_memory": "1MB"}],
    ids=str,
)
def test_batches_predictions_and_saves_leave_no_trace(settings, tmp_path):
    data = examples(700, 300, noise=45 if "max_memory" in settings else 12)
    for example in data[::50]:
        example.rejected = tuple({"label 0", "label 299"} - set(example.labels))
    for example in data[7::40]:
        example.partial = True
    whole, single, cut = OPLT(**settings), OPLT(**settings), OPLT(**settings)
    whole.learn_examples(data)
    for e in data:
        single.learn_one(e.text, set(e.labels), partial=e.partial, rejected=e.rejected)
    for start in range(0, len(data), 133):
        cut.learn_examples(data[start : start + 133])
        cut.rank_one(data[start].text, select="rare")
        cut.save(tmp_path / "model")
        cut = OPLT.load(tmp_path / "model")
    assert whole.digest() == single.digest() == cut.digest()
    assert (whole.shape.evicted_rows > 0) == ("max_memory" in settings)


def test_another_process_reaches_the_same_bits():
    script = (
        "from tests.core.streams import *; texts, labels = stream(300, 80); model = OPLT();"
        "model.learn_many(texts, map(set, labels)); print(model.digest())"
    )
    environment = os.environ | {"PYTHONHASHSEED": "123"}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert output.strip() == trained(300, 80).digest()


def test_epochs_learn_again_but_count_once():
    once, twice = trained(), OPLT()
    twice.learn_many(*stream(600, 60), epochs=2)
    assert twice.list_labels() == once.list_labels()
    assert twice.n_examples == 600
    assert twice.rank_one("t5w1") != once.rank_one("t5w1")
    once.learn_examples(examples(600, 60), again=True)
    assert once.digest() == twice.digest()


def test_past_max_labels_an_example_is_refused_and_changes_nothing():
    model, twin = OPLT(max_labels=2), OPLT(max_labels=2)
    data = [
        Example("a", labels=("a",)),
        Example("b", labels=("b", "c")),
        Example("d", labels=("d",)),
    ]
    learned = model.learn_examples(data)
    twin.learn_examples(data[::2])
    assert (list(learned.refused), learned.introduced) == ([1], [0, 2])
    for refuse in (lambda: model.check_example(data[1]), lambda: model.learn_one("x", ["x"])):
        with pytest.raises(ConflictError, match=r"max_labels \(2\)"):
            refuse()
    assert model.digest() == twin.digest()


def test_only_live_settings_change_once_it_has_learned():
    model = OPLT()
    model.load_vocabulary({"a": "Apples"}, teach=False)
    model.reconfigure(arity=3)
    model.learn_one("text", ["a"])
    model.reconfigure(costs="hamming,f1", arity=3)
    with pytest.raises(ConflictError, match="arity"):
        model.reconfigure(arity=4)
    assert (model.arity, model.costs, model.label_info("a").name) == (3, "f1,hamming", "Apples")


@pytest.mark.slow
@pytest.mark.parametrize("trees", [1, 2])
def test_ranking_goes_on_while_another_thread_grows_and_evicts(trees):
    model = OPLT(max_memory="1MB", trees=trees)
    model.learn_one("t0w0", ["label 0"])
    learner = threading.Thread(target=model.learn_many, args=stream(1200, 400, noise=25))
    learner.start()
    answers = 0
    while learner.is_alive():
        ranking = model.rank_one("t0w0 t0w1", select=[None, "rare", "f1"][answers % 3])
        assert ranking
        assert all(0 <= score <= 1 for _, score in ranking)
        model.list_labels(limit=1), model.node(), model.explain_one("t0w0", names(ranking))
        answers += 1
    assert answers
    assert model.shape.evicted_rows


def test_importing_the_package_loads_no_kernels():
    script = (
        "import sys, oplt, oplt.formats, oplt.metrics; print({'numba', 'river'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "bad",
    [
        {"text": "a", "labels": ["a"]},
        Example("a", labels="bread"),
        Example("a", labels=(["a"],)),
        Example("a", labels={"a": "False"}),
        Example("a", labels=("a",), rejected=("a",)),
        Example({"title": None}, labels=("a",)),
        Example("\ud800", labels=("a",)),
        Example(features={"a": np.nan}, labels=("a",)),
        Example(features={1: 2.0}, labels=("a",)),
    ],
    ids=ascii,
)
def test_a_malformed_example_built_by_hand_stops_its_whole_batch(bad):
    model = OPLT()
    with pytest.raises(InputError, match=r"examples\[1500\]"):
        model.learn_examples([*examples(1500, 5), bad])
    assert model.digest() == OPLT().digest()


def test_examples_may_come_from_a_generator():
    model = OPLT()
    with model.loading():
        model.learn_examples(iter(examples(600, 60)))
    assert model.digest() == trained().digest()


def test_a_float_cannot_hide_behind_an_equal_integer_label():
    with pytest.raises(InputError, match=r"Y\[0\]"):
        OPLT().learn_many(["a", "b"], [[1, 1.0], [2]])


def test_each_input_has_known_labels_of_its_own():
    model = OPLT()
    model.learn_many(["rye loaf", "sponge"], [["bread", "rye"], ["cake"]])
    rankings = model.rank_many(["rye loaf"] * 2, known=[["bread", "never seen"], []])
    assert rankings == [model.rank_one("rye loaf", known=["bread"]), model.rank_one("rye loaf")]
    assert {label for label, _ in rankings[0]} == {"rye", "cake"}
    for wrong, field in ([["bread"]] * 2, "known: has 2"), ([[" "]], r"known\[0\]"):
        with pytest.raises(InputError, match=field):
            model.rank_many(["rye loaf"], known=wrong)
