"""Families of labels through the command, the client and a real service."""

from pathlib import Path

import pytest

from oplt_service.client import Client
from tests.service.inprocess import serving

FAMILIES = "--families queue=exactly_one,priority=at_most_one,tags=any"
HEADER = "id,text,queue,priority,tags\n"
ROWS = [
    "urgent invoice for my phone,billing,high,mobile",
    "invoice question,billing,[],[]",
    "urgent crash of the server,support,high,[]",
    "crash on my phone,support,,mobile",
]
TICKET, ANSWER = "urgent crash on my phone", ["queue:support", "priority:high", "tags:mobile"]


@pytest.fixture
def table(oplt):
    Path("t.csv").write_text(HEADER + "".join(f"r{n},{row}\n" for n, row in enumerate(ROWS * 20)))
    return "t.csv"


def answer(client, text=TICKET):
    return [one.label for one in client.predict(text, select="f1").labels]


def test_a_table_has_a_column_for_each_and_each_is_evaluated(oplt, table):
    oplt(f"train {table} -o m.oplt {FAMILIES}")
    labels = oplt("predict m.oplt --select f1", stdin=f"{TICKET}\n").json["labels"]
    assert [(one["label"], one["family"]) for one in labels] == [
        (y, y.split(":")[0]) for y in ANSWER
    ]
    found = oplt(f"evaluate m.oplt {table} --json -o report.csv").json["families"]
    figures = {name: (one["examples"], one["micro_f1"]) for name, one in found.items()}
    assert figures == {"queue": (80, 1), "priority": (60, 1), "tags": (80, 1)}
    assert "queue:billing" in Path("report-queue.csv").read_text()


def test_a_live_model_keeps_them_through_a_rebuild_and_a_restart(oplt, table, tmp_path):
    def counts(client):
        return {info.label: info.examples for info in client.list_labels()[1]}

    with serving(tmp_path) as service, Client(service.url) as client:
        url = f"--url {service.url}"
        oplt(f"configure {FAMILIES} {url}")
        oplt(f"send {table} {url}")
        assert answer(client) == ANSWER
        # The first was never about a priority, so the service finds its text.
        corrections = [{"id": "r3", "labels": ["priority:low"]}, {"id": "r0", "labels": ["tags:"]}]
        assert client.feedback(corrections, wait=True).learned == 2
        both = {"text": "x", "labels": ["queue:billing", "queue:support"]}
        assert "allows one" in client.feedback(both, wait=True).skipped[0].reason
        client.queue_records({"id": "q", "text": "invoice again"})
        suggested = [one["family"] for one in client.claim_record("ann", k=2)["suggestions"]]
        assert suggested == ["queue", "queue", "priority", "priority", "tags"]
        client.answer_record("ann", "q", ["queue:billing"])
        before = counts(client)
        assert (before["queue:support"], before["tags:mobile"]) == (40, 39)
        oplt(f"rebuild {url}")
        assert (counts(client), answer(client, "urgent crash")) == (before, ANSWER[:2])
    with serving(tmp_path) as service, Client(service.url) as client:
        assert (counts(client), answer(client, "urgent crash")) == (before, ANSWER[:2])


def test_a_rebuild_gives_families_to_labels_that_were_renamed_into_them(oplt, service, model):
    with Client(service.url, model=model) as client:
        examples = [
            {"text": "urgent invoice", "labels": ["billing", "urgent"]},
            {"text": "a crash", "labels": ["support"]},
        ]
        client.feedback(examples * 20, wait=True)
        for old, new in ("billing", "queue:"), ("support", "queue:"), ("urgent", "priority:"):
            client.rename_label(old, new + old)
        oplt(f"rebuild {FAMILIES} --url {service.url} --model {model}")
        assert answer(client, "urgent invoice") == ["queue:billing", "priority:urgent"]
        assert answer(client, "a crash") == ["queue:support"]
        assert client.feedback(examples, wait=True).learned == 2
        assert {info.examples for info in client.list_labels()[1]} == {21}


def test_replay_and_compare_measure_each_family(oplt, table):
    found = oplt(f"replay {table} {FAMILIES} --json").json["families"]
    last = {name: (one["examples"], one["curve"][-1]["recall@5"]) for name, one in found.items()}
    assert (last["queue"], last["priority"][0], last["tags"][0]) == ((80, 1), 60, 80)
    assert [*found] == ["queue", "priority", "tags"]
    for command in f"replay {table} {FAMILIES} -o m.oplt", f"evaluate m.oplt {table}":
        assert "The family priority" in oplt(command).out.splitlines()

    Path("full.csv").write_text(HEADER + "".join(f"r{n},{ROWS[0]}\n" for n in range(20)))
    compared = oplt(f"compare full.csv {FAMILIES} --json")
    assert "Left out" not in compared.err
    assert {round(row["p@3"], 3) for row in compared.json["candidates"]} == {0.333}
    assert "own trees" in oplt(f"compare {table} {FAMILIES} --only parabel", code=1).err
