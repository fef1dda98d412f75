"""Idle models have no thread, and with OPLT_MEMORY only some are loaded."""

import json
import threading
import weakref

import pytest

from oplt_service.replica import sweep
from oplt_service.replica.follow import follower
from tests.service.processes import until
from tests.service.sites import digest_after, example

NAMES = "a", "b", "c", "d"
ONE_MODEL = 1  # The model that was asked for last stays in any case.


@pytest.fixture(autouse=True)
def _sleeps_soon(monkeypatch):
    monkeypatch.setattr(follower, "_SLEEP_AFTER_SECONDS", 0.05)
    monkeypatch.setattr(follower, "_IDLE_SECONDS", 0.02)


def path(name):
    return f"/v1/models/{name}"


def fill(replica, names=NAMES):
    for number, name in enumerate(names):
        assert replica.http.put(path(name)).status_code == 201
        replica.teach([number, number + 10], path(name))


def add_to_stream(site, name, number):
    site.redis.xadd(f"{site.prefix}:{{{name}}}:events", {"json": json.dumps(example(number))})


def has_thread(name):
    return any(thread.name == f"learner {name}" for thread in threading.enumerate())


def test_an_idle_model_has_no_thread_and_still_learns_what_others_log(site, monkeypatch):
    replica = site.start()
    fill(replica, ["quiet"])
    until(lambda: not has_thread("quiet"))
    add_to_stream(site, "quiet", 5)
    until(lambda: replica.replica.models["quiet"].model.n_examples == 3)
    monkeypatch.setattr(sweep, "_MODELS_A_TICK", 0)
    monkeypatch.setattr("oplt_service.api.lookup._WAKING_SECONDS", 30)
    until(lambda: not has_thread("quiet"))
    add_to_stream(site, "quiet", 6)
    assert replica.best(6, path("quiet")) == "l6"


def test_models_are_unloaded_freed_and_loaded_again_whole(any_site):
    replica = any_site.start(memory=ONE_MODEL)
    fill(replica, NAMES[:1])
    first = weakref.ref(replica.replica.models["a"].model)
    fill(replica, NAMES[1:])
    until(lambda: list(replica.replica.models) == ["d"] and first() is None)
    listed = {model["name"]: model for model in replica.http.get("/v1/models").json()["models"]}
    assert [(listed[n]["examples"], listed[n]["lag"]) for n in "abc"] == [(2, 0)] * 3
    assert [name for name in listed if listed[name]["loaded"]] == ["d"]
    assert list(replica.replica.models) == ["d"]
    replica.teach([20], path("a"))
    assert replica.http.delete(path("c")).status_code == 204
    replica.crash()
    replica = any_site.start(memory=ONE_MODEL)
    assert not {"a", "b"} & replica.replica.models.keys()
    assert replica.digest(path("a")) == digest_after([0, 10, 20])
    assert replica.digest(path("b")) == digest_after([0, 10])
    assert replica.http.get(path("c")).status_code == 404


def test_a_model_that_a_request_waits_on_stays_loaded(site):
    replica = site.start(memory=ONE_MODEL)
    fill(replica, "ab")
    replies, future = [], "09999999999999-00000000"
    waiting = threading.Thread(
        target=lambda: replies.append(replica.best(7, path("a"), after=future))
    )
    waiting.start()
    until(lambda: (a := replica.replica.models.get("a")) and a.progress.has_waiters)
    fill(replica, "cd")
    until(lambda: replica.replica.models.keys() == {"a", "d"})
    fields = {"json": json.dumps(example(7))}
    site.redis.xadd(f"{site.prefix}:{{a}}:events", fields, id="9999999999999-0")
    waiting.join()
    assert replies == ["l7"]


def test_a_replica_leaves_another_ones_models_alone_but_saves_neglected_ones(site):
    owner, other = (site.start(memory="1GB", snapshot_seconds=s) for s in (0.01, 0.6))
    fill(owner, "a")
    first = until(lambda: other.replica._sweep._checks.get("a"))
    until(lambda: other.replica._sweep._checks.get("a") != first)
    assert "a" not in other.replica.models
    owner.stop()
    before = site.snapshots("a")[-1]
    add_to_stream(site, "a", 5)
    until(lambda: site.snapshots("a")[-1] != before)
    assert other.replica.models["a"].model.n_examples == 3


def test_unloaded_models_outlive_a_flushed_log(site):
    replica = site.start(memory=ONE_MODEL)
    fill(replica, "abc")
    until(lambda: list(replica.replica.models) == ["c"])
    site.flush()
    until(lambda: site.redis.exists(f"{site.prefix}:identity"))
    listed = {model["name"]: model for model in replica.http.get("/v1/models").json()["models"]}
    assert [listed[name]["stopped"]["kind"] for name in "ab"] == ["gap", "gap"]
    until(lambda: "a" not in replica.replica.models)
    assert replica.http.post(f"{path('a')}/recover").json()["examples"] == 2
    assert replica.best(7, path("a"), after=replica.teach([7], path("a"))) == "l7"
