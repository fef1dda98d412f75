"""A rebuild among other events, replicas and faults."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from oplt import OPLT
from oplt_service.archive import Shelf
from oplt_service.events import Rebuild, Switch, encode
from oplt_service.replica.rebuild.training import Training
from tests.service.processes import until
from tests.service.rebuilding import Model, learned
from tests.service.sites import Site, example

GOOD = [example(number, id=f"r{number}") for number in range(60)]
SPAM = [example(number, labels=["spam"], source="bot") for number in range(5)]
WITHOUT_SPAM = {"without": {"source": "bot"}}


@pytest.fixture
def held(monkeypatch):
    """Holds a rebuild, within the block, just after its first call of a method."""

    @contextmanager
    def held(kind, method):
        reached, release, real = threading.Event(), threading.Event(), getattr(kind, method)

        def waiting(*arguments):
            result = real(*arguments)
            if threading.current_thread().name.startswith("rebuild "):
                reached.set()
                release.wait()
            return result

        with monkeypatch.context() as patch:
            patch.setattr(kind, method, waiting)
            try:
                yield lambda: until(reached.is_set)
            finally:
                release.set()

    return held


@pytest.fixture
def alone(tmp_path):
    with Site(tmp_path) as site:
        yield site


def jobs_have_ended():
    return not any(thread.name.startswith("rebuild ") for thread in threading.enumerate())


def test_every_replica_switches_and_no_event_is_missed_or_doubled(site, held):
    first, second = site.start(archive_days=1), site.start(archive_days=1)
    one, two = Model(first.http), Model(second.http)
    for part in (GOOD[:10], SPAM, GOOD[10:20]):
        one.teach(part)
        first.snapshot()
    assert site.segments()
    with held(Shelf, "put_file") as stored:
        with held(Training, "first_pass") as training:
            asked = one.start(**WITHOUT_SPAM)
            training()
            until(lambda: two.status()["stage"] == "training")
            assert two.status()["counts"]["left_out"] == len(SPAM)
            assert two.http.post(f"{two.path}/rebuild").status_code == 409
            assert two.teach(GOOD[15:30])["duplicates"] == 5
            assert "spam" in two.labels()
            assert two.best("word25") == "l25"
        stored()
        # These are in no file: each replica learns them again, from the archive too.
        two.teach(GOOD[25:40])
        two.edit("rename", label="l1", to="first")
        one.digest()
        first.snapshot()
        one.teach(GOOD[40:50])
        first.snapshot()
    assert one.end() == two.end()
    assert (two.status()["state"], two.status()["position"]) == ("done", asked["position"])
    assert two.teach(GOOD)["duplicates"] == 50
    expected = learned(GOOD[:40])
    expected.rename_label("l1", "first")
    expected.learn_many([e["text"] for e in GOOD[40:]], [e["labels"] for e in GOOD[40:]])
    third = Model(site.start().http)
    assert one.digest() == two.digest() == third.digest() == expected.digest()
    assert third.status() == one.status()


@pytest.mark.parametrize("change", ["cancel", "clear", "import", "delete"])
def test_a_late_switch_does_not_undo_what_came_meanwhile(alone, held, change):
    replica = alone.start()
    m = Model(replica.http, "books" if change == "delete" else "default")
    m.call("PUT")
    m.teach(GOOD, SPAM)
    with held(Shelf, "put_file") as stored:
        m.start(**WITHOUT_SPAM)
        stored()
        follower = replica.replica.followers[m.name]
        rebuild = follower.served.rebuild
        if change == "import":
            m.import_(learned(SPAM))
        else:
            m.call("DELETE", "/rebuild" if change == "cancel" else "")
            m.call("PUT")
        # As if its replica had not yet seen the change.
        file, checksum = follower.shelf.put_file(follower.served.save)
        reaches = str(rebuild.position)
        late = Switch(file=file, checksum=checksum, reaches=reaches, rebuild=rebuild.token)
        replica.replica.append(follower, late)
    until(jobs_have_ended)
    kept = {"cancel": GOOD + SPAM, "import": SPAM}.get(change, [])
    assert m.digest() == learned(kept).digest()
    status = m.status()
    assert (status["state"], status["without"]) == (
        "none" if m.name == "books" else "cancelled",
        [],
    )
    m.teach(example(99))
    m.rebuild(accept_incomplete=change == "import")
    assert m.digest() == learned([*(kept if change == "cancel" else []), example(99)]).digest()


def test_a_setting_that_changes_meanwhile_is_the_later_word(alone, held):
    m = Model(alone.start().http)
    m.teach(GOOD)
    with held(Shelf, "put_file") as stored:
        m.start(arity=4, search_limit=50, max_labels=500)
        stored()
        m.configure(search_limit=70, arity=None)
    assert m.end()["state"] == "done"
    assert m.digest() == learned(GOOD, arity=4, search_limit=70, max_labels=500).digest()


@pytest.mark.parametrize("moment", [(Training, "first_pass"), (Shelf, "put_file")])
def test_what_comes_meanwhile_is_judged_as_the_old_model_judged_it(alone, held, moment):
    m = Model(alone.start().http)
    m.teach(GOOD[:2], SPAM)
    with held(*moment) as reached:
        m.start(**WITHOUT_SPAM, max_labels=1)
        reached()
        assert m.teach(GOOD[2])["learned"] == 1
        assert m.http.post(f"{m.path}/labels/rename", json={"label": "l0", "to": "spam"}).is_error
        m.configure(max_labels=4)
        assert m.teach(GOOD[3])["skipped"]
        m.configure(closed_vocabulary=True)
        assert m.teach(example(7, labels=["spam"]))["learned"] == 1
    assert m.end()["state"] == "done"
    kept = learned([*GOOD[:3], example(7, labels=["spam"])], max_labels=4)
    kept.reconfigure(closed_vocabulary=True)
    assert m.digest() == kept.digest()
    assert m.call("GET").json()["skipped"] == 1


def test_a_rebuild_whose_replica_died_is_given_up_and_changes_nothing(site):
    replica = site.start()
    m = Model(replica.http)
    m.teach(GOOD, SPAM)
    # All that a killed replica leaves: its order, and a lease that runs out.
    assert replica.replica.log.lease("default/dead", "runner", 60)
    site.xadd(encode(Rebuild(token="dead", settings={"arity": 4})))
    assert m.status()["state"] == "running"
    replica.replica.log.release("default/dead", "runner")
    status = m.end()
    assert (status["state"], "stopped" in status["detail"]) == ("failed", True)
    assert m.digest() == learned(GOOD + SPAM).digest()
    m.rebuild(**WITHOUT_SPAM)
    assert m.digest() == learned(GOOD).digest()


def test_a_replica_that_stops_midway_keeps_the_old_model_and_says_so(alone, held):
    replica = alone.start()
    Model(replica.http).teach(GOOD, SPAM)
    with held(Training, "first_pass") as training:
        Model(replica.http).start(**WITHOUT_SPAM)
        training()
        replica.crash()
    until(jobs_have_ended)
    m = Model(alone.start().http)
    assert (m.status()["state"], m.status()["without"]) == ("failed", [])
    assert m.digest() == learned(GOOD + SPAM).digest()


def test_a_planner_that_fails_leaves_the_old_model(alone, monkeypatch):
    def plan(self, history, **options):
        if list(history):
            raise MemoryError

    m = Model(alone.start().http)
    m.teach(GOOD)
    monkeypatch.setattr(OPLT, "plan", plan)
    m.start(tree="flat")
    assert (m.end()["state"], "MemoryError" in m.end()["detail"]) == ("failed", True)
    assert m.digest() == learned(GOOD).digest()


def test_expired_history_is_refused_unless_accepted_and_edits_outlive_it(alone):
    replica = alone.start(archive_days=0)
    m = Model(replica.http)
    m.teach(GOOD[:10])
    m.edit("rename", label="l1", to="first")
    replica.snapshot()
    m.teach(GOOD[10:20])
    replica.snapshot()
    m.teach(GOOD[41])
    refusal = m.http.post(f"{m.path}/rebuild")
    assert (refusal.status_code, "accept_incomplete" in refusal.text) == (409, True)
    assert m.rebuild(accept_incomplete=True)["counts"]["examples"] == 11
    assert set(m.labels()) == {"first", *(f"l{number}" for number in range(10, 20))}


def test_a_model_made_again_is_rebuilt_from_its_own_archive_alone(alone):
    m = Model(alone.start(snapshot_seconds=0.01).http, "books")
    m.call("PUT")
    m.teach(SPAM)
    m.call("DELETE")
    until(lambda: not alone.segments("books") and len(alone.snapshots("books")) == 1)
    m.call("PUT")
    sent = []
    while len(alone.segments("books")) < 2:
        sent.append(example(len(sent)))
        m.teach(sent[-1])
    m.rebuild()
    assert m.digest() == learned(sent).digest()


def test_no_switch_is_logged_that_a_forked_log_could_not_follow(site, held):
    m = Model(site.start().http)
    m.teach(GOOD)
    with held(Shelf, "put_file") as stored:
        with held(Training, "first_pass") as training:
            m.start()
            training()
            m.teach(SPAM)
        stored()
        # As after a failover: the last event is gone, and another has its id.
        entries = site.redis.xrange(site.stream)
        fork = site.redis.pipeline().delete(site.stream)
        for id_, fields in [*entries[:-1], (entries[-1][0], {"json": "[]"})]:
            fork.xadd(site.stream, fields, id_)
        fork.execute()
        until(lambda: "spam" not in m.labels())
    assert (m.end()["state"], "lost events" in m.end()["detail"]) == ("failed", True)
    assert m.digest() == learned(GOOD).digest()


def test_a_damaged_segment_fails_the_rebuild_unless_accepted(alone):
    replica = alone.start()
    m = Model(replica.http)
    for start in range(0, 60, 10):
        m.teach(GOOD[start : start + 5], GOOD[start + 5 : start + 10])
        replica.snapshot()
    segment = alone.segments()[2]
    segment.write_bytes(segment.read_bytes()[:-1])
    m.start()
    assert (m.end()["state"], "accept_incomplete" in m.end()["detail"]) == ("failed", True)
    assert m.digest() == learned(GOOD).digest()
    m.rebuild(accept_incomplete=True)
    assert m.digest() == learned(GOOD[:10] + GOOD[20:]).digest()


def test_the_archive_does_not_expire_under_a_rebuild(alone, held):
    replica = alone.start(archive_days=0)
    m = Model(replica.http)
    with held(Shelf, "put_file") as stored:
        m.start(accept_incomplete=True)
        stored()
        for start in range(0, 60, 20):
            m.teach(GOOD[start : start + 10], GOOD[start + 10 : start + 20])
            replica.snapshot()
    assert m.end()["state"] == "done"
    assert m.digest() == learned(GOOD).digest()
    for number in range(2):
        m.teach(example(number))
        replica.snapshot()
    assert not alone.segments()


def test_an_event_that_an_operator_skipped_stays_skipped(site):
    replica = site.start()
    m = Model(replica.http)
    m.teach(GOOD[:30])
    site.xadd({"v": "99", "json": "{}"})
    m.call("POST", "/skip", json={"position": replica.stopped()["position"]})
    m.teach(GOOD[30:])
    m.rebuild()
    assert m.digest() == learned(GOOD).digest()


def test_after_a_recovery_the_caller_must_accept_the_loss(site):
    replica = site.start()
    m = Model(replica.http)
    m.teach(GOOD[:30])
    site.flush()
    replica.stopped()
    m.call("POST", "/recover")
    m.teach(GOOD[30:])
    assert m.http.post(f"{m.path}/rebuild").status_code == 409
    m.rebuild(accept_incomplete=True)
    assert m.digest() == learned(GOOD[30:]).digest()


@pytest.mark.parametrize("events", [1, 2, 3])
def test_a_stream_that_counts_from_zero_again_is_not_spliced_to_the_old_one(site, events):
    replica = site.start()
    m = Model(replica.http)
    for one in GOOD[:6]:
        m.teach(one)
        replica.snapshot()
    site.flush()
    replica.stopped()
    m.call("POST", "/recover")
    for one in GOOD[10 : 10 + events]:
        m.teach(one)
        replica.snapshot()
    m.rebuild(accept_incomplete=True)
    assert m.digest() == learned(GOOD[:5] + GOOD[10 : 10 + events]).digest()


def test_a_request_stops_waiting_when_its_model_stops(site):
    replica = site.start()
    follower = replica.replica.followers["default"]
    path = "/v1/models/default/feedback?wait=true&timeout=300"
    with ThreadPoolExecutor(1) as pool:
        with follower.paused():
            site.xadd({"v": "99", "json": "{}"})
            logged = site.redis.xlen(site.stream)
            reply = pool.submit(replica.http.post, path, json=GOOD[0])
            until(lambda: site.redis.xlen(site.stream) > logged)
        assert reply.result().status_code == 202
