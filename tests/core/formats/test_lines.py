"""The formats with a row on each line: fastText, Annif's TSV, LibSVM, XMC and plain text."""

import pytest

from oplt.formats import FormatError


def test_fasttext_labels_stand_anywhere_or_nowhere(read):
    content = "no label\n__label__a Rye\t__label__C++ __label__a\n__label__b\n"
    assert read(content) == [
        {"text": "no label", "labels": []},
        {"text": "Rye", "labels": ["a", "C++"]},
        {"text": "", "labels": ["b"]},
    ]


def test_fasttext_with_another_prefix(read):
    assert read("#a C#\n", label_prefix="#") == [{"text": "C#", "labels": ["a"]}]


def test_fasttext_is_not_taken_for_a_table(read):
    assert read("__label__a what, title, tags\n")[0]["labels"] == ["a"]


def test_annif_has_no_quoting_optional_brackets_and_more_tabs(read):
    content = '"Rye, day 3\t<http://x/1>\thttp://x/2 <http://x/1>\nNot yet\t\nNothing applies\t[]\n'
    assert read(content) == [
        {"text": '"Rye, day 3', "labels": ["http://x/1", "http://x/2"]},
        {"text": "Nothing applies", "labels": []},
    ]


def test_annif_takes_bare_words_once_the_format_is_named(read):
    assert read("Rye\tbread 7\n", format="annif") == [{"text": "Rye", "labels": ["bread", "7"]}]


def test_libsvm_quirks(read):
    content = "# made by hand\n3, 8, 12 5:1\ncat,C# 5:1 05:0.5 #note\n 2:-1e-3#note\n9\n"
    assert read(content) == [
        {"features": {"5": 1.0}, "labels": ["3", "8", "12"]},
        {"features": {"5": 1.5}, "labels": ["cat", "C#"]},
        {"features": {"2": -0.001}, "labels": []},
        {"features": {}, "labels": ["9"]},
    ]


def test_only_a_line_of_three_numbers_is_a_header(read):
    assert read("1 0:1 2:1\n") == read("1 3 2\n1 0:1 2:1\n")
    assert read("1 0:1 2:1\n") == [{"features": {"0": 1.0, "2": 1.0}, "labels": ["1"]}]


def test_a_row_count_that_disagrees_is_reported(read, notes):
    with pytest.raises(FormatError, match="line 1: the header gives 3 rows, but the file has 1"):
        read("3 9 9\n1 0:1\n")
    assert len(read("3 9 9\n1 0:1\n", skip_bad=True)) == 1
    assert "gives 3 rows" in notes[0]


@pytest.mark.parametrize(
    ("good", "bad", "cause"),
    [
        ("__label__a Rye", "__label__ a Rye", "a label is blank"),
        ("__label__a Rye", "__label__a,__label__b Rye", "a label is joined"),
        ("__label__a Rye", '"__label__a Rye, day 3"', "a label is joined"),
        ("__label__a Rye", "__Label__a Rye", "a label's prefix is not written as"),
        ("Rye\t<x:a>", "Rye <x:a>", "has no tab"),
        ("Rye\t<x:a>", "Rye\tstarter\t<x:a>", "'starter' stands among the subjects"),
        ("Rye\t<x:a>", "Rye\t<>", "a subject is blank"),
        ("1 2:1", "1 2:one", "'2:one' is not index:value"),
        ("1 2:1", "1 2:1 3", "'3' is not index:value"),
        ("1 2:1", "1 2:0,5", "'2:0,5' is not index:value"),
        ("1 2:1", "1 2:nan", "'2:nan' is not finite"),
        ("1 2:1", "1 2:1e308 2:1e308", "'2:1e308' is not finite"),
        ("1 2:1", "1 7 2:1", "'1 7' is not a label"),
    ],
)
def test_a_bad_line_is_named_and_costs_no_other(read, good, bad, cause):
    content = f"{good}\n\n{bad}\n{good}\n"
    with pytest.raises(FormatError, match=f"data, line 3: {cause}"):
        read(content)
    assert read(content, skip_bad=True) == read(good) * 2


@pytest.mark.parametrize(
    "texts", [["Rye starter", "Tea, please"], ["meeting 10:30"], ["summary"], ["[draft] Rye"]]
)
def test_plain_text_serves_to_predict(read, texts):
    assert [one["text"] for one in read("\n".join(texts), labelled=False)] == texts
    with pytest.raises(FormatError, match="plain text has no labels"):
        read("\n".join(texts), format="text")
