"""One model's part of a store."""

import pytest

from oplt_service.archive import ModelArchive, archived_models
from oplt_service.events import START, Entry, Position


def entries(numbers):
    return [Entry(Position(n, 0), [b"json", b"%d" % n * n, b"key", b""]) for n in numbers]


@pytest.mark.slow
def test_the_archive_is_read_from_any_cursor_but_never_across_a_hole(store):
    archive, run = ModelArchive(store, "m"), entries(range(1, 10))
    first = archive.put_segment(START, run[:4])
    archive.put_segment(START, run[:2])  # A late second writer.
    archive.put_segment(START.past(run[5], 6), run[6:])
    assert archive.entries_after(START) in (run[:2], run[:4])
    assert archive.entries_after(START.past(run[1], 2)) == run[2:4]
    assert archive.entries_after(START.past(run[1], 2)._replace(digest="0")) == []
    assert archive.entries_after(first.through) == []


def test_names_that_differ_in_case_do_not_share_a_folder(store):
    for name in ("Books", "books"):
        ModelArchive(store, name).put_segment(START, entries([1]))
    assert len({folder.lower() for folder in store.list("models")}) == 2
    assert archived_models(store) == {"Books", "books"}


def test_reading_a_whole_archive_lists_it_once(store, monkeypatch):
    archive, run, cursors = ModelArchive(store, "m"), entries(range(1, 6)), [START]
    for entry in run:
        cursors.append(archive.put_segment(cursors[-1], [entry]).through)
    listed, real = [], store.list
    monkeypatch.setattr(store, "list", lambda folder: listed.append(folder) or real(folder))
    assert [entry for cursor in cursors[:-1] for entry in archive.entries_after(cursor)] == run
    assert len(listed) == 1
    archive.put_segment(cursors[-1], entries([6]))
    assert archive.entries_after(cursors[-1]) == entries([6])
