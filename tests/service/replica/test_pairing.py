"""A store and its log."""

import shutil

import pytest

from oplt_service.errors import SetupError
from tests.service.processes import RedisServer, until
from tests.service.sites import MODEL, Site, digest_after, example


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
    assert not (site.data / "log.sqlite").exists()
    with pytest.raises(SetupError, match="must share one"):
        site.start(data_dir=tmp_path / "empty")
    assert site.start().best(1) == "l1"


@pytest.mark.parametrize("settings", [{}, {"memory": "1KB"}])
def test_a_store_alone_is_restored_onto_another_log(site, tmp_path, settings):
    with Site(tmp_path / "old") as old:
        (first := old.start()).teach(range(3))
        for name in "ab":
            first.http.put(f"/v1/models/{name}").raise_for_status()
            first.teach([1], f"/v1/models/{name}")
    shutil.copytree(old.data, site.data, ignore=shutil.ignore_patterns("log.*"))
    site.start(adopt=True, **settings).stop()
    (replica := site.start()).teach([3])
    for name in "ab":
        replica.teach([2], path := f"/v1/models/{name}")
        assert replica.http.get(path).json()["examples"] == 2
    assert site.start().digest() == digest_after(range(4))


def test_another_service_s_log_is_adopted_only_if_that_was_never_used(site, redis_server, tmp_path):
    (first := site.start()).teach([2])
    first.stop()
    with Site(tmp_path / "used", redis_server) as used, Site(tmp_path / "b", redis_server) as blank:
        used.start().teach([1])
        with pytest.raises(SetupError, match="holds another service's events"):
            site.start(redis_prefix=used.prefix, adopt=True)
        assert used.start().best(1) == "l1"
        blank.start().stop()
        assert site.start(redis_prefix=blank.prefix, adopt=True).best(2) == "l2"


def test_after_a_flush_every_replica_gets_the_furthest_model_before_any_recovery(site):
    ahead, behind = site.start(), site.start()
    with behind.served.paused():
        last = ahead.teach(range(3))
        site.flush()
    until(lambda: (behind.info()["stopped"] or {}).get("position") == last)
    assert behind.http.post(f"{MODEL}/recover").status_code == 200
    behind.teach([3])
    assert ahead.digest() == digest_after(range(4))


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


def test_a_new_data_folder_is_announced_once_and_is_private(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    with Site(tmp_path, data_dir="here") as site:
        site.start().stop()
        site.start()
    assert caplog.text.count(f"Made a new data folder, {tmp_path / 'here'},") == 1
    assert (tmp_path / "here").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("risk", "other", "options"),
    [
        ("restart", "eviction", {"appendonly": "no"}),
        ("eviction", "restart", {"maxmemory": "1gb", "maxmemory_policy": "allkeys-lru"}),
    ],
)
def test_a_redis_that_will_lose_events_is_used_only_by_consent(tmp_path, risk, other, options):
    with RedisServer(tmp_path / "redis", **options) as redis, Site(tmp_path, redis) as site:
        for accepted in [], [other]:
            with pytest.raises(SetupError, match=f"OPLT_REDIS_ACCEPT_RISKS={risk}"):
                site.start(redis_accept_risks=accepted)
        assert redis.client.keys() == []
        site.start(redis_accept_risks=risk).teach([1])


def test_feedback_is_refused_while_a_running_redis_is_set_to_lose_it(tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Site(tmp_path, redis) as site:
        replica = site.start()
        redis.client.config_set("appendonly", "no")
        until(lambda: replica.replica.pairing.outage)
        reply = replica.http.post(f"{MODEL}/feedback", json=example(1))
        assert (reply.status_code, "appendonly no" in reply.text) == (503, True)
        redis.client.config_set("appendonly", "yes")
        until(lambda: replica.http.post(f"{MODEL}/feedback", json=example(1)).is_success)
