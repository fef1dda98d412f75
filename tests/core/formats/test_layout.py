"""A model's `table_layout` stands in for flags, and gives way to those that are given."""

import io

import pytest

from oplt import InputError
from oplt.formats import FormatError, Reader

BANK = "Nr;Memo;Konto;Betrag;Fach\n1;Rye;Giro;-21,8;a, b\n"
FLAGS = {
    "text_column": "Memo",
    "category_column": "Konto",
    "number_column": "Betrag",
    "label_column": "Fach",
    "id_column": "Nr",
    "label_separator": ",",
    "no_label": "",
}


def layout_after(content, **options):
    reader = Reader(io.BytesIO(content.encode()), on_note=print, **options)
    list(reader)
    return reader.layout


LAYOUT = layout_after(BANK, **FLAGS)


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize(
    "content",
    [
        BANK,
        "Export\nfach\tBETRAG\tkonto\tmemo\tnr\na, b\t-21.8\tGiro\tRye\t1\n",
        '{"Nr": 1, "Memo": "Rye", "Konto": "Giro", "Betrag": -21.8, "Fach": "a, b"}',
    ],
)
def test_it_reads_as_the_flags_did(read, notes, content, labelled):
    assert read(content, layout=LAYOUT, labelled=labelled) == read(BANK, labelled=labelled, **FLAGS)
    assert not any("lacks" in note for note in notes)
    assert layout_after(content, layout=LAYOUT) == LAYOUT


@pytest.mark.parametrize(
    ("content", "lacking"),
    [
        ("Memo;Betrag;Fach\nRye;1;a\n", "'Konto'"),
        ("title,labels\nRye,a\n", "'Memo', 'Konto', 'Betrag'"),
        ('{"Memo": "Rye", "Betrag": 1, "Fach": "a"}', "'Konto'"),
        ('{"text": "Rye", "labels": ["a"]}', "'Konto', 'Betrag'"),
        ("__label__a Rye", "'Konto', 'Betrag'"),
    ],
)
def test_a_missing_column_is_named(read, notes, content, lacking):
    [example] = read(content, layout=LAYOUT)
    assert (example["text"], example["labels"]) == ("Rye", ["a"])
    assert f"lacks {lacking}, which the model learned from" in notes[0]


def test_a_table_without_any_input_is_an_error(read):
    with pytest.raises(FormatError, match=r"lacks 'Memo'.*--text-column"):
        read("Buchung;Fach\nRye;a\n", layout=LAYOUT)


def test_usual_columns_are_missed_and_new_ones_are_still_read(read, notes):
    layout = layout_after("title,body,label\na,b,c\n")
    assert read("title,summary,label\na,b,c\n", layout=layout)[0]["text"].keys() == {
        "title",
        "summary",
    }
    assert "lacks 'body'" in notes[0]
    assert layout_after("text,label\na,b|c\n") == ""


def test_a_flag_overrides_its_own_role_and_takes_its_column_from_others(read, notes):
    flags = {"text_column": ["Memo", "Konto"], "id_column": ""}
    expected = {"text": {"memo": "Rye", "konto": "Giro"}, "features": {"betrag": -21.8}}
    layout = layout_after(BANK, layout=LAYOUT, **flags)
    for examples in read(BANK, layout=LAYOUT, **flags), read(BANK, layout=layout):
        assert examples == [expected | {"labels": ["a", "b"]}]
    assert "Konto" not in layout_after(BANK, layout=LAYOUT, category_column="")
    assert not any("lacks" in note for note in notes)


def test_oplts_own_tables_and_corrections_keep_their_meaning(read, notes):
    head = "Nr;Memo;Konto;Betrag;Fach;suggested_labels;corrected_labels\n"
    table = head + "1;a;b;1;old;x;y | z\n2;a;b;1;old;x;\n3;a;b;1;old;x;y, z\n"
    assert [one["labels"] for one in read(table, layout=LAYOUT)] == [["y", "z"]] * 2
    download = 'id,text,features,labels,labelled_by\n1,a,"{""betrag"": 2}",y | z,reviewer\n2,b,,,\n'
    assert read(download, layout=LAYOUT) == [
        {"id": "1", "text": "a", "features": {"betrag": 2}, "labels": ["y", "z"]}
    ]
    for fixes in "id,labels\n1,y|z\n", "Nr;Fach\n1;y, z\n", '{"id": 1, "labels": ["y", "z"]}':
        assert read(fixes, layout=LAYOUT) == [{"id": "1", "labels": ["y", "z"]}]
    assert not any("lacks" in note for note in notes)
    assert layout_after(table, label_column="suggested_labels", layout=LAYOUT) == LAYOUT


def test_what_a_column_showed_is_remembered_for_one_that_does_not(read):
    layout = layout_after('text,tags\na,x|y\nb,"food, drink"\n')
    assert read('text,tags\nb,"food, drink"\n', layout=layout)[0]["labels"] == ["food, drink"]


def test_a_remembered_encoding_serves_only_for_a_file_that_is_not_unicode(read):
    for encoding in "koi8-r", "utf-8":
        content = "text,label\nНе работает карта,a\n".encode(encoding)
        assert read(content, layout="--encoding koi8-r")[0]["text"] == "Не работает карта"


def test_remembered_names_of_places_apply_only_to_lists_of_0_and_1(read):
    for cell in '"[0, 1, 0]"', "b":
        assert read(f"text,labels\nRye,{cell}\n", layout="--indicators a,b,c")[0]["labels"] == ["b"]


@pytest.mark.parametrize("layout", ["Memo", "--text-column", "--label-xml a", "--sheet 'a", 7])
def test_a_bad_layout_is_refused(layout):
    with pytest.raises(InputError, match="table_layout: "):
        Reader("unread.csv", layout=layout)
