import shutil
from pathlib import Path

import orjson
import pytest

from oplt import OPLT
from oplt.formats import Reader
from tests.service.cli.proxy import faulty_proxy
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
    assert (counts["sent"], counts["learned"], counts["duplicates"]) == (20, 10, 10)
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


def test_after_a_rollback_it_says_how_to_send_the_file_again(oplt, send, service, model):
    send()
    assert "--again" not in send().err
    assert "--again" in oplt(f"rebuild {model} --url {service.url} --without-from 0-0").err
    assert "--again" in send().err
    assert send("kitchen.txt --again --restart").json["learned"] == 20


def test_a_line_that_the_service_rejects_is_named_and_can_be_mended(send, is_taught_once):
    lines = Path("kitchen.txt").read_text().splitlines(keepends=True)
    Path("long.txt").write_text("".join([*lines[:12], f"__label__{'x' * 1001} y\n", *lines[12:]]))
    assert "long.txt, line 13: labels[0]: is longer than" in send("long.txt", code=1).err
    shutil.copy("kitchen.txt", "long.txt")
    assert send("long.txt").json["resumed_after"] == 12
    assert is_taught_once()


def test_a_file_whose_sent_part_changed_is_not_resumed(send, proxy):
    proxy.faults += [None, 403]
    send(code=1)
    Path("kitchen.txt").write_text("__label__jam Plum preserve\n" * 7)
    assert "--restart" in send(code=1).err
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
    assert "refused kitchen.txt, line 5: " in outcome.err
    assert (outcome.json["learned"], outcome.json["refused"]) == (16, 4)


def test_an_unwritable_state_folder_does_not_stop_it(send, is_taught_once):
    Path("state").write_text("a file, so nothing can be made under it")
    assert "No checkpoint can be kept" in send().err
    assert is_taught_once()


def test_a_wrong_address_or_model_is_told_at_once(oplt, service):
    nobody = f"http://127.0.0.1:{free_port()}"
    assert f"no answer from {nobody}" in oplt(f"send kitchen.txt --url {nobody}", code=1).err
    outcome = oplt(f"send kitchen.txt --url {service.url} --model absent", code=1)
    assert "no model absent" in outcome.err
