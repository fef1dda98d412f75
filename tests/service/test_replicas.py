"""Several replicas on one log, and a log that keeps growing."""

import threading
from concurrent.futures import ThreadPoolExecutor

from oplt import OPLT
from tests.service.processes import until
from tests.service.sites import MODEL, digest_after, example

OTHER = "/v1/models/other"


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
    assert replica.digest() == digest_after(range(3))


def test_the_log_is_trimmed_to_the_previous_snapshot_and_archived(any_site):
    replica = any_site.start(snapshot_bytes=1)
    for number in range(4):
        position = replica.teach([number])
        until(lambda wanted=position: replica.info()["snapshot"] == wanted)
    until(lambda: replica.replica.log.head("default").length == len(any_site.snapshots()) == 2)
    shelf = replica.follower.shelf
    archived = [entry for segment in shelf.segments() for entry in shelf.read_segment(segment)]
    assert [entry.fields.get(b"type") for entry in archived] == [b"create", None, None, None]


def test_the_archive_is_kept_as_long_as_the_setting_says(any_site):
    replica = any_site.start(archive_days=0)
    for number in range(3):
        replica.teach([number])
        replica.snapshot()
    assert (replica.replica.log.head("default").length, any_site.segments()) == (2, [])


def test_a_damaged_segment_is_written_again_before_its_events_are_trimmed(site, monkeypatch):
    replica = site.start()
    replica.teach(range(2))
    replica.snapshot()
    with monkeypatch.context() as patch:
        patch.setattr(replica.replica.log, "trim", lambda *_: False)
        replica.teach([2])
        replica.snapshot()
    site.segments()[-1].write_bytes(b"rot")
    replica.teach([3])
    replica.snapshot()
    replica.crash()
    for snapshot in site.snapshots():
        snapshot.unlink()
    assert site.start().digest() == digest_after(range(4))


def test_past_the_stated_lag_feedback_gets_429(site):
    for limit, value in (("max_lag", 3), ("max_lag_bytes", 100)):
        replica = site.start(**{limit: value})
        with replica.follower.paused():
            replies = [replica.http.post(f"{MODEL}/feedback", json=example(1)) for _ in range(4)]
            assert [reply.status_code for reply in replies] == [202, 202, 202, 429]
            assert (limit in replies[3].text, replies[3].headers["retry-after"]) == (True, "1")
            assert replica.info()["lag"] == 3
            assert replica.http.get("/readyz").status_code == 200
        replica.digest()
        replica.teach([1])


def test_wait_ends_at_its_timeout_with_202(site):
    replica = site.start()
    with replica.follower.paused():
        reply = replica.http.post(f"{MODEL}/feedback?wait=true&timeout=0.01", json=example(1))
    assert (reply.status_code, replica.best(1, after=reply.json()["position"])) == (202, "l1")


def test_a_new_replica_starts_from_the_snapshot_and_is_ready_once_caught_up(site, monkeypatch):
    first = site.start()
    first.teach(range(3))
    first.snapshot()
    first.teach([3])
    learn, go, learned = OPLT.learn_examples, threading.Event(), []

    def learn_when_told(model, examples):
        learned.extend(examples)
        go.wait()
        return learn(model, examples)

    monkeypatch.setattr(OPLT, "learn_examples", learn_when_told)
    new = site.start(ready=False)
    site.callback(go.set)
    until(lambda: learned)
    assert [new.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    go.set()
    until(lambda: new.http.get("/readyz").status_code == 200)
    assert (len(learned), new.best(3)) == (1, "l3")


def test_predictions_and_feedback_go_on_during_a_snapshot(site, monkeypatch):
    replica, save = site.start(), OPLT.save
    replica.teach([1])
    during = []

    def save_slowly(model, file):
        patch.undo()
        during.append(replica.best(1))
        during.append(replica.http.post(f"{MODEL}/feedback", json=example(2)).status_code)
        save(model, file)

    with monkeypatch.context() as patch:
        patch.setattr(OPLT, "save", save_slowly)
        replica.snapshot()
    assert during == ["l1", 202]
    assert site.start().digest() == digest_after([1, 2])


def test_a_model_deleted_and_made_again_starts_empty_everywhere(site):
    one, other = site.start(), site.start()
    one.http.put(OTHER)
    other.http.post(f"{OTHER}/feedback?wait=true", json=example(1, id="a"))
    assert one.http.delete(OTHER).status_code == 204
    until(lambda: other.http.get(OTHER).status_code == 404)
    until(lambda: "other" not in one.replica.log.names())
    assert (len(site.snapshots("other")), site.segments("other")) == (1, [])
    assert site.redis.xlen(f"{site.prefix}:{{other}}:events") == 1

    assert site.start().http.put(OTHER).status_code == 201
    position = other.http.post(f"{OTHER}/feedback", json=example(2, id="a")).json()["position"]
    for replica in (one, other):
        assert replica.best(1, OTHER, after=position) is None
        assert replica.digest(OTHER) == digest_after([2])


def test_deleting_the_default_model_empties_it(any_site):
    replica = any_site.start()
    replica.http.patch(MODEL, json={"arity": 4})
    replica.teach([1])
    assert replica.http.delete(MODEL).status_code == 204
    assert (replica.info()["examples"], replica.info()["settings"]["arity"]) == (0, 4)


def test_of_two_creations_at_once_one_wins(site):
    replicas = [site.start(), site.start()]
    with ThreadPoolExecutor() as threads:
        replies = threads.map(lambda r, n: r.http.put(OTHER, json={"seed": n}), replicas, [1, 2])
    assert sorted(reply.status_code for reply in replies) == [201, 409]
    assert replicas[0].digest(OTHER) == replicas[1].digest(OTHER)


def test_an_import_switches_every_replica_at_one_position(site):
    one, other = site.start(), site.start()
    one.teach(range(3))
    file = one.http.get(f"{MODEL}/file").content
    one.teach([9])
    assert one.http.put(f"{MODEL}/file", content=file).status_code == 200
    assert one.http.put(f"{OTHER}/file", content=file).status_code == 201
    other.teach([3])
    assert one.digest() == other.digest() == site.start().digest() == digest_after(range(4))
    assert other.digest(OTHER) == digest_after(range(3))
    for number in (4, 5, 6):
        one.teach([number])
        one.snapshot()
    assert one.follower.shelf.files() == {}


def test_a_replica_serves_only_the_models_it_is_told_to(site):
    every = site.start()
    every.http.put(OTHER)
    some = site.start(models="other,third")
    assert [model["name"] for model in some.http.get("/v1/models").json()["models"]] == ["other"]
    assert "not told to serve" in some.http.get(MODEL).json()["detail"]
    assert some.http.put("/v1/models/fourth").status_code == 404
    assert every.best(1, OTHER, after=some.teach([1], OTHER)) == "l1"


def test_a_changed_limit_reaches_existing_models_through_the_log(site):
    old = site.start()
    assert site.start(max_batch_size=2).info()["limits"]["max_batch_size"] == 2
    until(lambda: old.info()["limits"]["max_batch_size"] == 2)


def test_replicas_on_s3_share_no_disk(site, s3_url, tmp_path):
    one = site.start(store_url=s3_url, data_dir=tmp_path / "one")
    one.teach([0])
    one.http.put(f"{MODEL}/file", content=one.http.get(f"{MODEL}/file").content)
    for number in (1, 2, 3, 4):
        one.teach([number])
        one.snapshot()
    assert site.redis.xlen(site.stream) <= 3
    other = site.start(store_url=s3_url, data_dir=tmp_path / "other")
    assert other.digest() == digest_after(range(5))
    assert other.follower.shelf.segments()
    assert [*(tmp_path / "one").iterdir(), *(tmp_path / "other").iterdir()] == []


def test_short_runs_do_not_pile_up_snapshots(any_site):
    for number in range(3):
        replica = any_site.start()
        replica.teach([number])
        replica.stop()
    assert len(any_site.snapshots()) == 2
