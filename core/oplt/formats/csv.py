"""CSV and TSV with a header.

Cells may be separated by commas, semicolons, tabs or bars, and a quoted cell may hold line breaks.
A title, or Excel's `sep=` line, may stand above the header. Where a quote could either enclose a
cell or be part of it, the error asks for `--quoting csv` or `--quoting none`.
"""

import re
from collections.abc import Iterator

from oplt.data.layout import TABLE_OPTIONS
from oplt.errors import InputError
from oplt.formats import review
from oplt.formats.columns import Row, parse_table
from oplt.formats.header import header_keys
from oplt.formats.options import Options
from oplt.formats.records import Record
from oplt.formats.roles import header_names
from oplt.formats.source import Source
from oplt.formats.tables import DELIMITERS, TITLE_LINES, column_key, split_line, split_rows

OPTIONS = (*TABLE_OPTIONS, "quoting")


def recognises(head: list[str], options: Options) -> bool:
    if options.names_columns:
        return True
    header = _find_header(head, options)
    return header is not None and options.label_prefix not in "".join(head[: header[0] + 1])


def parse(source: Source, options: Options) -> Iterator[Record]:
    above, delimiter = _find_header(source.head, options) or (0, "")
    number, line, lines = source.lines_from(above)
    if not line:
        return
    source.delimiter = delimiter = delimiter or max(DELIMITERS, key=line.count)
    names = split_line(line, delimiter)
    while names and not names[-1]:
        names.pop()
    if above:
        source.note(f"the header is on line {number}; what stands above it is not read")
    elif len(names) == 1:
        source.note(f"line {number} is taken for a header; if it is a text, add --format text")
    is_own = {review.CORRECTED, review.LABELLED_BY}.intersection(map(column_key, names))
    # What a model remembers of a TSV file's quotes does not hold for CSV, or for oplt's own.
    quoting = options.setting("quoting") if delimiter == "\t" and not is_own else options.quoting
    rows: Iterator[Row] = split_rows(lines, delimiter, len(names), quoting)
    if is_own:
        names = [*map(review.unescaped, names)]
        rows = (
            (at, cells if isinstance(cells, InputError) else [*map(review.unescaped, cells)])
            for at, cells in rows
        )
    yield from parse_table(source, options, number, names, rows)


def unusual_header(head: list[str]) -> list[str]:
    """The column names, where lines that have no usual ones are a table all the same.

    >>> unusual_header(["Nr;Titel", "1;Roggenbrot"]), unusual_header(["Rye, day 3", "Tea, green"])
    (['Nr', 'Titel'], [])
    """
    for delimiter in DELIMITERS if len(head) > 1 else "":
        names = split_line(head[0], delimiter)
        # In prose a space follows the mark, and the parts are longer than names.
        like_names = f"{delimiter} " not in head[0] and all(len(one.split()) < 5 for one in names)
        fitting = sum(len(split_line(line, delimiter)) == len(names) for line in head[1:])
        if len(names) > 1 and like_names and 2 * fitting > len(head) - 1:
            return names
    return []


def _find_header(head: list[str], options: Options) -> tuple[int, str] | None:
    """The index and delimiter of the first row that names text and label columns, or either."""
    texts, labels = header_names(options)
    stated = re.fullmatch(r'"?sep=(.)"?[,;\t]*', head[0], re.IGNORECASE) if head else None
    partly = None
    for index, line in enumerate(head[:TITLE_LINES]):
        delimiters = [mark for mark in DELIMITERS if mark in line] or ["\t"]
        for delimiter in stated[1] if stated and stated[1] not in '" \r' else delimiters:
            names = split_line(line, delimiter)
            keys = {column_key(name) for name in names}
            # A line of prose may have a usual name before a full stop or a number.
            like = header_keys(names) if len(names) > 1 else keys
            if (like & texts and like & labels) or keys == {"id", "withdrawn"}:
                return index, delimiter
            # One usual name may be chance, above all in plain text, unless the rows fit under it.
            if partly is None and keys & (texts | labels if options.labelled else texts):
                below = [len(split_line(row, delimiter)) for row in head[index + 1 : index + 3]]
                fits = set(below) == {len(names)} and (len(names) > 1 or index == 0)
                if fits or (index == 0 and (options.labelled or len(head) == 1 < len(names))):
                    partly = index, delimiter
    return partly
