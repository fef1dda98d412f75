"""The record of the HTTP surface notices each kind of break, and nothing that is none."""

import json
from typing import Literal

import pytest
from pydantic import create_model

from oplt_service.config import Config
from tests.service.api.described import document
from tests.surface.http_schema import route_promises
from tests.surface.http_surface import SCHEMA, metric_promises, setting_promises
from tests.surface.promises import compare

M = "/v1/models/{name}"
GONE = object()


def after(place, value):
    """What it does to the promises to put this value at this place in the schema."""
    changed = json.loads(json.dumps(document()))
    first, *steps = place.split()
    holder, key = changed["paths"] if "/" in first else changed["components"]["schemas"], first
    for step in steps:
        holder, key = holder[key], int(step) if step.isdigit() and len(step) < 3 else step
    if value is GONE:
        del holder[key]
    else:
        holder[key] = value
    return compare(set(route_promises(document())), set(route_promises(changed)))


def test_the_kept_schema_promises_what_the_service_does():
    kept = set(route_promises(json.loads(SCHEMA.read_text("utf-8"))))
    assert compare(kept, set(route_promises(document()))) == ([], []), "python -m tests.surface"


@pytest.mark.parametrize(
    ("place", "value", "named"),
    [
        (f"{M}/tree", GONE, f"gone: GET {M}/tree"),
        (f"{M}/tree get operationId", "browse", "is named tree"),
        (f"{M}/tree get security", [{"key": ["admin"]}], "but needs the admin scope"),
        (f"{M}/feedback post responses 200", GONE, "gives 200 body.learned"),
        (f"{M}/feedback post parameters 1", GONE, "takes query wait"),
        (f"{M}/feedback post parameters 1 required", True, "but requires query wait"),
        (f"{M}/feedback post parameters 1 schema default", True, "wait defaults to false"),
        (f"{M}/file get responses 200 headers", {}, "header Oplt-Position"),
        (f"{M}/rebuild post requestBody required", True, "but requires a body"),
        ("Example properties source", GONE, "takes body[].source"),
        ("Example required", ["id"], "but requires id"),
        ("Example properties labels items type", "string", "body.labels[] as integer"),
        ("PredictRequest properties timeout type", "integer", "body.timeout as number"),
        ("PredictRequest properties timeout maximum", 60, "timeout, but at most 60"),
        ("PredictRequest properties select anyOf 0 enum", ["f1"], 'select = "rare"'),
        ("Document additionalProperties", False, "but with no other field"),
        ("Scored properties score", GONE, "gives 200 body.labels[].score"),
        ("Scored properties score type", ["number", "null"], "score, but may be null"),
        ("Scored required", ["label"], "score, but may be absent"),
        ("RebuildStatus properties state enum", ["none"], 'state = "done"'),
        ("Problem properties detail", GONE, "an error gives body.detail"),
    ],
)
def test_a_break_in_the_schema_is_named(place, value, named):
    assert any(line.endswith(named) for line in after(place, value).broken)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        (f"{M}/new", {"get": {"operationId": "new", "responses": {"200": {}}}}),
        (f"{M}/digest get security", [{"key": ["read"]}]),
        ("Example properties weight", {"type": "object", "required": ["value"]}),
        ("PredictRequest properties timeout maximum", 600),
        (
            "PredictRequest properties select anyOf 0 enum",
            ["f1", "jaccard", "hamming", "rare", "x"],
        ),
        ("RenameRequest required", ["label"]),
        ("Scored properties rank", {"type": "integer"}),
    ],
)
def test_an_addition_to_the_schema_only_asks_to_be_recorded(place, value):
    broken, unrecorded = after(place, value)
    assert (broken, bool(unrecorded)) == ([], True)


@pytest.mark.parametrize(
    ("place", "value"),
    [
        ("PredictRequest properties k", {"type": ["null", "integer"], "minimum": 1.0}),
        ("PredictRequest properties after", {"oneOf": [{"type": "string"}, {"const": None}]}),
        ("Alive properties status", {"enum": ["alive"], "title": "Other words"}),
        ("ModelInfo properties limits", {"allOf": [{"$ref": "#/components/schemas/ModelLimits"}]}),
        ("Ranking properties labels items", document()["components"]["schemas"]["Scored"]),
        ("RebuildRequest properties tree_options additionalProperties", {}),
        ("Settings properties search_limit default", 1),
    ],
)
def test_another_spelling_of_the_schema_changes_nothing(place, value):
    assert after(place, value) == ([], [])


@pytest.mark.parametrize(
    ("field", "named"),
    [
        ({"log_format": (Literal["auto", "json"], "auto")}, 'OPLT_LOG_FORMAT = "text"'),
        ({"port": (int, 8080)}, "OPLT_PORT defaults to 8000"),
        ({"max_k": (int, 10)}, "OPLT_MAX_K, but at most 10 by default"),
        ({"licence": (str, ...)}, "requires setting OPLT_LICENCE"),
    ],
)
def test_a_break_in_the_settings_is_named(field, named):
    changed = create_model("Changed", __base__=Config, **field)
    [line] = compare(set(setting_promises(Config)), set(setting_promises(changed))).broken
    assert line.endswith(named)


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("oplt_lag", "oplt_behind", "gone: metric oplt_lag is a gauge"),
        ('{model="a"}', "", "gone: metric oplt_lag is a gauge by model"),
        ('"a"', '"a",tree="1"', "new: metric oplt_lag is a gauge, but split by tree"),
    ],
)
def test_a_break_in_the_metrics_is_named(old, new, named):
    text = '# TYPE oplt_lag gauge\noplt_lag{model="a"} 0\n'
    before, now = (set(metric_promises(each)) for each in (text, text.replace(old, new)))
    assert named in compare(before, now).broken
