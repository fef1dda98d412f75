"""What the service promises: its routes, its settings and its metrics."""

import json
import tempfile
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families
from pydantic import ByteSize

from oplt_service.config import Config
from tests.service.api.described import document
from tests.service.inprocess import serving
from tests.service.processes import until
from tests.service.sites import MODEL, example
from tests.surface.http_schema import route_promises, value_promises

SCHEMA = Path(__file__).with_name("http.openapi.json")


def promises():
    yield from route_promises(document())
    yield from setting_promises(Config)
    yield from metric_promises(scrape())


def keep():
    SCHEMA.write_text(json.dumps(document(), indent=1, ensure_ascii=False) + "\n", "utf-8")


def setting_promises(config):
    """A limit's default may rise and a timer's may be tuned. The others' must stay."""
    schema = config.model_json_schema()
    for name, field in schema["properties"].items():
        subject, default = f"setting OPLT_{name.upper()}", field.pop("default", None)
        if config.model_fields[name].annotation is ByteSize:  # Its pattern is pydantic's own.
            field = {"type": ["integer", "string"]}
        yield from value_promises(schema, subject, field)
        if config.model_fields[name].is_required():
            yield f"the service, but requires {subject}"
        elif name.startswith("max_") or name == "duplicate_window":
            yield f"{subject}, but at most {default} by default"
        elif name == "port" or type(default) not in (int, float):
            yield f"{subject} defaults to {json.dumps(default)}"
    yield "the service"


def metric_promises(text):
    """A new label would split a series, and so change what users' queries return."""
    for family in text_string_to_metric_families(text):
        for sample in family.samples:
            if sample.name.startswith("oplt_"):
                subject = f"metric {sample.name} is a {family.type}"
                yield subject
                for label in sample.labels:
                    yield from (f"{subject} by {label}", f"{subject}, but split by {label}")


def scrape():
    """Of a real replica, once each of its metrics has a value."""

    def whole():
        text = running.http.get("/metrics").text
        return all(family.samples for family in text_string_to_metric_families(text)) and text

    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as running:
        running.http.post(f"{MODEL}/feedback?wait=true", json=[example(1)] * 3).raise_for_status()
        return until(whole)
