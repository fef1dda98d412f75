"""A model whose feedback has paused ends refitted, and is the same on every replica."""

import threading

import pytest

from oplt.data.edits import RefitStep
from oplt.model import refit
from oplt.recipe import VERSION
from oplt_service.events import START, Delete, Refit, encode
from oplt_service.replica.refitter import Refitter
from oplt_service.replica.upgrader import Upgrader
from tests.marks import slow
from tests.service.processes import settle, until
from tests.service.replica.rebuild.driving import GOOD, Model, learned, rebuilt
from tests.service.sites import example

IDLE = {"refit_seconds": 0.01}
STEPS = 4


@pytest.fixture(autouse=True)
def _short_steps(monkeypatch):
    monkeypatch.setattr(refit, "STEP", 2 * len(GOOD) // STEPS)


def stepped(steps=STEPS):
    model = learned(GOOD)
    for _ in range(steps):
        assert model._model.needs_refit
        model._model.edit(RefitStep())
    return model


def settled(replica):
    settle(replica.info, 60)
    return replica.digest()


def kinds(replica):
    entries = replica.replica.log.events.read("default", START.position).entries
    return [entry.fields.get(b"type", b"feedback").decode() for entry in entries]


def test_replicas_take_the_same_steps_and_log_no_more(site, monkeypatch):
    monkeypatch.setattr("oplt_service.replica.refitter._LEASE_SECONDS", 60)
    replicas = [site.start(**IDLE) for _ in range(3)]
    position = Model(replicas[0].http).teach(GOOD)["position"]
    for replica in replicas:
        replica.best(1, after=position)
    assert {settled(replica) for replica in replicas} == {stepped().digest()}
    assert kinds(replicas[0]) == ["create", "feedback"] + ["refit"] * STEPS
    info, history = replicas[1].info(), Model(replicas[1].http).call("GET", "/history/counts")
    assert (info["examples"], info["skipped"], history.json()["taught"]) == (200, 0, 200)


def test_another_replica_goes_on_once_the_lease_has_ended(site):
    replica = site.start(**IDLE)
    assert replica.replica.log.leases.hold("default/refit", "a replica that has died", 0.5)
    Model(replica.http).teach(GOOD)
    assert settled(replica) == stepped().digest()


@pytest.mark.parametrize("taken", [slow(0), 1])
def test_a_refit_that_is_due_or_half_done_goes_on_after_a_crash(any_site, taken):
    first = any_site.start()
    Model(first.http).teach(GOOD)
    for _ in range(taken):
        first.replica.writer.append(first.served, Refit())
    assert first.digest() == stepped(taken).digest()
    assert first.info()["refit"] == ("running" if taken else "due")
    first.crash()
    assert settled(any_site.start(**IDLE)) == stepped().digest()


def test_feedback_waits_for_one_step_and_puts_off_the_next(site, monkeypatch):
    began, release, step = threading.Event(), threading.Event(), refit.Refit.step

    def slow_step(*arguments):
        began.set()
        release.wait()
        step(*arguments)

    monkeypatch.setattr(refit.Refit, "step", slow_step)
    monkeypatch.setattr("oplt_service.replica.refitter._STEP_SECONDS", 0.01)
    replica = site.start(refit_seconds=1000)
    model, follower = Model(replica.http), replica.replica.followers["default"]
    model.teach(GOOD)
    follower.fed_at -= 1000
    try:
        until(began.is_set)
        assert replica.best(5) == learned(GOOD).rank_one("word5")[0][0]
        assert not replica.replica._refitter.due()
        model.call("POST", "/feedback", json=example(200))
    finally:
        release.set()
    replica.digest()
    assert not replica.replica._refitter.due()
    assert kinds(replica) == ["create", "feedback", "refit", "feedback"]
    assert replica.info()["refit"] == "running"


def test_no_step_is_logged_before_the_upgrade(site, monkeypatch):
    replica = site.start(**IDLE)
    with monkeypatch.context() as held:
        held.setattr(Upgrader, "due", lambda _: [])
        replica.served.state.recipe_version = VERSION - 1
        Model(replica.http).teach(GOOD)
        replica.replica.followers["default"].fed_at -= 1
        assert not replica.replica._refitter.due()
    assert settled(replica) == stepped().digest()
    assert [kind for kind in kinds(replica) if kind != "refit"][-1] == "switch"
    assert kinds(replica)[-STEPS:] == ["refit"] * STEPS


def test_an_unloaded_model_is_refitted_only_once_it_is_used(site, monkeypatch):
    replica = site.start(memory=1, **IDLE)
    model, loaded = Model(replica.http, "cold"), replica.replica.models
    with monkeypatch.context() as held:
        held.setattr(Refitter, "due", lambda _: [])
        model.call("PUT")
        model.teach(GOOD)
        Model(replica.http).teach(GOOD)
        until(lambda: "cold" not in loaded)
    settled(replica)
    listed = {one["name"]: one for one in replica.http.get("/v1/models").json()["models"]}
    assert (listed["cold"]["loaded"], listed["cold"]["refit"]) == (False, "due")
    until(lambda: not model.call("GET").json()["refit"])
    assert model.digest() == stepped().digest()
    replica.info()
    until(lambda: "cold" not in loaded)


def test_a_step_that_comes_too_late_changes_nothing_and_is_not_skipped(site):
    replica = site.start(**IDLE)
    model = Model(replica.http, "late")
    model.call("PUT")
    model.teach(GOOD[:5])
    served, stream = replica.replica.models["late"], f"{site.prefix}:{{late}}:events"
    site.redis.xadd(stream, encode(Refit()))
    assert model.digest() == learned(GOOD[:5]).digest()
    with served.paused():
        for event in Delete(), Refit():
            site.redis.xadd(stream, encode(event))
    served.wake()
    until(lambda: served.state.cursor.ordinal == 5)
    assert (served.state.n_skipped, served.fault) == (0, None)


def test_a_rebuild_makes_one_refit_for_all_that_were_logged(site):
    replica = site.start(**IDLE)
    model = Model(replica.http)
    for part in GOOD[:100], GOOD[100:]:
        model.teach(part)
        settled(replica)
    steps = kinds(replica).count("refit")
    assert model.rebuild()["counts"]["examples"] == len(GOOD)
    assert model.call("GET").json()["refit"] is None
    assert model.digest() == rebuilt(GOOD).digest()
    assert kinds(replica).count("refit") <= steps
