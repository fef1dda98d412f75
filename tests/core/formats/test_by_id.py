"""Rows that correct or withdraw an earlier example by its id alone."""

import io

import pytest

from oplt.formats import FormatError, Reader

FIX, GONE = {"id": "1", "labels": ["bread"]}, {"id": "2", "withdrawn": True}


def read(text, **options):
    reader = Reader(io.BytesIO(text.encode()), on_note=lambda note: None, **options)
    return [example.to_dict() for example in reader]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("id,label\n1,bread\n", {}, [FIX]),
        ("id;labels;withdrawn\n1;bread;no\n2;;yes\n", {}, [FIX, GONE]),
        ("ID,Withdrawn\n1,0\n2,1\n", {}, [GONE]),
        ("nr,code\n1,bread\n", {"id_column": "nr", "label_column": "code"}, [FIX]),
        ('{"id": 1, "labels": ["bread"]}\n{"id": 2, "withdrawn": true}', {}, [FIX, GONE]),
        (
            '{"nr": 1, "code": "bread"}\n{"nr": 2, "withdrawn": true}',
            {"id_column": "nr", "label_column": "code", "text_column": "title"},
            [FIX, GONE],
        ),
    ],
)
def test_a_row_of_an_id_and_labels_needs_no_input(text, options, expected):
    assert read(text, **options) == expected


@pytest.mark.parametrize(
    "text",
    [
        "id,title,label,withdrawn\n1,Rye,bread,1\n",
        '{"id": 1, "title": "Rye", "label": "bread", "withdrawn": true}',
    ],
)
def test_withdrawn_beside_an_input_may_mean_something_else(text):
    assert read(text) == [FIX | {"text": "Rye"}]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("id,Titel,label\n1,Rye,bread\n", "has no text column"),
        ("id,label\n,bread\n", "id: is blank"),
        ("id,withdrawn\n1,perhaps\n", "stands where 0 or 1 should"),
        ('{"id": 1, "Titel": "Rye", "labels": ["bread"]}', "has no text column.*'Titel'"),
    ],
)
def test_a_row_whose_input_may_be_elsewhere_or_that_names_nothing_is_bad(text, cause):
    with pytest.raises(FormatError, match=cause):
        read(text)
