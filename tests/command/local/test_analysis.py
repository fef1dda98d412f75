"""What `evaluate` says is wrong, and the way from `predict` through a spreadsheet to `send`."""

import csv
import json
from pathlib import Path

import openpyxl
import pytest

from oplt import OPLT
from oplt.formats import Reader

HELD_OUT = """\
id,text,labels
a,rye sourdough starter,bread|rye
b,=sponge icing <b>,tea
c,steeping green leaves,tea
d,sponge,tea
e,xylophone,cake
"""


@pytest.fixture
def held_out(trained):
    Path("test.csv").write_text(HELD_OUT)
    return "m.oplt test.csv"


@pytest.fixture
def served(oplt, held_out, service, model):
    oplt(f"import m.oplt {(flags := f'--url {service.url} --model {model}')}")
    return flags


def rows_of(path):
    return list(csv.reader(Path(path).read_text("utf-8-sig").splitlines(keepends=True)))


def test_the_report_has_labels_pairs_and_errors(oplt, held_out):
    report = oplt(f"evaluate {held_out} --report --json").json
    labels = {row["label"]: row for row in report["by_label"]}
    assert [labels["tea"][key] for key in ("support", "precision", "recall")] == [3, 1, 1 / 3]
    assert (labels["cake"]["support"], labels["cake"]["recall"]) == (1, 0)
    assert report["confusions"] == [{"true": "tea", "predicted": "cake", "count": 2}]
    first, second = report["errors"]
    assert (first["id"], first["line"], first["text"]) == ("b", 3, "=sponge icing <b>")
    assert first["score"] > second["score"]
    shown = oplt(f"evaluate {held_out} --report").out
    assert ["tea", "cake", "2"] in [line.split() for line in shown.splitlines()]


def test_texts_stay_text_in_the_reports_files(oplt, held_out):
    oplt(f"evaluate {held_out} -o report.csv")
    assert rows_of("report.csv")[0][:2] == ["label", "support"]
    assert rows_of("report-confusions.csv")[1] == ["tea", "cake", "2"]
    assert "'=sponge icing <b>" in rows_of("report-errors.csv")[1]
    oplt(f"evaluate {held_out} -o report.html")
    page = Path("report.html").read_text()
    assert "=sponge icing &lt;b&gt;" in page
    assert page.count("data:image/png") == 3
    assert "would be overwritten" in oplt(f"evaluate {held_out} -o test.csv", code=1).err


@pytest.mark.parametrize("wanted", [0.3, 0.7, 1])
def test_the_threshold_for_a_precision_gives_it_in_predict(oplt, held_out, wanted):
    Path("test.csv").write_text(
        HELD_OUT.replace("<b>,tea", ",cake").replace("sponge,", "rye icing,")
    )
    found = oplt(f"evaluate {held_out} --precision {wanted} -k 1 --json").json["at_precision"]
    lines = oplt(f"predict {held_out} --threshold {found['threshold']}").lines
    pairs = zip(lines, Reader("test.csv"), strict=True)
    right = [one["label"] in example.labels for line, example in pairs for one in line["labels"]]
    assert sum(right) / len(right) == found["precision"] >= wanted
    assert sum(bool(line["labels"]) for line in lines) / 5 == found["coverage"]
    assert found["interval"][0] < 0.6


def test_the_calibration_error_is_the_gap_between_score_and_share(oplt, trained):
    [(_, score)] = OPLT.load(trained).rank_one("sponge icing", k=1)
    table = "text,label\n" + "sponge icing,cake\n" + "sponge icing,tea\n" * 3
    outcome = oplt("evaluate m.oplt - --json --precision 0.9", stdin=table).json
    assert outcome["calibration_error"] == pytest.approx(abs(score - 0.25))
    assert outcome["at_precision"] is None


def test_labels_that_the_model_does_not_know_are_pointed_out(oplt, held_out):
    assert "knows only" not in oplt(f"evaluate {held_out}").err
    said = oplt("evaluate m.oplt -", stdin="text,label\nrye,Bread\n").err
    assert "have 'Bread', and the model has 'bread'" in said


@pytest.mark.slow
def test_a_served_model_gives_what_its_file_does(oplt, held_out, served):
    for command in ("evaluate {} --json --report --precision 0.7", "predict {} --known rye"):
        assert oplt(command.format(f"test.csv {served}")).out == oplt(command.format(held_out)).out
    assert oplt(f"predict {served}", stdin="sponge").json["labels"][0]["label"] == "cake"
    assert "--url" in oplt("evaluate", code=1).err


def correct(path, corrections):
    """As a person would, by the line's number."""
    if path.endswith(".xlsx"):
        sheet = openpyxl.load_workbook(path).active
        for line, correction in corrections.items():
            sheet.cell(line, sheet.max_column, correction)
        assert all(cell.data_type != "f" for row in sheet for cell in row)
        sheet.parent.save(path)
        return [[cell or "" for cell in row] for row in sheet.values]
    rows = rows_of(path)
    for line, correction in corrections.items():
        rows[line - 1][-1] = correction
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return rows


@pytest.mark.parametrize("path", ["review.csv", "review.xlsx"])
def test_suggestions_come_back_as_corrections(oplt, served, path):
    Path("new.csv").write_text("Shelf,Title\n007,green leaves\n8,=sponge icing\n9,rye\n10,loaves\n")
    assert "text from 'Title'" in oplt(f"predict new.csv -o {path} {served}").err
    assert "not reviewed yet" in oplt(f"send {path} {served}", code=1).err
    header, first, *_ = correct(path, {3: "sweets | tea"})
    assert header == ["Shelf", "Title", "suggested_labels", "suggested_scores", "corrected_labels"]
    assert first[:3] == ["007", "green leaves", "tea"]
    counts = oplt(f"send {path} {served} --json").json
    assert (counts["learned"], counts["unlabelled"]) == (1, 3)

    correct(path, {2: "OK", 5: "[]"})
    taught = [
        (one["text"], one["labels"], one.get("rejected")) for one in oplt(f"convert {path}").lines
    ]
    assert taught == [
        ("green leaves", ["tea"], None),
        ("=sponge icing", ["sweets", "tea"], ["cake"]),
        ("loaves", [], ["bread"]),
    ]
    counts = oplt(f"send {path} {served} --json").json
    assert (counts["learned"], counts["duplicates"]) == (2, 1)
    assert oplt(f"predict {served}", stdin="sponge icing").json["labels"][0]["label"] != "cake"


@pytest.mark.slow
def test_a_forest_suggests_too(oplt):
    oplt("train kitchen.txt -o f.oplt --algorithm craftml --forest-trees 3")
    oplt("predict f.oplt -o out.csv", stdin="Rye sourdough starter")
    assert "bread" in rows_of("out.csv")[1][1]


def test_other_formats_become_a_table_of_their_ids_and_texts(oplt, trained):
    line = json.dumps({"id": 7, "text": {"title": "sponge\x01", "body": "icing"}})
    oplt("predict m.oplt -o out.xlsx", stdin=line)
    [example] = Reader("out.xlsx", label_column="suggested_labels")
    assert example.to_dict() == json.loads(line) | {"id": "7", "labels": ["cake"]}
    assert "already has the column" in oplt("predict m.oplt out.xlsx -o again.csv", code=1).err
    assert not [*Path().glob(".*.draft"), *Path().glob("again.csv")]
