"""What an operator sees of a running service: quality, metrics, logs and the demo."""

import json
import logging
import sys

import pytest
from prometheus_client.parser import text_string_to_metric_families

from oplt_service import demo
from oplt_service.client import Client
from oplt_service.monitoring.logs import JsonLines, TextLines
from tests.service.forked import ForkedService
from tests.service.monitoring.test_quality import stream
from tests.service.processes import NEVER_IDLE, until
from tests.service.sites import MODEL, example

AWKWARD = 'a\n{"level": "error"}\x1b[2J\u2028%s'


def scrape(http):
    families = text_string_to_metric_families(http.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_a_shift_in_the_feedback_shows_in_quality_and_in_the_metrics(service, model):
    with Client(service.url, model=model) as client:
        client.reconfigure(sample_every=2)
        client.feedback(stream(3000), wait=True)
        sound, before = client.quality(), scrape(service.http)
        assert before["oplt_drifting", model] == sound["total_alarms"] == 0
        client.feedback(stream(500, seed=1, shift=7), wait=True)
        report, metrics = client.quality(), scrape(service.http)
    assert report["drifting"]
    assert metrics["oplt_drifting", model] == 1
    assert metrics["oplt_drift_alarms_total", model] == len(report["alarms"])
    assert before["oplt_precision_at_1", model] == sound["p@1"]
    ends = [before[f"oplt_precision_at_1_{end}", model] for end in ("low", "high")]
    assert ends == sound["intervals"]["p@1"]


def test_metrics_count_requests_by_route_and_follow_the_model(site):
    replica = site.start()
    site.xadd({"json": "not JSON"})
    replica.teach(range(3))
    replica.best(1)
    replica.http.post("/v1/models/absent/predict", json={"text": "a"})
    replica.http.get("/no/such/page")
    replica.http.request("PURGE", "/no/such/page")
    replica.snapshot()
    with replica.served.paused():
        replica.http.post(f"{MODEL}/feedback", json=example(4))
        metrics = scrape(replica.http)

    counted = {key[1:]: n for key, n in metrics.items() if key[0] == "oplt_requests_total"}
    predict = "POST", "/v1/models/{name}/predict"
    assert counted == {
        ("POST", "/v1/models/{name}/feedback", "200"): 3,
        ("POST", "/v1/models/{name}/feedback", "202"): 1,
        (*predict, "200"): 1,
        (*predict, "404"): 1,
        ("GET", "other", "404"): 1,
        ("other", "other", "404"): 1,
    }
    assert metrics["oplt_request_seconds_bucket", "+Inf", *predict] == 2
    assert metrics["oplt_request_seconds_sum", *predict] > 0
    names = "lag_events", "examples_learned_total", "skipped_total", "events_since_snapshot"
    assert [metrics[f"oplt_{name}", "default"] for name in names] == [1, 3, 1, 0]
    assert metrics["oplt_memory_bytes", "default"] > 0
    assert 0 <= metrics["oplt_snapshot_age_seconds", "default"] < 3600


@pytest.mark.parametrize("style", [JsonLines, TextLines])
def test_no_value_can_start_a_line_of_the_log(style):
    try:
        raise ValueError(AWKWARD)
    except ValueError:
        record = logging.LogRecord("oplt", 40, "", 0, "Saw %s.", (AWKWARD,), sys.exc_info())
    record.label = AWKWARD + "\ud800"
    first, *rest = style().format(record).splitlines()
    assert all(line.isprintable() for line in (first, *rest))
    assert all(line.startswith("    ") for line in rest)
    assert "ValueError" in (rest[-2] if rest else json.loads(first)["exception"])


@pytest.mark.slow
def test_a_process_logs_json_and_the_demo_is_learned_once(tmp_path):
    with ForkedService(tmp_path, demo=True, access_log=True, **NEVER_IDLE) as service:
        info, first = service.http.get(MODEL).json(), demo.examples()[0]
        assert info["examples"] == len(demo.examples())
        with Client(service.url) as client:
            assert client.predict(first, k=1).labels[0].label in first.labels
            assert client.quality()["history"]
            client.load_vocabulary({"tea": "Tea", "rye": "Rye", "old": None}, teach=False)
            position = client.rename_label(first.labels[0], AWKWARD)
        until(lambda: "labels/rename" in service.output)
        service.kill()
        again = service.start().http.get(MODEL).json()
        assert (again["examples"], again["position"]) == (info["examples"], position)
        service.stop()
    lines = [json.loads(line) for line in service.output.splitlines()]
    [vocabulary] = [line for line in lines if "named" in line]
    assert [vocabulary[field] for field in ("named", "retired", "teach")] == [2, 1, False]
    [edit] = [line for line in lines if "edit" in line]
    assert (edit["model"], edit["level"], edit["to"]) == ("default", "info", AWKWARD)
    assert any((line.get("path"), line.get("status")) == (MODEL, 200) for line in lines)
    assert first.text not in service.output
