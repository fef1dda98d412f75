"""`oplt queue`."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from oplt_service.client import Client, ServiceError
from oplt_service.log.queue import Record
from tests.service.api.routes.test_queue import PLAIN, TOPICS
from tests.service.inprocess import serving


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """In this process, so that a test can put a record straight into the store."""
    with serving(tmp_path_factory.mktemp("queue")) as running:
        yield running


@pytest.fixture
def queue(oplt, service, model):
    return lambda flags, **more: oplt(f"queue {flags} --url {service.url} --model {model}", **more)


def test_a_table_goes_in_and_comes_back_with_labels(queue, service, model):
    Path("new.csv").write_text("id;title\n01;Rye loaf\n02;=Sponge\n")
    assert "Added 2 records.\nIn the queue: 2 waiting." in queue("new.csv --source desk").out
    assert queue("new.csv --json").json["duplicates"] == 2
    with Client(service.url, model=model) as client:
        client.answer_record("ann", "02", ["cake"])
    done = queue("--accept 0.9 -o done.csv --only answered --remove answered").out
    assert "yet to show a precision of 0.9" in done
    assert "Removed 1 record.\nIn the queue: 1 waiting." in done
    assert Path("done.csv").read_text("utf-8-sig").splitlines() == [
        "id,text,labels,labelled_by,source",
        "02,'=Sponge,cake,reviewer,desk",
    ]


def test_a_machines_labels_are_proposed_and_come_back_as_its_own(queue):
    Path("new.csv").write_text("id,text,tag\n1,Rye,bread\n2,Oat,\n3,Nails,[]\n")
    assert "1 waiting, 2 proposed." in queue("new.csv --labelled-by machine -o out.csv").out
    rows = Path("out.csv").read_text("utf-8-sig").splitlines()
    assert rows[1:] == ["1,Rye,bread,machine", "2,Oat,,", "3,Nails,[],machine"]
    queue("--remove waiting --remove proposed")
    assert "1 waiting, 2 proposed." in queue("out.csv").out


@pytest.mark.parametrize(
    ("labelled_by", "claim"), [("person", "are right ("), ("machine", "agree with the machine's (")]
)
def test_accepting_says_if_its_precision_is_only_agreement(
    queue, service, model, labelled_by, claim
):
    with Client(service.url, model=model) as client:
        client.feedback([one | {"labelled_by": labelled_by} for one in PLAIN] * 30, wait=True)
        client.queue_records({"id": n, "text": TOPICS["tea"]} for n in range(12))
        for _ in range(10):
            id_ = client.claim_record("desk", labelled_by=labelled_by)["id"]
            client.answer_record("desk", id_, ["tea"], labelled_by=labelled_by)
    said = " ".join(queue("--accept 0.8").out.split())
    assert "Accepted 2 of 2 waiting" in said
    assert f"of such labels {claim}" in said


def test_a_record_that_the_service_refuses_is_a_bad_line(queue):
    lines = f'{{"text": "rye"}}\n{{"id": "{"x" * 1001}", "text": "tea"}}\n'
    assert "line 2: id: is longer than" in queue("-", stdin=lines, code=1).err
    report = queue("- --skip-bad --json", stdin=lines).json
    assert (report["added"], report["bad_lines"]) == (1, 1)


@pytest.mark.parametrize("flags", ["-o a.xlsx", "--only answered", "--dry-run --remove waiting"])
def test_flags_that_cannot_be_meant_are_refused(queue, flags):
    assert queue(flags, code=1).err.startswith("error: --")


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ('{"id": "r7", "text": "other"}', "id: 'r7' is also the id of an earlier"),
        ('{"id": "old", "text": "other"}', "id: 'old' belongs to another record in the queue"),
        ('{"text": "rye", "embedding": [1, 0]}', "embedding: has 2 numbers"),
        ('{"text": ', "is not valid JSON"),
    ],
)
def test_a_bad_last_row_adds_nothing_by_any_route(queue, service, model, last, cause):
    rows = [{"id": f"r{n}", "text": f"word{n}"} for n in range(1500)]
    Path("new.jsonl").write_text(text := "\n".join([*map(json.dumps, rows), last]))
    queue("-", stdin='{"id": "old", "text": "rye"}')
    assert f"line 1501: {cause}" in queue("new.jsonl", code=1).err
    reply = service.http.post(f"/v1/models/{model}/queue/file", content=text)
    assert f"line 1501: {cause}" in reply.json()["detail"]
    assert queue("--json").json["queue"]["waiting"] == 1
    report = queue("new.jsonl --skip-bad --json").json
    assert (report["added"], report["bad_lines"]) == (1500, 1)


def test_a_bad_later_file_adds_nothing(queue):
    Path("a.csv").write_text("id,text\n1,rye\n")
    Path("b.csv").write_text("id,text\n2,tea\n1,cake\n")
    assert "b.csv, line 3: id: '1' is also" in queue("a.csv b.csv", code=1).err
    assert queue("--json").json["queue"]["waiting"] == 0


def test_a_batch_that_goes_in_parts_is_added_whole_or_not_at_all(tmp_path):
    rows = [{"id": n, "text": f"word{n}"} for n in range(9)]
    limits = {"max_batch_size": 4, "max_body_size": 2000}
    with serving(tmp_path, **limits) as running, Client(running.url) as client:
        for last in {"id": "0", "text": "other"}, {"text": 7}, {"text": "a" * 3000}:
            with pytest.raises(ServiceError, match=r"^\[9\]\."):
                client.queue_records([*rows, last])
        assert client.queue_status()["waiting"] == 0
        assert client.queue_records(rows)["added"] == 9


@pytest.mark.parametrize("name", ["done.csv", "done.jsonl"])
def test_the_only_copy_of_removed_records_is_not_overwritten(queue, service, model, name):
    with Client(service.url, model=model) as client:
        client.queue_records([{"id": "a", "text": "rye"}, {"id": "b", "text": "tea"}])
        client.answer_record("ann", "a", ["bread"])
        queue(f"-o {name}")
        queue(f"-o {name} --remove answered")
        client.answer_record("ann", "b", ["tea"])
    before = Path(name).read_bytes()
    assert "holds the labels of 1 record" in queue(f"-o {name} --remove answered", code=1).err
    assert (Path(name).read_bytes(), queue("--json").json["queue"]["answered"]) == (before, 1)


@pytest.mark.parametrize("name", ["done.csv", "done.jsonl"])
def test_the_download_teaches_only_what_people_answered(oplt, queue, service, model, name):
    with Client(service.url, model=model) as client:
        client.queue_records([{"id": id_, "text": f"rye {id_}"} for id_ in "abc"])
        client.answer_record("ann", "a", ["bread"])
        store = service.replica.log.queue
        store.swap(model, [replace(store.get(model, "b"), state="accepted", labels=["guess"])])
        queue(f"-o {name}")
        sent = oplt(f"send {name} --json --url {service.url} --model {model}").json
        path, content = f"/v1/models/{model}/feedback-file", Path(name).read_bytes()
        uploaded = service.http.post(path, content=content).json()
        assert [info.label for info in client.list_labels()[1]] == ["bread"]
    trained = oplt(f"train {name} -o m.oplt --json").json
    for report in sent, uploaded, trained:
        assert (report["unlabelled"], report["model_labelled"]) == (1, 1)


def test_erased_records_are_left_out_and_counted(oplt, queue, service, model):
    Path("new.jsonl").write_text('{"id": "a", "text": "rye"}\n{"text": "tea"}\n{"text": "cake"}')
    queue("new.jsonl -o all.jsonl")
    made_id = json.loads(Path("all.jsonl").read_text().splitlines()[1])["id"]
    oplt(f"erase --id a --id {made_id} --url {service.url} --model {model}")
    path, content = f"/v1/models/{model}/queue/file", Path("new.jsonl").read_bytes()
    for report in queue("new.jsonl --json").json, service.http.post(path, content=content).json():
        assert (report["added"], report["duplicates"], report["erased"]) == (0, 1, 2)
    # As a replica that had not yet heard of the erasure would add it.
    service.replica.log.queue.add(model, [Record("a", {"text": "rye"})], 10**6)
    with Client(service.url, model=model) as client:
        claims = [client.claim_record(name) for name in ("ann", "bo")]
        assert [one and one["text"] for one in claims] == ["cake", None]
        with pytest.raises(ServiceError, match="erased"):
            client.answer_record("bo", "a", ["bread"])
    queue("-o all.jsonl")
    assert "rye" not in Path("all.jsonl").read_text()
