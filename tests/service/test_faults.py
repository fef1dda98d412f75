"""Each fault that docs/operations.md lists, with the outcome that it promises."""

import json
import resource
import shutil

import pytest

from oplt import OPLT
from oplt_service.cli import main
from oplt_service.errors import SetupError
from oplt_service.events import Position
from tests.service.forked import ForkedService
from tests.service.processes import RedisServer, until
from tests.service.sites import MODEL, Site, digest_after, example


def run(*arguments):
    with pytest.raises(SystemExit) as end:
        main(arguments)
    return end.value.code


def log_behind_its_back(site, numbers):
    return [site.xadd({"json": json.dumps(example(number))}) for number in numbers]


def test_while_redis_is_down_predictions_go_on_and_feedback_comes_back_by_itself(tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Site(tmp_path, redis) as site:
        replica = site.start()
        replica.teach([1])
        redis.kill()
        refusal = replica.http.post(f"{MODEL}/feedback", json=example(2))
        assert (refusal.status_code, refusal.headers["retry-after"]) == (503, "1")
        assert replica.best(1) == "l1"
        assert replica.http.get("/readyz").status_code == 200
        until(lambda: "Redis cannot be reached" in str(replica.info()["warnings"]))
        redis.start()
        until(lambda: replica.http.post(f"{MODEL}/feedback", json=example(2)).status_code == 202)
        assert replica.digest() == digest_after([1, 2])


def test_a_full_redis_refuses_whole_requests_and_is_freed_by_trimming(tmp_path):
    with RedisServer(tmp_path / "redis", maxmemory="4mb") as redis, Site(tmp_path, redis) as site:
        replica, accepted = site.start(), 0
        batch = [example(1, text="rye" + " " * 10_000)] * 10
        with replica.follower.paused():  # No snapshot, so no trim.
            while (reply := replica.http.post(f"{MODEL}/feedback", json=batch)).is_success:
                accepted += len(batch)
            assert (reply.status_code, "Redis is full" in reply.text) == (503, True)
            assert site.redis.xlen(site.stream) == 1 + accepted // len(batch)
        until(lambda: replica.http.post(f"{MODEL}/feedback?wait=true", json=batch).is_success)
        assert replica.info()["examples"] == accepted + len(batch)
        assert site.segments()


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


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits another process's files")
def test_on_a_full_disk_nothing_is_trimmed_and_it_says_so(site):
    with ForkedService(site.directory, snapshot_bytes=1, **site.settings) as service:
        until(site.snapshots)
        _, most = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (20_000, most))
        for start in (0, 2000, 4000):
            batch = [example(number) for number in range(start, start + 2000)]
            assert service.http.post(f"{MODEL}/feedback?wait=true", json=batch).status_code == 200
        (warning,) = until(lambda: service.http.get(MODEL).json()["warnings"])
        assert "the log is not trimmed" in warning
        assert warning in service.output
        assert site.redis.xlen(site.stream) == 4

        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (most, most))
        until(lambda: not service.http.get(MODEL).json()["warnings"])
        service.http.post(f"{MODEL}/feedback", json=example(1))
        until(lambda: site.redis.xlen(site.stream) == 2)


def test_a_replica_that_was_trimmed_past_reloads_a_snapshot(site):
    quick, slow = site.start(), site.start()
    with slow.follower.paused():
        for start in (0, 3, 6):
            quick.teach(range(start, start + 3))
            quick.snapshot()
    assert slow.digest() == digest_after(range(9))
    assert slow.follower.restored[0].ordinal == 10


@pytest.mark.parametrize("how", ["trimmed", "deleted"])
def test_a_gap_stops_learning_is_reported_and_takes_one_command(site, how, capsys):
    one, other = site.start(), site.start()
    last = one.teach([0, 1])
    assert other.digest() == one.digest()
    with one.follower.paused(), other.follower.paused():
        ids = log_behind_its_back(site, range(2, 7))
        if how == "trimmed":
            site.redis.xtrim(site.stream, minid=ids[3], approximate=False)
        else:
            site.redis.xdel(site.stream, *ids[:3])
    for replica in (one, other):
        stop = replica.stopped()
        assert (stop["kind"], stop["position"], stop["missing"]) == ("gap", last, 3)
        assert (replica.best(1), replica.best(6)) == ("l1", None)
    assert run("status", "--url", one.url) == 1
    assert "oplt recover default" in capsys.readouterr().out
    assert run("recover", "default", "--url", one.url) == 0
    one.teach([7])
    assert one.digest() == other.digest() == site.start().digest() == digest_after([0, 1, 5, 6, 7])
    assert "3 events" in other.http.get(f"{MODEL}/skipped").json()["skipped"][0]["reason"]
    assert run("recover", "default", "--url", one.url) == 1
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
    with replica.follower.paused():
        site.flush()
        site.redis.xadd(site.stream, {"json": json.dumps(example(3))}, id="1-0")
    assert "made anew" in replica.stopped()["detail"]
    assert replica.http.post(f"{MODEL}/recover").status_code == 200
    assert replica.digest() == digest_after(range(4))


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
        with replica.follower.paused():
            fork()
    until(lambda: replica.info()["examples"] == 3)
    assert replica.digest() == digest_after([0, 1, 9])
    assert f"up to {lost}" in replica.info()["warnings"][0]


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


@pytest.mark.parametrize("kind", ["newer", "failure", "file"])
def test_an_event_that_cannot_be_applied_stops_one_model_until_it_is_skipped(
    site, kind, monkeypatch
):
    learn = OPLT.learn_examples

    def learn_and_fail(model, examples):
        learned = learn(model, examples)
        if any(one.text == "poison" for one in examples):
            raise ZeroDivisionError
        return learned

    monkeypatch.setattr(OPLT, "learn_examples", learn_and_fail)
    bad = {
        "newer": {"v": 2, "json": "{}"},
        "failure": {"json": json.dumps(example(9, text="poison"))},
        "file": {"type": "switch", "json": '{"file": "1-a", "checksum": "00"}'},
    }
    one, other = site.start(), site.start()
    one.http.put("/v1/models/second")
    with one.follower.paused(), other.follower.paused():
        log_behind_its_back(site, [0, 1])
        position = str(Position.parse(site.xadd(bad[kind])))
        log_behind_its_back(site, [2])
    for replica in (one, other):
        stop = replica.stopped()
        assert (stop["kind"], stop["position"]) == (kind, position)
        assert f"oplt skip default {position}" in stop["detail"]
        assert (replica.best(1), replica.best(2), replica.info()["examples"]) == ("l1", None, 2)
    one.teach([5], "/v1/models/second")
    assert one.http.post(f"{MODEL}/feedback?wait=true", json=example(3)).status_code == 202
    assert run("skip", "default", "1-0", "--url", one.url) == 1
    assert run("skip", "default", position, "--url", one.url) == 0
    assert one.digest() == other.digest() == site.start().digest() == digest_after(range(4))


def test_a_lease_holder_that_stalls_and_wakes_does_no_harm(site, monkeypatch):
    stalled, other = site.start(lease_seconds=0.05), site.start()
    shelf = stalled.follower.shelf
    put_segment = shelf.put_segment

    def put_after_a_stall(*segment):
        for start in (6, 9):
            other.teach(range(start, start + 3))
            other.snapshot()
        needed.extend(site.snapshots() + site.segments())
        needed_length.append(site.redis.xlen(site.stream))
        site.redis.set(f"{site.prefix}:{{default}}:lease", "someone else")
        return put_segment(*segment)

    needed, needed_length = [], []
    stalled.teach(range(3))
    stalled.snapshot()
    stalled.teach(range(3, 6))
    monkeypatch.setattr(shelf, "put_segment", put_after_a_stall)
    stalled.snapshot()
    assert needed
    assert all(path.exists() for path in needed)
    assert site.redis.xlen(site.stream) == needed_length[0]
    for replica in (stalled, other):
        replica.crash()
    for snapshot in site.snapshots():
        snapshot.unlink()
    site.redis.delete(f"{site.prefix}:{{default}}:lease")
    assert site.start().digest() == digest_after(range(12))


def test_a_store_and_a_log_that_do_not_belong_together_are_refused(site, redis_server, tmp_path):
    replica = site.start()
    replica.teach([1])
    replica.stop()
    with Site(tmp_path / "other", redis_server) as other:
        other.start()
        for settings in (
            {"redis_prefix": other.prefix},
            {"redis_prefix": "new"},
            {"redis_url": None},
        ):
            with pytest.raises(SetupError, match="belongs to another log"):
                site.start(**settings)
    with pytest.raises(SetupError, match="must share one"):
        site.start(data_dir=tmp_path / "empty")
    assert site.start().best(1) == "l1"


def test_a_backup_is_restored_onto_another_log(site, tmp_path):
    with Site(tmp_path / "old") as old:
        old.start().teach(range(3))
    shutil.copytree(old.data, site.data)
    replica = site.start(adopt=True)
    assert replica.stopped()["kind"] == "gap"
    assert replica.http.post(f"{MODEL}/recover").status_code == 200
    replica.teach([3])
    assert site.start().digest() == digest_after(range(4))


def test_a_trim_of_events_that_are_learned_but_not_in_a_snapshot_brings_one_on(site):
    replica = site.start()
    for number in range(2):
        replica.teach([number])
        replica.snapshot()
    position = replica.teach([2, 3])
    site.redis.xtrim(site.stream, maxlen=0, approximate=False)
    until(lambda: replica.info()["snapshot"] == position)
    assert site.start().digest() == digest_after(range(4))
    for number in (4, 5):
        replica.teach([number])
        replica.snapshot()
    assert "The archive lacks events" in replica.info()["warnings"][0]


def test_a_model_that_was_deleted_before_a_flush_needs_no_recovery(site):
    replica = site.start()
    replica.http.put("/v1/models/old")
    replica.http.delete("/v1/models/old")
    replica.stop()
    site.flush()
    replica = site.start()
    assert replica.http.get("/v1/models").json()["unavailable"] == {}
    assert replica.http.put("/v1/models/old").status_code == 201


def test_a_model_made_by_a_later_release_is_listed_as_unavailable(site, capsys):
    replica = site.start()
    site.redis.xadd(f"{site.prefix}:{{new}}:events", {"v": 2, "type": "create", "json": "{}"})
    site.redis.sadd(f"{site.prefix}:models", "new")
    assert run("status", "--url", replica.url) == 1
    assert "Upgrade this replica" in capsys.readouterr().out
    assert [model["name"] for model in replica.http.get("/v1/models").json()["models"]] == [
        "default"
    ]
