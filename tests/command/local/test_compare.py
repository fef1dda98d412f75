import json
import sys
from pathlib import Path

import pytest

from tests.core.planning.topics import topic_examples, topic_taxonomy


@pytest.fixture
def topics(oplt):
    # Two labels for one text, so that no model is free of training errors.
    lines = [example.to_dict() for example in topic_examples(each=10)]
    lines += [{"text": "both", "labels": [label]} for label in ["0.0", "1.1"] * 5]
    Path("topics.jsonl").write_text("\n".join(map(json.dumps, lines)))
    rows = [("label", "parent"), *topic_taxonomy().items()]
    Path("taxonomy.tsv").write_text("\n".join(map("\t".join, rows)))


def test_every_policy_planner_and_forest_is_measured_best_first(oplt, topics):
    report = oplt("compare topics.jsonl --json --arity 4 --forest-trees 5").json
    assert (report["examples"], report["held_out"]) == (200, 50)
    trees = {tree["name"]: tree for tree in report["candidates"]}
    policies = {f"{name} growth" for name in ("greedy", "random", "root", "leaf", "cpet")}
    planners = {"parabel", "bonsai", "fastplt", "huffman", "sorted", "random", "flat"}
    assert trees.keys() == policies | planners | {"fastxml", "pfastrexml", "swiftxml", "craftml"}
    assert trees["craftml"]["flags"] == "--algorithm craftml"
    assert trees["fastxml"]["p@1"] > 0.7
    firsts = [tree["p@1"] for tree in trees.values()]
    assert firsts == sorted(firsts, reverse=True)
    assert firsts[0] > 0.8
    assert trees["flat"]["mean_depth"] == 1 < trees["parabel"]["mean_depth"]


def test_held_out_examples_are_never_learned(oplt):
    Path("unique.txt").write_text("".join(f"__label__{n} w{n}\n" for n in range(50)))
    report = oplt("compare unique.txt --only parabel --only greedy --held-out 0.5 --json").json
    assert [tree["p@5"] for tree in report["candidates"]] == [0, 0]


@pytest.mark.parametrize("later", [{}, {"text": None}, {"partial": True}])
def test_no_other_row_of_a_held_out_id_is_learned(oplt, later):
    rows = [{"id": n, "text": f"w{n}", "labels": [f"l{n}"]} for n in range(60)]
    rows += [row | later for row in rows[:40]]
    Path("twice.jsonl").write_text("\n".join(map(json.dumps, rows)))
    report = oplt("compare twice.jsonl --only greedy --held-out 0.5 --json").json
    assert report["candidates"][0]["p@5"] == 0
    assert report["held_out"] == (10 if "partial" in later else 30)


def test_the_fast_preset_gets_a_sorted_file_shuffled_as_in_train(oplt):
    Path("sorted.txt").write_text("".join(f"__label__{n // 60} word{n % 7}\n" for n in range(240)))
    arguments = "compare sorted.txt --only greedy --json"
    own, asked = (oplt(f"{arguments} --preset fast {flag}") for flag in ("", "--shuffle"))
    assert own.json["candidates"][0]["p@1"] == asked.json["candidates"][0]["p@1"]
    assert "random order" in own.err
    assert not asked.err + oplt(arguments).err


def test_a_taxonomy_is_tried_flat_whole_and_pruned(oplt, topics):
    arguments = "compare topics.jsonl --taxonomy taxonomy.tsv --only taxonomy --one-label"
    report = oplt(f"{arguments} --json").json
    trees = {tree["name"]: tree for tree in report["candidates"]}
    flat, whole = trees.pop("flat"), trees.pop("taxonomy")
    learned, by_chance = (trees.pop(f"taxonomy, {way} pruning") for way in ("learned", "random"))
    assert not trees
    assert learned["inner_nodes"] == by_chance["inner_nodes"] <= whole["inner_nodes"] == 4
    assert report["complexity_ratio"] == pytest.approx((4 * 3 + 4 * 6 * 5) / (24 * 23))
    assert report["error_ratio"] == pytest.approx(whole["training_error"] / flat["training_error"])
    flags = by_chance["flags"].replace("FILE", "taxonomy.tsv")
    oplt(f"train topics.jsonl -o m.oplt {flags}")


def test_without_scikit_learn_the_rest_is_still_shown(oplt, topics, monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    outcome = oplt("compare topics.jsonl --taxonomy taxonomy.tsv --only taxonomy")
    assert "Left out taxonomy, learned pruning" in outcome.err
    assert 'pip install ".[compare]"' in outcome.err
    for part in (
        "taxonomy, random pruning",
        "The first is `oplt train --tree",
        "Complexity ratio 0.24",
    ):
        assert part in outcome.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--held-out 1", "--held-out: must lie between"),
        ("--held-out 0.001", "too few examples"),
        ("--only oak", "--only: must be one of"),
        ("--only taxonomy", "needs --taxonomy"),
        ("--growth root", "name policies with --only"),
        ("--algorithm fastxml", "name forests with --only"),
        ("--one-label", "kitchen.txt, line 1: "),
        ("--max-labels 2 --only flat", "no tree is left"),
        ("--taxonomy taxonomy.tsv", "has none of the examples' labels"),
    ],
)
def test_a_mistake_is_named(oplt, topics, arguments, message):
    assert message in oplt(f"compare kitchen.txt {arguments}", code=1).err
