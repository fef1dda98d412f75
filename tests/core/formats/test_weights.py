"""A weight in a file is the example's only where it cannot well be a thing's."""

import re

import pytest

from oplt.formats import FormatError

PLAIN = {"text": "Rye", "labels": ["bread"]}
PRODUCTS = [
    "title,labels,weight\nRye,bread,500\n",
    '{"title": "Rye", "labels": ["bread"], "weight": 500}',
    '{"text": "Rye", "labels": ["bread"], "weight": 500, "price": 3}',
]


@pytest.mark.parametrize("content", PRODUCTS)
def test_a_products_weight_is_reported_as_unread_and_can_be_a_feature(read, notes, content):
    assert read(content) == [PLAIN]
    assert re.search(r"not read: 'weight'.* \(see --weight-column", notes[0])
    assert read(content, number_column="weight") == [PLAIN | {"features": {"weight": 500}}]


def test_a_column_named_weight_can_be_text(read):
    (example,) = read(PRODUCTS[0], text_column=["title", "weight"])
    assert example == PLAIN | {"text": {"title": "Rye", "weight": "500"}}


@pytest.mark.parametrize(
    "content",
    [
        "text,labels,Votes\nRye,bread,2.5\nRye,bread,\n",
        '[{"text": "Rye", "label": "bread", "Votes": 2.5}, {"text": "Rye", "label": "bread"}]',
    ],
)
def test_a_named_column_is_the_weight_and_a_blank_is_1(read, content):
    assert read(content, weight_column="Votes") == [PLAIN | {"weight": 2.5}, PLAIN]
    assert "weight" not in read(content, weight_column="absent", labelled=False)[0]


def test_a_line_in_the_form_of_feedback_has_its_weight_and_says_so(read, notes):
    line = '{"text": "Rye", "labels": ["bread"], "weight": 3}\n'
    assert read(line * 2) == [PLAIN | {"weight": 3}] * 2
    assert ["--text-column text" in note for note in notes] == [True]
    assert read(line, text_column="text") == [PLAIN]
    assert read('{"text": "Rye", "weight": "2 kg"}', labelled=False)[0]["text"] == "Rye"


@pytest.mark.parametrize("cell", ["0", "-1", "101", "heavy", "inf", '"100,5"'])
def test_a_bad_weight_names_its_line_and_column(read, cell):
    with pytest.raises(FormatError, match=r"line 2: column\['votes'\]"):
        read(f"text,labels,votes\nRye,bread,{cell}\n", weight_column="votes")


def test_a_weight_column_that_gives_nothing_is_reported(read, notes):
    assert read('{"text": "Rye", "labels": ["bread"]}', weight_column="votes") == [PLAIN]
    assert "no example has a weight other than 1 under 'votes'" in notes[0]
