import json
from pathlib import Path

import pytest

from oplt import OPLT, load
from oplt.formats import Reader
from tests.core.planning.topics import nested
from tests.core.streams import examples


def library_model(*passes, **settings):
    model = OPLT(**settings)
    for again in passes:
        with model.loading():
            model.learn_examples(list(Reader("kitchen.txt")), again=again)
    return model


def test_the_model_is_the_librarys_with_the_same_settings(oplt):
    outcome = oplt("train kitchen.txt -o m.oplt --growth root --max-memory 50MB --epochs 2 --json")
    assert (outcome.json["examples"], outcome.json["labels"]) == (20, 4)
    expected = library_model(False, True, growth="root", max_memory="50MB")
    assert OPLT.load("m.oplt").digest() == expected.digest()


def test_resuming_equals_training_on_both_files(oplt):
    oplt("train kitchen.txt -o m.oplt --arity 3")
    oplt("train - -o m.oplt --resume", stdin=Path("kitchen.txt").read_text())
    assert OPLT.load("m.oplt").digest() == library_model(False, False, arity=3).digest()
    assert "--arity" in oplt("train kitchen.txt -o m.oplt --resume --arity 4", code=1).err


def test_a_model_file_of_a_newer_release_is_not_resumed_and_is_kept(oplt, trained):
    content = bytearray(Path(trained).read_bytes())
    content[8] += 1  # The format version follows the magic.
    Path(trained).write_bytes(content)
    assert "upgrade oplt" in oplt(f"train kitchen.txt -o {trained} --resume", code=1).err
    assert Path(trained).read_bytes() == content


def test_a_bad_line_stops_training_and_keeps_the_old_model(oplt, trained):
    before = Path(trained).read_bytes()
    Path("bad.txt").write_text("__label__a fine\n__label__ blank\n")
    assert "bad.txt, line 2: a label is blank" in oplt("train bad.txt -o m.oplt", code=1).err
    assert Path(trained).read_bytes() == before
    outcome = oplt("train bad.txt -o m.oplt --skip-bad --json")
    assert (outcome.json["examples"], outcome.json["bad_lines"]) == (1, 1)
    assert "skipped 1 bad line" in outcome.err


def test_an_example_that_the_model_refuses_is_a_bad_line(oplt):
    assert "kitchen.txt, line 1: " in oplt("train kitchen.txt -o m --one-label", code=1).err
    outcome = oplt("train kitchen.txt -o m --one-label --skip-bad --json")
    assert (outcome.json["examples"], outcome.json["bad_lines"]) == (16, 4)


def test_with_one_label_a_blank_cell_is_left_out_and_an_empty_list_is_taught(oplt):
    Path("rows.csv").write_text("text,label\n" + "rye,bread\n" * 20 + "roses,\ntulips,[]\n")
    outcome = oplt("train rows.csv -o m --one-label --json")
    assert (outcome.json["examples"], outcome.json["unlabelled"]) == (21, 1)
    assert "1 example teaches that no label applies" in outcome.err


def test_a_file_with_an_empty_column_makes_no_model(oplt):
    assert "no labelled examples" in oplt("train - -o m", stdin="text,tags\na,\n", code=1).err
    assert "example has a label" in oplt("train - -o m", stdin="text,tags\na,[]\n", code=1).err
    assert "no example has text" in oplt("train - -o m", stdin="text,tags\n,a\n", code=1).err


def test_a_vocabulary_names_retires_and_teaches(oplt):
    Path("names.tsv").write_text("<bread>\tBread\n<tea>\t\n<jam>\tPlum preserve\n")
    oplt("train kitchen.txt -o m.oplt --vocabulary names.tsv --teach")
    loaves, plums, leaves = oplt("predict m.oplt", stdin="loaves\nplum\ngreen leaves\n").lines
    assert (loaves["labels"][0]["label"], loaves["labels"][0]["name"]) == ("bread", "Bread")
    assert plums["labels"][0]["label"] == "jam"
    assert "tea" not in [scored["label"] for scored in leaves["labels"]]


def write_rows(name, rows):
    Path(name).write_text("".join(f"{json.dumps(row)}\n" for row in rows))


def counts_in(name):
    return {info.label: info.examples for info in load(name).list_labels()[1]}


def test_the_fast_preset_shuffles_a_sorted_file_by_its_seed(oplt):
    data = sorted(examples(1200, 12, most=1), key=lambda example: example.labels)
    write_rows("sorted.jsonl", (example.to_dict() for example in data))
    for name, flags in (("own", ""), ("asked", "--shuffle"), ("seeded", "--seed 1")):
        said = oplt(f"train sorted.jsonl -o {name}.oplt --preset fast {flags}").err
        assert ("random order" in said) == (name != "asked")
    own, asked, seeded = (OPLT.load(f"{name}.oplt") for name in ("own", "asked", "seeded"))
    (in_order := OPLT(preset="fast")).learn_examples(data)
    assert own.digest() == asked.digest() != in_order.digest()
    assert own.rank_one(data[0].text) != seeded.rank_one(data[0].text)


def test_a_stream_with_bursts_of_one_label_keeps_its_order(oplt):
    rows = [{"text": f"word{n % 7}", "labels": [f"l{n // 5 % 3}"], "id": n} for n in range(600)]
    write_rows("bursts.jsonl", rows)
    assert oplt("train bursts.jsonl -o m.oplt --preset fast").err == ""
    (expected := OPLT(preset="fast")).learn_examples(Reader("bursts.jsonl"))
    assert OPLT.load("m.oplt").digest() == expected.digest()


@pytest.mark.parametrize("flags", ["", "--shuffle", "--preset fast", "--algorithm fastxml"])
def test_the_latest_row_of_an_id_wins(oplt, flags):
    rows = [{"id": n, "text": f"word{n}", "labels": [f"l{n // 60}"]} for n in range(180)]
    write_rows("sorted.jsonl", rows)
    Path("fixed.csv").write_text("id,label\n" + "".join(f"{n},new\n" for n in range(30)))
    Path("gone.csv").write_text("id,withdrawn\n" + "".join(f"{n},1\n" for n in range(60, 120)))
    write_rows("more.jsonl", [{"id": 0, "labels": ["also"], "partial": True}, rows[60]])
    oplt(f"train sorted.jsonl fixed.csv gone.csv more.jsonl -o m.oplt {flags}")
    assert counts_in("m.oplt") == {"l0": 30, "new": 30, "l1": 1, "l2": 60, "also": 1}
    assert load("m.oplt").n_examples == 121


@pytest.mark.parametrize("flags", ["", "--shuffle", "--preset fast", "--algorithm fastxml"])
def test_a_machines_row_never_replaces_a_persons(oplt, flags):
    def row(id_, label, by="person"):
        return {"id": id_, "text": f"word{id_}", "labels": [label], "labelled_by": by}

    rows = [row(1, "kept"), row(1, "guess", "machine"), row(2, "guess", "machine"), row(2, "fixed")]
    rows += [row(3, "gone"), {"id": 3, "withdrawn": True}, row(3, "later", "machine")]
    write_rows("rows.jsonl", rows)
    oplt(f"train rows.jsonl -o m.oplt {flags}")
    assert counts_in("m.oplt") == {"kept": 1, "fixed": 1, "later": 1}


def test_a_row_that_is_refused_or_names_no_example_replaces_nothing(oplt):
    rows = [{"id": 1, "text": "rye", "labels": ["a"]}, {"id": 1, "labels": ["b", "c"]}]
    write_rows("rows.jsonl", [*rows, {"id": 2, "withdrawn": True}])
    said = oplt("train rows.jsonl -o m.oplt --preset fast --one-label --skip-bad").err
    assert "line 2: labels: must hold" in said
    assert "line 3: id: belongs to no example" in said
    assert counts_in("m.oplt") == {"a": 1}
    assert "line 2: has no text" in oplt("evaluate m.oplt rows.jsonl --skip-bad").err


def test_a_resumed_model_takes_a_withdrawal_and_hides_the_label(oplt):
    rows = [{"id": label, "text": "rye", "labels": [label]} for label in ("bread", "braed")]
    write_rows("first.jsonl", rows)
    write_rows("later.jsonl", [rows[1], {"id": "braed", "withdrawn": True}])
    oplt("train first.jsonl -o m.oplt")
    oplt("train later.jsonl -o m.oplt --resume --shuffle")
    assert counts_in("m.oplt") == {"bread": 1}
    assert "braed" not in oplt("inspect m.oplt").out


def test_a_file_can_be_shuffled(oplt):
    Path("sorted.txt").write_text("".join(f"__label__{n // 60} word{n % 7}\n" for n in range(120)))
    assert oplt("train sorted.txt -o plain.oplt").err == ""
    for name in ("first", "second"):
        outcome = oplt(f"train sorted.txt -o {name}.oplt --shuffle --json")
        assert (outcome.json["examples"], outcome.err) == (120, "")
    plain, first, second = (OPLT.load(f"{n}.oplt").digest() for n in ("plain", "first", "second"))
    assert plain != first == second


def test_a_planned_model_is_the_librarys(oplt):
    oplt("train kitchen.txt -o m.oplt --tree fastplt --tree-option cluster-size=2 --epochs 2")
    expected, examples = OPLT(), list(Reader("kitchen.txt"))
    expected.plan(examples, tree="fastplt", cluster_size=2)
    for again in (False, True):
        with expected.loading():
            expected.learn_examples(examples, again=again)
    assert OPLT.load("m.oplt").digest() == expected.digest()


def test_a_taxonomy_is_the_tree(oplt):
    Path("t.csv").write_text("label,parent\nbread,baked\ncake,baked\nrye,bread\ntea,\n")
    oplt("train kitchen.txt -o m.oplt --taxonomy t.csv")
    assert nested(OPLT.load("m.oplt")) == [[["rye", "bread"], "cake"], "tea"]


def test_a_plan_has_leaves_for_taught_names_and_none_for_refused_labels(oplt):
    Path("names.tsv").write_text("<bread>\tBread\n<jam>\tPlum preserve\n")
    flags = "--vocabulary names.tsv --teach --closed-vocabulary --skip-bad --json"
    outcome = oplt(f"train kitchen.txt -o m.oplt --tree parabel {flags}")
    assert (outcome.json["examples"], outcome.json["bad_lines"], outcome.json["labels"]) == (
        8,
        12,
        2,
    )
    assert OPLT.load("m.oplt").rank_one("plum")[0][0] == "jam"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("kitchen.txt --tree oak", "--tree: must be one of parabel"),
        ("kitchen.txt --tree taxonomy", "needs --taxonomy FILE"),
        ("kitchen.txt --taxonomy kitchen.txt", "kitchen.txt: is not a taxonomy"),
        ("kitchen.txt --tree-option width=2", "--tree-option: needs --tree"),
        ("kitchen.txt --tree parabel --tree-option width", "must be NAME=VALUE"),
        ("kitchen.txt --tree parabel --tree-option width=nan", "--tree-option width: must be"),
        ("kitchen.txt --tree parabel --growth root", "--growth: root cannot go on"),
        ("kitchen.txt --tree parabel --resume", "--resume: keeps the model's tree"),
        ("- --tree parabel", "--tree: needs files that can be read again"),
    ],
)
def test_a_mistaken_plan_is_named_and_writes_nothing(oplt, arguments, message):
    assert message in oplt(f"train {arguments} -o m.oplt", code=1).err
    assert not Path("m.oplt").exists()


def test_html_is_stripped_once_train_has_suggested_it(oplt):
    page = '<div style="font-family:Arial"><p>{}</p></div>'.format
    rows = f"__label__cover {page('my&nbsp;insurance')}\n__label__card {page('lost card')}\n"
    assert "--strip-html" in oplt("train - -o m.oplt", stdin=rows).err
    assert "--strip-html" not in oplt("train kitchen.txt -o m.oplt").err
    assert "--strip-html" not in oplt("train - -o m.oplt --strip-html", stdin=rows).err
    asked = f"{page('my&nbsp;insurance')}\nmy insurance\n"
    marked, plain = oplt("predict m.oplt", stdin=asked).lines
    assert marked["labels"] == plain["labels"] != []


def test_a_column_can_have_a_weight(oplt):
    table = "Title,Body,label\n" + "rye,rye,bread\nsponge,sponge,cake\n" * 5
    for weights, best in ("title=4", "bread"), ("body=4", "cake"):
        trained = oplt(f"train - -o m.oplt --field-weights {weights}", stdin=table)
        assert "--field-weights" not in trained.err
        answer = oplt("predict m.oplt", stdin="Title,Body\nrye,sponge\n").json
        assert answer["labels"][0]["label"] == best
    said = oplt("train - -o m.oplt --field-weights Title=4", stdin=table).err
    assert "names 'Title', but the examples' fields are 'body', 'title'" in said


def test_reaching_the_ceiling_is_said_and_lowering_it_needs_consent(oplt):
    lines = (json.dumps(one.to_dict()) for one in examples(3000, 200))
    Path("many.jsonl").write_text("\n".join(lines))
    assert "filled --max-memory" not in oplt("train many.jsonl -o m.oplt").err
    before = Path("m.oplt").read_bytes()
    lower = "train kitchen.txt -o m.oplt --resume --max-memory 1MB"
    assert "--accept-loss" in oplt(lower, code=1).err
    assert Path("m.oplt").read_bytes() == before
    assert "filled --max-memory" in oplt(f"{lower} --accept-loss").err
