"""What a log has trimmed is in none of its files once it is compacted."""

from contextlib import closing

import pytest

from oplt_service.events import START
from oplt_service.log.redis import RedisLog
from tests.service.processes import RedisServer
from tests.service.stored_bytes import files_with

STREAM = "oplt:{m}:events"


@pytest.fixture
def server(tmp_path):
    with RedisServer(tmp_path, rdbcompression="no", save="3600 1") as server:
        yield server


@pytest.fixture
def log(server):
    """Its first entry was trimmed, and shares a node of the stream with the two that stay."""
    with closing(RedisLog(server.url)) as log:
        for body in b"qzmarker", b"kept", b"last":
            log.events.append("m", {b"json": body}, "create")
        log.leases.hold("m", "me", 60)
        assert log.events.trim(
            "m", START.past(log.events.read("m", START.position).entries[1]), "me"
        )
        yield log


def test_a_trim_leaves_bytes_that_compacting_removes_and_readers_notice_nothing(server, log):
    server.client.xgroup_create(STREAM, "audit", "$")
    before, groups = log.events.read("m", START.position), server.client.xinfo_groups(STREAM)
    server.client.save()
    assert "dump.rdb" in files_with(b"qzmarker", server.directory)
    assert log.compact("m", lambda: None) == []
    assert b"qzmarker" not in server.client.dump(STREAM)
    assert files_with(b"qzmarker", server.directory) == set()
    assert log.events.read("m", START.position) == before
    assert server.client.xinfo_groups(STREAM) == groups


@pytest.mark.parametrize(
    ("withheld", "named"),
    [
        ("-bgrewriteaof", "'bgrewriteaof'"),
        ("-bgsave", "'bgsave'"),
        ("-config", "'config|get'"),
        ("-@dangerous", "'info'"),
        ("-xsetid", "its memory"),
    ],
)
def test_a_command_that_redis_refuses_gives_a_note(server, log, withheld, named):
    before = log.events.read("m", START.position)
    server.client.execute_command("ACL", "SETUSER", "default", withheld)
    [note] = log.compact("m", lambda: None)
    assert named in note
    assert log.events.read("m", START.position) == before
    assert not server.client.exists("oplt:{m}:copy")


def test_a_command_that_was_renamed_away_gives_a_note(tmp_path):
    with RedisServer(tmp_path, rename_command='BGREWRITEAOF ""') as server:
        [note] = RedisLog(server.url).compact("m", lambda: None)
    assert "unknown command" in note
