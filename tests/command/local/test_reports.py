"""evaluate, predict, replay, inspect and convert."""

import lzma
from pathlib import Path

import pandas as pd
import pytest

from oplt import OPLT
from oplt.formats import Reader
from oplt.metrics import inverse_propensity

HELD_OUT = """\
{"text": "sourdough loaves", "labels": ["bread"]}
{"text": "sponge icing", "labels": ["cake", "never seen"]}
{"text": "xylophone", "labels": ["tea"]}
{"text": "green leaves", "labels": ["tea"], "partial": true}
"""


def test_evaluate_gives_figures_beside_the_baseline(oplt, trained):
    outcome = oplt(f"evaluate {trained} - --json", stdin=HELD_OUT)
    figures, baseline = outcome.json, outcome.json["baseline"]
    bread, cake, unseen = (inverse_propensity(count, 20) for count in (12, 4, 0))
    assert figures["examples"] == 3
    assert "1 partial example" in outcome.err
    assert figures["p@1"] == pytest.approx(2 / 3)
    assert figures["recall@5"] == pytest.approx(1.5 / 3)
    assert figures["psp@1"] == pytest.approx((bread + cake) / (bread + unseen + cake))
    # Only bread is in half of the training examples, and five labels are known or met.
    assert baseline["p@1"] == pytest.approx(1 / 3)
    assert baseline["macro_f1"] == pytest.approx(0.5 / 4)
    assert baseline["hamming_loss"] == pytest.approx(5 / 15)
    table = oplt(f"evaluate {trained} -", stdin=HELD_OUT).out
    assert ["P@1", "66.67", "33.33"] in [line.split() for line in table.splitlines()]


def test_the_set_at_a_threshold_is_not_cut_at_k(oplt, trained):
    narrow, wide = (
        oplt(f"evaluate {trained} kitchen.txt --threshold 0 -k {k} --json").json for k in (1, 9)
    )
    assert narrow["hamming_loss"] == wide["hamming_loss"] > 0.5


def test_predict_gives_the_librarys_ranking_for_each_line(oplt, trained):
    first, second = oplt(f"predict {trained} -k 2", stdin="rye starter\n\nxylophone\n").lines
    ranking = OPLT.load(trained).rank_one("rye starter", k=2)
    assert first == {"line": 1, "labels": [{"label": a, "score": b} for a, b in ranking]}
    assert second == {"line": 3, "labels": []}


def test_predict_keeps_ids_and_takes_filters(oplt, trained):
    table = "id,text\nr7,rye starter\n"
    [row] = oplt(f"predict {trained} --threshold 0 --exclude bread", stdin=table).lines
    assert row["id"] == "r7"
    assert {scored["label"] for scored in row["labels"]} == {"rye", "cake", "tea"}


def test_replay_predicts_each_example_before_it_learns_it(oplt, trained):
    outcome = oplt("replay kitchen.txt --json --plot curve.png -o replayed.oplt").json
    model, hits = OPLT(), []
    for example in Reader("kitchen.txt"):
        hits.append(any(label in example.labels for label, _ in model.rank_one(example, k=1)))
        model.learn_examples([example])
    assert outcome["p@1"] == pytest.approx(sum(hits) / 20)
    assert [point["p@1"] for point in outcome["curve"]] == [
        (hits[n] + hits[n + 1]) / 2 for n in range(0, 20, 2)
    ]
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")
    assert OPLT.load("replayed.oplt").digest() == OPLT.load(trained).digest()
    assert "#" * 40 in oplt("replay kitchen.txt").out


def test_inspect_shows_settings_size_and_tree(oplt, trained):
    described = oplt(f"inspect {trained} --json").json
    assert (described["examples"], described["labels"], described["depth"]) == (20, 4, 1)
    assert described["settings"]["growth"] == "greedy"
    assert {child["label"] for child in described["tree"]["children"]} >= {"bread", "tea"}
    assert "4 leaves: bread" in oplt(f"inspect {trained}").out


def test_inspect_shows_the_recipe_of_a_new_model_and_of_one_from_0_1_0(oplt, trained):
    recipe = OPLT.load(trained).recipe
    assert oplt(f"inspect {trained} --json").json["recipe"] == recipe.to_dict()
    stored = Path(__file__).parents[2] / "stored/model/v1/default.oplt.xz"
    Path("old.oplt").write_bytes(lzma.decompress(stored.read_bytes()))
    assert oplt("inspect old.oplt --json").json["recipe"]["features"]["gram_characters"] == 0


def test_a_label_cannot_drive_the_terminal(oplt):
    oplt("train - -o m.oplt", stdin='{"text": "a", "labels": ["\\u001b[2J[bold]x"]}')
    assert "\\x1b[2J[bold]x" in oplt("inspect m.oplt").out


def test_what_convert_writes_is_read_as_the_same_examples(oplt):
    Path("kitchen.jsonl").write_text(oplt("convert kitchen.txt").out)
    assert list(Reader("kitchen.jsonl")) == list(Reader("kitchen.txt"))
    assert oplt("convert - --unlabelled", stdin="Rye\n").json == {"text": "Rye"}


def test_predict_says_what_it_passed_over(oplt, trained):
    outcome = oplt(f"predict {trained} --include bread,cake", stdin="title\nrye starter\n")
    assert "no label 'bread,cake'" in outcome.err
    assert "line 1 is taken for a header" in outcome.err


@pytest.mark.parametrize("name", ["review.csv", "review.xlsx"])
def test_predict_does_not_overwrite_corrections(oplt, trained, name):
    def predict(**options):
        return oplt(f"predict {trained} -o {name}", stdin="rye\ntea\n", **options)

    predict()
    predict()
    kind = "csv" if name.endswith("csv") else "excel"
    table = getattr(pd, f"read_{kind}")(name).assign(corrected_labels=[None, "ok"])
    getattr(table, f"to_{kind}")(name, index=False)
    before = Path(name).read_bytes()
    assert "holds 1 correction," in predict(code=1).err
    assert Path(name).read_bytes() == before
