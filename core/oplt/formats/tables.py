"""Tables that are read whole or not at all, as vocabularies and taxonomies are."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from oplt.errors import InputError
from oplt.formats.cells import DELIMITERS, TITLE_LINES, column_key, split_line, split_rows
from oplt.formats.source import Source, is_unicode


class Table(NamedTuple):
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
