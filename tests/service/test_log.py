"""One suite for both logs, and then what only Redis can get wrong."""

import secrets
import threading

import pytest
from redis.crc import key_slot

from oplt_service.errors import SetupError, UnavailableError
from oplt_service.events import START, Position
from oplt_service.log.redis import RedisLog
from oplt_service.log.sqlite import SqliteLog
from tests.service.processes import RedisServer, until


@pytest.fixture(params=["redis", "sqlite"])
def log(request, tmp_path):
    if request.param == "redis":
        log = RedisLog(request.getfixturevalue("redis_server").url, prefix=secrets.token_hex(6))
    else:
        log = SqliteLog(tmp_path)
    yield log
    log.close()


def fill(log, count, size=1):
    """Returns the cursor at each entry."""
    for number in range(count):
        log.append("m", {b"json": b"%d" % number * size}, create=True)
    entries = log.read("m", START.position, count, size=2**30).entries
    return [START.past(entry, number) for number, entry in enumerate(entries, 1)]


def test_entries_come_back_in_order_and_as_sent(log):
    fields = {b"json": bytes(range(256)) * 20, b"": b"", b"key": b"\xff"}
    positions = [log.append("m", fields, create=True) for _ in range(50)]
    page = log.read("m", START.position)
    assert [entry.position for entry in page.entries] == positions
    assert sorted(set(map(str, positions))) == list(map(str, positions))
    assert all(entry.fields == fields for entry in page.entries)
    assert page.head[:4] == (50, 50, positions[0], positions[-1])
    assert log.read("m", positions[7]).anchor == page.entries[7].digest


def test_only_a_creation_makes_a_stream(log):
    with pytest.raises(UnavailableError, match="oplt recover m"):
        log.append("m", {b"json": b"{}"})
    assert log.head("m").added == 0
    assert log.continues("m", START)


def test_a_read_is_bounded_by_count_and_by_size(log):
    cursors = fill(log, 10, size=100_000)
    assert len(log.read("m", START.position, count=3).entries) == 3
    assert len(log.read("m", START.position, size=350_000).entries) == 4
    assert log.read("m", cursors[-1].position).entries == []


def test_a_trim_is_noticed_by_exactly_the_readers_it_passed(log):
    cursors = fill(log, 6)
    assert log.lease("m", "a", 60)
    assert log.trim("m", cursors[3], "a")
    assert (log.head("m").length, log.head("m").removed) == (3, 3)
    assert [log.continues("m", c) for c in (START, *cursors)] == [False] * 3 + [True] * 4


def test_another_entry_at_the_cursor_is_noticed(log):
    cursor = fill(log, 3)[1]
    assert not log.continues("m", cursor._replace(digest="0" * 16))
    assert not log.continues("m", cursor._replace(position=Position(2**50, 0)))


def test_a_trim_needs_the_lease_and_the_same_entry(log):
    cursors = fill(log, 4)
    assert not log.trim("m", cursors[2], "a")
    assert log.lease("m", "a", 0.01)
    until(lambda: log.lease("m", "b", 60))
    log.release("m", "a")
    assert not log.lease("m", "a", 60)
    assert not log.trim("m", cursors[2], "a")
    assert not log.trim("m", cursors[2]._replace(digest="0" * 16), "b")
    assert log.head("m").length == 4
    log.release("m", "b")
    assert log.lease("m", "a", 60)


def test_a_waiting_reader_gets_the_next_entry(log):
    last = fill(log, 1)[0].position
    writer = threading.Thread(target=log.append, args=("m", {b"json": b"next"}))
    writer.start()
    log.wait("m", last, 60)
    writer.join()
    assert log.read("m", last).entries[0].fields == {b"json": b"next"}


def test_names_and_notes(log):
    log.list_name("a")
    log.list_name("b")
    log.list_name("a", listed=False)
    assert log.names() == {"b"}
    assert [log.note("n"), log.note("n", "1"), log.note("n", "2")] == [None, "1", "1"]
    assert log.note("n", "2", force=True) == "2"


def test_a_second_process_on_one_sqlite_directory_is_refused(tmp_path):
    first = SqliteLog(tmp_path)
    with pytest.raises(SetupError, match="Another process"):
        SqliteLog(tmp_path)
    first.close()
    SqliteLog(tmp_path).close()


def test_deleting_entries_matters_only_ahead_of_the_cursor(redis_server):
    log = RedisLog(redis_server.url, prefix=(prefix := secrets.token_hex(6)))
    cursors = fill(log, 4)
    redis_server.client.xdel(f"{prefix}:{{m}}:events", str(cursors[2].position))
    assert [log.continues("m", cursor) for cursor in cursors] == [False, False, True, True]


def test_the_keys_of_a_model_share_a_cluster_slot(redis_server):
    log = RedisLog(redis_server.url, prefix=(prefix := secrets.token_hex(6)))
    fill(log, 1)
    log.lease("m", "a", 60)
    keys = redis_server.client.keys(f"{prefix}:*")
    assert len(keys) == 2
    assert {key_slot(key) for key in keys} == {key_slot(b"m")}


@pytest.mark.parametrize("query", ["protocol=3", "decode_responses=true", "legacy_responses=false"])
def test_a_url_cannot_change_the_shape_of_replies(redis_server, query):
    log = RedisLog(f"{redis_server.url}?{query}", prefix=secrets.token_hex(6))
    assert log.continues("m", fill(log, 2)[0])


@pytest.mark.parametrize(
    "url",
    ["http://:secret@h", "redis://:secret@h:port", "redis://:secret@h?x=1", "redis+sentinel://h"],
)
def test_a_bad_url_is_refused_without_showing_it(url):
    with pytest.raises(SetupError, match="not understood") as refusal:
        RedisLog(url)
    assert "secret" not in str(refusal.value)


def test_settings_that_can_lose_events_are_named(tmp_path):
    with RedisServer(tmp_path) as server:
        log = RedisLog(server.url)
        assert log.risks() == []
        for setting, value in [
            ("no-appendfsync-on-rewrite", "yes"),
            ("appendfsync", "everysec"),
            ("appendonly", "no"),
            ("maxmemory-policy", "allkeys-lru"),
        ]:
            server.client.config_set(setting, value)
            assert f"{setting} {value}" in log.risks()[-1]
        server.client.execute_command("ACL", "SETUSER", "default", "-config")
        assert "check by hand" in log.risks()[0]
