"""What stops a model, what it says, and how an operator gets it going."""

import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest

from oplt.model.pipeline import Pipeline
from oplt_service.events import Limits, Position, Switch, encode
from tests.service.processes import until
from tests.service.sites import MODEL, digest_after, example, run


@pytest.mark.slow
@pytest.mark.parametrize("how", ["trimmed", "deleted"])
def test_a_gap_stops_learning_is_reported_and_takes_one_command(site, how, capsys):
    one, other = site.start(), site.start()
    last = one.teach([0, 1])
    assert other.digest() == one.digest()
    with one.served.paused(), other.served.paused():
        ids = site.produce(range(2, 7))
        if how == "trimmed":
            site.redis.xtrim(site.stream, minid=ids[3], approximate=False)
        else:
            site.redis.xdel(site.stream, *ids[:3])
    for replica in (one, other):
        stop = replica.stopped()
        assert (stop["kind"], stop["position"], stop["missing"]) == ("gap", last, 3)
        assert (replica.best(1), replica.best(6)) == ("l1", None)
    assert run("status", "--url", one.url) == 1
    assert "oplt recover --model default" in capsys.readouterr().out
    assert run("recover", "--url", one.url) == 0
    one.teach([7])
    assert one.digest() == other.digest() == site.start().digest() == digest_after([0, 1, 5, 6, 7])
    assert "3 events" in other.http.get(f"{MODEL}/skipped").json()["skipped"][0]["reason"]
    assert run("recover", "--url", one.url) == 1
    for number in (8, 9):
        one.teach([number])
        one.snapshot()
    assert site.redis.xlen(site.stream) == 2


def test_after_a_flush_the_model_outlives_a_restart_and_is_recovered(site):
    one, other = site.start(), site.start()
    one.teach(range(3))
    site.flush()
    assert "The stream is gone" in one.stopped()["detail"]
    assert one.http.post(f"{MODEL}/feedback", json=example(9)).status_code == 503
    until(lambda: "_4_" in site.snapshots()[-1].name)
    one.crash()
    one = site.start()
    assert (one.best(2), one.stopped()["kind"], other.stopped()["kind"]) == ("l2", "gap", "gap")
    assert one.http.post(f"{MODEL}/recover").status_code == 200
    one.teach([3])
    assert one.digest() == other.digest() == digest_after(range(4))


def test_a_stream_made_anew_by_a_producer_does_not_replace_the_model(site):
    replica = site.start()
    replica.teach(range(3))
    with replica.served.paused():
        site.flush()
        site.redis.xadd(site.stream, {"json": json.dumps(example(3))}, id="1-0")
    assert "made anew" in replica.stopped()["detail"]
    assert replica.http.post(f"{MODEL}/recover").status_code == 200
    assert replica.digest() == digest_after(range(4))


def test_garbage_is_skipped_alike_everywhere_whatever_a_replica_is_told(site):
    one = site.start(max_text_length=100, max_body_size=1000)
    other = site.start()
    garbage = {
        "json: is missing": {"text": "rye"},
        "not valid JSON": {"json": "rye"},
        "not UTF-8": {"json": b"\xff"},
        "type: is not a kind": {"type": "x", "json": "{}"},
        "max_body_size": {"json": " " * 1001},
        "max_text_length": {"json": json.dumps([example(1), example(2, text="a" * 101)])},
    }
    for fields in garbage.values():
        last = site.xadd(fields)
    for replica in (one, other):
        assert replica.best(1, after=last) == "l1"
        listed = replica.http.get(f"{MODEL}/skipped").json()["skipped"][::-1]
        assert all(cause in skip["reason"] for cause, skip in zip(garbage, listed, strict=True))
        assert (replica.info()["skipped"], replica.digest()) == (6, digest_after([1]))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["newer", "failure", "file"])
def test_an_event_that_cannot_be_applied_stops_one_model_until_it_is_skipped(
    site, kind, monkeypatch
):
    learn = Pipeline.learn

    def learn_and_fail(model, batch, **options):
        learned = learn(model, batch, **options)
        if "poison" in batch.inputs:
            raise ZeroDivisionError
        return learned

    monkeypatch.setattr(Pipeline, "learn", learn_and_fail)
    bad = {
        "newer": {"v": 99, "json": "{}"},
        "failure": {"json": json.dumps(example(9, text="poison"))},
        "file": encode(Switch(file="1-a", checksum="00", limits=asdict(Limits()))),
    }
    one, other = site.start(), site.start()
    one.http.put("/v1/models/second")
    with one.served.paused(), other.served.paused():
        site.produce([0, 1])
        position = str(Position.parse(site.xadd(bad[kind])))
        site.produce([2])
    for replica in (one, other):
        stop = replica.stopped()
        assert (stop["kind"], stop["position"]) == (kind, position)
        assert f"oplt skip {position} --model default" in stop["detail"]
        assert (replica.best(1), replica.best(2), replica.info()["examples"]) == ("l1", None, 2)
    one.teach([5], "/v1/models/second")
    assert one.http.post(f"{MODEL}/feedback?wait=true", json=example(3)).status_code == 202
    assert run("skip", "1-0", "--url", one.url) == 1
    assert run("skip", position, "--url", one.url) == 0
    assert one.digest() == other.digest() == site.start().digest() == digest_after(range(4))


def test_a_model_made_by_a_later_release_is_listed_as_unavailable(site, capsys):
    replica = site.start()
    site.redis.xadd(f"{site.prefix}:{{new}}:events", {"v": 99, "type": "create", "json": "{}"})
    site.redis.sadd(f"{site.prefix}:models", "new")
    assert run("status", "--url", replica.url) == 1
    assert "upgrade oplt" in capsys.readouterr().out
    assert [model["name"] for model in replica.http.get("/v1/models").json()["models"]] == [
        "default"
    ]


def test_a_request_stops_waiting_when_its_model_stops(site):
    replica = site.start()
    served = replica.replica.models["default"]
    path = "/v1/models/default/feedback?wait=true&timeout=300"
    with ThreadPoolExecutor(1) as pool:
        with served.paused():
            site.xadd({"v": "99", "json": "{}"})
            logged = site.redis.xlen(site.stream)
            reply = pool.submit(replica.http.post, path, json=example(0))
            until(lambda: site.redis.xlen(site.stream) > logged)
        assert reply.result().status_code == 202
