"""One suite for both stores."""

import os

import pytest

from oplt_service.archive import DamagedError, Shelf, shelved_models
from oplt_service.archive.directory import DirectoryStore
from oplt_service.archive.s3 import S3Store
from oplt_service.errors import UnavailableError
from oplt_service.events import START, Entry, Position


@pytest.fixture(params=["directory", "s3"])
def store(request, tmp_path):
    if request.param == "s3":
        return S3Store(request.getfixturevalue("s3_url"), tmp_path)
    return DirectoryStore(tmp_path)


def entries(numbers):
    return [Entry(Position(n, 0), [b"json", b"%d" % n * n, b"key", b""]) for n in numbers]


def test_a_file_comes_back_checked(store):
    content = os.urandom(9_000_000)  # Enough for S3 to take it in parts.
    checksum = store.put("a/b", lambda file: file.write(content))
    with store.get("a/b", checksum) as file:
        assert file.read(len(content)) == content
    with pytest.raises(DamagedError, match="corrupt"), store.get("a/b", "00"):
        pass
    assert "a" in store.list("")
    assert (store.list("a"), store.list("none")) == (["b"], [])
    store.delete("a/b")
    store.delete("a/b")
    with pytest.raises(DamagedError, match="missing"):
        store.verify("a/b")


def test_a_failed_write_leaves_nothing(store):
    def write(file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    with pytest.raises(UnavailableError, match="No space left"):
        store.put("a/b", write)
    assert store.list("a") == store.list("tmp") == []


def test_the_archive_is_read_from_any_cursor_but_never_across_a_hole(store):
    shelf, run = Shelf(store, "m"), entries(range(1, 10))
    first = shelf.put_segment(START, run[:4])
    shelf.put_segment(START, run[:2])  # A late second writer.
    shelf.put_segment(START.past(run[5], 6), run[6:])
    assert shelf.entries_after(START) in (run[:2], run[:4])
    assert shelf.entries_after(START.past(run[1], 2)) == run[2:4]
    assert shelf.entries_after(START.past(run[1], 2)._replace(digest="0")) == []
    assert shelf.entries_after(first.through) == []


def test_names_that_differ_in_case_do_not_share_a_folder(store):
    for name in ("Books", "books"):
        Shelf(store, name).put_segment(START, entries([1]))
    assert len({folder.lower() for folder in store.list("models")}) == 2
    assert shelved_models(store) == {"Books", "books"}


def test_what_a_killed_writer_left_is_swept(tmp_path):
    (tmp_path / "tmp").mkdir()
    (draft := tmp_path / "tmp" / "draft").write_bytes(b"half")
    os.utime(draft, (0, 0))
    DirectoryStore(tmp_path).put("a", lambda file: None)
    assert not draft.exists()
