import pytest

from oplt.formats import Reader


@pytest.fixture
def notes():
    return []


@pytest.fixture
def read(tmp_path, notes):
    """Save text or bytes as a file, and read its examples in their JSON form."""

    def read(content, name="data", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        reader = Reader(path, on_note=notes.append, **options)
        return [example.to_dict() for example in reader]

    return read
