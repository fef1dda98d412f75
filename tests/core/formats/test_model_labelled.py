"""Rows that the review queue's download marks as a model's guesses are never taught."""

import io
import json

import pandas as pd
import pytest

from oplt.formats import Reader

ROWS = [
    {"id": "a", "text": "Rye", "labels": "bread", "labelled_by": "reviewer"},
    {"id": "b", "text": "Oolong", "labels": "cake", "labelled_by": "model"},
]


def written(kind):
    frame, file = pd.DataFrame(ROWS), io.BytesIO()
    match kind:
        case "frame":
            return frame
        case "json":
            file.write(json.dumps(ROWS, indent=1).encode())
        case "jsonl":
            frame.to_json(file, orient="records", lines=True)
        case _:
            getattr(frame, f"to_{kind}")(file, index=False)
    return io.BytesIO(file.getvalue())


@pytest.mark.parametrize("kind", ["csv", "excel", "parquet", "frame", "json", "jsonl"])
def test_they_are_left_out_and_counted_but_can_be_predicted(kind, notes):
    reader = Reader(written(kind), on_note=notes.append)
    assert [example.id for example in reader] == ["a"]
    assert (reader.model_labelled, reader.unlabelled) == (1, 0)
    [note] = notes
    assert "left out 1 row that a model labelled" in note
    inputs = Reader(written(kind), on_note=notes.append, labelled=False)
    assert [example.id for example in inputs] == ["a", "b"]


def test_a_correction_of_such_a_row_is_taught(read):
    table = "id,text,labelled_by,suggested_labels,corrected_labels\nb,Oolong,model,cake,tea\n"
    assert [row["labels"] for row in read(table)] == [["tea"]]


def test_a_cell_that_the_download_escaped_is_read_as_it_was(read):
    table = "id,text,labels,labelled_by\n'-a,'=1+1,'@home,reviewer\n"
    assert read(table) == [{"id": "-a", "text": "=1+1", "labels": ["@home"]}]


def test_the_download_keeps_each_records_source_so_that_it_can_be_erased_by_it(read):
    table = "text,labels,labelled_by,source\nRye,bread,reviewer,desk\nOolong,tea,reviewer,\n"
    assert [row.get("source") for row in read(table)] == ["desk", None]
    assert "source" not in read("text,labels,source\nRye,bread,a newspaper\n")[0]


@pytest.mark.parametrize(
    ("content", "labelled_by"),
    [
        ("text,labels,labelled_by\nRye,bread,machine\nTea,tea,model\nOat,,machine\n", "person"),
        ("text,tag\nRye,bread\nTea,\nOat,\n", "machine"),
        ("__label__bread Rye\nTea\nOat\n", "machine"),
        (
            '{"text": "Rye", "labels": ["bread"]}\n{"text": "Tea"}\n'
            '{"text": "Oat", "labels": ["oat"], "labelled_by": "person"}\n',
            "machine",
        ),
        (
            '{"text": "Rye", "labels": ["bread"], "labelled_by": "machine"}\n'
            '{"text": "Tea", "labels": null}\n'
            '{"text": "Oat", "labels": ["oat"], "labelled_by": "reviewer"}\n',
            "person",
        ),
    ],
)
def test_inputs_can_keep_a_machines_labels_and_no_row_is_left_out(content, labelled_by):
    def read(**more):
        file = io.BytesIO(content.encode())
        inputs = Reader(file, on_note=print, labelled=False, labelled_by=labelled_by, **more)
        return [one.labels if one.is_by_machine else one.text for one in inputs]

    assert read(proposals=True) == [("bread",), "Tea", "Oat"]
    assert read() == ["Rye", "Tea", "Oat"]


def test_it_is_noted_if_a_machines_file_has_no_labels(notes):
    options = {"labelled": False, "proposals": True, "labelled_by": "machine"}
    assert len([*Reader(io.BytesIO(b"Rye loaf\n"), on_note=notes.append, **options)]) == 1
    assert "nothing is proposed" in notes[-1]


@pytest.mark.parametrize("more", [{}, {"seen": "today"}], ids=["request", "export"])
@pytest.mark.parametrize(
    ("said", "option", "meant"),
    [
        (None, "machine", "machine"),
        ("machine", "person", "machine"),
        ("person", "machine", "person"),
    ],
)
def test_a_machines_withdrawal_is_not_taken_for_a_persons(more, said, option, meant):
    rows = [{"id": id_, "text": "Rye", "labels": ["bread"]} | more for id_ in "ab"]
    rows.append({"id": "a", "withdrawn": True} | ({"labelled_by": said} if said else {}))
    file = io.BytesIO("\n".join(map(json.dumps, rows)).encode())
    *_, last = Reader(file, on_note=print, labelled_by=option)
    assert (last.withdrawn, last.labelled_by) == (True, meant)
