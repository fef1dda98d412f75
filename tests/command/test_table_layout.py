"""A model reads a table as it read the one that it learned from, in a file or in a service."""

import csv
from pathlib import Path

import pytest

FLAGS = "--text-column Memo --category-column account --number-column Betrag --label-column Fach"
ROWS = "".join(
    f"Card payment;{account};{amount};{label}\n"
    for account, amount, label in [("Giro", "-21,8", "home, food"), ("Firma", "-1.200", "work")]
    * 20
)


@pytest.fixture(params=["file", "service"])
def taught(request, oplt):
    """The arguments that name a model which has learned bank.csv."""
    Path("bank.csv").write_text("Memo;account;Betrag;Fach\n" + ROWS)
    Path("new.csv").write_text("Memo;account;Betrag\nCard payment;Firma;-1.200\n")
    if request.param == "file":
        oplt(f"train bank.csv -o m.oplt {FLAGS} --label-separator ,")
        return "m.oplt"
    url, name = request.getfixturevalue("service").url, request.getfixturevalue("model")
    oplt(f"send bank.csv {FLAGS} --label-separator , --url {url} --model {name}")
    return f"--url {url} --model {name}"


def test_no_flag_is_needed_again(oplt, taught):
    figures = oplt(f"evaluate {taught} bank.csv --json").json
    assert figures["p@1"] == figures["recall@3"] == 1
    assert oplt(f"predict {taught} new.csv").lines[0]["labels"][0]["label"] == "work"

    oplt(f"predict {taught} new.csv -o out.csv")
    with Path("out.csv").open(encoding="utf-8-sig", newline="") as file:
        header, row = csv.reader(file, delimiter=";")
    Path("out.csv").write_text(f"{';'.join(header)}\n{';'.join(row)}tax | work\n")
    teach = "train --resume -o" if taught == "m.oplt" else "send"
    assert "categories from 'account'" in oplt(f"{teach} {taught} out.csv").err
    assert "no label 'tax'" not in oplt(f"predict {taught} new.csv --include tax").err
    assert oplt(f"evaluate {taught} bank.csv --json").json["examples"] == 40


def test_a_missing_column_is_named(oplt, taught):
    Path("less.csv").write_text("Memo;Betrag;Fach\nCard payment;5;work\n")
    for command in "evaluate", "predict":
        said = oplt(f"{command} {taught} less.csv").err
        assert "less.csv: lacks 'account', which the model learned from" in said


@pytest.mark.parametrize("taught", ["service"], indirect=True)
def test_the_layout_goes_with_the_model_until_it_is_unset(oplt, taught):
    assert oplt(f"send bank.csv {taught} --json").json["duplicates"] == 40
    oplt(f"create {taught}")
    oplt(f"queue new.csv {taught}")
    oplt(f"rebuild --accept-worse {taught}")
    oplt(f"export copy.oplt {taught}")
    assert oplt("evaluate copy.oplt bank.csv --json").json["p@1"] == 1
    oplt(f"configure --unset table-layout {taught}")
    assert "--text-column" in oplt(f"evaluate bank.csv {taught}", code=1).err
