"""One set of rules for every kind of table, and labels as other tools write them."""

import csv
import gzip
import io

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oplt.formats import FormatError, Reader, review
from tests.core.formats.test_properties import quick

FRAME = pd.DataFrame(
    {
        "ID": [1, 2, 3],
        "Title": ["Rye loaf", None, "Icing"],
        "Body": ["Crème", "Tea", "Sugar"],
        "Region": ["North", "South", None],
        "Price": [3.5, 1.0, None],
        "Clerk": ["a", "b", "c"],
        "Label": [12, None, 7],
    }
)


def saved(frame, method, **options):
    getattr(frame, method)(file := io.BytesIO(), index=False, **options)
    return file.getvalue()


KINDS = {
    "csv": lambda frame: io.BytesIO(saved(frame, "to_csv")),
    "xlsx": lambda frame: io.BytesIO(saved(frame, "to_excel", startrow=2, startcol=1)),
    "parquet": lambda frame: io.BytesIO(saved(frame, "to_parquet")),
    "parquet.gz": lambda frame: io.BytesIO(gzip.compress(saved(frame, "to_parquet"))),
    "frame": lambda frame: frame,
    "nullable frame": lambda frame: frame.convert_dtypes(),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_table_is_read_alike(kind, notes):
    roles = {"category_column": "region", "number_column": "price"}
    reader = Reader(KINDS[kind](FRAME), on_note=notes.append, on_table=notes.append, **roles)
    assert [example.to_dict() for example in reader] == [
        {
            "id": "1",
            "text": {"title": "Rye loaf", "body": "Crème"},
            "features": {"region=North": 1.0, "price": 3.5},
            "labels": ["12"],
        },
        {"id": "3", "text": {"title": "Icing", "body": "Sugar"}, "features": {}, "labels": ["7"]},
    ]
    assert reader.unlabelled == 1
    said = "\n".join(notes)
    assert "text from 'Title', 'Body'; categories from 'Region'; numbers from 'Price'; id" in said
    assert "columns not read: 'Clerk' " in said
    assert "left out 1 row that is not labelled yet" in said


@pytest.mark.parametrize("kind", KINDS)
def test_a_column_of_lists_is_read_alike(kind):
    labels = [["bread", "a,b"], ["it's"], []]
    table = KINDS[kind](pd.DataFrame({"text": ["a", "b", "c"], "labels": labels}))
    assert [list(one.labels) for one in Reader(table, on_note=print)] == labels


def column(*cells, name="labels"):
    file = io.StringIO()
    csv.writer(file).writerows([("text", name), *(("rye", cell) for cell in cells)])
    return file.getvalue()


def labels_of(examples):
    return [example["labels"] for example in examples]


@pytest.mark.parametrize(
    "cell",
    [
        "[bread, grain]",
        "['bread' 'grain']",
        "['bread'\n 'grain']",
        "{'bread', 'grain'}",
        "('bread', 'grain')",
        "{bread,grain}",
        '{bread,"grain"}',
        'c("bread", "grain")',
        "[np.str_('bread'), np.str_('grain')]",
        "array(['bread', 'grain'], dtype='<U5')",
        "frozenset({'bread', 'grain'})",
        '{"choices": ["bread", "grain"]}',
        '{"taxonomy": [["food", "bread"], ["grain"]]}',
        "{'bread': True, 'cake': False, 'grain': True}",
    ],
)
def test_a_printed_collection_is_its_labels(read, cell):
    assert labels_of(read(column(cell, "[cake]"))) == [["bread", "grain"], ["cake"]]


@pytest.mark.parametrize("cell", ["(draft)", "[a] or [b]", "C#", "NA", "None", "12.5", "f(x)", "0"])
def test_other_cells_are_one_label(read, notes, cell):
    assert labels_of(read(column(cell, "C"))) == [[cell], ["C"]]
    assert not notes


@pytest.mark.parametrize("names", ["bread,cake,grain", "bread..grain", ["b*", "cake", "GRAIN"]])
def test_one_flag_names_the_columns_of_0_and_1(read, names):
    content = "text,bread,cake,grain\nrye loaf,1,0,1\nicing,,x,\nnot yet,,,\nnone,0,0,0\n"
    assert labels_of(read(content, indicators=names)) == [["bread", "grain"], ["cake"], []]
    for options in ({}, {"label_column": ["bread", "cake", "grain"]}):
        with pytest.raises(FormatError, match="--indicators 'bread,cake,grain'"):
            read(content, **options)
    with pytest.raises(FormatError, match=r"line 6: column\['cake'\]: '2' stands where 0 or 1"):
        read(content + "odd,0,2,0\n", indicators=names)


@pytest.mark.parametrize(
    "content",
    [
        column("[1, 0, 1]", "[0, 1, 0]"),
        column("[1. 0. 1.]", "[0. 1. 0.]"),
        column("1|0|1", "0|1|0"),
        column("1 0 1", "0 1 0"),
        column("[True, False, True]", "[False, True, False]"),
        '{"text": "a", "labels": [1, 0, 1]}\n{"text": "b", "labels": [0, 1, 0]}',
    ],
)
def test_lists_of_0_and_1_need_their_names(read, content):
    with pytest.raises(FormatError, match=r"0/1 indicators.*--indicators"):
        read(content)
    assert labels_of(read(content, indicators="bread,cake,grain")) == [["bread", "grain"], ["cake"]]


@pytest.mark.parametrize("line", ['"a","{}"\n', '{{"text": "a", "labels": {}}}\n'])
def test_lists_of_two_are_told_from_the_labels_0_and_1_by_the_other_rows(read, line):
    def content(*lists):
        return "text,labels\n" * (line[0] == '"') + "".join(map(line.format, lists))

    with pytest.raises(FormatError, match="--indicators"):
        read(content([0, 1], [1, 0]), skip_bad=True)
    assert labels_of(read(content([0, 1], [2], [1, 0]))) == [["0", "1"], ["2"], ["1", "0"]]


def test_a_label_that_ends_in_its_separator_stays_whole(read):
    content = column("bread#grain", "C#", "C##bread")
    assert labels_of(read(content, label_separator="#")) == [
        ["bread", "grain"],
        ["C#"],
        ["C#", "bread"],
    ]


def test_a_blank_is_not_labelled_and_no_label_takes_a_value(read, notes):
    content = column("bread", "", "NaN", "#N/A", "[nan]", "[]", "-", '["NaN"]')
    assert labels_of(read(content, no_label="-")) == [["bread"], [], [], ["NaN"]]
    assert "'NaN' is read as not labelled" in notes[0]
    assert "left out 4 rows" in notes[1]
    assert labels_of(read(column("bread", ""), no_label="")) == [["bread"], []]
    assert read('{"text": "a", "labels": null}\n{"text": "b", "label": ""}') == []


def test_codes_that_became_floats_are_codes_again(read, notes):
    assert labels_of(read(column("12.0", "7.0", ""))) == [["12"], ["7"]]
    assert labels_of(read(column("[12. 7.]"))) == [["12", "7"]]
    assert labels_of(read('{"text": "a", "labels": [12.0]}')) == [["12"]]
    assert "codes turned into floats" in notes[0]
    assert labels_of(read(column("12.0", "7.5"))) == [["12.0"], ["7.5"]]
    assert labels_of(read(column("12.0"), label_separator="none")) == [["12.0"]]


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (column("bread#grain", "bread", name="label"), "--label-separator '#'"),
        (column("Bread", "bread", "BREAD"), "'BREAD', 'Bread', 'bread'"),
        ('{"text": "a", "labels": [" bread ", "bread"]}', "' bread ', 'bread'"),
        ("__label__bread,rye loaf\n__label__cake,royal icing", "a comma joins label and text"),
    ],
)
def test_labels_that_may_be_meant_otherwise_get_a_note(read, notes, content, note):
    read(content)
    assert len(notes) == 1
    assert note in notes[0]


def test_doccanos_json_is_read_with_a_note_of_its_other_keys(read, notes):
    line = '{"id": 1, "text": "rye", "label": ["bread"], "Comments": []}\n'
    assert read(line * 2) == [{"id": "1", "text": "rye", "labels": ["bread"]}] * 2
    assert [note.partition(": ")[2].partition(" (")[0] for note in notes] == [
        "columns not read: 'Comments'"
    ]


def test_a_table_of_unusual_names_is_not_predicted_as_lines(read):
    with pytest.raises(FormatError, match=r"columns 'Nr', 'Titel'.*--text-column"):
        read("Nr;Titel\n1;Roggenbrot\n", labelled=False)
    assert len(read("Nr;Titel\n1;Roggenbrot\n", labelled=False, format="text")) == 2
    assert len(read("Rye, day 3\nTea, green\n", labelled=False)) == 2


def test_a_cell_that_is_no_number_is_named(read):
    with pytest.raises(FormatError, match=r"line 2: column\['price'\]: '3 kg' is not a finite"):
        read("price;label\n3 kg;a\n", number_column="price")


def test_a_workbook_names_its_other_sheets_and_keeps_shown_zeros(read, notes):
    book = openpyxl.Workbook()
    for sheet in book.active, book.create_sheet("Later"):
        for row in (["Export of May"], ["text", "label"], [sheet.title, 111]):
            sheet.append(row)
    book["Later"]["B3"].number_format = "0000"
    book.save(file := io.BytesIO())
    assert read(file.getvalue()) == [{"text": "Sheet", "labels": ["111"]}]
    assert "and not 'Later' (see --sheet)" in notes[0]
    assert read(file.getvalue(), sheet="later") == [{"text": "Later", "labels": ["0111"]}]
    for damaged in file.getvalue()[:-50], saved(FRAME, "to_parquet")[:-50]:
        with pytest.raises(FormatError, match="is no readable"):
            read(damaged)


@quick
@given(st.lists(st.text("a01.|,[]{}'\"=# <>:()", min_size=1).filter(str.strip), unique=True))
def test_suggestions_are_read_back_as_they_were_written(labels):
    assert (
        review.read_labels(review.unescaped(review.escaped(review.write_labels(labels)))) == labels
    )
