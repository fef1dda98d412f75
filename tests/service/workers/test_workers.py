"""`--workers`, as real processes."""

import io
import os
import signal
import threading
from functools import partial
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from oplt import OPLT, Example
from tests.service.forked import ForkedService
from tests.service.processes import NEVER_IDLE, until
from tests.service.replica.rebuild.driving import GOOD, rebuilt
from tests.service.sites import MODEL, example

KEY = "k" * 16
# Each request on a connection of its own, so that all workers get some.
HEADERS = {"Authorization": f"Bearer {KEY}", "Connection": "close"}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    with ForkedService(folder, workers=2, api_keys=f"admin:{KEY}", **NEVER_IDLE) as running:
        running.http.headers.update(HEADERS)
        until(lambda: len(figures(running, "process_start_time_seconds")) == 3)
        yield running
        left = running.children()
        assert running.stop() == 0
        assert not any(map(is_running, left))
        assert "Traceback" not in running.output


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def files(pid):
    lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
    return {line.split()[4] for line in lines if "memfd:oplt-model" in line}


def learner_of(service):
    def has_the_log(pid):
        return "log.sqlite" in Path(f"/proc/{pid}/maps").read_text()

    return until(lambda: next(filter(has_the_log, service.children()), None))


def figures(service, name):
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    return [sample for family in families for sample in family.samples if sample.name == name]


def teach(service, number, model=MODEL):
    reply = service.http.post(f"{model}/feedback?wait=true", json=example(number))
    assert reply.status_code == 200, reply.text
    return reply.json()["position"]


def best(service, number, model=MODEL, **options):
    reply = service.http.post(f"{model}/predict", json={"text": f"word{number}"} | options)
    return reply.raise_for_status().json()["labels"][0]["label"]


def test_the_scores_that_workers_serve_reach_the_model_once(service):
    model = "/v1/models/counted"
    service.http.put(model)
    teach(service, 0, model)
    for remember in [False] * 9 + [True]:
        best(service, 0, model, remember=remember)
    for number in 1, 2:  # Workers hand their counts over when the first is published.
        teach(service, number, model)
    exported = OPLT.load(io.BytesIO(service.http.get(f"{model}/file").content))
    assert exported._model.calibration.state.tally[0]["served"] == pytest.approx(10, abs=0.5)


def test_wait_after_and_deletion_hold_on_every_worker(service):
    model = "/v1/models/fresh"
    assert service.http.put(model).status_code == 201
    for number in range(8):
        position = teach(service, number, model)
        reply = service.http.post(f"{model}/predict", json={"text": f"word{number}"}).json()
        assert reply["position"] == position
        position = service.http.post(f"{model}/feedback", json=example(20)).json()["position"]
        reply = service.http.post(f"{model}/predict", json={"text": "a", "after": position}).json()
        assert reply["position"] == position
    assert service.http.delete(model).status_code == 204
    assert service.http.post(f"{model}/predict", json={"text": "a"}).status_code == 404


@pytest.mark.slow
def test_every_answer_is_that_of_a_whole_state(service):
    model, positions, answers = "/v1/models/busy", [], {}
    service.http.put(model).raise_for_status()
    batches = [
        [
            example(n, text=" ".join(f"w{n * k % 5003}" for k in range(60)))
            for n in range(at, 2400, 12)
        ]
        for at in range(12)
    ]

    def send():
        for batch in batches:
            reply = service.http.post(f"{model}/feedback?wait=true", json=batch)
            positions.append(reply.json()["position"])

    (sender := threading.Thread(target=send)).start()
    while sender.is_alive():
        asked = {"text": "w1 w2 w3", "reviewed": False}
        reply = service.http.post(f"{model}/predict", json=asked).json()
        ranking = [(one["label"], one["score"]) for one in reply["labels"]]
        assert answers.setdefault(reply["position"], ranking) == ranking
    library, expected = OPLT(), {}
    for position, batch in zip(positions, batches, strict=True):
        library.learn_examples(map(Example.from_dict, batch))
        expected[position] = library.rank_one("w1 w2 w3")
    assert len(answers) > 2
    assert answers == {position: expected.get(position, []) for position in answers}
    exported = service.http.get(f"{model}/file").content
    assert OPLT.load(io.BytesIO(exported)).digest() == library.digest()
    assert service.http.put("/v1/models/copy/file", content=iter([exported])).status_code == 201

    until(lambda: len({frozenset(files(pid)) for pid in service.children()}) == 1)
    assert files(service.children()[0])


def test_workers_learn_corrections_without_a_new_file_and_answer_as_the_learner_does(tmp_path):
    corrections = [example(1, id="a"), example(2, id="a", text="word1"), example(3, weight=2)]
    corrections += [{"text": "word1", "rejected": ["l2"], "partial": True}, example(999)]
    corrections += [{"id": "a", "withdrawn": True}, example(4, id="b"), example(4, id="b")]
    with ForkedService(tmp_path, workers=2, **NEVER_IDLE) as service:
        service.http.headers["Connection"] = "close"
        many = [example(n % 50, text=f"word{n % 50} more{n}") for n in range(3000)]
        service.http.post(f"{MODEL}/feedback?wait=true", json=many).raise_for_status()
        until(lambda: len(figures(service, "process_start_time_seconds")) == 3)
        workers = [pid for pid in service.children() if pid != learner_of(service)]
        mapped = until(lambda: files(workers[0]))

        def check(position):
            for text in ("word1", "word4 word999"):
                ask = partial(service.http.post, f"{MODEL}/predict")
                own = ask(json={"text": text, "remember": True}).json()  # The learner's.
                for _ in range(4):
                    expected = {"labels": own["labels"], "position": position}
                    assert ask(json={"text": text}).json() == expected

        for correction in corrections:
            reply = service.http.post(f"{MODEL}/feedback?wait=true", json=correction)
            check(position := reply.raise_for_status().json()["position"])
        assert mapped & files(workers[0])
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        until(lambda: not any(map(is_running, workers)))
        check(position)


def test_other_routes_keys_and_errors_pass_through(service):
    teach(service, 1)
    kept = service.http.post(f"{MODEL}/predict", json={"text": "zebra", "remember": True}).json()
    late = {"prediction_id": kept["prediction_id"], "labels": ["a/b é?"]}
    assert service.http.post(f"{MODEL}/feedback?wait=true", json=late).json()["learned"] == 1
    suggested = service.http.post("/annif/v1/projects/default/suggest", data={"text": "zebra"})
    assert suggested.json()["results"][0]["uri"] == "a/b é?"
    assert "<title>oplt</title>" in service.http.get("/").text
    for route in "predict", "feedback":
        assert service.http.post(f"{MODEL}/{route}", json={"txt": 1}).status_code == 422
        keyless = service.http.post(f"{MODEL}/{route}", json={}, headers={"Authorization": ""})
        assert keyless.status_code == 401


def test_metrics_count_each_request_once_whichever_process_answers(service):
    def count():
        samples = figures(service, "oplt_requests_total")
        return sum(one.value for one in samples if one.labels["route"].endswith("/predict"))

    teach(service, 1)
    before = count()
    for number in range(10):
        best(service, 1, remember=number % 2 == 0)
    until(lambda: count() == before + 10)
    names = {one.labels["process"] for one in figures(service, "process_resident_memory_bytes")}
    assert names == {"learner", "worker-1", "worker-2"}


def test_a_killed_worker_is_replaced_and_no_other_request_fails(service):
    teach(service, 2)
    victim = next(pid for pid in service.children() if pid != learner_of(service))
    os.kill(victim, signal.SIGKILL)
    until(lambda: not is_running(victim))
    until(lambda: best(service, 2) == "l2" and len(set(service.children()) - {victim}) == 3)
    until(lambda: len(figures(service, "process_start_time_seconds")) == 3)
    teach(service, 3)
    assert {best(service, 3) for _ in range(10)} == {"l3"}


def test_workers_answer_while_the_learner_is_dead(service):
    teach(service, 4)
    learner = learner_of(service)
    service.process.send_signal(signal.SIGSTOP)  # So that none takes its place yet.
    try:
        os.kill(learner, signal.SIGKILL)
        until(lambda: not is_running(learner))
        assert {best(service, 4) for _ in range(10)} == {"l4"}
        assert service.http.get("/readyz").status_code == 200
        assert service.http.post(f"{MODEL}/feedback", json=example(9)).status_code == 503
    finally:
        service.process.send_signal(signal.SIGCONT)
    until(lambda: service.http.get(MODEL).status_code == 200)
    teach(service, 5)
    assert {(best(service, 4), best(service, 5)) for _ in range(5)} == {("l4", "l5")}


def test_a_bad_set_up_is_reported_and_no_process_outlives_the_supervisor(tmp_path):
    with ForkedService(tmp_path, workers=1, memory=1) as first:
        second = ForkedService(tmp_path, workers=1).launch()
        assert second.process.wait(60) == 1
        assert "Another process is serving" in second.output
        for number, name in enumerate("ab"):
            first.http.put(f"/v1/models/{name}").raise_for_status()
            teach(first, number, f"/v1/models/{name}")
        until(lambda: figures(first, "oplt_loaded_models")[0].value == 1)
        assert [best(first, n, f"/v1/models/{name}") for n, name in enumerate("ab")] == ["l0", "l1"]
        left = first.children()
        first.kill()
        until(lambda: not any(map(is_running, left)))
        with pytest.raises(httpx.TransportError):
            first.http.get("/healthz")


def test_workers_follow_an_idle_refit(tmp_path):
    refitted = rebuilt(GOOD).rank_one("word1")
    with ForkedService(tmp_path, workers=1, refit_seconds=0.01) as service:
        service.http.post(f"{MODEL}/feedback?wait=true", json=GOOD).raise_for_status()

        def ranking():
            reply = service.http.post(f"{MODEL}/predict", json={"text": "word1"}).json()
            return [(one["label"], one["score"]) for one in reply["labels"]]

        until(lambda: ranking() == refitted)
        assert service.stop() == 0
