"""A sheet of an Excel workbook, with a header.

The first visible sheet that has a header is read, unless `--sheet` names another. A title may stand
above the header. A code is read as its format shows it, such as `004.10`. A cell that is merged
over several rows stands in each. A formula gives its stored result, and one that was never
calculated is an error. The workbook's distinct texts are held in memory. `.xls` and `.ods` files
are not read.
"""

import math
import re
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import IO, Any, NamedTuple
from xml.etree.ElementTree import iterparse

from oplt.data.layout import TABLE_OPTIONS
from oplt.errors import InputError
from oplt.formats.cells import Shown, as_text, composed
from oplt.formats.columns import parse_table
from oplt.formats.header import header_keys
from oplt.formats.options import Options
from oplt.formats.records import Record
from oplt.formats.roles import header_names
from oplt.formats.source import FormatError, Source, listed, quoted
from oplt.formats.tables import TITLE_LINES, column_key

OPTIONS = (*TABLE_OPTIONS, "sheet")
_UNCALCULATED = (
    "is a formula that was never calculated; open the workbook in a spreadsheet program, "
    "recalculate it, and save it"
)
# Digits, and the marks and quoted texts between them. Any other format is for amounts or dates.
_CODE_FORMAT = re.compile(r'(?:\\.|"[^"]*"|[-0#. /:])+')
# Padding, colours, locales, and the sections for other values than positive numbers.
_FORMAT_STYLE = re.compile(r'(\\.|"[^"]*")|[_*].|\[(?:[A-Za-z]{3,}\d*|\$-\w+)\]|;.*')
_FORMAT_PART = re.compile(r'\\(.)|"([^"]*)"|(.)')


class _Row(NamedTuple):
    line: int
    cells: list[Any]
    spans: list[tuple[int, int, int]]
    """Of each merged cell that starts here: its first column, its last, and its last line."""


def parse(source: Source, options: Options) -> Iterator[Record]:
    rows = _filled_rows(source, options)
    if not (top := list(islice(rows, TITLE_LINES))):
        return
    known = header_names(options)
    above = max(range(len(top)), key=lambda index: _likeness(top[index].cells, known))
    number, header, spans = top[above]
    if above:
        source.note(f"the header is on line {number}; what stands above it is not read")
    width = max(len(row.cells) for row in top[above:])
    names = [*map(as_text, header), *[""] * (width - len(header))]
    for first, last, _ in spans:
        names[first : last + 1] = names[first : first + 1] * (last + 1 - first)
    below = _unmerged(chain(top[above + 1 :], rows), len(names))
    yield from parse_table(source, options, number, names, below)


def _likeness(cells: Iterable[Any], known: tuple[set[str], set[str]]) -> tuple[int, bool]:
    """How much a row is like a header: by the kinds of known names in it, and by its width."""
    names = [name for name in map(as_text, cells) if name]
    keys = header_keys(names) if len(names) > 1 else {*map(column_key, names)}
    return sum(bool(keys & kind) for kind in known), len(names) > 1


def _unmerged(rows: Iterator[_Row], width: int) -> Iterator[tuple[int, list[Any]]]:
    merged: dict[int, tuple[int, Any]] = {}
    for line, cells, spans in rows:
        cells += [None] * (width - len(cells))
        merged |= {at: (last, cells[at]) for at, _, last in spans if at < width}
        for at, (last, value) in merged.items():
            if line <= last:
                cells[at] = value
        yield line, cells


def _filled_rows(source: Source, options: Options) -> Iterator[_Row]:
    from openpyxl.reader.excel import ExcelReader

    with source.seekable() as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # Of styles and the like.
                (book := ExcelReader(file, read_only=True, data_only=True)).read()
            with closing(book.wb):
                for sheet in book.wb.worksheets:
                    sheet.reset_dimensions()  # Some programs state a wrong size, which cuts it.
                sheet = _choose_sheet(source, book.wb.worksheets, options)
                parts = {one.name: part.target for one, part in book.parser.find_sheets()}
                settings = book.archive.read(book.parser.workbook_part_name)
                is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', settings) is not None
                with book.archive.open(parts[sheet.title]) as xml:
                    spans, uncalculated = _survey(xml, is_stale)
                for line, row in enumerate(sheet.iter_rows(), 1):
                    cells = composed(map(_value, row))
                    for at, lines in uncalculated.items():
                        if line in lines:
                            cells[at] = InputError("", _UNCALCULATED)
                    while cells and not (as_text(cells[-1]) or isinstance(cells[-1], InputError)):
                        cells.pop()
                    if cells:
                        yield _Row(line, cells, spans.get(line, []))
        except FormatError:
            raise
        except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise.
            advice = "if it is an archive, unpack it; if a workbook, save it as .xlsx or CSV"
            raise source.error(None, f"is no readable .xlsx file ({error}); {advice}") from None


def _survey(
    xml: IO[bytes], is_stale: bool
) -> tuple[dict[int, list[tuple[int, int, int]]], dict[int, set[int]]]:
    """The merged cells by line, and by column the lines whose formula has no result.

    openpyxl streams neither. Programs that cannot calculate store no result, or else a 0 for each
    formula, in a workbook that is marked as stale.
    """
    from openpyxl.utils.cell import coordinate_to_tuple, range_boundaries

    spans, empty, zero, calculated = defaultdict(list), defaultdict(set), defaultdict(set), set()
    for _, element in iterparse(xml):
        if element.tag.endswith("}mergeCell"):
            left, top, right, bottom = range_boundaries(element.get("ref"))
            spans[top].append((left - 1, right - 1, bottom))
        elif element.tag.endswith("}row"):
            for cell in element.iterfind("{*}c[@r][{*}f]"):
                line, column = coordinate_to_tuple(cell.attrib["r"])
                if not (result := cell.findtext("{*}v")) and cell.get("t") != "str":
                    empty[column - 1].add(line)
                elif result == "0" and is_stale:
                    zero[column - 1].add(line)
                else:
                    calculated.add(column - 1)
            element.clear()
    for at in zero.keys() - calculated:
        empty[at] |= zero[at]
    return spans, empty


def _choose_sheet(source: Source, sheets: list[Any], options: Options) -> Any:
    source.sheets = titles = [sheet.title for sheet in sheets]
    name = options.setting("sheet")
    named = [one for one in sheets if name and column_key(one.title) == column_key(name)]
    if options.sheet is not None and not named:
        cause = f"has no sheet {quoted(options.sheet)}. Its sheets are {listed(titles)}"
        raise source.error(None, cause)
    known, visible = header_names(options), [s for s in sheets if s.sheet_state == "visible"]

    def has_header(sheet: Any) -> bool:
        rows = sheet.iter_rows(max_row=TITLE_LINES, values_only=True)
        return any(_likeness(row, known)[0] > options.labelled for row in rows)

    first = next(chain(named, filter(has_header, visible), visible, sheets))
    if not options.sheet and (others := [title for title in titles if title != first.title]):
        source.note(f"read the sheet {quoted(first.title)}, and not {listed(others)} (see --sheet)")
    return first


def _value(cell: Any) -> Any:
    value = cell.value
    if isinstance(value, str) and "_x" in value:
        # A workbook holds a control character, such as a carriage return, as _x000D_.
        return re.sub(r"_x(00[01][0-9A-F])_", lambda code: chr(int(code[1], 16)), value)
    if type(value) in (int, float) and value >= 0 and (code := _code(value, cell.number_format)):
        shown = Shown(code)
        shown.number, shown.number_format = value, cell.number_format
        return shown
    return value


def _code(number: float, format: str) -> str | None:
    """The number as a format for codes shows it, unless that would round it.

    >>> _code(4.1, "000.00"), _code(11110, r'"C"00\\.00-00'), _code(4.15, "0.0"), _code(4, "0%")
    ('004.10', 'C01.11-10', None, None)
    """
    if not _CODE_FORMAT.fullmatch(format := _FORMAT_STYLE.sub(r"\1", format)):
        return None
    parts = _FORMAT_PART.findall(format)
    whole, _, fraction = re.sub("[^0#.]", "", "".join(mark for *_, mark in parts)).partition(".")
    is_exact = math.isclose(round(number, len(fraction)), number, rel_tol=1e-14)
    if not (whole and "0" in whole + fraction and is_exact):
        return None
    left, _, right = f"{number:.{len(fraction)}f}".partition(".")
    # A 0 always shows a digit, and a # only one that counts.
    left = left.lstrip("0").zfill(whole.count("0")).rjust(len(whole), "#")
    right = right.rstrip("0").ljust(fraction.count("0"), "0").ljust(len(fraction), "#")
    more = len(left) - len(whole) + 1  # The first place stands for all further digits.
    places = iter([left[:more], *left[more:], *right])
    shown = (next(places).strip("#") if part[2] in ("0", "#") else "".join(part) for part in parts)
    return "".join(shown).strip().removesuffix(".")
