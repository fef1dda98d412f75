"""Exports as other tools write them, and advice that leads to the right result."""

import io
import json

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from oplt.formats import FormatError, Reader
from tests.core.formats.test_tables import KINDS, column, labels_of

ISSUES = [
    {
        "title": "Crash",
        "body": None,
        "user": {"login": "ada", "site_admin": False},
        "labels": [
            {"id": 1, "name": "bug", "color": "d73a4a", "description": "Isn't right"},
            {"id": 2, "name": "a, b|c", "color": "ffffff", "description": None},
        ],
    },
    {"title": "Docs", "body": "Typo", "user": {"login": "bo", "site_admin": True}, "labels": []},
]


def lines(*objects):
    return "".join(json.dumps(one) + "\n" for one in objects)


@pytest.mark.parametrize(
    "names",
    [
        "Labels,Labels",
        "Labels,Labels.1",
        "Labels...2,Labels...3",
        "Labels,Labels_duplicated_0",
        "Labels,Labels_1",
        "Labels,Labels2",
        "Labels,Labels (2)",
        "labels/0,labels/1",
        "labels[0],labels[1]",
        "labels.0.name,labels.1.name",
        "labels/0/name,labels/1/name",
        "Tag 1,Tag 2",
    ],
)
def test_repeated_columns_are_one(read, names):
    rows = 'Login hangs,auth,web,seen,\nSlow,,"a, b",one,two\nNew,,,,\n'
    assert read(f"Summary,{names},Comment,Comment\n{rows}") == [
        {"text": {"summary": "Login hangs", "comment": "seen"}, "labels": ["auth", "web"]},
        {"text": {"summary": "Slow", "comment": "one\ntwo"}, "labels": ["a, b"]},
    ]


def test_a_flag_names_repeated_columns_or_one_of_them(read):
    content = "text,Component/s,Component/s.1,Team,Team,label,label2\nRye,a,b,x,y,c,d\n"
    [example] = read(content, label_column="component/s", category_column="team")
    assert (example["labels"], example["features"]) == (["a", "b"], {"team=x": 1, "team=y": 1})
    assert labels_of(read(content, label_column="Component/s.1")) == [["b"]]
    assert labels_of(read(content)) == [["c"]]


def issues_as(kind):
    frame = pd.DataFrame(ISSUES)
    if kind == "csv of arrays":
        return KINDS["csv"](pd.read_parquet(KINDS["parquet"](frame)))
    if kind == "record batch":
        return pa.RecordBatch.from_pylist(ISSUES)
    if kind in KINDS:
        return KINDS[kind](frame)
    texts = {
        "lines": lines(*ISSUES),
        "lines with NaN": lines(ISSUES[0] | {"body": float("nan")}, ISSUES[1]),
        "array": json.dumps(ISSUES, indent=1),
        "reply": json.dumps({"total_count": 2, "items": ISSUES}),
        "pages": lines({"items": ISSUES[:1]}, {"items": ISSUES[1:]}),
        "graphql": json.dumps({"data": {"repository": {"issues": {"nodes": ISSUES}}}}, indent=1),
        "columns": frame.to_json(),
        "index": frame.to_json(orient="index"),
        "split": frame.to_json(orient="split"),
        "lists": json.dumps(frame.to_dict("list")),
        "flattened": pd.json_normalize(ISSUES).to_csv(),
    }
    return io.BytesIO(texts[kind].encode())


@pytest.mark.parametrize(
    "kind",
    [
        *("csv", "csv of arrays", "xlsx", "parquet", "frame", "record batch", "flattened"),
        *("lines", "lines with NaN", "array", "reply", "pages", "graphql", "columns", "lists"),
        *("index", "split"),
    ],
)
def test_objects_are_read_alike_in_every_kind_of_table(kind):
    def read(**options):
        return [one.to_dict() for one in Reader(issues_as(kind), on_note=print, **options)]

    expected = [
        {"text": {"title": "Crash"}, "labels": ["bug", "a, b|c"]},
        {"text": {"title": "Docs", "body": "Typo"}, "labels": []},
    ]
    assert read() == read(label_column="labels.name") == expected
    first, _ = read(label_column="Labels[].color", category_column="user.login")
    assert (first["labels"], first["features"]) == (["d73a4a", "ffffff"], {"user.login=ada": 1})


@pytest.mark.parametrize(
    "labels",
    [
        {"nodes": [{"name": "bug"}]},
        {"edges": [{"node": {"name": "bug"}}]},
        {"id": 1, "name": "bug"},
        [{"term": "bug", "scheme": None}],
        [{"code": "bug"}],
        "<bug>",
    ],
)
@pytest.mark.parametrize("key", ["labels", "subjects"])
def test_a_label_is_found_in_its_object(read, labels, key):
    assert read(lines({"text": "Crash", key: labels})) == [{"text": "Crash", "labels": ["bug"]}]


def test_a_records_fields_may_lie_in_an_object(read):
    document = {"type": "doc", "content": [{"type": "text", "text": "On login"}, {"type": "rule"}]}
    fields = {"summary": "Hangs", "description": document, "labels": ["auth"]}
    fields |= {"issuetype": {"name": "Bug", "description": "A problem"}}
    content = json.dumps({"total": 1, "issues": [{"id": "7", "key": "A-1", "fields": fields}]})
    text = {"fields.description": "On login", "fields.summary": "Hangs"}
    assert read(content) == [{"id": "7", "text": text, "labels": ["auth"]}]
    assert labels_of(read(content, label_column="fields.issuetype")) == [["Bug"]]
    with pytest.raises(FormatError, match=r"no key 'fields\.label'.*'fields\.labels'"):
        read(content, label_column="fields.label")


def test_texts_in_lists_and_objects_are_joined(read):
    post = {"title": {"rendered": "Rye"}, "abstract": ["One", "Two"], "tags": [7]}
    assert read(lines(post))[0]["text"] == {"title": "Rye", "abstract": "One\nTwo"}
    issue = {"comments": [{"body": "a", "by": "x"}, {"body": "b"}], "labels": []}
    assert read(lines(issue), text_column="comments.body")[0]["text"] == "a\nb"


@pytest.mark.parametrize("others", [1, 5])
def test_a_null_text_is_a_blank_cell(read, others):
    rows = [{"id": "1", "text": None, "labels": ["a"]}, *[{"text": "Rye", "labels": []}] * others]
    assert read(lines(*rows))[0] == read("id,text,labels\n1,,a\n")[0]
    assert len(read(lines(*rows), labelled=False)) == len(rows)


def test_a_key_that_comes_late_is_read_or_reported(read, notes):
    rows = [{"title": "Rye", "tags": ["a"]}] * 1001
    rows += [{"title": "Tea", "n": 1}, {"title": "Tea", "body": "Green", "tags": ["b"]}]
    assert read(lines(*rows))[-1]["text"] == {"title": "Tea", "body": "Green"}
    assert "columns not read: 'n'" in notes[0]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["<python><sorting>", "<c++>"], None, [["python", "sorting"], ["c++"]]),
        (["<python>", "<c#>"], None, [["python"], ["c#"]]),
        (
            ["&lt;a&gt;&lt;b&gt;", "[c][d]", "<e[]><f>"],
            None,
            [["a", "b"], ["c", "d"], ["e[]", "f"]],
        ),
        (["(1, 2)", "[Row(name='a', n=1), Row(name='b', n=2)]"], None, [["1", "2"], ["a", "b"]]),
        (["|python|sorting|", "|c|"], None, [["python", "sorting"], ["c"]]),
        (["<unk>", "[draft]", "a", "b"], None, [["<unk>"], ["[draft]"], ["a"], ["b"]]),
        (["#rye #bread", "#tea"], None, [["#rye", "#bread"], ["#tea"]]),
        (["#a #b", "#c#d", "e"], None, [["#a", "#b"], ["#c", "#d"], ["e"]]),
        (['"a"|b', '"a"', '"c|d"|e'], None, [['"a"', "b"], ['"a"'], ["c|d", "e"]]),
        (['"a b", c', '"a b"'], ",", [["a b", "c"], ["a b"]]),
        (["a|b", "food, drink"], None, [["a", "b"], ["food, drink"]]),
        (["[4.10, 5.20]", "[“a”, “b”]"], None, [["4.10", "5.20"], ["a", "b"]]),
        (["List(a, b)", "character(0)", "c(1, 2)"], None, [["a", "b"], [], ["1", "2"]]),
        (['{"a, b",C#}', "[Mars (god), it's]"], None, [["a, b", "C#"], ["Mars (god)", "it's"]]),
        ([r"A > B\, C, Sale", "x, y"], ",", [["A > B, C", "Sale"], ["x", "y"]]),
        ([r"A > B\, C, Sale", "x, y"], None, [["A > B, C", "Sale"], ["x", "y"]]),
        (['"a, b",c', '"d, e"', "'f', 'g'"], ",", [["a, b", "c"], ["d, e"], ["f", "g"]]),
        (["a\nb"], r"\n", [["a", "b"]]),
        (["#NUM!", "#NULL!", "#SPILL!", "#WERT!", "#NV", "Err:502", "#1"], None, [["#1"]]),
    ],
)
def test_a_column_writes_its_lists_in_one_way(read, cells, separator, expected):
    assert labels_of(read(column(*cells, name="Tags"), label_separator=separator)) == expected


def test_what_the_first_rows_show_holds_for_the_rest(read):
    assert read(column(*["<a><b>"] * 1000, "<c>"))[-1]["labels"] == ["c"]


@pytest.mark.parametrize(
    ("content", "results"),
    [
        (column("a, b"), [[["a", "b"]], [["a, b"]]]),
        (column("a\nb"), [[["a", "b"]], [["a\nb"]]]),
        (column("a, b", "c, d; e"), [[["a, b"], ["c, d", "e"]], [["a, b"], ["c, d; e"]]]),
        (column("a, b", '["c"]'), [[["a", "b"], ["c"]], [["a, b"], ["c"]]]),
        (column("[a; b]"), [[["a", "b"]], [["[a; b]"]]]),
        (column("a; b", name="label"), [[["a", "b"]]]),
        (column("a b", "a", "b"), [[["a", "b"], ["a"], ["b"]]]),
        (column("a b", "c d", "a d"), [[["a", "b"], ["c", "d"], ["a", "d"]]]),
        (column("a;#b"), [[["a", "b"]], [["a;#b"]]]),
        (column("a、b"), [[["a", "b"]], [["a、b"]]]),
        (column("a\tb"), [[["a", "b"]], [["a\tb"]]]),
        (column("12.0"), [[["12.0"]]]),
        (column("a#b", "a"), [[["a", "b"], ["a"]]]),
        (column("[{'en': 'a', 'de': 'b'}]", name="Tags"), [[["a"]], [["b"]]]),
        (lines({"text": "", "tags": [{"x": {"it's": "a", "n": "b"}}]}), [[["a"]], [["b"]]]),
        ("Description,Categories,Tags\nRye,a,b\n", [[["b"]], [["a"]]]),
        ('id,text,"a, b",it\'s\n1,Rye,1,0\n', [[["a, b"]], [[]]]),
        ("id,text,a,b,c,d e\n0,Rye,1,0,0,1\n", [[["a", "d e"]]]),
        ("text,label_0,label_1\nRye,0,1\n", [[["label_1"]]]),
        (lines({"text": "Rye", "a": True, "b": False}), [[["a"]]]),
    ],
)
def test_each_flag_that_is_advised_gives_what_it_promises(follow, content, results):
    assert [*map(labels_of, follow(content))] == results


@pytest.mark.parametrize("text", ["<meta charset=gb2312>", '<?xml encoding="cp1251"?>'])
@pytest.mark.parametrize(("word", "encoding"), [("a", "ascii"), ("é", "utf-8"), ("é", "cp1252")])
def test_a_text_does_not_declare_its_files_encoding(read, text, word, encoding):
    content = f"text\tlabel\n{text}\tcaf{word}\n".encode(encoding)
    assert read(content) == [{"text": text, "labels": [f"caf{word}"]}]


def test_a_header_alone_is_no_input(read):
    assert read("id,title\n", labelled=False) == []


def test_a_family_has_its_own_column(read, notes):
    content = "text,Queue,tags\na,billing,x|y\nb,,[]\nc,,\n"
    assert labels_of(read(content, families=("queue", "tags", "absent"))) == [
        ["queue:billing", "tags:x", "tags:y"],
        ["tags:"],
    ]
    assert "a blank says nothing of this family" in notes[0]
    assert read(content, families=("queue",), no_label="")[1]["labels"] == ["queue:"]
    row = lines({"text": "a", "queue": "queue:billing", "labels": ["z"]})
    assert labels_of(read(row, families=("queue",))) == [["z", "queue:billing"]]
    table = "text,suggested_labels,corrected_labels\na,queue:billing,ok\n"
    assert labels_of(read(table, families=("queue", "tags"))) == [["queue:billing", "tags:"]]


def test_ids_that_became_floats_are_ids_again(read):
    assert [one["id"] for one in read("id,text,label\n1.0,a,b\n20.0,a,b\n")] == ["1", "20"]
    assert [one["id"] for one in read("id,text,label\n1.0,a,b\n1.1,a,b\n")] == ["1.0", "1.1"]


def test_parquets_bytes_and_maps_are_read_and_an_impossible_time_is_an_error(read):
    def saved(**columns):
        parquet.write_table(pa.table({"text": [b"Rye"], **columns}), file := io.BytesIO())
        return file.getvalue()

    assert read(saved(labels=[[b"bread"]])) == [{"text": "Rye", "labels": ["bread"]}]
    flags = pa.array([{"bread": True, "tea": False}], pa.map_(pa.string(), pa.bool_()))
    assert labels_of(read(saved(labels=flags))) == [["bread"]]
    with pytest.raises(FormatError, match="no readable Parquet"):
        read(saved(label=["bread"], at=pa.array([2**62], pa.timestamp("ms"))))


def test_json_strings_and_keys_stay_as_they_are_written(read):
    assert read(lines({"id": "1.0", "body": "a", "tags": []}))[0]["id"] == "1.0"
    rows = [{"Title": "a", "Body": "b", "tags": tags} for tags in (["1.0"], "2.0", 3.0)]
    assert labels_of(read(lines(*rows))) == [["1.0"], ["2.0"], ["3"]]
    assert read(lines(*rows))[0]["text"] == {"Title": "a", "Body": "b"}


@pytest.mark.parametrize("names", ["status,status_2", "class,class2", "tags,tags_2020"])
def test_a_column_of_a_like_name_is_no_repeat(read, names):
    content = f"text,{names}\nRye,a,b\n"
    assert labels_of(read(content, label_column=names.split(",")[0])) == [["a"]]


def test_an_object_without_its_name_is_not_read_by_another_key(read):
    rows = [{"text": "a", "tags": [{"name": name, "color": "red"}]} for name in (None, "bug")]
    with pytest.raises(FormatError, match="line 1"):
        read(lines(*rows))
    assert labels_of(read(lines(*rows), label_column="tags.name")) == [["bug"]]


def test_scores_are_not_offered_as_labels(read):
    with pytest.raises(FormatError, match="holds scores"):
        read(lines({"text": "a", "labels": {"bread": 0.9, "tea": 0}}))


def test_remembered_indicators_name_the_places_of_a_requests_labels(read):
    content = lines({"text": "a", "labels": [1, 0, 1]})
    assert labels_of(read(content, layout="--indicators a,b,c")) == [["a", "c"]]


def test_a_text_column_without_text_is_noted(read, notes):
    read("title,Titel,label\n,Rye,a\n")
    assert "the first rows have no text in 'title'" in notes[0]


def test_a_value_that_is_nested_too_deeply_is_an_error(read):
    with pytest.raises(FormatError, match="nested too deeply"):
        read('{"title": "a", "tags": ' + "[" * 1020 + "]" * 1020 + "}")
