import shutil
import signal
from pathlib import Path

import orjson
import pytest

from oplt import OPLT
from oplt.formats import Reader
from oplt_command.remote.checkpoint import checkpoint_path
from oplt_service.client import Client
from tests.command.proxy import faulty_proxy
from tests.service.processes import free_port


@pytest.fixture
def proxy(service):
    with faulty_proxy(service) as running:
        yield running


@pytest.fixture
def send(oplt, proxy, model):
    def run(arguments="kitchen.txt --batch-size 5", **options):
        return oplt(f"send {arguments} --url {proxy.url} --model {model} --json", **options)

    return run


@pytest.fixture
def is_taught_once(service, model):
    """Whether the service's model is, bit for bit, the library's after one pass over the file."""

    def check(file="kitchen.txt"):
        expected = OPLT()
        expected.learn_examples(list(Reader(file)))
        Path("served.oplt").write_bytes(service.http.get(f"/v1/models/{model}/file").content)
        return OPLT.load("served.oplt").digest() == expected.digest()

    return check


def test_a_file_is_taught_once_with_the_repeats_that_it_holds(send, is_taught_once):
    assert send().json["learned"] == 20
    assert is_taught_once()
    assert not list(Path("state").rglob("*.json"))


def test_refusals_and_lost_replies_are_retried(send, proxy, is_taught_once):
    proxy.faults += [429, 503, "lose", None, "lose"]
    counts = send().json
    assert (counts["accepted"], counts["learned"], counts["duplicates"]) == (20, 10, 10)
    assert is_taught_once()


def test_a_rerun_goes_on_from_the_batch_that_was_under_way(send, proxy, is_taught_once):
    proxy.faults += [None, "lose"]
    assert "no answer" in send("kitchen.txt --batch-size 5 --patience 0", code=1).err
    outcome = send("kitchen.txt --batch-size 3")
    assert "resuming after 5 examples" in outcome.err
    assert (outcome.json["duplicates"], outcome.json["learned"]) == (5, 10)
    assert is_taught_once()


def test_without_a_checkpoint_the_keys_suffice(send, proxy, is_taught_once):
    proxy.faults += [None, "lose"]
    send("kitchen.txt --batch-size 5 --patience 0", code=1)
    shutil.rmtree("state")
    assert send("- --batch-size 5", stdin=Path("kitchen.txt").read_text()).json["duplicates"] == 10
    assert is_taught_once()


def test_a_file_that_has_grown_teaches_only_its_new_end(send, is_taught_once):
    send("kitchen.txt")
    with open("kitchen.txt", "a") as file:
        file.write("__label__jam Plum preserve\n")
    assert send("kitchen.txt").json["learned"] == 1
    assert is_taught_once()
    assert send("kitchen.txt --again").json["learned"] == 21


@pytest.fixture
def send_rows(send):
    def run(*rows, name="rows.csv"):
        lines = (f"{id},about-{id},{label}\n" for id, label in map(str.split, rows))
        Path(name).write_text("id,text,labels\n" + "".join(lines))
        return send(name).json["learned"]

    return run


@pytest.mark.parametrize("above", [(), ("a tea",)])
def test_a_row_can_go_back_to_what_it_said_before(send_rows, service, model, above):
    send_rows(*above, "b bread")
    assert [send_rows(*above, f"b {label}") for label in ("cake", "bread", "bread")] == [1, 1, 0]
    with Client(service.url, model=model) as client:
        assert client.predict("about-b").labels[0].label == "bread"


def test_an_unchanged_row_undoes_no_later_correction_wherever_it_moves(
    send_rows, oplt, service, model
):
    send_rows("a tea", "b bread")
    assert send_rows("b flour", name="corrections.csv") == 1
    assert send_rows("a coffee", "b bread") == 1
    assert send_rows("c jam", "b bread", "a coffee") == 1
    assert "0 left out" in oplt(f"rebuild --model {model} --url {service.url}").out
    assert send_rows("b bread") == 0
    assert send_rows("b cake") == 1


def test_an_undone_row_is_taught_again_and_an_erased_one_is_not(send_rows, oplt, service, model):
    remote = f"--model {model} --url {service.url}"
    send_rows("a tea", "b bread")
    oplt(f"rebuild {remote} --without-id a")
    assert send_rows("a tea", "b bread") == 1
    erased = oplt(f"erase {remote} --text about-b --text about-c")
    assert "Erased 1 example" in erased.out
    assert "Nothing matches the text 'about-c'." in erased.err
    assert send_rows("a tea", "b cake") == 0


def test_a_file_that_corrects_itself_is_taught_once(send_rows):
    rows = ["b bread", *(f"r{n} tea" for n in range(6)), "b cake"]
    assert [send_rows(*rows), send_rows("b flour", name="other.csv"), send_rows(*rows)] == [8, 1, 0]


def test_again_teaches_a_finished_file_once_though_a_later_one_is_cut(send, proxy, is_taught_once):
    Path("more.txt").write_text("__label__jam Plum preserve\n")
    proxy.faults += [None, 403]
    send("kitchen.txt more.txt --again", code=1)
    assert send("kitchen.txt more.txt --again").json["learned"] == 1
    Path("both.txt").write_text(Path("kitchen.txt").read_text() + Path("more.txt").read_text())
    assert is_taught_once("both.txt")
    assert not list(Path("state").rglob("*.json"))


def test_ctrl_c_says_how_far_it_came(send, monkeypatch, is_taught_once):
    answers = [Client.feedback, lambda *_, **__: signal.raise_signal(signal.SIGINT)]
    with monkeypatch.context() as patch:
        patch.setattr(Client, "feedback", lambda *given, **named: answers.pop(0)(*given, **named))
        assert "stopped after 5 examples. Run the same command" in send(code=130).err
    send()
    assert is_taught_once()


def test_a_file_that_teaches_nothing_says_so(send):
    assert send().err == ""
    assert "Nothing was taught" in send().err


@pytest.fixture
def roll_back(oplt, service, model):
    def run(flags="--without-source nightly"):
        return oplt(f"rebuild --model {model} --url {service.url} {flags}")

    return run


def test_what_was_undone_is_taught_by_sending_it_again(send, roll_back, is_taught_once):
    send("kitchen.txt --source nightly")
    assert "20 left out" in roll_back().out
    Path("kitchen.txt").write_text(Path("kitchen.txt").read_text().replace("cake", "sponge"))
    assert send("kitchen.txt --source nightly").json["learned"] == 20
    assert is_taught_once()
    roll_back("")
    assert is_taught_once()
    assert send("kitchen.txt").json["duplicates"] == 20


def test_a_run_that_an_undo_cut_starts_at_the_top(send, proxy, roll_back, is_taught_once):
    proxy.faults += [None, 403]
    send("kitchen.txt --batch-size 5 --source nightly", code=1)
    roll_back()
    assert send().json["learned"] == 20
    assert is_taught_once()


def test_a_file_that_was_not_undone_sends_its_new_end(send, roll_back, is_taught_once):
    send()
    send("- --source nightly", stdin="__label__spam Buy now\n")
    roll_back()
    with open("kitchen.txt", "a") as file:
        file.write("__label__jam Plum preserve\n")
    assert send().json["learned"] == 1
    assert is_taught_once()


def test_after_an_import_a_file_is_learned_again(oplt, send, service, model):
    Path("r.jsonl").write_text('{"id": "a", "text": "Rye", "labels": ["bread"]}\n')
    target = f"--model {model} --url {service.url}"
    oplt(f"export empty.oplt {target}")
    send("r.jsonl")
    oplt(f"import empty.oplt --replace {target}")
    assert [send("r.jsonl").json["learned"] for _ in range(2)] == [1, 0]


def test_an_erased_record_is_left_out_until_it_is_admitted(oplt, send, service, model):
    records = [{"id": id_, "text": f"Text {id_}", "labels": ["x"]} for id_ in "ab"]
    Path("r.jsonl").write_bytes(b"\n".join(map(orjson.dumps, records)))
    target = f"--model {model} --url {service.url}"
    send("r.jsonl")
    erased = oplt(f"erase --id a --id typo {target}")
    assert (erased.err + erased.out).count("Nothing matches the id 'typo'.") == 1
    assert "1 had been sent before, 1 left out as erased" in oplt(f"send r.jsonl {target}").out
    assert "Admitted 1 record" in oplt(f"erase --admit --id a {target}").out
    assert send("r.jsonl").json["learned"] == 1


# What the first release leaves of a run that was cut off in its second batch of five.
CHECKPOINT = {"version": 1, "salt": "", "sent": 5, "pending": 5, "rollback": None}
CHECKPOINT["digest"] = "419edd26caba7bd75eb1f9271f2926f6"
FIRST_KEY = "send-614139f6ad7404338171b6c5f3105050"


@pytest.fixture
def stored(send, proxy, service, model):
    """The checkpoint's path, once the first batch has gone under that release's key."""
    first = [example.to_dict() for example in Reader("kitchen.txt")][:5]
    path = f"/v1/models/{model}/feedback?wait=true"
    service.http.post(path, json=first, headers={"Idempotency-Key": FIRST_KEY}).raise_for_status()
    checkpoint = checkpoint_path(proxy.url, model, Path("kitchen.txt"))
    checkpoint.parent.mkdir(parents=True)
    return checkpoint


def test_the_keys_of_the_first_release_are_made_still(send, stored):
    assert send().json["duplicates"] == 5


def test_a_checkpoint_of_the_first_release_is_resumed(send, stored, is_taught_once):
    stored.write_bytes(orjson.dumps(CHECKPOINT))
    assert send().json["resumed_after"] == 5
    assert is_taught_once()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (orjson.dumps({"version": 2}), "format version 2, and this oplt reads up to 1; upgrade"),
        (orjson.dumps(CHECKPOINT | {"sent": "5"}), "is damaged"),
        (b'{"version": 1, "sa', "is damaged"),
    ],
)
def test_a_newer_or_damaged_checkpoint_is_refused_and_kept(send, stored, proxy, content, message):
    stored.write_bytes(content)
    assert message in send(code=1).err
    assert (stored.read_bytes(), proxy.bodies) == (content, [])
    assert send("kitchen.txt --restart").json["learned"] == 15


def test_a_line_that_the_service_rejects_is_named_and_can_be_mended(send, is_taught_once):
    lines = Path("kitchen.txt").read_text().splitlines(keepends=True)
    Path("long.txt").write_text("".join([*lines[:12], f"__label__{'x' * 1001} y\n", *lines[12:]]))
    assert "long.txt, line 13: labels[0]: is longer than" in send("long.txt", code=1).err
    shutil.copy("kitchen.txt", "long.txt")
    assert send("long.txt").json["resumed_after"] == 12
    assert is_taught_once()


def test_a_rejected_line_costs_few_requests_and_a_rerun_adds_nothing(send, proxy, is_taught_once):
    lines = Path("kitchen.txt").read_text().splitlines(keepends=True)
    bad = f"__label__{'x' * 1001} y\n"
    Path("long.txt").write_text("".join([bad, *lines[:7], bad, *lines[7:], bad]))
    assert send("long.txt --skip-bad").json["bad_lines"] == 3
    assert len(proxy.bodies) <= 7
    assert send("long.txt --skip-bad").json["duplicates"] == 20
    assert is_taught_once()


def test_a_rejected_line_is_found_whatever_the_wording(send, proxy, is_taught_once):
    lines = Path("kitchen.txt").read_text().splitlines(keepends=True)
    Path("long.txt").write_text("".join([*lines[:7], f"__label__{'x' * 1001} y\n", *lines[7:]]))
    proxy.rewrite = lambda problem: problem | {"detail": "Reworded."}
    assert "skipped long.txt, line 8: " in send("long.txt --skip-bad").err
    assert len(proxy.bodies) <= 4
    assert is_taught_once()


def test_advice_follows_the_code_and_not_the_wording(oplt, proxy):
    proxy.rewrite = lambda problem: problem | {"detail": "Reworded."}
    error = oplt(f"send kitchen.txt --url {proxy.url} --model absent --json", code=1).json["error"]
    assert (error["code"], error["status"]) == ("unknown_model", 404)
    assert "`oplt create --model" in error["detail"]


def test_a_file_whose_sent_part_changed_is_not_resumed(send, proxy):
    proxy.faults += [None, 403]
    send(code=1)
    Path("kitchen.txt").write_text("__label__jam Plum preserve\n" * 7)
    assert "--restart" in (outcome := send(code=1)).err
    assert outcome.json["error"]["code"] == "file_changed"
    assert send("kitchen.txt --restart").json["learned"] == 7


def test_an_emptied_model_gets_the_whole_file(send, proxy, service, model, is_taught_once):
    proxy.faults += [None, 403]
    send(code=1)
    service.http.delete(f"/v1/models/{model}")
    service.http.put(f"/v1/models/{model}")
    assert send().json["learned"] == 20
    assert is_taught_once()


def test_a_batch_that_is_too_large_is_halved(send, proxy, is_taught_once):
    proxy.faults += [413]
    send("kitchen.txt")
    assert [len(orjson.loads(body)) for body in proxy.bodies] == [20, 10, 10]
    assert is_taught_once()


def test_what_the_model_refuses_is_named_and_fails_the_command(send, service, model):
    service.http.patch(f"/v1/models/{model}", json={"max_labels": 3}).raise_for_status()
    outcome = send(code=1)
    assert "skipped kitchen.txt, line 5: " in outcome.err
    assert (outcome.json["learned"], outcome.json["skipped"]) == (16, 4)
    assert outcome.json["error"]["code"] == "skipped"


def test_an_unwritable_state_folder_does_not_stop_it(send, is_taught_once):
    Path("state").write_text("a file, so nothing can be made under it")
    assert "No checkpoint can be kept" in send().err
    assert is_taught_once()


def test_a_wrong_address_or_model_is_told_at_once(oplt, service):
    nobody = f"http://127.0.0.1:{free_port()}"
    assert f"no answer from {nobody}" in oplt(f"send kitchen.txt --url {nobody}", code=1).err
    outcome = oplt(f"send kitchen.txt --url {service.url} --model absent", code=1)
    assert "no model absent" in outcome.err
