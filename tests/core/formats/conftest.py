import re
import shlex

import pytest

from oplt.formats import FormatError, Reader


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


@pytest.fixture
def follow(read, notes):
    """Read a file with each flag, in turn, that its error or its first advice names."""

    def follow(content, **options):
        try:
            read(content, **options)
            advice = next(note for note in notes if "give --" in note or "--label-sep" in note)
        except FormatError as error:
            advice = error.cause
        flags = re.findall(r"--([a-z-]+) ((?:'[^']*'|\"[^\"]*\"|[^\s'\"])+?)[,.;]?(?:\s|$)", advice)
        given = [(flag.replace("-", "_"), *shlex.split(value)) for flag, value in flags]
        words = ("give", "and", "or", "Its")
        return [read(content, **options | {a: b}) for a, b in given if b not in words]

    return follow
