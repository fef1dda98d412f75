"""What only the log on Redis can get wrong."""

import secrets

import pytest
from redis.crc import key_slot

from oplt_service.errors import SetupError, UnavailableError
from oplt_service.events import START
from oplt_service.log.redis import RedisLog
from tests.service.log.filling import fill
from tests.service.processes import RedisServer, until


def test_deleting_entries_matters_only_ahead_of_the_cursor(redis_server):
    log = RedisLog(redis_server.url, prefix=(prefix := secrets.token_hex(6)))
    cursors = fill(log, 4)
    redis_server.client.xdel(f"{prefix}:{{m}}:events", str(cursors[2].position))
    assert [log.events.continues("m", cursor) for cursor in cursors] == [False, False, True, True]


def test_the_keys_of_a_model_share_a_cluster_slot(redis_server):
    log = RedisLog(redis_server.url, prefix=(prefix := secrets.token_hex(6)))
    fill(log, 1)
    log.leases.hold("m", "a", 60)
    keys = redis_server.client.keys(f"{prefix}:*")
    assert len(keys) == 2
    assert {key_slot(key) for key in keys} == {key_slot(b"m")}


@pytest.mark.parametrize("query", ["protocol=3", "decode_responses=true", "legacy_responses=false"])
def test_a_url_cannot_change_the_shape_of_replies(redis_server, query):
    log = RedisLog(f"{redis_server.url}?{query}", prefix=secrets.token_hex(6))
    assert log.events.continues("m", fill(log, 2)[0])


@pytest.mark.parametrize(
    "url",
    [
        "http://:secret@h",
        "redis://:secret@h:port",
        "redis://:secret@h?x=1",
        "redis://:secret@h/one",
        "redis://user:1/secret@h",
        "redis://user:1#secret@h",
        "redis+sentinel://h",
        "redis+sentinel://user:1/secret@h/0",
        "redis+sentinel://:secret@h/main/one",
    ],
)
def test_a_bad_url_is_refused_without_showing_it(url):
    with pytest.raises(SetupError, match="not understood") as refusal:
        RedisLog(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"no-appendfsync-on-rewrite": "yes"}, None),
        ({"appendfsync": "everysec"}, None),
        ({"appendonly": "no"}, "restart"),
        ({"maxmemory-policy": "volatile-lru", "maxmemory": "1gb"}, None),
        ({"maxmemory-policy": "allkeys-lru"}, None),
        ({"maxmemory-policy": "allkeys-lru", "maxmemory": "1gb"}, "eviction"),
    ],
)
def test_settings_that_can_lose_events_are_named(tmp_path, settings, name):
    with RedisServer(tmp_path, **settings) as server:
        [risk] = RedisLog(server.url).risks()
        assert " ".join(next(iter(settings.items()))) in risk.detail
        assert risk.name == name


@pytest.mark.parametrize("withheld", ["-config", "-info"])
def test_either_of_two_commands_is_enough_to_see_a_grave_risk(tmp_path, withheld):
    options = {"appendonly": "no", "maxmemory": "1gb", "maxmemory_policy": "allkeys-lfu"}
    with RedisServer(tmp_path, **options) as server:
        server.client.execute_command("ACL", "SETUSER", "default", withheld)
        assert [risk.name for risk in RedisLog(server.url).risks()] == ["restart", "eviction", None]
        confirmed = RedisLog(server.url, wait_replicas=1)
        assert [risk.name for risk in confirmed.risks()] == [None, "eviction", None]
        server.client.execute_command("ACL", "SETUSER", "default", "-@dangerous")
        risks = RedisLog(server.url).risks()
        assert ("check by hand" in risks[0].detail, any(r.name for r in risks)) == (True, False)


def test_a_url_cannot_make_a_wait_outlast_the_timeout(redis_server):
    log = RedisLog(f"{redis_server.url}?socket_timeout=0.05", prefix=secrets.token_hex(6))
    log.events.wait("m", START.position, 0.2)
    assert log.events.head("m").added == 0


def test_a_stream_that_a_producer_makes_beside_a_closed_one_is_no_part_of_it(redis_server):
    log = RedisLog(redis_server.url, prefix=(prefix := secrets.token_hex(6)))
    fill(log, 1)
    last = log.events.append("m", {b"json": b"last"}, "close")
    redis_server.client.xadd(f"{prefix}:{{m}}:events", {"json": "stray"})
    assert log.events.read("m", last).entries == []
    log.events.append("m", {b"json": b"again"}, "reopen")
    assert [entry.fields[b"json"] for entry in log.events.read("m", last).entries] == [b"again"]


def test_a_master_that_became_a_replica_is_hung_up_on(tmp_path):
    """Only then is its name looked up again, which a managed failover points at the new master."""
    with RedisServer(tmp_path / "a") as old, RedisServer(tmp_path / "b") as new:
        log = RedisLog(f"{old.url}?client_name=oplt")
        fill(log, 1)

        def is_connected():
            return any(client["name"] == "oplt" for client in old.client.client_list())

        old.client.replicaof("127.0.0.1", new.port)
        assert is_connected()
        with pytest.raises(UnavailableError, match="read-only"):
            log.events.append("m", {b"json": b"{}"})
        until(lambda: not is_connected(), 10)
