"""Finding a state to go on from."""

import json
import threading

import pytest

from oplt.model.pipeline import Pipeline
from tests.service.processes import until
from tests.service.sites import MODEL, digest_after, example


@pytest.mark.parametrize("damage", [lambda b: b[:-99], lambda b: b[:500] + b"?" + b[501:], bytes])
def test_the_snapshot_before_a_damaged_one_is_used(any_site, damage):
    replica = any_site.start()
    for numbers in (range(5), range(5, 10)):
        replica.teach(numbers)
        replica.snapshot()
    replica.stop()
    newest = any_site.snapshots()[-1]
    newest.write_bytes(b"" if damage is bytes else damage(newest.read_bytes()))
    replica = any_site.start()
    assert replica.digest() == digest_after(range(10))
    assert "cut or corrupt" in replica.info()["warnings"][0]


def test_without_any_snapshot_the_archive_is_learned_again(any_site):
    replica = any_site.start()
    for start in range(0, 9, 3):
        replica.teach(range(start, start + 3))
        replica.snapshot()
    replica.stop()
    for snapshot in any_site.snapshots():
        snapshot.unlink()
    assert any_site.start().digest() == digest_after(range(9))


def test_a_replica_that_was_trimmed_past_reloads_a_snapshot(site):
    quick, slow = site.start(), site.start()
    with slow.served.paused():
        for start in (0, 3, 6):
            quick.teach(range(start, start + 3))
            quick.snapshot()
    assert slow.digest() == digest_after(range(9))
    assert slow.served.snapshot.cursor.ordinal == 10


@pytest.mark.parametrize("restarted", [False, True])
def test_after_a_fork_the_model_follows_the_log_and_says_what_was_lost(site, restarted):
    replica = site.start()
    replica.teach(range(2))
    backup = site.redis.dump(site.stream)
    lost = replica.teach(range(2, 4))

    def fork():
        site.redis.restore(site.stream, 0, backup, replace=True)
        site.redis.xadd(site.stream, {"json": json.dumps(example(9))}, id=lost)

    if restarted:
        replica.stop()
        fork()
        replica = site.start()
    else:
        with replica.served.paused():
            fork()
    until(lambda: replica.info()["examples"] == 3)
    assert replica.digest() == digest_after([0, 1, 9])
    assert f"up to {lost}" in replica.info()["warnings"][0]


def test_a_model_that_was_deleted_before_a_flush_needs_no_recovery(site):
    replica = site.start()
    replica.http.put("/v1/models/old")
    replica.http.delete("/v1/models/old")
    replica.stop()
    site.flush()
    replica = site.start()
    assert replica.http.get("/v1/models").json()["unavailable"] == {}
    assert replica.http.put("/v1/models/old").status_code == 201


def test_a_restart_goes_on_where_it_stopped(any_site):
    replica = any_site.start()
    replica.http.post(f"{MODEL}/feedback?wait=true", json=example(0, id="a"))
    replica.snapshot()
    replica.teach([1, 2])
    replica.crash()
    replica = any_site.start()
    assert replica.http.post(f"{MODEL}/feedback?wait=1", json=example(0, id="a")).json()[
        "duplicates"
    ]
    assert replica.digest() == digest_after([example(0, id="a"), 1, 2])


def test_a_new_replica_starts_from_the_snapshot_and_is_ready_once_caught_up(site, monkeypatch):
    first = site.start()
    first.teach(range(3))
    first.snapshot()
    first.teach([3])
    learn, go, learned = Pipeline.learn, threading.Event(), []

    def learn_when_told(model, batch):
        learned.extend(batch.inputs)
        go.wait()
        return learn(model, batch)

    monkeypatch.setattr(Pipeline, "learn", learn_when_told)
    new = site.start(ready=False)
    site.callback(go.set)
    until(lambda: learned)
    assert [new.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    go.set()
    until(lambda: new.http.get("/readyz").status_code == 200)
    assert (len(learned), new.best(3)) == (1, "l3")
