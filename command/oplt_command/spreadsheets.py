"""Writing a table as CSV or as a workbook, in which users' text stays text."""

import datetime
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO, Any

from oplt import InputError
from oplt.formats.cells import Shown, is_missing
from oplt.formats.suggestions import cell_text, write_csv
from oplt.storage.atomic import replace_file

SUFFIXES = (".csv", ".tsv", ".xlsx")
_CELL_LENGTH, _SHEET_ROWS = 32_767, 2**20


def write_table(path: Path, rows: Iterable[Sequence[Any]], delimiter: str = ",") -> None:
    """The file is replaced only once it is whole."""
    if (suffix := path.suffix.lower()) == ".xlsx":
        replace_file(path, lambda file: _write_workbook(rows, file))
        return

    def write(file: IO[bytes]) -> None:
        write_csv(rows, file, "\t" if suffix == ".tsv" else delimiter.replace("\t", ","))

    replace_file(path, write)


def _write_workbook(rows: Iterable[Sequence[Any]], file: IO[bytes]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.freeze_panes = "A2"

    def cell_of(value: Any) -> Any:
        if _fits_a_cell(value):
            return value
        if isinstance(value, Shown):
            cell = WriteOnlyCell(sheet, value.number)
            cell.number_format = value.number_format
            return cell
        text = re.sub(r"[\0-\x08\x0b-\x1f]", lambda c: f"_x{ord(c[0]):04X}_", cell_text(value))
        if len(text) > _CELL_LENGTH:
            rule = f"a workbook's cell holds {_CELL_LENGTH:,} characters, and one has more"
            raise InputError("--output", f"{rule}; write a .csv file")
        cell = WriteOnlyCell(sheet, re.sub("[\ud800-\udfff\ufffe\uffff]", "\ufffd", text) or None)
        # As text, `=1+1` is no formula, and a code that is typed in keeps its leading zeros.
        cell.data_type, cell.number_format = "s", "@" if len(text) < 256 else "General"
        return cell

    try:
        for count, row in enumerate(rows, 1):
            if count > _SHEET_ROWS:
                rule = f"a sheet holds {_SHEET_ROWS:,} rows; write a .csv file"
                raise InputError("--output", rule)
            sheet.append([*map(cell_of, row)])
    finally:
        book.save(file)  # Also after an error, as it removes openpyxl's own temporary file.


def _fits_a_cell(value: Any) -> bool:
    """A workbook keeps 15 digits of a number, and no time zone."""
    if isinstance(value, int | float):
        return abs(value) < 1e15
    is_moment = isinstance(value, datetime.date) and not is_missing(value)
    return is_moment and getattr(value, "tzinfo", None) is None
