"""The fair benchmark's choosing, keeping and comparing, with peers that need no package."""

import json

import pytest

from benchmarks import batch_peers, data, fair, peer_features, tuning
from benchmarks.batch_peers import Peer
from benchmarks.data import Split
from oplt import Example


def scored(p1, p5=0.0):
    return {"figures": {"p@1": p1, "p@5": p5, "psp@5": 0.0, "ndcg@5": 0.0}}


def constant(split, folder, *, answer="first", autotune=0, most=1000):
    """Gives every input the label of the training examples, or another."""
    if len(split.y_train) > most:
        raise MemoryError

    def train():
        if autotune:
            train.tuned = {"answer": "first"}
        return 0 if answer == "first" else 1

    return train, lambda label: [[label]] * len(split.y_test)


@pytest.fixture
def tuner(monkeypatch):
    """Training says "a" and the test says "b". Runs stay in this process, with no memory cap."""
    monkeypatch.setattr(tuning.measuring, "isolated", lambda work, *given: work(*given))
    monkeypatch.setattr(tuning.resource, "setrlimit", lambda *_: None)
    train = [Example(text=f"text {i}", labels=("a",)) for i in range(50)]
    return tuning.Tuner(train, [Example(text="text", labels=("b",))])


def test_a_stage_changes_the_best_options_so_far():
    def attempt(options):
        return scored(options["x"]) | {"options": options}

    trials = tuning.search([[{"x": 1}, {"x": 3}, {"x": 2}], [{"c": 9}]], attempt)
    assert trials[-1]["options"] == {"x": 3, "c": 9}


@pytest.mark.slow
def test_the_test_examples_have_no_say_in_the_choice(tuner):
    result = tuner.result(Peer("", constant, [[{"answer": "other"}, {"answer": "first"}]]))
    assert result["options"] == {"answer": "first"}
    assert [trial["figures"]["p@1"] for trial in result["trials"]] == [0, 100]
    assert result["figures"]["p@1"] == 0


@pytest.mark.slow
def test_the_last_fit_takes_what_autotune_found_and_does_not_search(tuner):
    result = tuner.result(Peer("", constant, [[{"autotune": 5}]]))
    assert result["options"] == {"answer": "first"}
    assert "autotune_seconds" not in result


@pytest.mark.slow
def test_options_that_fail_on_all_examples_give_way_to_the_next_best(tuner):
    result = tuner.result(Peer("", constant, [[{"most": 49}, {"answer": "other"}]]))
    assert result["options"] == {"answer": "other"}
    assert [failure["options"] for failure in result["failures"]] == [{"most": 49}]


@pytest.mark.slow
def test_a_result_is_kept_until_the_data_changes_or_all_are_asked_for(tuner, tmp_path, monkeypatch):
    monkeypatch.setattr(fair, "CACHE", tmp_path / "cache")
    monkeypatch.setattr(batch_peers, "peers", lambda _: {"peer": Peer("pytest", constant, [[{}]])})
    monkeypatch.setitem(data.FILES, "tiny", ("tiny.txt", None, None))
    (tmp_path / "tiny.txt").write_text("__label__a text\n" * 50)

    def result(fit):
        return fair.peer_results(tmp_path, "tiny", fit)["peer"]

    assert result("none") is None
    assert result("missing")["figures"]["p@1"] == 100
    next(fair.CACHE.glob("*/peer.json")).write_text(json.dumps(scored(7)))
    assert result("missing") == scored(7)
    assert result("all")["figures"]["p@1"] == 100
    (tmp_path / "tiny.txt").write_text("__label__b text\n" * 50)
    assert result("none") is None


def test_each_margin_is_over_the_best_peer_at_that_figure(capsys):
    ours = {name: {"oplt": scored(60, 20)} for name in "ABC"}
    peers = {
        "A": {"x": scored(61, 10), "y": scored(50, 18)},
        "B": {"x": scored(55, 20), "y": None},
        "C": {"x": {"failed": "crashed"}},
    }
    fair.print_margins(ours, peers)
    assert capsys.readouterr().out.splitlines()[-4:] == [
        "| A | x / y | 61.0 / 18.0 | -1.0 / +2.0 |",
        "| B (peers missing) | x | 55.0 / 20.0 | +5.0 / +0.0 |",
        "| C | not compared |  |  |",
        "| Mean of 2 |  |  | +2.0 / +1.0 |",
    ]


def test_features_by_field_tell_a_title_from_an_abstract_and_ignore_unmet_words():
    train = [{"title": "rye", "abstract": "oat " * 60}, {"title": "oat", "abstract": "rye " * 60}]
    test = [{"title": "rye", "abstract": "oat"}, {"title": "oat", "abstract": "rye"}, "unmet"]
    split = Split(train, [[0], [1]], test, [[0], [1], [1]])
    joined = peer_features.vectorized(split, peer_features.WORDS).x_test.toarray().tolist()
    apart = peer_features.vectorized(split, peer_features.FIELD_WORDS).x_test.toarray().tolist()
    assert joined[0] == joined[1]
    assert apart[0] != apart[1]
    assert not any(apart[2])
