from pathlib import Path

from oplt import OPLT

MANY = "".join(f"__label__m{number} " for number in range(7)) + "many\n"


def test_predict_and_evaluate_take_the_set_that_the_model_chooses(oplt):
    Path("sets.txt").write_text((MANY + "__label__tea green leaves\n") * 100)
    oplt("train sets.txt -o m.oplt --sample-every 1")
    expected = [label for label, _ in OPLT.load("m.oplt").rank_one("many", None, select="f1")]

    def predicted(flags):
        [row] = oplt(f"predict m.oplt {flags}", stdin="many\n").lines
        return [scored["label"] for scored in row["labels"]]

    assert len(expected) == 7
    assert predicted("--select f1") == expected
    assert predicted("--select f1 -k 2") == expected[:2]
    assert len(predicted("--select rare")) == 5
    assert "costs" in oplt("predict m.oplt --select jaccard", stdin="many\n", code=1).err
    measure = "evaluate m.oplt sets.txt --json --threshold 0"
    assert oplt(measure).json["example_f1"] < oplt(f"{measure} --select f1").json["example_f1"] == 1


def test_predict_leaves_out_known_labels(oplt, trained):
    def predicted(flags):
        rows = oplt(f"predict {trained} kitchen.txt {flags}").lines
        return [{scored["label"] for scored in row["labels"]} for row in rows]

    assert predicted("--known rye")[0] == {"bread", "cake", "tea"}
    assert predicted("--complete")[:2] == [{"cake", "tea"}, {"rye", "cake", "tea"}]
