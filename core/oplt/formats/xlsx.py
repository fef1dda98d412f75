"""A sheet of an Excel workbook, with a header.

The first visible sheet is read, unless `--sheet` names another. A title may stand above the header.
A formula gives its stored result, and a code keeps the leading zeros that its format shows. The
workbook's distinct texts are held in memory. `.xls` and `.ods` files are not read.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, islice
from typing import Any

from oplt.formats.cells import as_text, composed
from oplt.formats.columns import header_names, listed, parse_table
from oplt.formats.options import Options
from oplt.formats.records import Record
from oplt.formats.source import FormatError, Source, quoted
from oplt.formats.tables import TITLE_LINES, column_key


def recognises(head: list[str], options: Options) -> bool:
    """It has no lines. `Source` knows it by its first bytes."""
    return False


def parse(source: Source, options: Options) -> Iterator[Record]:
    rows = _filled_rows(source, options.sheet)
    if not (top := list(islice(rows, TITLE_LINES))):
        return
    inputs, labels = header_names(options)

    def likeness(index: int) -> tuple[int, bool]:
        keys = {column_key(as_text(cell)) for cell in top[index][1]} - {""}
        return bool(keys & inputs) + bool(keys & labels), len(keys) > 1

    above = max(range(len(top)), key=likeness)
    number, header = top[above]
    if above:
        source.note(f"the header is on line {number}; what stands above it is not read")
    width = max(len(cells) for _, cells in top[above:])
    names = [*map(as_text, header), *[""] * (width - len(header))]
    below = chain(top[above + 1 :], rows)
    padded = ((line, cells + [None] * (width - len(cells))) for line, cells in below)
    yield from parse_table(source, options, number, names, padded)


def _filled_rows(source: Source, name: str | None) -> Iterator[tuple[int, list[Any]]]:
    import openpyxl

    with source.seekable() as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # Of styles and the like.
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            with closing(book):
                sheet = _choose_sheet(source, book.worksheets, name)
                sheet.reset_dimensions()  # Some programs state a wrong size, which would cut it.
                for number, row in enumerate(sheet.iter_rows(), 1):
                    cells = composed(map(_value, row))
                    while cells and not as_text(cells[-1]):
                        cells.pop()
                    if cells:
                        yield number, cells
        except FormatError:
            raise
        except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
            advice = "if it is an archive, unpack it; if a workbook, save it as .xlsx or CSV"
            raise source.error(None, f"is no readable .xlsx file ({error}); {advice}") from None


def _choose_sheet(source: Source, sheets: list[Any], name: str | None) -> Any:
    titles = [sheet.title for sheet in sheets]
    if name is not None:
        for sheet in sheets:
            if column_key(sheet.title) == column_key(name):
                return sheet
        raise source.error(None, f"has no sheet {quoted(name)}. Its sheets are {listed(titles)}")
    first = min(sheets, key=lambda sheet: sheet.sheet_state != "visible")
    if others := [title for title in titles if title != first.title]:
        source.note(f"read the sheet {quoted(first.title)}, and not {listed(others)} (see --sheet)")
    return first


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str) and "_x" in value:
        # A workbook holds a control character, such as a carriage return, as _x000D_.
        return re.sub(r"_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), value)
    if type(value) is int and re.fullmatch("00+", cell.number_format or ""):
        return str(value).zfill(len(cell.number_format))  # A code, shown with its leading zeros.
    return value
