import pytest

from oplt.formats import FormatError

EXAMPLES = [
    {"id": "1", "text": "Rye, day 3", "labels": ["bread", "high altitude"]},
    {"id": "2", "text": 'The "best" knife', "labels": []},
]
ROWS = '1,"Rye, day 3",bread|high altitude\n2,"The ""best"" knife",[]\n'
SAVED = {
    "clean": f"id,text,labels\n{ROWS}",
    "header case": f"ID, Text ,LABELS\n{ROWS}",
    "other usual names": f"document_id,Description,Tags\n{ROWS}",
    "title": f"Title,Export of May,\n,,\n\nid,text,labels\n{ROWS}",
    "empty rows": f"id,text,labels\n,,\n{ROWS},,\n,\n",
    "trailing separator": "id,text,labels,\n" + ROWS.replace("\n", ",\n"),
    "semicolons": 'id;text;labels\n1;Rye, day 3;bread|high altitude\n2;The "best" knife;[]\n',
    "sep line": 'sep=:\nid:text:labels\n1:Rye, day 3:bread|high altitude\n2:The "best" knife:[]\n',
    "tabs": 'id\ttext\tlabels\n1\tRye, day 3\tbread|high altitude\n2\t"The ""best"" knife"\t[]\n',
    "all quoted": '"id", "text", "labels"\n"1", "Rye, day 3", "bread | high altitude"\n'
    '"2", "The ""best"" knife", "[]"\n',
    "pandas": ",id,text,labels\n0,1,\"Rye, day 3\",\"['bread', 'high altitude']\"\n"
    '1,2,"The ""best"" knife",[]\n',
}


@pytest.mark.parametrize("saved", SAVED)
def test_a_table_gives_the_same_examples_however_it_is_laid_out(read, saved):
    assert read(SAVED[saved]) == EXAMPLES


def test_what_is_not_read_is_noted(read, notes):
    assert read("Export\ntext,price,label\nRye,3,bread\n") == [{"text": "Rye", "labels": ["bread"]}]
    assert "columns not read: 'price'" in notes[1]
    assert "the header is on line 2" in notes[0]


def test_several_text_columns_are_named_fields_and_cells_may_hold_lines(read):
    content = 'Abstract,Title,labels\r\n"One\r\n\r\ntwo",Rye,bread\r\n,Sponge,cake\r\n'
    assert [example["text"] for example in read(content)] == [
        {"title": "Rye", "abstract": "One\n\ntwo"},
        {"title": "Sponge"},
    ]


def test_columns_of_other_names_are_named_by_options(read):
    content = "Nr;Titel;Fach;Ort\n7;Roggen;Brot;Bern\n"
    options = {"text_column": ["titel"], "label_column": ["Fach", "Ort"], "id_column": "Nr"}
    assert read(content, **options) == [{"id": "7", "text": "Roggen", "labels": ["Brot", "Bern"]}]
    with pytest.raises(FormatError, match=r"no column 'title'\. Its columns are 'Nr', 'Titel'"):
        read(content, text_column="title", label_column="Fach")


def test_annif_subject_uris_are_split_on_spaces(read):
    content = "text,subject_uris\nRye,<http://x/a;b> http://x/c\n"
    assert read(content)[0]["labels"] == ["http://x/a;b", "http://x/c"]


def test_a_comma_among_labels_is_not_guessed_at(read):
    content = 'text,labels\nRye,bread\nTea,"food, drink"\n'
    with pytest.raises(FormatError, match=r"line 3: 'food, drink' may be .*--label-separator ','"):
        read(content, skip_bad=True)
    assert read(content, label_separator=",")[1]["labels"] == ["food", "drink"]
    assert read(content, label_separator="none")[1]["labels"] == ["food, drink"]
    assert read(content, label_separator="space")[1]["labels"] == ["food,", "drink"]


def test_a_column_named_in_the_singular_holds_one_label(read, notes):
    assert read('text,category\nTea,"food, drink"\n')[0]["labels"] == ["food, drink"]
    assert "is read as one" in notes[0]


def test_tsv_without_quoting_keeps_its_quotes_and_its_rows(read):
    content = 'text\tlabel\n"Best" knife\ta\n"Open quote\tb\nA pan, 12"\tc\n'
    texts = ['"Best" knife', '"Open quote', 'A pan, 12"']
    assert [one["text"] for one in read(content.replace('12"', "12"))][:2] == texts[:2]
    with pytest.raises(FormatError, match=r"line 3: .*--quoting"):
        read(content)
    assert [one["text"] for one in read(content, quoting="none")] == texts
    assert read(content, quoting="csv", skip_bad=True)[0]["text"] == "Open quote\tb\nA pan, 12"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Rye, day 3,bread", "has 3 cells, but the header has 2"),
        ("Rye", "has 1 cell, but"),
        ('"Rye,bread', "a quote is not closed"),
        ("text,labels", "repeats the header"),
        ("Rye,['a' 'b]", "a quote is not closed"),
    ],
)
def test_a_bad_row_is_named_and_costs_no_other(read, row, cause):
    content = f'text,labels\n"Two\nlines",a\n{row}\nNext,b\n"Last",c\n'
    with pytest.raises(FormatError, match=f"line 4: .*{cause}"):
        read(content)
    assert [one["labels"] for one in read(content, skip_bad=True)] == [["a"], ["b"], ["c"]]


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("text,kind,size", "no label column"),
        ("words,size,labels", "no text column"),
        ("text,tags,category", "several columns that may be labels"),
    ],
)
def test_an_unclear_header_is_an_error(read, header, cause):
    with pytest.raises(FormatError, match=f"line 1: the header has {cause}"):
        read(f"{header}\na,b,c\n")


def test_a_column_of_which_there_can_be_only_one_must_not_repeat(read):
    with pytest.raises(FormatError, match="line 1: the header has two columns named 'n'"):
        read("n,N,label\n1,2,a\n", number_column="n")


def test_a_cell_may_be_very_long(read):
    assert len(read(f'text,labels\n"{"word " * 200_000}",a\n')[0]["text"].split()) == 200_000


def test_inputs_to_predict_need_no_label_column(read):
    assert read("id,title\n7,Rye\n", labelled=False) == [{"id": "7", "text": "Rye", "labels": []}]
    assert [one["text"] for one in read("text\nRye, day 3\n", labelled=False)] == ["Rye, day 3"]
