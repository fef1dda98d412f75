"""One suite for both logs."""

import threading
import time

import pytest

from oplt_service.errors import UnavailableError, UnknownModelError
from oplt_service.events import START, Position
from oplt_service.log import INPUT_OVERHEAD
from tests.service.log.filling import fill
from tests.service.processes import until


def test_entries_come_back_in_order_and_as_sent(log):
    fields = {b"json": bytes(range(256)) * 20, b"": b"", b"key": b"\xff"}
    positions = [log.events.append("m", fields, "create") for _ in range(50)]
    page = log.events.read("m", START.position)
    assert [entry.position for entry in page.entries] == positions
    assert sorted(set(map(str, positions))) == list(map(str, positions))
    assert all(entry.fields == fields for entry in page.entries)
    assert page.head[:4] == (50, 50, positions[0], positions[-1])
    assert log.events.read("m", positions[7]).anchor == page.entries[7].digest


@pytest.mark.parametrize("step", ["add", "close", "reopen"])
def test_only_a_creation_makes_a_stream(log, step):
    with pytest.raises(UnavailableError, match="oplt recover --model m"):
        log.events.append("m", {b"json": b"{}"}, step)
    assert log.events.head("m").added == 0
    assert log.events.continues("m", START)


def test_a_read_is_bounded_by_count_and_by_size(log):
    cursors = fill(log, 10, size=100_000)
    assert len(log.events.read("m", START.position, count=3).entries) == 3
    assert len(log.events.read("m", START.position, size=350_000).entries) == 4
    assert log.events.read("m", cursors[-1].position).entries == []


def test_a_trim_is_noticed_by_exactly_the_readers_it_passed(log):
    cursors = fill(log, 6)
    assert log.leases.hold("m", "a", 60)
    assert log.events.trim("m", cursors[3], "a")
    assert (log.events.head("m").length, log.events.head("m").removed) == (3, 3)
    assert [log.events.continues("m", c) for c in (START, *cursors)] == [False] * 3 + [True] * 4


def test_another_entry_at_the_cursor_is_noticed(log):
    cursor = fill(log, 3)[1]
    assert not log.events.continues("m", cursor._replace(digest="0" * 16))
    assert not log.events.continues("m", cursor._replace(position=Position(2**50, 0)))


def test_a_trim_needs_the_lease_and_the_same_entry(log):
    cursors = fill(log, 4)
    assert not log.events.trim("m", cursors[2], "a")
    assert log.leases.hold("m", "a", 0.01)
    until(lambda: log.leases.hold("m", "b", 60))
    log.leases.hold("m", "a", 0)
    assert not log.leases.hold("m", "a", 60)
    assert not log.events.trim("m", cursors[2], "a")
    assert not log.events.trim("m", cursors[2]._replace(digest="0" * 16), "b")
    assert log.events.head("m").length == 4
    log.leases.hold("m", "b", 0)
    assert log.leases.hold("m", "a", 60)


def test_a_waiting_reader_gets_the_next_entry(log):
    last = fill(log, 1)[0].position
    writer = threading.Thread(target=log.events.append, args=("m", {b"json": b"next"}))
    writer.start()
    log.events.wait("m", last, 60)
    writer.join()
    assert log.events.read("m", last).entries[0].fields == {b"json": b"next"}


def test_names_and_notes(log):
    log.events.list_name("a")
    log.events.list_name("b")
    log.events.list_name("a", listed=False)
    assert log.events.names() == {"b"}
    assert log.notes.get("n") is None
    assert [log.notes.put("n", value, replace=False) for value in "12"] == ["1", "1"]
    assert log.notes.put("n", "2") == log.notes.get("n") == "2"


def test_a_closed_stream_is_read_and_trimmed_but_takes_nothing_until_it_is_reopened(log):
    fill(log, 2)
    log.events.append("m", {b"json": b"last"}, "close")
    for step in ("add", "close"):
        with pytest.raises(UnknownModelError, match="deleted"):
            log.events.append("m", {b"json": b"late"}, step)
    last = START.past(log.events.read("m", START.position).entries[-1], 3)
    assert log.leases.hold("m", "a", 60)
    assert log.events.trim("m", last, "a")
    log.events.append("m", {b"json": b"again"}, "reopen")
    log.events.append("m", {b"json": b"more"})
    page = log.events.read("m", last.position)
    assert (page.follows(last), page.head[:2]) == (True, (5, 3))
    assert [entry.fields[b"json"] for entry in page.entries] == [b"again", b"more"]


def test_only_expired_inputs_are_dropped_to_make_room(log):
    now, room = int(time.time()), 300 * (INPUT_OVERHEAD + 1)
    old, new = ({f"{age}{n}": b"x" for n in range(299)} for age in ("old", "new"))
    assert log.inputs.remember("m", {"kept": b"k"}, now + 999, room)
    assert log.inputs.remember("m", old, now - 1, room)
    assert log.inputs.remember("m", new, now + 500, room)
    assert not log.inputs.remember("m", {"more": b""}, now + 500, room)
    assert log.inputs.remember("other", {"more": b""}, now + 500, room)
    assert log.inputs.recall("m", ["old5", "kept", "more", "new298"], 99) == [
        None,
        b"k",
        None,
        b"x",
    ]
    assert log.inputs.recall("m", ["kept"] * 9, 2) == [b"k"] * 3
    log.inputs.forget("m")
    assert log.inputs.recall("m", ["kept"], 99) == [None]
    assert log.inputs.remember("m", old | {"more": b"m"}, now + 500, room)


def test_expiry_drops_every_expired_input_and_frees_its_room(log):
    now, room = int(time.time()), 251 * (INPUT_OVERHEAD + 1)
    old = {f"old{n}": b"x" for n in range(250)}
    assert log.inputs.remember("m", {"kept": b"k"}, now + 999, room)
    assert log.inputs.remember("m", old, now - 1, room)
    log.inputs.expire(["m", "without inputs"])
    assert log.inputs.recall("m", ["kept", *old], 999) == [b"k"] + [None] * 250
    assert log.inputs.remember("m", old, now + 999, room)
