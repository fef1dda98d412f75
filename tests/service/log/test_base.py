"""One suite for both logs."""

import secrets
import threading
import time

import pytest

from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import START, Position
from oplt_service.log.base import INPUT_OVERHEAD
from oplt_service.log.redis import RedisLog
from oplt_service.log.sqlite import SqliteLog
from tests.service.log.filling import fill
from tests.service.processes import until


@pytest.fixture(params=["redis", "sqlite"])
def log(request, tmp_path):
    if request.param == "redis":
        log = RedisLog(request.getfixturevalue("redis_server").url, prefix=secrets.token_hex(6))
    else:
        log = SqliteLog(tmp_path)
    yield log
    log.close()


def test_entries_come_back_in_order_and_as_sent(log):
    fields = {b"json": bytes(range(256)) * 20, b"": b"", b"key": b"\xff"}
    positions = [log.append("m", fields, "create") for _ in range(50)]
    page = log.read("m", START.position)
    assert [entry.position for entry in page.entries] == positions
    assert sorted(set(map(str, positions))) == list(map(str, positions))
    assert all(entry.fields == fields for entry in page.entries)
    assert page.head[:4] == (50, 50, positions[0], positions[-1])
    assert log.read("m", positions[7]).anchor == page.entries[7].digest


@pytest.mark.parametrize("step", ["add", "close", "reopen"])
def test_only_a_creation_makes_a_stream(log, step):
    with pytest.raises(UnavailableError, match="oplt recover --model m"):
        log.append("m", {b"json": b"{}"}, step)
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


def test_a_closed_stream_is_read_and_trimmed_but_takes_nothing_until_it_is_reopened(log):
    fill(log, 2)
    log.append("m", {b"json": b"last"}, "close")
    for step in ("add", "close"):
        with pytest.raises(UnknownModelError, match="deleted"):
            log.append("m", {b"json": b"late"}, step)
    last = START.past(log.read("m", START.position).entries[-1], 3)
    assert log.lease("m", "a", 60)
    assert log.trim("m", last, "a")
    log.append("m", {b"json": b"again"}, "reopen")
    log.append("m", {b"json": b"more"})
    page = log.read("m", last.position)
    assert (page.follows(last), page.head[:2]) == (True, (5, 3))
    assert [entry.fields[b"json"] for entry in page.entries] == [b"again", b"more"]


def test_only_expired_inputs_are_dropped_to_make_room(log):
    now, room = int(time.time()), 300 * (INPUT_OVERHEAD + 1)
    old, new = ({f"{age}{n}": b"x" for n in range(299)} for age in ("old", "new"))
    assert log.remember("m", {"kept": b"k"}, now + 999, room)
    assert log.remember("m", old, now - 1, room)
    assert log.remember("m", new, now + 500, room)
    assert not log.remember("m", {"more": b""}, now + 500, room)
    assert log.remember("other", {"more": b""}, now + 500, room)
    assert log.recall("m", ["old5", "kept", "more", "new298"], 99) == [None, b"k", None, b"x"]
    assert log.recall("m", ["kept"] * 9, 2) == [b"k"] * 3
    log.forget("m")
    assert log.recall("m", ["kept"], 99) == [None]
    assert log.remember("m", old | {"more": b"m"}, now + 500, room)
