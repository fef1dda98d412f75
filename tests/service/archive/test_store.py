"""Files appear whole, come back checked, and are safe from an older release."""

import os

import pytest

from oplt_service.archive import IMPORT
from oplt_service.archive.directory import DirectoryStore
from oplt_service.archive.formats import HEAD_BYTES, SEGMENT, Format
from oplt_service.errors import DamagedError, NewerFormatError, UnavailableError


def test_a_file_comes_back_checked(store):
    content = os.urandom(9_000_000)  # Enough for S3 to take it in parts.
    checksum = store.put("a/b", IMPORT, lambda file: file.write(content))
    with store.get("a/b", IMPORT, checksum) as file:
        assert file.read(len(content)) == content
    with pytest.raises(DamagedError, match="corrupt"), store.get("a/b", IMPORT, "00"):
        pass
    assert "a" in store.list("")
    assert (store.list("a"), store.list("none")) == (["b"], [])
    store.delete("a/b")
    store.delete("a/b")
    with pytest.raises(DamagedError, match="missing"):
        store.verify("a/b", IMPORT)


def test_a_failed_write_leaves_nothing(store):
    def write(file):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    with pytest.raises(UnavailableError, match="No space left"):
        store.put("a/b", IMPORT, write)
    assert store.list("a") == store.list("tmp") == []


def test_what_a_killed_writer_left_is_swept(tmp_path):
    (tmp_path / "tmp").mkdir()
    (draft := tmp_path / "tmp" / "draft").write_bytes(b"half")
    os.utime(draft, (0, 0))
    DirectoryStore(tmp_path).put("a", IMPORT, lambda file: None)
    assert not draft.exists()


@pytest.mark.parametrize("later", [IMPORT._replace(version=99), Format(b"OPLTNEXT", 1)])
def test_a_file_of_a_later_release_is_neither_read_nor_replaced_nor_deleted(store, later):
    store.put("a/b", later, lambda file: file.write(b"new"))
    for attempt in (
        lambda: store.verify("a/b", IMPORT),
        lambda: store.put("a/b", IMPORT, lambda file: file.write(b"old")),
        lambda: store.delete("a/b"),
    ):
        with pytest.raises(NewerFormatError, match=r"a/b has format version .* upgrade oplt"):
            attempt()
    with store._open("a/b") as file:
        file.seek(HEAD_BYTES)
        assert file.read(3) == b"new"


@pytest.mark.parametrize("content", [b"", b"OPLT", IMPORT.head.replace(b"\1", b"\3", 1) * 9])
def test_damage_is_not_taken_for_a_later_release(store, content):
    with store._create("a/b") as file:
        file.write(content)
    with pytest.raises(DamagedError):
        store.verify("a/b", IMPORT)
    store.put("a/b", IMPORT, lambda file: None)
    store.verify("a/b", IMPORT)


def test_a_file_of_another_kind_is_not_misread(store):
    store.put("a/b", SEGMENT, lambda file: None)
    with pytest.raises(DamagedError):
        store.verify("a/b", IMPORT)
