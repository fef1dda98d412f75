"""Writing a table as CSV or as a workbook, in which users' text stays text."""

import csv
import datetime
import re
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from oplt import InputError
from oplt.formats import review
from oplt.formats.cells import is_missing
from oplt.formats.suggestions import cell_text

SUFFIXES = (".csv", ".tsv", ".xlsx")
_CELL_LENGTH, _SHEET_ROWS = 32_767, 2**20
_Write = Callable[[Sequence[Any]], None]


@contextmanager
def write_table(path: Path, delimiter: str = ",") -> Iterator[_Write]:
    """Gives a function that writes a row. The file is replaced only once it is whole."""
    draft, suffix = path.with_name(f".{uuid.uuid4().hex}.draft"), path.suffix.lower()
    delimiter = "\t" if suffix == ".tsv" else delimiter.replace("\t", ",")
    try:
        with _workbook(draft) if suffix == ".xlsx" else _delimited(draft, delimiter) as write:
            yield write
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _delimited(path: Path, delimiter: str) -> Iterator[_Write]:
    # Excel needs the byte-order mark to take a file for UTF-8.
    with path.open("w", encoding="utf-8-sig", errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter)
        yield lambda row: writer.writerow(review.escaped(cell_text(cell)) for cell in row)


@contextmanager
def _workbook(path: Path) -> Iterator[_Write]:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book, written = Workbook(write_only=True), 0
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"

    def cell_of(value: Any) -> Any:
        if _fits_a_cell(value):
            return value
        text = re.sub(r"[\0-\x08\x0b-\x1f]", lambda c: f"_x{ord(c[0]):04X}_", cell_text(value))
        if len(text) > _CELL_LENGTH:
            rule = f"a workbook's cell holds {_CELL_LENGTH:,} characters, and one has more"
            raise InputError("--output", f"{rule}; write a .csv file")
        cell = WriteOnlyCell(sheet, re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", text) or None)
        # As text, `=1+1` is no formula, and a code that is typed in keeps its leading zeros.
        cell.data_type, cell.number_format = "s", "@" if len(text) < 256 else "General"
        return cell

    def write(row: Sequence[Any]) -> None:
        nonlocal written
        if (written := written + 1) > _SHEET_ROWS:
            raise InputError("--output", f"a sheet holds {_SHEET_ROWS:,} rows; write a .csv file")
        sheet.append([*map(cell_of, row)])

    try:
        yield write
    finally:
        book.save(path)  # Also after an error, as it removes openpyxl's own temporary file.


def _fits_a_cell(value: Any) -> bool:
    """A workbook keeps 15 digits of a number, and no time zone."""
    if isinstance(value, int | float):
        return abs(value) < 1e15
    is_moment = isinstance(value, datetime.date) and not is_missing(value)
    return is_moment and getattr(value, "tzinfo", None) is None
