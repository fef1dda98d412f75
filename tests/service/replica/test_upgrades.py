"""What a later release has stored is refused by name, and never skipped, replaced or deleted."""

import io

import pytest

from oplt import OPLT
from oplt.storage import frames
from oplt_service.archive import IMPORT, SNAPSHOT
from oplt_service.errors import NewerFormatError, SetupError
from oplt_service.replica.state import read_snapshot
from tests.service.later import contents, make_newer
from tests.service.processes import until
from tests.service.replica.folding import create, fold, saved
from tests.service.replica.rebuild.driving import Model
from tests.service.sites import MODEL, digest_after, example


def with_history(site):
    replica = site.start()
    for start in (0, 2, 4):
        replica.teach([start, start + 1])
        replica.snapshot()
    return replica


def test_a_newer_snapshot_stops_the_model_which_predicts_from_the_one_before(any_site):
    with_history(any_site).stop()
    newest = any_site.snapshots()[-1]
    original = newest.read_bytes()
    make_newer(newest)
    before = contents(any_site.data / "models")
    replica = any_site.start(snapshot_bytes=1)
    stop = replica.stopped()
    assert (stop["kind"], "upgrade oplt" in stop["detail"]) == ("newer", True)
    assert (replica.best(3), replica.best(5)) == ("l3", None)
    assert replica.http.post(f"{MODEL}/feedback", json=example(6)).status_code == 202
    assert replica.http.post(f"{MODEL}/recover").status_code == 409
    skip = replica.http.post(f"{MODEL}/skip", json={"position": stop["position"]})
    assert skip.status_code == 409
    replica.stop()
    assert contents(any_site.data / "models") == before
    newest.write_bytes(original)
    assert any_site.start().digest() == digest_after(range(7))


def test_a_running_replica_learns_on_but_leaves_the_keeping_to_the_newer_one(site):
    replica = with_history(site)
    make_newer(site.snapshots()[0])
    before, length = contents(site.data / "models"), site.redis.xlen(site.stream)
    replica.teach([6])
    replica.replica.snapshotters["default"].run_if_due(closing=True)
    assert "upgrade oplt" in replica.info()["warnings"][0]
    assert replica.digest() == digest_after(range(7))
    replica.stop()
    assert (contents(site.data / "models"), site.redis.xlen(site.stream)) == (before, length + 1)


def test_a_newer_segment_is_no_hole_to_rebuild_across_or_to_write_again(any_site):
    replica = with_history(any_site)
    make_newer(any_site.segments()[-1])
    before = contents(any_site.data / "models/default/events")
    model = Model(replica.http)
    model.start(accept_incomplete=True)
    assert (model.end()["state"], "upgrade oplt" in model.end()["detail"]) == ("failed", True)
    removed = replica.served.refresh_head().removed
    with pytest.raises(NewerFormatError):
        replica.snapshot()
    assert replica.served.refresh_head().removed == removed
    replica.crash()
    for snapshot in any_site.snapshots():
        snapshot.unlink()
    assert any_site.start().stopped()["kind"] == "newer"
    assert contents(any_site.data / "models/default/events") == before


@pytest.mark.parametrize("switch", ["import", "rebuild"])
def test_a_switch_to_a_newer_file_stops_the_model(site, switch):
    replica, behind = site.start(), site.start()
    model = Model(replica.http)
    behind.best(1, after=replica.teach([1]))
    replica.replica.snapshotters["default"].run_if_due = lambda **_: None
    with behind.served.paused():
        model.import_(OPLT()) if switch == "import" else model.rebuild()
        (file,) = (site.data / "models/default/files").iterdir()
        make_newer(file)
    stop = behind.stopped()
    assert (stop["kind"], "upgrade oplt" in stop["detail"]) == ("newer", True)
    assert behind.best(1) == "l1"


def test_a_newer_model_file_within_a_snapshot_is_no_damage(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(frames, "VERSION", frames.VERSION + 1)
        snapshot = saved(fold([create()]))
    with pytest.raises(NewerFormatError, match="upgrade oplt"):
        read_snapshot(io.BytesIO(snapshot))


def test_the_files_that_hold_a_model_file_rise_in_version_with_it():
    """An older replica looks no further than a file's head before it deletes it."""
    assert min(SNAPSHOT.version, IMPORT.version) >= frames.VERSION


def test_a_recovery_does_not_pass_over_a_newer_event(site):
    replica = site.start()
    with replica.served.paused():
        lost, _ = site.produce([0, 1])
        newer = site.xadd({"v": 99, "json": "{}"})
        site.produce([2])
        site.redis.xdel(site.stream, lost)
    assert replica.stopped()["kind"] == "gap"
    refusal = replica.http.post(f"{MODEL}/recover")
    assert (refusal.status_code, "upgrade oplt" in refusal.text) == (409, True)
    assert replica.best(2) is None
    site.redis.xdel(site.stream, newer)
    assert replica.http.post(f"{MODEL}/recover").status_code == 200
    assert replica.digest() == digest_after([1, 2])


@pytest.mark.parametrize("adopt", [False, True])
def test_a_newer_store_is_refused_and_not_adopted(any_site, adopt):
    any_site.start().stop()
    make_newer(any_site.data / "identity")
    before = contents(any_site.data)
    with pytest.raises(SetupError, match=r"identity has format version 99.*upgrade oplt"):
        any_site.start(adopt=adopt)
    assert contents(any_site.data) == before


def test_newer_redis_keys_are_refused_at_the_start_and_while_running(site):
    replica, key = site.start(), f"{site.prefix}:format"
    replica.teach([1])
    assert site.redis.set(key, 2, get=True) == b"1"
    until(lambda: "upgrade oplt" in str(replica.info()["warnings"]))
    refusal = replica.http.post(f"{MODEL}/feedback", json=example(2))
    assert (refusal.status_code, "upgrade oplt" in refusal.text) == (503, True)
    assert replica.best(1) == "l1"
    with pytest.raises(SetupError, match=r"Redis log .* format version 2.*upgrade oplt"):
        site.start(adopt=True)
    assert (site.redis.get(key), site.redis.xlen(site.stream)) == (b"2", 2)


def test_a_newer_remembered_input_is_refused_and_kept(any_site):
    replica, id_, data = any_site.start(), "f" * 32, b'{"v": 2}'
    assert replica.replica.log.inputs.remember("default", {id_: data}, 2**33, 1000)
    refusal = replica.http.post(f"{MODEL}/feedback", json={"prediction_id": id_, "labels": []})
    assert (refusal.status_code, "upgrade oplt" in refusal.text) == (503, True)
    assert replica.replica.log.inputs.recall("default", [id_], 1000) == [data]
