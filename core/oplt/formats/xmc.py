"""The Extreme Classification Repository: a header `rows features labels`, then LibSVM rows.

A row count that disagrees with the header is a bad line, so a part of a file needs `--skip-bad`.
"""

import re
from collections.abc import Iterator

from oplt.errors import InputError
from oplt.formats import libsvm
from oplt.formats.options import Options
from oplt.formats.records import Record, line_by_line
from oplt.formats.source import Source

_HEADER = re.compile(r"\s*([0-9]{1,18})\s+[0-9]+\s+[0-9]+\s*")


def recognises(head: list[str], options: Options) -> bool:
    first = next((line for line in head if not _is_comment(line)), "")
    return bool(_HEADER.fullmatch(first))


def parse(source: Source, options: Options) -> Iterator[Record]:
    lines = source.lines()
    rows = ((number, line) for number, line in lines if line.strip() and not _is_comment(line))
    header_line, header = next(rows, (1, ""))
    if not (match := _HEADER.fullmatch(header)):
        cause = "is not a header of rows, features and labels; without one, give --format libsvm"
        raise source.error(header_line, cause)
    found = 0
    for record in line_by_line(rows, libsvm.parse_row):
        found += 1
        yield record
    if found != int(match[1]):
        cause = f"the header gives {int(match[1]):,} rows, but the file has {found:,}"
        yield header_line, InputError("", cause)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")
