"""A workbook's cells mean what a spreadsheet shows."""

import io
import zipfile

import openpyxl
import pytest

from oplt.formats import FormatError
from tests.core.formats.test_tables import labels_of


def workbook(*rows, formats=None, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell, format in (formats or {}).items():
        book.active[cell].number_format = format
    for cells in merged:
        book.active.merge_cells(cells)
    book.save(file := io.BytesIO())
    return file.getvalue()


def with_results(content, *results, is_stale):
    """As a program that stores its formulas' results would have written it."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            part = old.read(name).replace(b"<v/>", b"<v></v>").replace(b"<v />", b"<v></v>")
            for result in results:
                part = part.replace(b"<v></v>", b"<v>%d</v>" % result, 1)
            new.writestr(name, part if is_stale else part.replace(b'fullCalcOnLoad="1"', b""))
    return file.getvalue()


FORMULAS = workbook(["text", "label", "other"], ["Rye", "=C2", 5], ["Tea", "=C3", "=1+1"])


@pytest.mark.parametrize("content", [FORMULAS, with_results(FORMULAS, 0, 0, 0, is_stale=True)])
def test_a_formula_that_was_never_calculated_is_named_where_it_is_needed(read, content):
    with pytest.raises(FormatError, match=r"line 2: column\['label'\]: .* never calculated"):
        read(content)
    assert len(read(content, labelled=False)) == 2


def test_a_stored_result_is_read_though_it_is_0(read):
    assert labels_of(read(with_results(FORMULAS, 0, 0, is_stale=False))) == [["0"], ["0"]]
    assert labels_of(read(with_results(FORMULAS, 5, 0, is_stale=True))) == [["5"], ["0"]]


@pytest.mark.parametrize(
    ("number", "format", "code"),
    [
        (4.1, "000.00", "004.10"),
        (4.1, "0.00", "4.10"),
        (4, "000.0", "004.0"),
        (1234.5, "00.00;@", "1234.50"),
        (1234, r"00\-000", "01-234"),
        (11110, r"00\.00\.00", "01.11.10"),
        (7, '"C"000', "C007"),
        (4.1, "000.00_);[Red](000.00)", "004.10"),
        (7, "[$-409]000", "007"),
        (4.12, "000.0##", "004.12"),
        (4, "000.##", "004"),
        (4.1, "#0.00", "4.10"),
        (4.15, "0.0", "4.15"),
        (1200, "#,##0", "1200"),
    ],
)
def test_a_code_is_read_as_it_is_shown_and_a_number_as_it_is(read, number, format, code):
    formats = dict.fromkeys(["A2", "B2", "C2"], format)
    content = workbook(["id", "n", "label"], [number] * 3, formats=formats)
    assert read(content, number_column="n") == [
        {"id": code, "features": {"n": number}, "labels": [code]}
    ]


def test_an_error_is_no_label(read):
    content = workbook(["text", "label"], ["a", "#NUM!"], ["b", "#NULL!"], ["c", "x"])
    assert labels_of(read(content)) == [["x"]]


def test_a_merged_cell_stands_in_each_of_its_rows(read):
    rows = ["Export"], ["text", "labels"], ["a", "p", "q"], ["b"], ["c"], ["d"], ["Total"]
    content = workbook(*rows, merged=["A1:C1", "B2:C2", "B3:B5", "A7:C7"])
    assert labels_of(read(content)) == [["p", "q"], ["p"], ["p"]]


def test_a_cover_sheet_is_passed_over_and_a_remembered_sheet_is_preferred(read):
    book = openpyxl.load_workbook(io.BytesIO(workbook(["Export of May"])))
    for name in "May", "June":
        book.create_sheet(name).append(["text", "label"])
        book[name].append(["Rye", name])
    book.save(file := io.BytesIO())
    assert labels_of(read(file.getvalue())) == [["May"]]
    assert labels_of(read(file.getvalue(), layout="--sheet June")) == [["June"]]
    assert labels_of(read(file.getvalue(), layout="--sheet July")) == [["May"]]
