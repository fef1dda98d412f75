"""Served scores reach the model through the log."""

import json
import os
import random
from unittest import mock

import numpy as np
import pytest

from oplt_service.errors import UnavailableError
from oplt_service.events import START, Feedback, decode, encode
from tests.service.processes import until
from tests.service.replica.rebuild.driving import SPAM, WITHOUT_BOT, Model
from tests.service.sites import MODEL, example, run
from tests.service.test_migration import migrate


def ask(handle, number=0, **options):
    asked = {"text": f"word{number}"} | options
    handle.http.post(f"{MODEL}/predict", json=asked).raise_for_status()


def logged(handle):
    """Of each feedback in the log: how many examples it has, and how many predictions."""
    entries = handle.replica.log.events.read("default", START.position).entries
    events = (decode(entry.fields) for entry in entries)
    return [
        (event.json.count(b'"text"'), sum(event.served[0]) if event.served else 0)
        for event in events
        if isinstance(event, Feedback)
    ]


def test_counts_ride_on_the_next_feedback_and_predictions_alone_log_nothing(any_site):
    one = any_site.start()
    position = one.teach([0])
    ask(one)
    one.http.post(f"{MODEL}/predict-batch", json={"inputs": ["word0", "word1"]})
    one.http.post("/annif/v1/projects/default/suggest", data={"text": "word0"})
    ask(one, explain=True)
    assert not one.served.traffic.is_overdue
    assert one.info()["position"] == position
    one.teach([1, 2])
    assert logged(one) == [(1, 0), (1, 5), (1, 0)]


@pytest.mark.parametrize("is_unloaded", [False, True])
def test_counts_outlast_a_restart(any_site, is_unloaded):
    first = any_site.start(memory="1KB")
    first.teach(range(3))
    ask(first)
    if is_unloaded:
        first.http.put("/v1/models/other").raise_for_status()
        first.teach(range(3), "/v1/models/other")
        until(lambda: "default" not in first.replica.models)
    first.stop()
    assert any_site.start().served.model.calibration.state.waiting[0].sum() == 1


def test_traffic_that_nobody_reviews_counts_nothing(site, tmp_path):
    one = site.start()
    one.teach([0, 1])
    ask(one, reviewed=False)
    one.http.post(f"{MODEL}/predict-file?format=text", content="word0\nword1\n").raise_for_status()
    (file := tmp_path / "a.jsonl").write_text(json.dumps(example(0)))
    assert not run("predict", str(file), "--url", one.url)
    assert not run("evaluate", str(file), "--url", one.url)
    one.http.post(f"{MODEL}/queue", json=[{"text": "word0"}]).raise_for_status()
    assert one.served.traffic.is_empty


def test_a_replica_that_only_predicts_contributes_and_replicas_stay_equal(site):
    taught, asked = site.start(), site.start()
    position = taught.teach([0])
    for _ in range(3):
        ask(asked, after=position)
    taught.teach([1])
    until(lambda: logged(taught)[-1] == (0, 3))
    ask(asked)
    assert not asked.served.traffic.is_overdue
    position = taught.teach([2])
    until(lambda: logged(taught)[-1] == (0, 1))
    until(
        lambda: taught.served.position == asked.served.position == asked.served.refresh_head().last
    )
    assert taught.digest() == asked.digest() == site.start().digest()
    assert (taught.info()["examples"], taught.info()["skipped"]) == (3, 0)
    assert len(taught.http.get(f"{MODEL}/history").json()["examples"]) == 3


def test_counts_outlast_a_failed_append_but_not_their_model(site):
    one = site.start()
    one.teach([0])
    ask(one)

    def refuse(event):
        raise UnavailableError("The log is full.")

    with pytest.raises(UnavailableError):
        one.served.log_feedback(Feedback(b"[]"), refuse)
    one.teach([1])
    assert logged(one)[-1] == (1, 1)
    ask(one)
    one.http.delete(MODEL).raise_for_status()
    assert one.served.traffic.is_empty


@pytest.mark.parametrize(
    ("version", "field"),
    [
        (b"1", b'[{"0":1},{}]'),
        (b"3", b"by Ann"),
        (b"3", b'[{"32":1},{}]'),
        (b"3", b'[{"0":-1},{}]'),
        (b"3", b'[{"0":1}]'),
    ],
)
def test_another_programs_field_of_that_name_is_passed_over(version, field):
    assert decode({b"v": version, b"json": b"[]", b"served": field}) == Feedback(b"[]")


def test_counts_need_the_newer_format():
    event = Feedback(b"[]", served=[[2] + [0] * 31, [0] * 31 + [7]])
    assert encode(event) == {b"v": b"3", b"json": b"[]", b"served": b'[{"0":2},{"31":7}]'}
    assert decode(encode(event)) == event


def with_counts(handle):
    model = Model(handle.http)
    for number in range(8):
        ask(handle, number)
        model.teach([example(number, id=f"r{number}"), example(number + 20)])
    assert sum(served for _, served in logged(handle)) >= 7
    return model


def test_counts_move_to_redis_with_the_log(site):
    one = site.start(redis_url=None)
    before = with_counts(one).digest()
    one.stop()
    migrate(site)
    model = Model(site.start().http)
    assert model.digest() == before
    model.rebuild()
    assert model.digest() == before


def test_the_commands_that_move_a_model_keep_it_equal_with_its_counts(site, tmp_path):
    one = site.start(redis_url=None)
    before = with_counts(one).export()
    assert before._model.calibration.state.tally[0]["served"] > 6
    one.crash()  # So the counts are in the log, and in no snapshot.
    redis = "--redis-url", site.settings["redis_url"]
    with mock.patch.dict(os.environ, OPLT_REDIS_PREFIX=site.prefix):
        assert not run("migrate", "--data-dir", str(site.data), *redis)
    moved, file = site.start(), str(tmp_path / "model.oplt")
    assert not run("export", file, "--url", moved.url)
    assert not run("import", file, "--url", moved.url, "--model", "copy")
    models = Model(moved.http), Model(moved.http, "copy")
    assert [model.digest() for model in models] == [before.digest()] * 2
    for model in models:
        model.best("word3")
        model.teach(example(9))
    assert models[0].digest() == models[1].digest() != before.digest()


def test_an_exported_model_has_its_counts_and_a_rebuild_adds_only_the_later_ones(site):
    one = site.start()
    model = with_counts(one)
    exported = model.export()
    served = exported._model.calibration.state.tally[0]["served"]
    model.import_(exported)
    assert model.export().digest() == exported.digest()
    ask(one)
    model.teach(example(9))
    before = model.digest()
    assert model.export()._model.calibration.state.tally[0]["served"] > served > 6
    model.rebuild()
    assert model.digest() == before


def test_a_rebuild_replays_counts_unless_its_model_scores_otherwise(site):
    model = with_counts(site.start())
    before = model.digest()
    model.rebuild()
    assert model.digest() == before
    model.erase(ids=["r3"])
    model.rebuild(seed=1)
    assert model.export()._model.calibration.state.tally[0]["served"] > 6
    model.rebuild(preset="fast")
    assert model.export()._model.calibration.state.tally[0]["served"] == 0


@pytest.mark.parametrize("erases", [False, True])
def test_counts_are_not_replayed_from_a_model_that_had_learned_much_that_is_gone(site, erases):
    model = with_counts(one := site.start())

    def served():
        state = model.export()._model.calibration.state
        return state.tally[0]["served"] + state.waiting[0].sum()

    model.teach(SPAM)
    model.call("POST", "/predict-batch", json={"inputs": ["word1"] * 40})
    model.teach(example(9))
    assert served() > 40
    model.erase(source=["bot"]) if erases else model.rebuild(**WITHOUT_BOT)
    assert 5 < served() < 8
    ask(one)
    model.teach(example(10))
    before = model.digest()
    model.rebuild()
    assert model.digest() == before


def test_counts_that_are_not_yet_logged_do_not_pass_to_a_rebuilt_model(site):
    model = with_counts(one := site.start())
    model.teach(SPAM)
    model.call("POST", "/predict-batch", json={"inputs": ["word1"] * 40})
    model.rebuild(**WITHOUT_BOT)
    ask(one)
    model.teach(example(9))
    assert logged(one)[-1] == (1, 1)


def requests(count, seed):
    """Two words point at one of 30 labels, and three are noise, so some answers are wrong."""
    rng = random.Random(seed)
    for _ in range(count):
        label = rng.randrange(30)
        words = [f"w{(10 * label + round(rng.gauss(0, 4))) % 300}" for _ in range(2)]
        words += [f"w{rng.randrange(300)}" for _ in range(3)]
        yield {"text": " ".join(words), "labels": [f"l{label}"]}


@pytest.mark.slow
def test_scores_stay_true_under_corrections_alone_and_after_an_undo_or_a_rebuild(site):
    model = Model(site.start().http)

    def judged(records, **options):
        asked = {"inputs": [one["text"] for one in records], "k": 1} | options
        results = model.call("POST", "/predict-batch", json=asked).json()["results"]
        best = [(one["labels"] or [{"label": None, "score": 0}])[0] for one in results]
        return [
            (b["score"], [b["label"]] == r["labels"]) for b, r in zip(best, records, strict=True)
        ]

    def check(within=0.08):
        score, accuracy = np.mean(judged(list(requests(1000, 99)), reviewed=False), axis=0)
        assessment = model.export()._model.assess()
        assert score == pytest.approx(accuracy, abs=within)
        assert assessment.knows_traffic
        assert assessment.p_at_1 == pytest.approx(accuracy, abs=0.08)

    model.teach(list(requests(1000, 0)), example(0, source="bot"))
    for seed in range(1, 121):
        records = list(requests(25, seed))
        pairs = zip(records, judged(records), strict=True)
        model.teach([record for record, (_, is_right) in pairs if not is_right])
    check()
    model.rebuild(without={"source": "bot"})
    check()
    model.rebuild(seed=1)
    check(within=0.1)
