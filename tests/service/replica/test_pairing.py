"""A store and its log."""

import shutil

import pytest

from oplt_service.errors import SetupError
from tests.service.processes import until
from tests.service.sites import MODEL, Site, digest_after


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


def test_nothing_is_written_to_a_log_that_has_become_another_store_s(site):
    replica = site.start()
    replica.teach([1])
    site.redis.delete(site.stream)
    assert replica.stopped()["kind"] == "gap"
    site.redis.set(f"{site.prefix}:identity", "another")
    until(lambda: replica.replica.pairing.outage)
    reply = replica.http.post(f"{MODEL}/recover")
    assert (reply.status_code, "another store" in reply.text) == (503, True)
    assert not site.redis.exists(site.stream)


@pytest.mark.parametrize("call", ["skip", "rebuild"])
def test_nothing_is_written_to_a_log_that_a_newer_release_has_taken(site, call):
    replica = site.start()
    body = {}
    if call == "skip":
        site.xadd({"v": "99", "json": "{}"})
        body = {"position": replica.stopped()["position"]}
    site.redis.set(f"{site.prefix}:format", "2")
    until(lambda: replica.replica.pairing.outage)
    length = site.redis.xlen(site.stream)
    reply = replica.http.post(f"{MODEL}/{call}", json=body)
    assert (reply.status_code, "upgrade oplt" in reply.text) == (503, True)
    assert site.redis.xlen(site.stream) == length
    assert not site.redis.keys(f"{site.prefix}:{{default/*")
