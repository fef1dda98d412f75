"""What a format is: a module that recognises a file, and parses it into records."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from typing import Protocol

from oplt.data.example import Example
from oplt.errors import InputError
from oplt.formats.options import Options
from oplt.formats.source import Source


class LeftOut(Enum):
    """Why a sound row is no example, if not for a lack of labels."""

    MODEL_LABELLED = auto()


Record = tuple[int, Example | InputError | LeftOut | None]
"""The line on which a row starts, with its example, its fault, or None if it is not labelled."""


class Format(Protocol):
    """Its module lists any options of its own, such as `sheet`, as `OPTIONS`."""

    def recognises(self, head: list[str], options: Options) -> bool:
        """Whether a file is of this format, given its first lines that are not blank.

        A binary format needs none, as `Source` knows it by its first bytes.
        """

    def parse(self, source: Source, options: Options) -> Iterator[Record]:
        """Every row. A fault that spoils more than its own row is raised as a `FormatError`."""


def line_by_line(
    lines: Iterable[tuple[int, str]],
    parse_line: Callable[[str], Example | LeftOut | None],
    comments: bool = True,
) -> Iterator[Record]:
    """The records of a format with a row on each line.

    `parse_line` gives None for a comment or, in a format without `comments`, an unlabelled row.
    """
    for number, line in lines:
        if not line or line.isspace():
            continue
        try:
            example = parse_line(line)
        except InputError as error:
            yield number, error
        else:
            if example is not None or not comments:
                yield number, example


def mostly(head: list[str], test: Callable[[str], object]) -> bool:
    """Whether half the lines pass, so that a bad line does not hide the format of its file."""
    return 2 * sum(bool(test(line)) for line in head) >= len(head) > 0
