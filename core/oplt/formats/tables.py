"""The header, rows and cells of delimited text, as spreadsheets and scripts write them."""

import csv
from collections import deque
from collections.abc import Callable, Iterator
from typing import NamedTuple

from oplt.errors import InputError
from oplt.formats.source import Source, is_unicode

DELIMITERS = ",\t;|"
TITLE_LINES = 30
"""How far down a header is looked for."""

# Past this many characters a quoted cell is taken to be a quote that was never closed. The limit
# is the whole process's, so it is only ever raised.
csv.field_size_limit(max(csv.field_size_limit(), 1 << 25))

_AMBIGUOUS_QUOTE = (
    "its quote may start a cell of several lines, or be part of the text; "
    "save the table with commas or, if it holds examples, give --quoting csv or --quoting none"
)
_BAD_QUOTE = 'a quote is not closed, or text follows it; write a quote within a quoted cell as ""'


def column_key(name: str) -> str:
    """A column's name without what people vary in it.

    >>> column_key(" Subject URIs ")
    'subject_uris'
    """
    return "_".join(name.casefold().replace("-", " ").split())


def split_line(line: str, delimiter: str) -> list[str]:
    """The cells of one line, leniently, for a look at what may be a header."""
    cells = next(csv.reader([line.replace("\r", " ")], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def split_rows(
    lines: Iterator[tuple[int, str]], delimiter: str, width: int, quoting: str | None = None
) -> Iterator[tuple[int, list[str] | InputError]]:
    """The rows that hold anything, each of `width` cells, with the line on which it starts."""
    # A bad quote costs its own line only: the lines that it consumed are read again.
    again: deque[tuple[int, str]] = deque()
    consumed: list[tuple[int, str]] = []

    def continued(first: str) -> Iterator[str]:
        yield first + "\n"
        while following := (again.popleft() if again else next(lines, None)):
            consumed.append(following)
            yield following[1] + "\n"

    while current := (again.popleft() if again else next(lines, None)):
        number, line = current
        cells = line.split(delimiter)
        if '"' in line and quoting != "none":
            consumed.clear()
            unquoted = _unquote(continued(line), delimiter)
            # Much TSV is written with no quoting at all, and a text may start with a quote.
            may_be_plain = quoting is None and delimiter == "\t" and len(cells) == width
            ambiguous = may_be_plain and _are_rows(consumed, width)
            if unquoted is not None and not ambiguous:
                cells = unquoted
            else:
                again.extendleft(reversed(consumed))
                if unquoted is not None or not may_be_plain:
                    cause = _BAD_QUOTE if unquoted is None else _AMBIGUOUS_QUOTE
                    yield number, InputError("", cause)
                    continue
        cells = [cell.strip() for cell in cells]
        if not any(cells):
            continue
        if len(cells) < width or any(cells[width:]):
            cause = f"has {len(cells)} cell{'s' * (len(cells) > 1)}, but the header has {width}"
            advice = f"; quote a cell that holds {delimiter!r}" if len(cells) > width else ""
            yield number, InputError("", cause + advice)
        else:
            yield number, cells[:width]


class Table(NamedTuple):
    """One that is read whole or not at all, as vocabularies and taxonomies are."""

    source: Source
    header_line: int
    delimiter: str
    keys: list[str]
    lines: Iterator[tuple[int, str]]
    """Those below the header."""

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        for number, cells in split_rows(self.lines, self.delimiter, len(self.keys)):
            if isinstance(cells, InputError):
                raise self.source.error(number, str(cells))
            yield number, cells


def find_table(source: Source, is_header: Callable[[set[str]], bool]) -> Table | None:
    """The table under the first line whose column keys pass. Without one, nothing is read."""
    for above, line in enumerate(source.head[:TITLE_LINES]):
        for delimiter in DELIMITERS:
            keys = [column_key(name) for name in split_line(line, delimiter)]
            while keys and not keys[-1]:
                keys.pop()
            if is_header(set(keys)):
                header_line, _, lines = source.lines_from(above)
                return Table(source, header_line, delimiter, keys, lines)
    return None


def check_entry(source: Source, line: int, label: str, value: str) -> None:
    if not is_unicode(label + value):
        raise source.error(line, source.decoding_fault)
    if not label:
        raise source.error(line, "the label is blank")


def _unquote(lines: Iterator[str], delimiter: str) -> list[str] | None:
    try:
        return next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def _are_rows(consumed: list[tuple[int, str]], width: int) -> bool:
    """Whether the further lines of a quoted cell are each a whole TSV row by themselves."""
    return bool(consumed) and all(line.count("\t") == width - 1 for _, line in consumed if line)
