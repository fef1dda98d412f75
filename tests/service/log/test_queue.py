"""One suite for the queue in each kind of log."""

import secrets
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from oplt_service.errors import NewerFormatError, UnavailableError, UnknownModelError
from oplt_service.events import START, Position
from oplt_service.log.queue import RECORD_OVERHEAD, STATES, Proposal, Record
from oplt_service.log.redis import RedisLog
from oplt_service.log.sqlite import SqliteLog

ROOM, EMPTY = 10**6, dict.fromkeys((*STATES, "bytes"), 0)
EVENT = {b"json": b"[]"}


def record(number, **fields):
    return Record(f"r{number}", {"text": f"text é{number}"}, **{"rank": 2**53 - number} | fields)


def ids(page):
    return [one.id for _, one in page]


def test_records_are_read_by_arrival_or_by_rank(log):
    queue, records = log.queue, [*map(record, range(1, 6))]
    assert queue.add("m", records[:3], ROOM) == 3
    assert queue.add("m", [replace(records[0], input={}), *records[3:]], ROOM) == 2
    assert [one for page in queue.pages("m") for one in page] == records
    assert queue.read("m", "waiting", 2**53 - 4, 2) == [(r.rank, r) for r in records[2:0:-1]]
    assert ids(queue.read("m", None, size=1)) == ["r1"]
    assert queue.get("m", "r2") == records[1]
    assert (queue.get("other", "r2"), queue.totals("other")) == (None, EMPTY)


def test_a_full_queue_takes_all_or_none_and_frees_what_is_removed(log):
    queue, size = log.queue, len(record(1).pack()) + RECORD_OVERHEAD
    assert queue.add("m", [record(1)], 2 * size) == 1
    assert queue.add("m", [record(2), record(3)], 2 * size) is None
    assert queue.add("m", [record(1)], 1) == 0
    assert queue.totals("m") == EMPTY | {"waiting": 1, "bytes": size}
    assert queue.swap("m", [replace(queue.get("m", "r1"), state="answered", labels=["a"])]) == 1
    assert queue.remove("m", ["r1", "r9"]) == 1
    assert queue.totals("m") == EMPTY
    assert queue.add("m", [record(2), record(3)], 2 * size) == 2
    queue.forget("m")
    assert (queue.totals("m"), queue.read("m", None)) == (EMPTY, [])


def test_of_many_swaps_of_one_record_one_wins_and_logs_its_event(log):
    queue, created = log.queue, log.events.append("m", EVENT, "create")
    queue.add("m", [record(1), record(2)], ROOM)
    read = queue.get("m", "r1")

    def answer(reviewer):
        answered = replace(read, state="answered", reviewer=reviewer)
        return queue.swap_and_log("m", answered, {b"json": reviewer.encode()})

    with ThreadPoolExecutor(8) as pool:
        positions = [*filter(None, pool.map(answer, "abcdefgh"))]
    (entry,) = log.events.read("m", created).entries
    assert [entry.position] == positions
    assert entry.fields[b"json"].decode() == queue.get("m", "r1").reviewer
    assert queue.swap("m", [replace(read, state="skipped")]) == 0
    assert [ids(queue.read("m", state)) for state in (None, "answered")] == [["r1", "r2"], ["r1"]]


def test_a_proposal_that_is_logged_learns_its_events_position(log):
    log.events.append("m", EVENT, "create")
    log.queue.add("m", [record(1)], ROOM)
    given = replace(log.queue.get("m", "r1"), proposal=Proposal(["a"], 5, {}, position=""))
    position, stored = log.queue.swap_and_log("m", given, EVENT), log.queue.get("m", "r1")
    assert Position.parse(stored.proposal.position) == position
    assert log.queue.totals("m")["bytes"] == len(stored.stored) + RECORD_OVERHEAD
    log.queue.swap_and_log("m", replace(stored, state="answered"), EVENT)
    assert log.queue.get("m", "r1").proposal == stored.proposal


def test_a_record_stays_as_it_was_if_its_event_cannot_be_logged(log):
    queue = log.queue
    queue.add("m", [record(1)], ROOM)
    answered = replace(queue.get("m", "r1"), state="answered")
    with pytest.raises(UnavailableError, match="is gone"):
        queue.swap_and_log("m", answered, EVENT)
    log.events.append("m", EVENT, "create")
    log.events.append("m", EVENT, "close")
    with pytest.raises(UnknownModelError):
        queue.swap_and_log("m", answered, EVENT)
    with pytest.raises(UnknownModelError):
        queue.add("m", [record(2)], ROOM)
    assert [one for _, one in queue.read("m", None)] == [record(1)]


def test_removal_reaches_each_state_and_refuses_a_later_answer(log):
    queue = log.queue
    log.events.append("m", EVENT, "create")
    theirs = [record(n, state=STATES[n % len(STATES)], source="ann") for n in range(1, 700)]
    queue.add("m", [*theirs, record(700), record(701, source="bob")], ROOM)
    read = queue.get("m", "r700")
    assert queue.remove("m", ["r700", "r1", "none", *(one.id for one in theirs)]) == 700
    assert queue.swap_and_log("m", replace(read, state="answered"), EVENT) is None
    assert len(log.events.read("m", START.position).entries) == 1
    assert [ids(queue.read("m", state)) for state in STATES] == [["r701"], *[[]] * 5]


def test_no_key_outlasts_the_records(redis_server):
    log = RedisLog(redis_server.url, prefix=(prefix := secrets.token_hex(6)))
    records = [record(n, state=state) for n, state in enumerate(STATES)]
    every_id = [one.id for one in records]
    for empty in (lambda: log.queue.forget("m"), lambda: log.queue.remove("m", every_id)):
        log.queue.add("m", records, ROOM)
        assert len(redis_server.client.keys(f"{prefix}:{{m}}:*")) == 9
        empty()
        assert redis_server.client.keys(f"{prefix}:*") == []
    log.close()


def test_a_change_that_no_redis_replica_has_is_not_acknowledged(redis_server):
    log = RedisLog(redis_server.url, prefix=secrets.token_hex(6), timeout=0.5, wait_replicas=1)
    with pytest.raises(UnavailableError, match="0 of 1"):
        log.queue.add("m", [record(1)], ROOM)
    log.close()


def test_a_log_from_before_the_queue_gains_one_that_lasts(tmp_path):
    log = SqliteLog(tmp_path)
    with log.database.use() as db:
        db.executescript("DROP TABLE queue; DROP TABLE queue_totals")
    log.close()
    for added in 1, 0:
        log = SqliteLog(tmp_path)
        assert log.queue.add("m", [record(1)], ROOM) == added
        log.close()


def test_a_stored_record_of_version_2_opens():
    stored = (
        b'{"v":2,"id":"a","input":{"text":"rye"},"state":"claimed","rank":7,"was_skipped":true,'
        b'"proposal":{"labels":[],"time":5,"example":{"source":"s"},"index":1,"position":"9-0"}}'
    )
    expected = Record("a", {"text": "rye"}, state="claimed", rank=7, was_skipped=True)
    expected = replace(expected, proposal=Proposal([], 5, {"source": "s"}, 1, "9-0"))
    assert (Record.unpack(stored), expected.pack()) == (expected, stored)


def test_a_stored_record_of_version_1_opens_and_a_later_one_does_not():
    stored = (
        b'{"v":1,"id":"a","input":{"text":"rye"},"source":"s","state":"answered","rank":7,'
        b'"reviewer":"ann","labels":["bread"],"scores":{"cake":0.5}}'
    )
    expected = Record("a", {"text": "rye"}, "s", "answered", 7, "ann", ["bread"], {"cake": 0.5})
    assert (Record.unpack(stored), expected.pack()) == (expected, stored)
    with pytest.raises(NewerFormatError):
        Record.unpack(b'{"v":3}')
