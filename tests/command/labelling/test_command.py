"""`oplt label` between a real service and a mock endpoint."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

import pytest

from oplt import Concept
from oplt_command.labelling import run
from oplt_service.client import Client, ServiceError
from tests.command.labelling.mock import Response, choosing, completion, failure, mock_endpoint
from tests.service.inprocess import serving
from tests.service.processes import until

KEY = "sk-of-the-endpoint"
NAMES = {"b": Concept("Bread", description="Loaves and rolls."), "c": "Cake", "t": "Tea"}
RECORDS = {"r1": "Rye bread", "r2": "Sponge cake", "r3": "Green tea", "r4": "Car keys"}
LABELS = {"r1": ["b"], "r2": ["c"], "r3": ["t"], "r4": []}


def by_name(call):
    return choosing(call, call.text.title().split())


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("label")) as running:
        yield running


@pytest.fixture
def client(service, model):
    with Client(service.url, model=model) as client:
        client.load_vocabulary(NAMES)
        client.queue_records({"id": id_, "text": text} for id_, text in RECORDS.items())
        yield client


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.setenv("OPLT_LLM_KEY", KEY)
    monkeypatch.setattr(run, "_FIRST_PAUSE", 0.001)
    with mock_endpoint(by_name) as running:
        yield running


@pytest.fixture
def arguments(client, endpoint):
    return f"label --url {client.url} --model {client.model} --endpoint {endpoint.url} --llm tiny"


@pytest.fixture
def label(oplt, arguments):
    def label(flags="", **more):
        outcome = oplt(f"{arguments} --parallel 1 {flags}", **more)
        assert KEY not in outcome.out + outcome.err
        return outcome

    return label


def taught(client):
    client.export_history(path := Path("history.jsonl"))
    return {one["id"]: one for one in map(json.loads, path.read_text().splitlines())}


def labels_of(client):
    return {id_: one["labels"] for id_, one in taught(client).items()}


def asked(endpoint):
    return Counter(call.text for call in endpoint.calls)


def test_every_record_is_asked_about_once_and_learned_as_a_machine_s(label, client, endpoint):
    assert label("--parallel 3").out.splitlines() == [
        "Labelled 4 records in 4 calls, with 400 tokens in and 20 out.",
        "No record is left for a machine.",
    ]
    assert labels_of(client) == LABELS
    assert {(x["labelled_by"], x["source"]) for x in taught(client).values()} == {
        ("machine", "tiny")
    }
    assert client.queue_status()["proposed"] == 4
    path, headers, body = endpoint.calls[0]
    assert (path, headers["authorization"]) == ("/v1/chat/completions", f"Bearer {KEY}")
    assert (body["model"], body["temperature"]) == ("tiny", 0)
    assert '- "Bread": Loaves and rolls.' in body["messages"][0]["content"]
    assert label("--json").json["calls"] == 0
    assert not [*Path("state").rglob("*.json")]


def test_calls_overlap(label, endpoint):
    together = threading.Barrier(4, timeout=60)
    endpoint.respond = lambda call: (together.wait(), by_name(call))[1]
    assert label("--parallel 4 --json").json["labelled"] == 4


def test_a_dry_run_shows_the_very_request_and_sends_nothing(label, endpoint):
    shown = label("--dry-run --instructions Shopping.").out
    assert f"up to 100 calls to {endpoint.url}/chat/completions, with the key in" in shown
    assert '\nShopping.\n\nFor "labels", choose all that apply of:\n- "Bread"' in shown
    plan = label("--dry-run --json").json
    assert not endpoint.calls
    label("--budget 1")
    assert [call.body for call in endpoint.calls] == [plan["request"]]


def test_the_budget_counts_retries_and_holds_for_many_workers(label, client, endpoint):
    endpoint.respond = lambda call: failure(503) if len(endpoint.calls) == 1 else by_name(call)
    report = label("--budget 3 --json").json
    assert (report["calls"], report["labelled"], report["stopped_by"]) == (3, 2, "budget")
    label("--budget 1 --parallel 4")
    assert len(endpoint.calls) == 4


def test_none_widens_the_list_and_a_later_run_goes_on_from_there(label, client, endpoint):
    client.clear_queue(["waiting"])
    client.queue_records({"id": "r", "text": "Rye bread"})
    endpoint.respond = lambda call: choosing(call, ["Tea"])
    label("--shortlist 1 --budget 1")
    assert not taught(client)
    label("--shortlist 1")
    offered = [call.offered["labels"] for call in endpoint.calls]
    assert offered == [["Bread"], ["Bread", "Cake", "Tea"]]
    assert labels_of(client) == {"r": ["t"]}


def test_none_of_a_wide_list_is_not_none_of_all(label, client, endpoint):
    client.load_vocabulary(NAMES | {f"y{n}": f"Kind {n}" for n in range(120)})
    endpoint.respond = lambda call: choosing(call, [])
    assert "Left 1 to people" in label("--budget 2").out
    [example] = taught(client).values()
    assert (example["labels"], example["partial"], len(example["rejected"])) == ([], True, 100)
    assert (client.queue_status()["skipped"], client.queue_status()["proposed"]) == (1, 0)


def test_a_model_with_families_gets_an_answer_for_each(oplt, service, endpoint):
    with Client(service.url, model="families") as client:
        client.create(families="kind=exactly_one,tags=any")
        names = "kind:bread", "kind:cake", "kind:tea", "tags:rye", "tags:oat", "tags:nut"
        client.load_vocabulary({one: one.partition(":")[2].title() for one in names})
        client.queue_records({"id": "r", "text": "Rye bread"})
        place = f"--url {service.url} --model families --endpoint {endpoint.url}"
        oplt(f"label {place} --llm tiny --shortlist 2")
        [example] = taught(client).values()
        assert {*example["labels"]} == {"kind:bread", "tags:rye", "kind:"}
        assert (example["partial"], len(example["rejected"])) == (True, 1)
        proposed = client.claim_record("ann")["proposed"]
        assert {one["label"] for one in proposed} == {"kind:bread", "tags:rye"}


FAULTS = {
    "refusal": completion(None, refusal="I cannot."),
    "filter": completion("", "content_filter"),
    "prose": completion("It is about cake."),
    "cut": completion('{"labels": ["Ca', "length"),
    "unlisted": completion('{"labels": ["Cake", "Evil"]}'),
    "page": Response(200, b"<html>"),
    "no choices": Response(200, {"choices": []}),
    "too long": failure(400, f"Too long for {KEY}."),
    "flagged": failure(403),
    "crash": failure(500),
    "gateway": failure(504),
    "hang-up": None,
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_record_is_left_to_people_and_teaches_nothing(label, client, endpoint, fault):
    endpoint.respond = lambda call: FAULTS[fault] if "Sponge" in call.text else by_name(call)
    outcome = label("--json")
    assert "Skipped the record r2: " in outcome.err
    assert (outcome.json["skipped"], outcome.json["calls"]) == (1, len(endpoint.calls))
    assert labels_of(client) == {id_: y for id_, y in LABELS.items() if id_ != "r2"}
    assert client.queue_status()["skipped"] == 1
    assert label("--json").json["calls"] == 0


@pytest.mark.parametrize("fault", [failure(429), failure(500), completion("Hm."), None])
def test_a_passing_fault_costs_one_more_call(label, client, endpoint, fault):
    endpoint.respond = lambda call: fault if asked(endpoint)[call.text] == 1 else by_name(call)
    assert label("--json").json["calls"] == 8
    assert labels_of(client) == LABELS


def test_a_time_out_is_tried_again_and_then_ends_the_run(label, client, endpoint):
    over = threading.Event()
    endpoint.respond = lambda call: over.wait(60) and None
    outcome = label("--timeout 0.1", code=1)
    over.set()
    assert "Labelled 0 records in 4 calls" in outcome.err
    assert "no reply came within --timeout" in outcome.err
    assert client.queue_status()["skipped"] == 0


@pytest.mark.parametrize(
    ("fault", "message", "calls"),
    [
        (failure(401, f"Wrong key {KEY[:9]}***."), "HTTP 401; set OPLT_LLM_KEY", 1),
        (failure(404, f"No model tiny for {KEY}"), "No model tiny for [key]; check --llm", 1),
        (failure(429, code="insufficient_quota"), "check your account", 1),
        (failure(429, headers=[("Retry-After", "3600")]), "a pause of 3600 seconds", 1),
        (failure(307, headers=[("Location", "/elsewhere")]), "redirects are not followed", 1),
        (failure(400, "Invalid model name"), "HTTP 400, Invalid model name", 2),
        (completion("", "content_filter"), "the language model refused", 2),
        (completion("What is a schema?"), "does not keep to the JSON schema", 4),
        (failure(429), "lower --parallel", 8),
        (failure(503), "HTTP 503", 10),
    ],
)
def test_a_fault_of_the_endpoint_stops_the_run_and_loses_no_record(
    label, client, endpoint, fault, message, calls
):
    endpoint.respond = lambda call: fault
    outcome = label("--json", code=1)
    assert outcome.json["error"]["code"] == "endpoint_failed"
    assert message in outcome.err
    assert KEY[:9] not in outcome.err
    assert len(endpoint.calls) == calls
    assert not taught(client)
    endpoint.respond = by_name
    label()
    assert labels_of(client) == LABELS


def test_a_fault_that_all_records_share_does_not_use_up_the_queue(label, client, endpoint):
    client.queue_records(f"Loaf {number}" for number in range(20))
    endpoint.respond = lambda call: by_name(call) if "a test" in call.text else failure(400)
    assert "10 records in a row failed" in label(code=1).err
    assert (client.queue_status()["skipped"], client.queue_status()["waiting"]) == (10, 14)


def test_an_endpoint_that_is_not_there_stops_the_run_at_once(label):
    with socket.socket() as shut:
        shut.bind(("127.0.0.1", 0))
        message = label(f"--endpoint http://127.0.0.1:{shut.getsockname()[1]}", code=1).err
    assert "Labelled 0 records in 1 call" in message
    assert "check --endpoint" in message


def test_a_blank_record_costs_no_call_and_a_long_one_is_cut(label, client, endpoint):
    client.clear_queue(["waiting"])
    client.queue_records([{"id": "a", "text": " "}, {"id": "b", "text": "Crumb " * 9999 + "tea"}])
    assert label("--json").json["skipped"] == 1
    [call] = endpoint.calls
    assert len(call.text) < 8010
    assert labels_of(client) == {"b": ["t"]}
    assert taught(client)["b"]["partial"]


def test_a_record_that_goes_during_its_call_is_dropped(label, client, endpoint):
    def respond(call):
        if "Sponge" in call.text:
            client.clear_queue(["claimed"])
        return by_name(call)

    endpoint.respond = respond
    assert "Dropped 1" in label().out
    assert labels_of(client).keys() == {"r1", "r3", "r4"}


def test_an_answer_that_the_service_refuses_does_not_stop_the_run(label, client, monkeypatch):
    def answer_wrongly(self, reviewer, id_, labels, **options):
        return answer(self, reviewer, id_, ["gone"] if id_ == "r2" else labels, **options)

    answer = Client.answer_record
    monkeypatch.setattr(Client, "answer_record", answer_wrongly)
    client.reconfigure(closed_vocabulary=True)
    assert "Skipped the record r2: the service refused" in label().err
    assert labels_of(client).keys() == {"r1", "r3", "r4"}


@pytest.mark.parametrize("is_logged", [False, True])
def test_a_reply_outlasts_a_service_that_is_away(label, client, endpoint, is_logged):
    def away(*arguments, **options):
        if is_logged:
            answer(*arguments, **options)
        raise ServiceError(None, "no answer")

    answer = Client.answer_record
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Client, "answer_record", away)
        label(code=1)
    label()
    assert labels_of(client) == LABELS
    assert client.export_history("all.jsonl")["examples"] == len(endpoint.calls) == 4


@pytest.fixture
def start(oplt, arguments):
    started = []

    def start(flags="", before=""):
        program = f"{before}\nfrom oplt_command import main; main()"
        command = [sys.executable, "-c", program, *f"{arguments} {flags}".split()]
        started.append(subprocess.Popen(command, stderr=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stderr.close()


@pytest.mark.slow
def test_a_kill_between_the_reply_and_the_answer_loses_nothing(start, label, client, endpoint):
    killer = "import os; from oplt_service.client import Client\n"
    killer += "Client.answer_record = lambda *_, **__: os.kill(os.getpid(), 9)"
    assert start("--parallel 1", killer).wait() == -signal.SIGKILL
    assert (len(endpoint.calls), taught(client)) == (1, {})
    label()
    assert (len(endpoint.calls), labels_of(client)) == (4, LABELS)


@pytest.mark.slow
def test_ctrl_c_waits_for_what_is_paid_for(start, label, client, endpoint):
    released = threading.Event()
    endpoint.respond = lambda call: released.wait(120) and by_name(call)
    # A shell's background jobs inherit an ignored SIGINT.
    hears = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start("--parallel 2", hears)
    until(lambda: len(endpoint.calls) == 2, 120)
    assert "another `oplt label` is at this work" in label(code=1).err
    process.send_signal(signal.SIGINT)
    assert "Waiting for the calls under way" in process.stderr.readline()
    released.set()
    assert process.wait() == 130
    assert len(taught(client)) == len(endpoint.calls) == 2
    label()
    assert (len(endpoint.calls), labels_of(client)) == (4, LABELS)


@pytest.mark.slow
def test_the_library_s_own_log_holds_no_key(start, endpoint, monkeypatch):
    endpoint.respond = lambda call: failure(401, KEY)
    log = start(before="import logging; logging.basicConfig(level=1)").communicate()[1]
    assert "DEBUG:openai" in log
    assert KEY not in log


def test_each_key_goes_to_its_own_server_alone(oplt, endpoint, tmp_path, monkeypatch):
    (keys := tmp_path / "keys").write_text(f"admin:{(own := 'of-the-service' * 3)}\n")
    monkeypatch.setenv("OPLT_KEY", own)
    monkeypatch.delenv("OPLT_LLM_KEY")
    for name in "API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID":
        monkeypatch.setenv(f"OPENAI_{name}", "of-another-endpoint")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Key: of-another-endpoint")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{endpoint.url}/elsewhere")
    with serving(tmp_path, api_keys_file=keys) as service, Client(service.url, key=own) as client:
        client.load_vocabulary(NAMES)
        client.queue_records("Rye bread")
        oplt(command := f"label --url {service.url} --endpoint {endpoint.url} --llm tiny")
        [call] = endpoint.calls
        assert call.path == "/v1/chat/completions"
        assert "of-" not in repr(call)
        monkeypatch.setenv("OPLT_LLM_KEY", os.environ["OPLT_KEY"])
        monkeypatch.delenv("OPLT_KEY")
        assert "HTTP 401" in oplt(command, code=1).err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--endpoint 127.0.0.1/v1", "--endpoint: must be an address"),
        ("--endpoint http://127.0.0.1:port", "--endpoint: must be an address"),
        (f"--endpoint http://me:{KEY}@127.0.0.1/v1", "--endpoint: must hold no password"),
        (f"--endpoint http://127.0.0.1/v1?key={KEY}", "--endpoint: must hold no password"),
        ("--parameters [1]", "--parameters: must be a JSON object"),
        ('--parameters {"stream":true}', "--parameters: must not hold `stream`"),
        (f"--source {'s' * 5000}", "--source: must have at most"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_flag_is_refused_before_any_call(label, endpoint, flags, message):
    assert message in label(flags, code=1).err
    assert not endpoint.calls


def test_it_needs_an_endpoint_a_sound_key_and_labels(oplt, label, service, endpoint, monkeypatch):
    assert "--endpoint" in oplt(f"label --llm tiny --url {service.url}", code=2).err
    assert "`oplt vocabulary`" in label("--model default", code=1).err
    monkeypatch.setenv("OPLT_LLM_KEY", f"{KEY}\nX: y")
    assert "OPLT_LLM_KEY: must be printable" in label(code=1).err
    assert not endpoint.calls


@pytest.mark.slow
def test_it_stops_at_a_precision_and_says_whose(label, client, endpoint):
    client.queue_records(f"{name} number {n}" for n in range(200) for name in ("bread", "tea"))
    shown = label("--precision 0.8 --budget 1000").out
    assert "The model has reached --precision." in shown
    assert "That is only agreement" in shown
    assert 25 <= len(endpoint.calls) < 300
    assert client.quality()["intervals"]["p@1"][0] >= 0.8
    checks = [(f"{name} sort {n}", name[0]) for n in range(200) for name in ("bread", "tea")]
    client.learn_many(*map(list, zip(*checks, strict=True)), wait=True)
    assert "By people's answers" in label("--budget 1").out


@pytest.mark.slow
def test_its_answers_are_undone_as_one_source_and_can_be_asked_anew(oplt, label, client, endpoint):
    client.feedback({"id": "own", "text": "Sourdough", "labels": ["b"]})
    endpoint.respond = lambda call: choosing(call, ["Tea"])
    label()
    oplt(f"rebuild --without-source tiny --url {client.url} --model {client.model}")
    assert labels_of(client) == {"own": ["b"]}
    endpoint.respond = by_name
    label()
    assert labels_of(client) == LABELS | {"own": ["b"]}
    assert client.predict("Sponge cake").labels[0].label == "c"
