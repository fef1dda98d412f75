"""The review queue and remembered inputs leave room for feedback."""

import shutil
from contextlib import closing
from dataclasses import replace
from itertools import count

import pytest

from oplt import ConflictError
from oplt_service.log.queue import Record
from oplt_service.log.redis import RedisLog
from oplt_service.log.sqlite import SqliteLog
from tests.service.processes import RedisServer, until

TEXT, ANY = "x" * 3000, 2**40


@pytest.fixture(params=["redis-server", "valkey-server"])
def log(request, tmp_path):
    options = {"maxmemory": "8mb", "appendfsync": "no"}
    with RedisServer(tmp_path, request.param, **options) as server:
        log = RedisLog(server.url)
        log.events.append("m", {b"json": b"{}"}, "create")
        log.events.list_name("m")
        yield log


def queue(log, number):
    log.queue.add("m", [Record(f"{number}-{n}", {"text": TEXT}) for n in range(20)], ANY)


def remember(log, number):
    log.inputs.remember("m", {f"{number}-{n}": TEXT.encode() for n in range(20)}, 2**33, ANY)


def fill(log, add):
    """How many times it could be called."""
    numbers = count()
    with pytest.raises(ConflictError, match="kept for feedback"):  # noqa: PT012
        while True:
            add(log, next(numbers))
    return next(numbers) - 1


def teach(log, size):
    for _ in range(size // 50_000):
        log.events.append("m", {b"json": bytes(50_000)})


@pytest.mark.parametrize("add", [queue, remember])
def test_neither_can_fill_redis(log, add):
    assert fill(log, add) > 20
    teach(log, 1_500_000)


def test_records_can_grow_for_a_while_after_new_ones_are_refused(log):
    fill(log, queue)
    records = [record for page in log.queue.pages("m") for record in page]

    def accept(log, number):
        log.queue.swap("m", [replace(r, labels=[TEXT]) for r in records[number * 10 :][:10]])

    assert fill(log, accept) > 10
    teach(log, 1_000_000)
    assert log.queue.swap("m", [replace(log.queue.get("m", "0-0"), labels=())]) == 1


def test_a_freed_buffer_that_redis_still_counts_gives_no_room(log):
    def buffers():
        return log.server.call("", lambda redis: redis.info("memory")["mem_clients_normal"])

    fill(log, queue)
    log.server.call("", lambda redis: redis.config_set("hz", 1))  # How often it counts them.
    other = log.server.call("", lambda redis: redis.client())
    other.execute_command("MULTI")
    other.execute_command("ECHO", bytes(1_000_000))
    until(lambda: buffers() > 1_000_000)
    other.execute_command("DISCARD")
    with pytest.raises(ConflictError, match="kept for feedback"):
        log.queue.add("m", [Record(f"late-{n}", {"text": TEXT}) for n in range(100)], ANY)


def test_events_that_a_snapshot_will_trim_do_not_count_against_the_queue(log):
    teach(log, 4_000_000)
    queue(log, 0)
    assert log.queue.totals("m")["waiting"] == 20


@pytest.mark.parametrize("add", [queue, remember])
def test_neither_takes_the_last_of_the_disk(tmp_path, monkeypatch, add):
    with closing(SqliteLog(tmp_path)) as log:
        add(log, 0)
        before = log.queue.totals("m")
        nearly_full = shutil.disk_usage(tmp_path)._replace(total=10**12, free=10**8)
        monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
        with pytest.raises(ConflictError, match="disk is kept for feedback"):
            add(log, 1)
        assert (log.queue.totals("m"), log.inputs.recall("m", ["1-0"], ANY)) == (before, [None])
