from pathlib import Path

import pytest

from oplt.settings import FORESTS


@pytest.mark.parametrize("algorithm", FORESTS)
def test_a_forest_s_file_is_evaluated_asked_and_inspected(oplt, algorithm):
    oplt(f"train kitchen.txt kitchen.txt -o m.oplt --algorithm {algorithm} --forest-trees 8")
    assert oplt("evaluate m.oplt kitchen.txt --json").json["p@1"] == 1
    assert oplt("predict m.oplt -k 1", stdin="green leaves").json["labels"][0]["label"] == "tea"
    described = oplt("inspect m.oplt --json").json
    assert (described["settings"]["algorithm"], described["examples"]) == (algorithm, 40)
    assert described["depth"] > 0
    shown = oplt("inspect m.oplt").out
    assert "forest_trees" in shown
    assert "growth" not in shown


def test_a_resumed_forest_keeps_its_splits(oplt):
    oplt("train kitchen.txt -o m.oplt --algorithm fastxml")
    before = oplt("inspect m.oplt --json").json
    oplt("train - -o m.oplt --resume", stdin="__label__jam Plums and sugar")
    after = oplt("inspect m.oplt --json").json
    assert (after["rows"], after["labels"]) == (before["rows"], before["labels"] + 1)


@pytest.mark.parametrize("flags", ["--epochs 2", "--tree flat", "--trees 5"])
def test_a_flag_of_label_trees_is_refused(oplt, flags):
    assert "label trees" in oplt(f"train kitchen.txt -o m --algorithm craftml {flags}", code=1).err


def test_a_forest_learns_a_vocabulary_s_names_as_teach_names_says(oplt):
    Path("labels.txt").write_text("bread\njam\n")
    train = "train --vocabulary labels.txt --algorithm fastxml -o m.oplt --json"
    assert oplt(f"{train} kitchen.txt").json["labels"] == 5
    assert oplt(f"{train} kitchen.txt --no-teach-names").json["labels"] == 4
    assert "--teach" in oplt(f"{train} --no-teach-names", code=1).err
