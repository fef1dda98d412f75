"""What only the embedded log can get wrong."""

import sqlite3
from contextlib import closing

import pytest

from oplt_service.errors import SetupError
from oplt_service.log.sqlite import SqliteLog
from tests.service.later import contents


def test_a_second_process_on_one_sqlite_directory_is_refused(tmp_path):
    first = SqliteLog(tmp_path)
    with pytest.raises(SetupError, match="Another process"):
        SqliteLog(tmp_path)
    first.close()
    SqliteLog(tmp_path).close()


def test_a_log_of_a_later_release_is_refused_and_left_as_it_is(tmp_path):
    SqliteLog(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as db:
        db.executescript("DROP TABLE inputs; PRAGMA user_version = 2")
    before = contents(tmp_path)
    with pytest.raises(SetupError, match=r"format version 2.*upgrade oplt"):
        SqliteLog(tmp_path)
    assert contents(tmp_path) == before
