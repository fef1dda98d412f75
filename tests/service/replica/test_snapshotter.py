"""Snapshots, the archive and trimming, also when they go wrong."""

import resource
from contextlib import suppress
from itertools import chain

import pytest

from oplt.model.pipeline import Pipeline
from oplt_service.errors import DamagedError
from oplt_service.events import START, Position
from tests.service.forked import ForkedService
from tests.service.processes import until
from tests.service.replica.rebuild.driving import Model
from tests.service.sites import MODEL, digest_after, example


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="limits another process's files")
@pytest.mark.slow
def test_on_a_full_disk_nothing_is_trimmed_and_it_says_so(site):
    with ForkedService(site.directory, snapshot_bytes=1, **site.settings) as service:
        until(site.snapshots)
        _, most = resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (20_000, most))
        for start in (0, 2000, 4000):
            batch = [example(n, text=f"word{n} topic{n % 40}") for n in range(start, start + 2000)]
            assert service.http.post(f"{MODEL}/feedback?wait=true", json=batch).status_code == 200
        (warning,) = until(lambda: service.http.get(MODEL).json()["warnings"])
        assert "the log is not trimmed" in warning
        assert warning in service.output
        assert site.redis.xlen(site.stream) == 4

        resource.prlimit(service.process.pid, resource.RLIMIT_FSIZE, (most, most))
        until(lambda: not service.http.get(MODEL).json()["warnings"])
        service.http.post(f"{MODEL}/feedback", json=example(1))
        until(lambda: site.redis.xlen(site.stream) == 2)


def test_a_lease_holder_that_stalls_and_wakes_does_no_harm(site, monkeypatch):
    stalled, other = site.start(lease_seconds=0.05), site.start()
    archive = stalled.served.history.archive
    put_segment = archive.put_segment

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
    monkeypatch.setattr(archive, "put_segment", put_after_a_stall)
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


def test_another_replica_s_trim_is_not_taken_for_a_gap(site, monkeypatch):
    stalled, other = site.start(lease_seconds=0.05), site.start()
    snapshotter = stalled.replica.snapshotters["default"]
    archive_end = snapshotter._archive_end

    def after_a_stall(head):
        other.digest()
        other.snapshot()
        return archive_end(head)

    for start in (0, 3):
        stalled.snapshot()
        stalled.teach(range(start, start + 3))
    monkeypatch.setattr(snapshotter, "_archive_end", after_a_stall)
    stalled.snapshot()
    assert stalled.info()["warnings"] == []
    assert all(segment.after.digest for segment in stalled.served.history.archive.segments()[1:])


def test_a_log_that_starts_inside_a_segment_has_no_gap(site):
    replica = site.start()
    positions = [replica.teach([number]) for number in range(3)]
    replica.snapshot()
    replica.teach([3])
    replica.replica.snapshotters["default"]._archive_through(replica.served.snapshot.cursor)
    site.redis.xtrim(
        site.stream, minid="{}-{}".format(*Position.parse(positions[1])), approximate=False
    )
    for number in (4, 5):
        replica.teach([number])
        replica.snapshot()
    assert replica.info()["warnings"] == []
    assert replica.served.history.is_complete(START)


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


def test_the_log_is_trimmed_to_the_previous_snapshot_and_archived(any_site):
    replica = any_site.start(snapshot_bytes=1)
    for number in range(4):
        position = replica.teach([number])
        until(lambda wanted=position: replica.info()["snapshot"] == wanted)
    until(
        lambda: replica.replica.log.events.head("default").length == len(any_site.snapshots()) == 2
    )
    archive = replica.served.history.archive
    archived = [entry for segment in archive.segments() for entry in archive.read_segment(segment)]
    assert [entry.fields.get(b"type") for entry in archived] == [b"create", None, None, None]


def test_a_snapshot_is_due_once_replaying_the_log_would_take_long(site):
    replica = site.start()
    created = until(lambda: replica.info()["snapshot"])
    position, (snapshotter,) = replica.teach([1]), replica.replica.loaded.snapshotters.values()
    snapshotter._not_before = 0
    snapshotter.run_if_due()
    assert replica.info()["snapshot"] == created
    assert replica.served.busy_seconds > replica.served.snapshot.busy_seconds
    replica.served.busy_seconds += 5
    until(lambda: replica.info()["snapshot"] == position)


def test_the_archive_is_kept_as_long_as_the_setting_says(any_site):
    replica = any_site.start(archive_days=0)
    for number in range(3):
        replica.teach([number])
        replica.snapshot()
    assert (replica.replica.log.events.head("default").length, any_site.segments()) == (2, [])


def test_a_damaged_segment_is_written_again_before_its_events_are_trimmed(site, monkeypatch):
    replica = site.start()
    replica.teach(range(2))
    replica.snapshot()
    with monkeypatch.context() as patch:
        patch.setattr(replica.replica.log.events, "trim", lambda *_: False)
        replica.teach([2])
        replica.snapshot()
    site.segments()[-1].write_bytes(b"rot")
    replica.teach([3])
    replica.snapshot()
    replica.crash()
    for snapshot in site.snapshots():
        snapshot.unlink()
    assert site.start().digest() == digest_after(range(4))


def test_predictions_and_feedback_go_on_during_a_snapshot(site, monkeypatch):
    replica, save = site.start(), Pipeline.save
    replica.teach([1])
    during = []

    def save_slowly(model, file):
        patch.undo()
        during.append(replica.best(1))
        during.append(replica.http.post(f"{MODEL}/feedback", json=example(2)).status_code)
        save(model, file)

    with monkeypatch.context() as patch:
        patch.setattr(Pipeline, "save", save_slowly)
        replica.snapshot()
    assert during == ["l1", 202]
    assert site.start().digest() == digest_after([1, 2])


def test_short_runs_do_not_pile_up_snapshots(any_site):
    for number in range(3):
        replica = any_site.start()
        replica.teach([number])
        replica.stop()
    assert len(any_site.snapshots()) == 2


def stored_events(replica):
    """Each entry that the archive or the log still has."""
    history = replica.served.history
    logged = history.events.read("default", START.position).entries
    with suppress(DamagedError):  # A segment was deleted between the listing and the read.
        segments = map(history.archive.read_segment, history.archive.segments())
        return [*chain.from_iterable(segments), *logged]
    return stored_events(replica)


@pytest.mark.slow
@pytest.mark.parametrize("is_rebuilt", [False, True])
def test_events_expire_on_a_model_that_gets_no_more(any_site, is_rebuilt):
    replica = any_site.start()
    for number in range(3):
        replica.teach([number])
        replica.snapshot()
    if is_rebuilt:
        Model(replica.http).rebuild()
    digest = replica.digest()
    replica.stop()
    replica = any_site.start(archive_days=1, snapshot_seconds=0.05)
    snapshotter = replica.replica.snapshotters["default"]
    until(lambda: snapshotter._expiry_checked_at)
    assert sum(b"word" in entry.fields[b"json"] for entry in stored_events(replica)) >= 3
    replica.stop()

    replica = any_site.start(archive_days=0, snapshot_seconds=0.05)
    until(lambda: {entry.fields.get(b"type") for entry in stored_events(replica)} == {b"mark"})
    until(lambda: len(any_site.snapshots()) == 2)
    replica.stop()
    replica = any_site.start()
    assert replica.digest() == digest
    assert len(stored_events(replica)) == 2
